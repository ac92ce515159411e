"""`files` and `load` in a real kernel."""

import subprocess
import sys

import pytest

from contextfields import loading
from rlm import Agent, ContextField
from rlm import events as e
from rlm.cli import main
from rlm.evidence import export, verify
from rlm.store.folder import SessionFolder
from rlm_kernels.sandbox import obstacle
from tests.documents import NAMES, payments, pdf_of_tables
from tests.support import prompt_text, public_data, require, scripted

ROWS = "day,who,amount\n03/04/2025,Acme,1.50\n05/04/2025,Bolt,2.00\n"


@pytest.fixture
def client(tmp_path):
    (folder := tmp_path / "client" / "notes").mkdir(parents=True)
    for month in range(3):
        (folder.parent / f"spend-{month}.csv").write_text(f"day,amount\n2025-0{month + 1}-20,5.00\n")
    (folder / "refunds.txt").write_text(ROWS)
    (folder / ".env").write_text("KEY=hidden")
    (tmp_path / "private.txt").write_text("private")
    (folder / "link.md").symlink_to(tmp_path / "private.txt")
    return folder.parent


@pytest.mark.slow
def test_every_file_is_reachable_read_only_and_nothing_hidden_is(client):
    require(obstacle() is None, obstacle())
    code = """
        def attempt(action):
            try:
                return action()
            except OSError:
                return ""
        paths = files(x)
        notes = paths["notes/refunds.txt"].parent
        final([list(paths), paths["notes/refunds.txt"].read_text(),
               attempt((notes / ".env").read_text), attempt((notes / "link.md").read_text),
               attempt(lambda: paths["spend-0.csv"].write_text("x")), list(files(inputs.x)),
               list(files(one))])
    """
    names = ["notes/refunds.txt", "spend-0.csv", "spend-1.csv", "spend-2.csv"]
    result = Agent(scripted(code)).run("Go.", {"x": client, "one": client / "spend-1.csv"})
    assert result.output == [names, ROWS, "", "", "", names, ["spend-1.csv"]]


@pytest.mark.slow
def test_what_a_step_loads_is_told_journalled_cited_and_verified(client, tmp_path, capsys):
    model = scripted(
        "refunds = load(files(x)['notes/refunds.txt'])",
        "late = load(files(x)['notes/refunds.txt'], dayfirst=False).query('amount > 1.5')",
        "import os; os._exit(1)",
        "final([int(late['day'].dt.month.item()), source(late)['line'].item()])",
    )
    result = Agent(model).run("Go.", {"x": client})
    assert result.output == [5, 3] and "files(x)" in model.calls[0][0].content
    assert "Warning, refunds.txt: 'day': ambiguous dates" in model.calls[1][-1].content
    assert any(warning.startswith("refunds.txt: 'day': ambiguous") for warning in result.warnings)
    first, _ = SessionFolder.find(result.session_id).read().of(e.FilesLoaded)
    assert (
        first.step == 1
        and first.files[0].sha256 in export(result.session_id, tmp_path / "a.html").read_text()
    )
    assert main(["show", result.session_id]) == 0
    assert "refunds.txt: read in step 1" in capsys.readouterr().out
    moved = client.rename(tmp_path / "moved")
    assert verify(result.session_id, {"x": moved})
    (moved / "notes/refunds.txt").write_text(ROWS.replace("1.50", "1.25"))
    outcome = verify(result.session_id, {"x": moved})
    assert outcome.same_answer and not outcome and outcome.changed_inputs == ("refunds.txt",)


@pytest.mark.slow
def test_what_is_read_on_first_use_warns_then_and_is_no_edit(client, tmp_path):
    for month in range(3, 110):
        (client / f"spend-{month}.csv").write_text(
            "" if month == 50 else f"day,amount\n2025-01-20,{month}.25\n"
        )
    (client / "vendors.csv").write_text("who,tier\nAcme,1\n")
    (invoices := tmp_path / "invoices.pdf").write_bytes(pdf_of_tables([NAMES, *payments(60)]))
    model = scripted(
        "count = len(x['spend']) + len(doc.tables[0])",
        "import os; os._exit(1)",
        "final([count, len(x['spend']), int(source(doc.tables[0].tail(1))['page'].item())])",
    )
    result = Agent(model).run("Go.", {"x": client, "doc": invoices})
    assert result.output == [169, 109, 2] and "not read yet" in prompt_text(model.calls[0])
    assert "spend-50.csv" not in prompt_text(model.calls[0]) and "spend-50.csv" in model.calls[1][-1].content
    assert any("spend-50.csv: line 1: the file is empty" in warning for warning in result.warnings)
    assert "was changed" not in prompt_text(model.calls[2])
    script = export(result.session_id, tmp_path / "audit.py")
    assert "same answer" in subprocess.run([sys.executable, script], capture_output=True, text=True).stdout


@pytest.mark.slow
def test_a_load_shows_no_value_where_samples_are_hidden(client):
    model = scripted("refunds = load([files(x)['notes/refunds.txt']])", "final(len(refunds))")
    assert (
        Agent(model, context_fields={"x": ContextField(samples=False)}).run("Go.", {"x": client}).output == 2
    )
    assert "«hidden»" in model.calls[1][-1].content and "03/04/2025" not in prompt_text(model.calls[1])


@pytest.mark.slow
def test_an_input_or_a_tool_of_the_same_name_wins():
    def load(name: str) -> int:
        return len(name)

    model = scripted("count = load(files[0])", "final(count)")
    assert Agent(model, tools=[load]).run("Go.", {"files": ["abc"]}).output == 3
    assert "hides" not in prompt_text(model.calls[1])


@pytest.mark.slow
def test_verify_says_when_only_our_reading_has_changed(tmp_path, monkeypatch):
    (ledger := tmp_path / "ledger.csv").write_text("who,amount\nA,1.00\nB,2.00\nTotal,3.00\n")
    with monkeypatch.context() as earlier:
        earlier.setattr("rlm.engine.inputs.loader.READING", loading.READING - 1)
        earlier.setattr("contextfields.inference.totals.Totals.sift", lambda _, grid, is_last: grid)
        result = Agent(scripted("final(ledger['amount'].sum())")).run("Go.", {"ledger": ledger})
    outcome = verify(result.session_id)
    assert (result.output, outcome.answer, outcome.changed_inputs) == (6, 3, ()) and not outcome
    assert "same bytes, and this release has corrected how it is read" in outcome.findings[0]
    ledger.write_text("who,amount\nA,1.00\nB,5.00\n")
    assert verify(result.session_id).changed_inputs == ("ledger",)


@pytest.mark.slow
def test_a_months_bank_statement_is_tied_to_its_invoices_by_page():
    code = """
        import re
        statement = " ".join(books["D010_bank_statement.pdf"].split())
        tied = {}
        settled = r"settlement ([A-Z]+-\\d+) \\| Amount GBP -?([\\d,.]+)"
        for reference, amount in re.findall(settled, statement):
            (file,) = books.search(f"Invoice Number: {reference}", "*invoice*")["file"]
            tied[reference] = [file, int(books.search(f"^Total: GBP {amount}", file)["page"].item())]
        final(tied)
    """
    result = Agent(scripted(code)).run("Tie them.", {"books": public_data("documents/month-end")})
    assert result.output == {
        "BILL-0001": ["D004_supplier_invoice.pdf", 1],
        "INV-0001": ["D003_customer_invoice.pdf", 1],
    }
    assert not result.warnings and verify(result.session_id)
