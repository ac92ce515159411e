"""The row checks in a real kernel: what they find reaches the result, and they change nothing there."""

import pytest

from rlm import Agent
from rlm import events as e
from tests import payments
from tests.payments import concerns, unchecked
from tests.rowchecks.programs import MISTAKES, program
from tests.rowchecks.random_programs import PYTHON, STATE, random_program
from tests.support import scripted


@pytest.fixture(scope="module")
def unwatched(tmp_path_factory):
    with payments.bench(tmp_path_factory.mktemp("tables"), row_checks=False) as made:
        yield made


@pytest.mark.parametrize(
    ("code", "words"),
    [
        *(MISTAKES[problem][0] for problem in ("sum_of_repeats", "tested_no_rows", "wrote_to_a_copy")),
        *(
            MISTAKES[problem][-1]
            for problem in ("null_keys_left_out", "spellings_missed", "values_made_null")
        ),
    ],
)
def test_a_concern_makes_the_answer_uncertain(bench, code, words):
    result = bench.run(program(code))
    assert any(words in concern for concern in concerns(result)), result.row_flow
    assert any(words in warning for warning in result.warnings)
    assert result.status == "uncertain"


def test_the_flow_lists_only_what_is_behind_the_answer(bench):
    result = bench.run(
        "pay.merge(payees).groupby('team').size()",
        "big = pay[pay.gross > 100]",
        "final(big.merge(payees).groupby('payee').gross.sum())",
    )
    first = result.steps[0].number
    flow = [(done.step - first, done.operation, done.rows_in, done.rows_out) for done in result.row_flow]
    assert flow == [(2, "filter", 6, 4), (3, "merge", 4, 4), (3, "groupby", 4, 3)]
    assert (concerns(result), unchecked(result)) == ([], [])


def test_work_out_of_sight_is_not_called_clean(bench):
    result = bench.run("final(sum(row['gross'] for row in pay.to_dict('records')))")
    assert unchecked(result) == ["not checked: a plain Python loop"]


def test_a_concerns_fields_reach_the_journal(inputs):
    events, model = [], scripted("total = pay.merge(sites).gross.sum()", "final(total)")
    Agent(model, on_event=events.append).run("Total?", inputs=inputs)
    summed, answered = (event.report for event in events if isinstance(event, e.StepFinished))
    [found] = summed.findings
    assert (found.kind, found.problem, found.columns, found.examples) == (
        "repeats",
        "sum_of_repeats",
        ("gross",),
        ("A",),
    )
    assert found.figures == {"keys": 1, "rows": 5, "rows_after": 7, "excess": pytest.approx(301.3)}
    assert [done.finding for done in answered.accounts[0].operations] == [found, None]


def test_a_run_warns_once_if_a_private_part_of_pandas_is_gone():
    hiding = "from pandas.core.reshape import merge\ndel merge._MergeOperation._get_join_info"
    result = Agent(scripted(hiding, "total = 1 + 1", "final(total)")).run("Add them.")
    assert sum("_get_join_info" in warning for warning in result.warnings) == 1


def outcome(bench, code):
    result = bench.run(code, STATE)
    _, ran, *_ = result.steps
    label = f"step {ran.number}"
    return result.output, ran.output.replace(label, ""), (ran.error or "").replace(label, "")


@pytest.mark.parametrize("seed", range(3))
def test_the_same_values_come_out_with_watching_on_and_off(bench, unwatched, seed):
    code = random_program(seed)
    assert outcome(bench, code) == outcome(unwatched, code), code


def test_python_means_what_it_meant(bench, unwatched):
    on, off = (side.run(PYTHON, "final(1)").steps[1] for side in (bench, unwatched))
    assert (on.output, on.error) == (off.output, None)


def test_switched_off_there_is_no_flow_and_no_concern(unwatched):
    result = unwatched.run("final(pay.merge(sites).gross.sum())")
    assert (result.row_flow, result.warnings) == ([], [])


def test_a_saved_frame_has_the_same_bytes(bench, unwatched):
    code = (
        "save(pay.merge(payees), 'out.csv')\npay.merge(payees).to_pickle('p')\nfinal(open('p', 'rb').read())"
    )
    on, off = bench.run(code), unwatched.run(code)
    assert (on.output, on.artifacts[0].sha256) == (off.output, off.artifacts[0].sha256)


def test_no_table_is_kept_alive(bench):
    code = "import weakref\nm = pay.merge(sites)\nr = weakref.ref(m)\nn = m.id.max()\ndel m\nfinal(not r())"
    assert bench.run(code).output is True
