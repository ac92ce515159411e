"""What an answer says of the variables that a person set. It is a warning, and changes no status."""

import pandas as pd
import pytest

from rlm import Agent
from tests.support import Replies

LEDGER = pd.DataFrame({"net": [100.0, 20.0]})


@pytest.fixture(scope="module")
def shared():
    replies = Replies()
    with Agent(replies.model).session({"ledger": LEDGER}) as session:
        yield session, replies


def after(shared, step, cell, answer):
    session, replies = shared
    replies.code(f"{step}\nfinal(len(ledger))")
    session.run("Prepare.")
    session.execute(cell)
    replies.code(answer)
    return session.run("And now?")


@pytest.mark.slow
def test_a_figure_that_a_person_changed_is_not_sent_back_as_typed(shared):
    result = after(
        shared, "rate = 0.175", "rate = 0.2", "save(f'The rate is {rate}.', 'memo.md')\nfinal(rate)"
    )
    assert (result.status, result.output, len(result.steps)) == ("completed", 0.2, 1)
    assert result.warnings == ["A person changed rate, which the answer uses. The cell: rate = 0.2"]


def test_a_persons_new_variable_is_named_if_the_answer_builds_on_it(shared):
    cell = "import math; extra = math.floor(5.5); aside = 1; fee = 3"
    result = after(shared, "fee = len(ledger)", cell, "final(ledger.net.sum() + extra + fee)")
    assert (result.status, result.output) == ("completed", 128)
    assert result.warnings == [f"A person changed fee and set extra, which the answer uses. The cell: {cell}"]
    assert [(row.step, row.operation) for row in result.row_flow if not row.checked] == [
        (0, "not checked: a person's cell")
    ]


def test_a_cell_that_the_answer_does_not_build_on_is_no_warning(shared):
    assert not after(shared, "count = len(ledger)", "looked = ledger.net.max()", "final(count)").warnings
