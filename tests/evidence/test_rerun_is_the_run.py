"""A rerun does what the run did, whatever the steps happened to change in the old data."""

import datetime as dt
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pytest
from pydantic import BaseModel

from rlm import Agent, tool
from rlm.cli import main
from rlm.evidence import export, rerun, verify
from rlm.support.printed import is_named
from rlm.testing import ScriptedModel
from tests.evidence import generated_sessions
from tests.support import scripted

pytestmark = pytest.mark.slow

MAY = "Vendor,Amount\nAcme,10\nBolt,25\nCord,5\nAcme,2\n"
JUNE = "Vendor,Amount\nAcme,20\nBolt,-500\nCord,7\nDune,1\nAcme,2\n"
FILTER, TOTAL = "l = l[l.Amount > 0]", "final(l.Amount.sum())"


@pytest.fixture(autouse=True)
def _two_months(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("may.csv").write_text(MAY)
    Path("june.csv").write_text(JUNE)


def may(*questions, task="What was spent?", **options):
    """Each question is a list of steps. An answer of "no" is sent back."""
    options.setdefault("accept", lambda answer: answer != "no" or "Try again.")
    model = scripted(*(code for steps in questions for code in steps))
    with Agent(model, **options).session({"l": Path("may.csv")}) as session:
        return [session.run(task) for _ in questions][-1]


def june(source, **options):
    return rerun(getattr(source, "session_id", source), {"l": Path("june.csv")}, **options)


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 10))]
)
def test_a_generated_session_reruns_as_plain_python_runs_its_completed_statements(seed):
    Path("may.csv").write_text(generated_sessions.MAY)
    Path("june.csv").write_text(generated_sessions.JUNE)
    questions = generated_sessions.generated(seed)
    model = scripted(*(code for question in questions for code in question.steps))
    agent = Agent(model, output=list, accept=lambda answer: answer[0] != "no" or "No.", row_checks=False)
    with agent.session({"ledger": Path("may.csv")}) as session:
        then = [session.run("And now?") for _ in questions][-1]
    source = (
        export(then.session_id, f"may.{'py' if seed % 3 == 1 else 'ipynb'}") if seed % 3 else then.session_id
    )
    now = rerun(source, {"ledger": Path("june.csv")})
    assert now.candidate == generated_sessions.plainly(questions, generated_sessions.JUNE), now.reason
    assert then.output == generated_sessions.plainly(questions, generated_sessions.MAY)
    assert (rerun(source).output, now.status) == (then.output, "completed"), now.reason


def test_a_filter_that_changed_nothing_is_replayed_and_shown(capsys):
    """Each filter drops one of June's rows, in a step that ends otherwise than by the answer."""
    of_an_earlier_question, sent_back, before_a_failure = filters = (
        FILTER,
        "l = l[l.Amount.abs() > 1]",
        "l = l[l.Amount * l.Amount != 400]",
    )
    first = may(
        [f"{of_an_earlier_question}\nfinal(len(l))"],
        [f"{sent_back}\nfinal('no')", f"{before_a_failure}\nl.nothing\nl = l.head(0)", TOTAL],
    )
    result = june(first)
    assert (result.status, result.output) == ("completed", 7 + 2), result.reason
    main(["show", first.session_id])
    shown = capsys.readouterr().out
    assert [code for code in filters if code not in shown] == []


def test_a_rerun_with_steps_that_answered_other_questions_verifies_and_reruns():
    result = june(may([f"{FILTER}\nfinal('no')", "final(len(l))"], [TOTAL]))
    assert verify(result.session_id)
    assert (rerun(result.session_id).output, rerun(result.session_id, {"l": Path("may.csv")}).output) == (
        30,
        42,
    )


def test_a_persons_filter_that_changed_nothing_is_replayed():
    with Agent(scripted(TOTAL)).session({"l": Path("may.csv")}) as session:
        session.execute(FILTER)
        first = session.run("What was spent?")
    assert june(first).output == 30


def test_nothing_is_asked_sent_or_saved_that_the_answer_does_not_need():
    sent = []

    def send(to: str) -> str:
        sent.append(to)
        return "sent"

    sending = "l.Vendor.head(1).apply(send)\nfor v in ['cfo']:\n    send(v)"
    earlier = f"{sending}\n{FILTER}\nkinds = llm_map(list(l.Vendor))\nsave(l, 'all.csv')"
    steps = ["send('ceo')\nfinal('no')", f"for v in l.Amount:\n    pass\n{TOTAL}"]
    options = {"tools": [tool(send, effect=True)], "sub_model": ScriptedModel(lambda messages: "food")}
    result = june(may([f"{earlier}\nfinal(kinds)"], steps, **options))
    assert (result.status, result.output, result.artifacts, sent) == (
        "completed",
        30,
        [],
        ["Acme", "cfo", "ceo"],
    )
    assert ["send()" in warning for warning in result.warnings if "accept" not in warning] == [True]


