"""In commit 79dac95 a web page's string was its source, and a workbook's first sheet had its file's key.

The fixture's one step relies on both, for a page, a corpus with a page in it, and a folder with a workbook.
"""

import openpyxl
import pytest

from rlm import Agent
from rlm.evidence import rerun, verify
from tests.store import released
from tests.support import scripted

SESSION = "ffc97f3732f2"
ANSWER = [30, [2], "<h1>", 30.75]


@pytest.fixture(autouse=True)
def files(home):
    return released.install("release-2-pages", home, {"/audit/pages/files": home.parent / "files"})


def test_it_verifies():
    outcome = verify(SESSION)
    assert (bool(outcome), outcome.answer, outcome.changed_inputs) == (True, ANSWER, ()), outcome


@pytest.mark.slow
def test_it_resumes():
    with Agent(scripted("final([terms[:3], terms.pages, list(books)])")).session(resume=SESSION) as session:
        assert session.run("And?").output == ["<p>", ["Pay in 30 days."], ["budget", "budget Costs"]]


@pytest.mark.slow
def test_it_reruns_on_new_files_and_the_rerun_verifies(files):
    (files / "terms.html").write_text('<p>Pay in <b class="days">45</b> days.</p>')
    book = openpyxl.load_workbook(files / "books/budget.xlsx")
    book["Sales"].append(["Cole", 1.25])
    book.save(files / "books/budget.xlsx")
    result = rerun(SESSION)
    assert (result.status, result.output) == ("completed", [45, [2], "<h1>", 32]), result.reason
    assert verify(result.session_id)
