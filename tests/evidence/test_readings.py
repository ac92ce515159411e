"""Whether a doubt in the reading of an input matters."""

import pytest

from rlm import Agent
from rlm.cli import main
from rlm.evidence import verify
from tests.support import scripted

DATES = "day,amount\n01/02/2025,5\n02/03/2025,7\n03/02/2025,9\n"
SUM = "final(round(float(t.amount.sum()), 3))"


def run(tmp_path, text, code):
    (tmp_path / "t.csv").write_text(text)
    return Agent(scripted(code)).run("?", {"t": tmp_path / "t.csv"}).session_id


@pytest.mark.parametrize(
    ("text", "code", "said"),
    [
        (DATES, "final(t[t.day.dt.month == 2].amount.sum())", "first in `t`, the answer is 7, and not 14."),
        (
            "name;amount\na;1,250\nb;2,500\n",
            SUM,
            "With a decimal point in `t`, the answer is 3750.0, and not 3.75.",
        ),
        (
            "name,amount\na,10.00 CR\nb,4.00 DR\n",
            SUM,
            "the other way round in `t`, the answer is 6.0, and not -6.0.",
        ),
        (
            "name,amount\na,10\nb,4\nTotal,15\n",
            SUM,
            "line 4 kept as data in `t`, the answer is 29.0, and not 14.0.",
        ),
        (
            "name,amount\na,10.15\nb,4.2\nc,23.1\nd,8\nHoldings,45.45\n",
            SUM,
            "line 6 set aside as no data in `t`, the answer is 45.45",
        ),
    ],
)
@pytest.mark.slow
def test_both_answers_are_given_where_they_differ(tmp_path, text, code, said):
    session = run(tmp_path, text, code)
    assert verify(session)
    outcome = verify(session, readings=True)
    assert (bool(outcome), outcome.same_answer, outcome.depends_on_reading) == (False, True, True), outcome
    assert said in str(outcome)


@pytest.fixture(scope="module")
def questions(tmp_path_factory):
    """A session with three questions. The second brings the only input that has a doubt."""
    folder = tmp_path_factory.mktemp("readings")
    (folder / "plain.csv").write_text("amount\n5\n7\n")
    (folder / "t.csv").write_text("date,amount\n03/04/2025,1\n05/04/2025,2\n")
    dated = "save(t, 't.csv')\ncheck('One month', t.date.dt.month.nunique() == 1)\nfinal(len(t))"
    with Agent(scripted("final(plain.amount.sum())", SUM, dated)).session() as session:
        session.run("?", {"plain": folder / "plain.csv"})
        session.run("?", {"t": folder / "t.csv"})
        session.run("?")
    return session.id


@pytest.mark.slow
@pytest.mark.parametrize(
    ("number", "said"), [("1", "No input has a second reading."), ("2", "the answer is the same.")]
)
def test_a_doubt_that_does_not_matter(questions, number, said, capsys):
    assert main(["verify", questions, "--run", number, "--readings"]) == 0
    assert said in capsys.readouterr().out


@pytest.mark.slow
def test_a_file_or_a_check_may_depend_on_the_reading(questions):
    outcome = verify(questions, readings=True)
    assert outcome.depends_on_reading and "the file t.csv" in str(outcome) and "'One month'" in str(outcome)