def test_an_input_that_was_given_again_is_whole_again():
    with Agent(scripted(f"{FILTER}\nfinal(len(l))", TOTAL)).session({"l": Path("may.csv")}) as session:
        session.run("How many?")
        first = session.run("What was spent?", {"l": Path("may.csv")})
    assert june(first).output == -470


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        (["print(len(l))", "assert l.Amount.min() > 0", TOTAL], "the test now fails"),
        (["if l.Amount.min() < 0:\n    final('There are refunds.')", TOTAL], "now stops to answer"),
        (
            ["got = []\nfor v in l.Amount:\n    got.append(1 / int(v - 5))", "final(len(got))"],
            "does not fail",
        ),
    ],
)
def test_a_step_that_goes_another_way_makes_it_uncertain(steps, words):
    result = june(may(steps))
    assert (result.status, words in result.reason) == ("uncertain", True), result.reason


def test_another_answer_from_the_same_data_is_uncertain():
    first = Agent(scripted("import random\nfinal(sum(l) + random.random())")).run("Spent?", {"l": [10, 25]})
    result = rerun(first.session_id)
    assert (result.status, "The data is as it was" in result.reason) == ("uncertain", True)


class Totals(BaseModel):
    total: Decimal
    day: dt.date
    count: int
    by_month: dict[str, Decimal]


