"""An answer that rests on a known doubt is uncertain, and a sound one costs one call."""

import pandas as pd
import pytest

from rlm import Agent, Limits
from rlm.models.protocol import Completion, ModelError
from rlm.testing import ScriptedModel, step
from tests.support import Replies, scripted

LEDGER = pd.DataFrame({"vendor": ["Acme", "Region 5", "Cord"], "amount": [10.5, 20.25, 7.0]})
TOTAL, MADE_UP = "final(ledger.amount.sum())", "pd.DataFrame({'amount': [1, 2]})"


def run_alone(*codes, task="What is the total?", inputs=None):
    """Runs the steps in a session of their own."""
    model = scripted(*codes)
    return Agent(model).run(task, {"ledger": LEDGER} if inputs is None else inputs), model


@pytest.fixture(scope="module")
def _shared():
    replies, failing = Replies(), set()

    def classify(messages):
        if (vendor := messages[-1].content) in failing:
            failing.remove(vendor)
            raise ModelError("It is down.")
        return "food"

    with Agent(replies.model, sub_model=ScriptedModel(classify), context_policy="full").session() as session:
        yield session, replies, failing


@pytest.fixture
def run(_shared):
    """Runs the steps as the next question of one session, where the first sub-call about Cord fails.

    What a step prints, or a task says, is a source for later answers too. So no test may print or ask a
    figure that another one types.
    """
    session, replies, failing = _shared

    def run_steps(*codes, task="What is the total?", **options):
        replies.raw(*(step(code) if isinstance(code, str) else code for code in codes))
        failing.add("Cord")
        return session.run(task, {"ledger": LEDGER}, **options), replies.model

    return run_steps


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("final(1234.5)", "typed 1234.5"),
        (f"ledger = {MADE_UP}\n{TOTAL}", "replaced the input `ledger`"),
        ("final('The total is 1,234.50.', intended='I am sure.')", "typed 1,234.50"),
        ("draft(1234.5)\nfinal(draft.get(1))", "typed 1234.5"),
        (f"df = {MADE_UP}\nfinal(df.amount.sum())", "made up"),
        ("final({'rows': len(ledger), 'total': 1234.5})", "typed 1234.5"),
        (
            f"try:\n    ledger = open('l.csv')\nexcept OSError:\n    ledger = {MADE_UP}\n{TOTAL}",
            "replaced",
        ),
        (f"import io\nledger = pd.read_csv(io.StringIO('amount\\n1\\n2'))\n{TOTAL}", "replaced"),
    ],
)
def test_a_figure_with_no_source_goes_back_once_and_is_then_uncertain(run, code, words):
    result, model = run(code, code, TOTAL)
    assert (result.status, len(model.calls), words in result.reason) == ("uncertain", 2, True)
    assert words in model.calls[1][-1].content
    assert any("typed" in warning or words in warning for warning in result.warnings)


@pytest.mark.parametrize("first", ["final(1234.5)", f"ledger = {MADE_UP}\n{TOTAL}"])
def test_an_answer_that_is_then_computed_is_completed(run, first):
    result, _ = run(first, "final(inputs.ledger.amount.sum())")
    assert (result.status, result.output, result.warnings) == ("completed", 37.75, [])


@pytest.mark.parametrize("steps", [1, 30])
def test_it_is_uncertain_if_no_other_answer_can_come(run, steps):
    result, _ = run("final(1234.5)", limits=Limits(steps=steps))
    assert (result.status, result.output) == ("uncertain", 1234.5)


def test_to_print_a_typed_figure_gives_it_no_source(run):
    result, _ = run("total = 1234.5\nprint(total)", "final(total)", "final(1234.5)")
    assert (result.status, "No earlier step showed" in result.reason) == ("uncertain", True)


