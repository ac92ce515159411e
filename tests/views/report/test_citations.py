"""How the report and the workpaper word a location."""

import pandas as pd
import pytest

from contextfields.locations import Location
from contextfields.provenance.citations import Citation, CitedRow
from rlm import Agent
from rlm.evidence import export
from rlm.migrations.citations import upgrade_citations
from rlm.views.report.citations import sentences, source_columns
from rlm_kernels.reports import ValueReport
from tests.documents import NAMES, payments, pdf_of_tables
from tests.support import scripted


def cells(rows):
    return {column.name: column.values for column in source_columns(list(rows), whole=True)}


@pytest.mark.slow
def test_a_pdf_rows_page_reaches_the_report_and_the_workpaper(tmp_path):
    (tmp_path / "bank.pdf").write_bytes(pdf_of_tables([NAMES, *payments(60)]))
    code = "rows = bank.tables[0].iloc[[0, 1, 59]].reset_index(drop=True)\nprint(*source(rows))\nfinal(rows)"
    result = Agent(scripted(code)).run("Which?", inputs={"bank": tmp_path / "bank.pdf"})
    assert "file sheet line page" in result.steps[0].output.splitlines()
    page = export(result.session_id, tmp_path / "report.html").read_text()
    assert "bank.pdf, sheet table_0, lines 2–3 on page 1; 61 on page 2" in page and "On page" in page
    table = pd.read_excel(export(result.session_id, tmp_path / "paper.xlsx"), "Result", engine="calamine")
    assert table[["Source line", "Source page"]].to_numpy().tolist() == [[2, 1], [3, 1], [61, 2]]


def test_a_row_of_several_files_has_a_part_for_each_in_every_column():
    over_pages = (Location("/in/a.pdf", "table_0", 4, 5, page=1), Location("/in/a.pdf", "table_0", 6, page=2))
    row = CitedRow([Citation(9, over_pages), Citation(1, (Location("/in/b.csv", line=7),))], more_files=2)
    assert cells([row]) == {
        "Source file": ["a.pdf table_0; b.csv; and 2 more"],
        "Source line": ["4–6 and others, 9 in all; 7; …"],
        "Source page": ["1–2 and perhaps later; –; …"],
    }


def test_lines_that_a_release_stored_in_words_read_as_they_did():
    rows = [[["b.xlsx May", "5, 7–9 and others, 1,234 in all"], ["and 3 more", "…"]], [["a.csv", "2–3"]]]
    lines = {"file": "/in/b.xlsx", "sheet": "May", "count": 9, "ranges": [[5, 5], [7, 9]]}
    stored = {
        "to": "final",
        "flows": [{"table": "b", "shares": [], "lines": [lines]}],
        "row_lines": {"": rows, "untraced": []},
    }
    upgrade_citations(stored)
    report = ValueReport.model_validate(stored)
    assert sentences(report.flows[0].citations) == ["b.xlsx, sheet May, lines 5, 7–9 and 5 more"]
    assert cells(report.row_citations[""]) == {
        "Source file": ["b.xlsx May; and 3 more", "a.csv"],
        "Source line": ["5, 7–9 and others, 1,234 in all; …", "2–3"],
    }