@pytest.mark.parametrize("exported", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_answer_has_its_declared_types(exported):
    pd.DataFrame({"Day": "2025-05-02", "Amount": [0.1, 0.2]}).to_csv("may.csv", index=False)
    code = (
        "final({'total': l.Amount.sum(), 'day': l.Day.max(), 'count': float(len(l)),"
        " 'by_month': l.groupby(l.Day.dt.to_period('M')).Amount.sum()})"
    )
    first = may([code], output=Totals, accept=None)
    output = rerun(export(first.session_id, "may.py") if exported else first.session_id).output
    assert repr(output) == repr(first.output.model_dump())
    assert output["total"] == output["by_month"]["2025-05"] == Decimal("0.3")


BY_VENDOR = "l.groupby('Vendor').Amount.sum()"
OF_BOLT = "final(l[l.Vendor == 'Bolt'].Amount.sum())"


@pytest.fixture(scope="module")
def doubted(tmp_path_factory):
    """A rerun of steps that copied a name, a row's number and a count, on data in another unit."""
    folder = tmp_path_factory.mktemp("doubted")
    (folder / "may.csv").write_text(f"Spend in £\n\n{MAY}")
    (folder / "june.csv").write_text(f"Spend in £'000\n\n{JUNE}")
    answer = "final([l[l.Vendor == 'Bolt'].Amount.sum(), l.drop(index=[2]).Amount.sum(), l.Amount.sum() / 4])"
    model = scripted(f"print({BY_VENDOR}.idxmax())", "print(l)", "print(len(l))", answer)
    first = Agent(model).run("What was spent?", {"l": folder / "may.csv"})
    return rerun(first.session_id, {"l": folder / "june.csv"})


@pytest.mark.parametrize(
    "cause", ["drop(index=[2])", "4, which was the number of rows", "«Bolt»", "'Amount' is in"]
)
def test_each_copied_literal_and_another_unit_is_a_reason_to_be_uncertain(doubted, cause):
    assert (doubted.status, cause in doubted.reason) == ("uncertain", True), doubted.reason


@pytest.mark.parametrize(
    ("steps", "literal"),
    [
        ([f"print({BY_VENDOR})", OF_BOLT], "«Bolt»"),
        ([f"t = {BY_VENDOR}\nt.sort_values()", "top = 'Bolt'\nfinal(t[top])"], "«Bolt»"),
        (["print(l.Amount.sum())", "final((l.Amount / 42).tolist())"], "42"),
        (
            ["print(l.Amount.mean())", "final(len(sql('SELECT * FROM l WHERE Amount > 10.5')))"],
            "10.5",
        ),
        (["print(l)", "l.loc[1, 'Amount'] = 0", TOTAL], "loc[1, 'Amount']"),
        (["final(l.iloc[:3].Amount.sum())"], "iloc[:3]"),
        (
            [f"t = {BY_VENDOR}.nlargest(1)", "print(t)", "final(f'Bolt was paid most: {t.max()}')"],
            "«Bolt»",
        ),
        ([f"print({BY_VENDOR})", "final(l.Vendor.str.contains('bolt', case=False).sum())"], "«bolt»"),
        (["print(l.Amount.sum() * 1001.01)", "final(l.Amount.max() / 42.04e3)"], "42040"),
        (["print((l.Amount > 2).sum())", "final(l.Amount.nlargest(3).tolist())"], "out 3,"),
        (
            ["print(l.Amount.min())", "final({'total': l.Amount.sum(), 'has_refunds': False})"],
            "False",
        ),
        (["print(l.Amount.min())", "final(f'{len(l)} rows. There are no refunds.')"], "no refunds"),
    ],
)
def test_a_literal_copied_from_the_old_data_makes_it_uncertain(steps, literal):
    result = june(may(steps))
    assert (result.status, literal in result.reason) == ("uncertain", True), result.reason


def test_a_name_from_an_earlier_answer_makes_it_uncertain():
    result = june(may([f"final({BY_VENDOR}.idxmax())"], [OF_BOLT]))
    assert (result.status, "«Bolt»" in result.reason) == ("uncertain", True)


@pytest.mark.parametrize(
    ("text", "task", "expected"),
    [
        ("Mapeley Steps Limited", "What was Mapeley paid?", True),
        ("Mapeley Steps Limited", "and mapeley steps ltd?", True),
        ("Estates & Support Services", "What went on estates and support services?", True),
        ("Consultancy", "How much on consulting?", True),
        ("1.2", "With 20% tax?", True),
        ("Bolt Couriers", "Which courier was paid most?", False),
        ("Vendor B", "Which Vendor was paid most?", False),
        ("5000", "Over 500?", False),
    ],
)
def test_a_question_names_a_value_in_its_own_words(text, task, expected):
    assert is_named(text, task) is expected


def test_an_export_knows_what_its_steps_copied():
    result = june(export(may([f"print({BY_VENDOR}.idxmax())", OF_BOLT]).session_id, "may.py"))
    assert (result.status, "«Bolt»" in result.reason) == ("uncertain", True)


@pytest.mark.parametrize(
    ("task", "steps"),
    [
        ("What was Bolt paid?", [f"print({BY_VENDOR})", OF_BOLT]),
        (
            "Tidy it.",
            ["print(l.Vendor.value_counts())", "final(l.Vendor.replace({'Bolt': 'B', 'Cord': 'C'}))"],
        ),
        ("And the couriers?", ["print(l.head())", OF_BOLT]),
        (
            "The top two?",
            ["print(l)", "final(l.sort_values('Amount').iloc[[-1, -2]].Amount.round(2).head(2))"],
        ),
        ("Over 5, with 20% tax?", ["print(l, len(l))", "final(l[l.Amount > 5].Amount.sum() * 1.2)"]),
        (
            "Who?",
            ["t = l.groupby('Vendor').agg(paid=('Amount', 'sum'))\nprint(t)", "final(t['paid'].idxmax())"],
        ),
        ("How many?", ["print(l.describe())", "final(sql('SELECT count(*) n FROM l').loc[0, 'n'])"]),
        (
            "Which comes first?",
            ["print(l.Vendor.value_counts().idxmax())", "final(len(l[l.Vendor == 'Acme']))"],
        ),
    ],
)
def test_a_literal_of_the_question_or_of_the_method_is_no_doubt(task, steps):
    result = june(may(steps, task=task, accept=None))
    assert (result.status, result.warnings) == ("completed", [])


def test_another_currency_makes_it_uncertain():
    Path("may.csv").write_text(f"Spend in USD\n\n{MAY}")
    Path("june.csv").write_text(f"Spend in JPY\n\n{MAY}")
    result = june(may([TOTAL]))
    assert (result.status, "'Amount' is in" in result.reason) == ("uncertain", True)


def test_it_fails_if_a_file_cannot_be_written(monkeypatch):
    def full(source, target):
        raise OSError(28, "No space left on device")

    model = scripted("save(' '.join(paid), 'all.md')\nfinal(sum(paid.values()))")
    first = Agent(model, out="out", deliverables=["all.md"]).run("Spent?", {"paid": {"Acme": 10, "Bolt": 25}})
    with monkeypatch.context() as patch:
        patch.setattr("rlm.abilities.deliverables.files.shutil", type("Full", (), {"copyfile": full}))
        result = rerun(first.session_id, {"paid": {"Acme": 30, "Dune": -500}}, out="out")
    assert (result.status, "No space left" in result.reason) == ("failed", True)
    assert Path("out/all.md").read_text().split() == ["Acme", "Bolt"]
    assert Agent(scripted()).resume(result.session_id).output == -470
    assert "Dune" in Path("out/all.md").read_text()