@pytest.mark.parametrize(
    ("codes", "task"),
    [
        (["print(ledger.amount.sum())", "final(37.75)"], "Total?"),
        (
            ["final({'over': 10, 'vat': 0.2, 'in': 'May 2025', 'who': 'Region 5', 'n': len(ledger)})"],
            "Over 10, at 20%?",
        ),
        (["final({'n': (ledger.amount > 12.5).sum(), 'over': 12.5, 'alpha': 0.05})"], "Outliers?"),
        (["print(ledger.amount.sum() * 1e6)", "final('About £37.8 million.')"], "Total?"),
        (["if ledger.empty:\n    final(0)\nelse:\n    final(1)"], "Any rows?"),
        ([f"kept = ledger\nledger = {MADE_UP}", "final(kept.amount.sum())"], "Total?"),
        (["fx = pd.Series({'Acme': 1.1})\nfinal(ledger.vendor.map(fx).count())"], "How many?"),
    ],
)
def test_a_figure_with_a_source_is_no_doubt(run, codes, task):
    result, model = run(*codes, task=task)
    assert (result.status, len(model.calls)) == ("completed", len(codes)), result.reason


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "task", "inputs"),
    [
        ("final(42)", "Six sevens?", {}),
        ("final(pd.Series([120.5, 30]).sum())", "Total?", {"memo": "We paid 120.50, then 30."}),
        ("final(5000)", "What is the limit?", {"policy": "No payment may pass 5,000."}),
        ("rate = 0.2\nfinal(base * rate)", "And at 20%?", {"rate": 0.175, "base": 10}),
    ],
)
def test_a_typed_figure_is_no_doubt_where_no_table_could_give_it(code, task, inputs):
    result, model = run_alone(code, task=task, inputs=inputs)
    assert (result.status, len(model.calls)) == ("completed", 1), result.reason


def test_to_retype_a_figure_does_not_clear_its_concern(run):
    inflated = "total = ledger.merge(pd.concat([ledger, ledger.head(1)]).vendor).amount.sum()\nprint(total)"
    result, _ = run(inflated, "final(48.25)", "final(48.25)")
    assert result.status == "uncertain"
    assert f"step {result.steps[0].number}, which had a row concern" in result.reason


@pytest.mark.slow
def test_an_uncertain_answer_passes_its_doubt_to_one_that_builds_on_it():
    model = scripted(
        "net = ledger.amount.sum() / 1.2\nfinal(net, uncertain='A guess.')", "final(net / 2)", TOTAL
    )
    with Agent(model).session({"ledger": LEDGER}) as session:
        assert ["A guess." in session.run("And?").reason for _ in range(3)] == [True, True, False]


MAP = "prompts = list(ledger.vendor)\nkinds = llm_map(prompts)"
COUNT = "final(sum(kind == 'food' for kind in kinds if isinstance(kind, str)))"
AGAIN = "kinds = [llm_query(p) if isinstance(k, Exception) else k for p, k in zip(prompts, kinds)]"


@pytest.mark.parametrize(
    ("codes", "status", "output"),
    [
        ([f"{MAP}\n{COUNT}", COUNT], "uncertain", 2),
        ([f"{MAP}\n{COUNT}", f"{AGAIN}\n{COUNT}"], "completed", 3),
        ([f"{MAP}\n{TOTAL}"], "completed", 37.75),
        ([MAP, "unused = llm_query('Cord')", COUNT, COUNT], "uncertain", 2),
    ],
)
def test_failed_items_of_a_map_count_while_the_answer_rests_on_them(run, codes, status, output):
    result, model = run(*codes)
    assert (result.status, result.output, len(model.calls)) == (status, output, len(codes))
    assert ("1 of 3 llm_map items failed" in result.reason) == (status == "uncertain")


def test_a_prompt_that_the_server_cut_makes_it_uncertain(run):
    result, model = run(Completion(step(TOTAL), 1, 1, prompt_cut=True))
    assert (result.status, result.output, len(model.calls)) == ("uncertain", 37.75, 1)
    assert "cut a prompt" in result.reason


@pytest.mark.slow
@pytest.mark.parametrize(("last", "status"), [("final(part)", "uncertain"), (TOTAL, "completed")])
def test_a_childs_doubt_is_its_parents_if_the_answer_builds_on_it(last, status):
    result, _ = run_alone("part = rlm_query('Guess.')", "final('some', uncertain='A guess.')", last)
    assert (result.status, "A guess." in result.reason) == (status, status == "uncertain")


@pytest.mark.parametrize(
    ("code", "warning"),
    [
        ("ledger = pd.DataFrame({'amount': [7]}); final(len(ledger))", "replaced the input `ledger`"),
        ("ledger = inputs.ledger.head(1); final(len(ledger))", None),
        ("ledger['vat'] = ledger.amount / 5; final(len(ledger))", None),
        ("total: float = 9161.1; final(total)", "typed 9161.1"),
        ("final(np.float64(9161.1))", "typed 9161.1"),
    ],
)
def test_made_up_data_is_named_in_the_result(run, code, warning):
    result, _ = run(code, code)
    assert [warning in text for text in result.warnings] == ([True] if warning else [])
    assert result.status == ("uncertain" if warning else "completed")
