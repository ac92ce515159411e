import nbformat
import pytest

from rlm import InputError
from rlm.cli import main
from rlm.evidence import export
from tests.evidence.conftest import MARKUP
from tests.evidence.exports import Page, run_script
from tests.support import require_module


@pytest.mark.slow
def test_the_notebook_runs_top_to_bottom_to_the_same_answer(audit, tmp_path, monkeypatch):
    require_module("nbclient")
    from nbclient import NotebookClient

    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    assert main(["export", audit.id, "-o", str(tmp_path / "audit.ipynb")]) == 0
    notebook = nbformat.read(tmp_path / "audit.ipynb", 4)
    nbformat.validate(notebook)
    assert "<script" not in notebook.cells[0].source
    folded = [
        cell.source for cell in notebook.cells if cell.metadata.get("jupyter", {}).get("outputs_hidden")
    ]
    assert any("nonsense" in source for source in folded)
    assert not any("groupby" in source for source in folded)

    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": tmp_path}}).execute()
    said, answer = notebook.cells[-1].outputs
    assert "The same inputs gave the same answer" in said.text
    assert "'total': 4000.0" in answer.data["text/plain"]
    assert len(audit.sent) == 1


@pytest.mark.slow
def test_the_script_runs_to_the_same_answer(audit, tmp_path):
    ran = run_script(export(audit.id, tmp_path / "audit.py"))
    assert ran.returncode == 0, ran.stderr
    assert "'total': 4000.0" in ran.stdout


@pytest.mark.slow
def test_the_script_fails_after_one_cent_is_changed(audit, one_cent_more, tmp_path):
    ran = run_script(export(audit.id, tmp_path / "audit.py"))
    assert ran.returncode == 1
    assert "NotReproduced: The input 'ledger' has changed" in ran.stderr
    assert "total was 4000.0 and is now 4000.02" in ran.stderr


@pytest.fixture(scope="module")
def report(audit, tmp_path_factory):
    return Page(export(audit.id, tmp_path_factory.mktemp("report") / "audit.html").read_text())


def test_the_report_has_the_answer_its_inputs_and_a_chart(audit, report):
    stored = audit.result._events.events
    sha256 = next(event.inputs[0].files[0].sha256 for event in stored if event.type == "inputs_added")
    for expected in (
        "4,000.00",
        sha256,
        "passed in memory",
        "Prompt size by step",
        "$0.0230 in all",
        "receipted",
    ):
        assert expected in report.open_text
    assert all(warning in report.open_text for warning in audit.result.warnings)
    assert report.tags.count("rect") == 2 * len(audit.result.steps)


def test_the_report_says_what_came_from_outside_the_kernel(report):
    assert 'rate(currency="EUR") gave 2.0' in report.open_text
    assert "1 sub-call" in report.open_text


def test_the_report_folds_dead_ends_but_not_a_failed_step_that_the_answer_needs(report):
    assert "nonsense" in report.text
    assert "nonsense" not in report.open_text
    assert "by_vendor['Nobody']" in report.open_text


def test_data_stays_text_in_the_report_and_it_loads_nothing(report):
    assert "script" not in report.tags
    assert not report.links
    assert MARKUP[:30] in report.open_text
    assert "<b>Cole</b>" in report.open_text
    assert "\x1b" not in report.text


def test_a_result_renders_in_a_notebook_as_text(audit):
    view = Page(audit.result._repr_html_())
    assert "script" not in view.tags
    assert "4,000.00" in view.open_text
    assert "$0.0230" in view.open_text
    assert "groupby" in view.text


@pytest.mark.parametrize(("name", "message"), [("a.pdf", "must end in"), ("no/a.html", "cannot be written")])
def test_a_bad_destination_is_named_and_leaves_nothing(audit, tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        export(audit.id, tmp_path / name)
    assert not list(tmp_path.iterdir())
