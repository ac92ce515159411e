import io
import os
import re
import subprocess
import sys
import zipfile

import docx
import lxml.html
import openpyxl
import pandas as pd
import pexpect
import pytest

from rlm import Agent, InputError
from rlm.cli import main
from rlm.evidence import export, verify
from rlm.guest.saving import render
from rlm.presentation import sheets
from tests.support import RLM, scripted

HOSTILE = "=cmd|'/c calc'!A1<img src=x onerror=alert(1)>"
MEMO = "# Found\n\n**Two** <script>alert(1)</script> ![a](https://x.example/a.png) [b](javascript:alert(1))"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    ledger = tmp_path_factory.mktemp("client") / "=<i>may.csv"
    rows = [["00417", "2025-03-01", 1200.5, HOSTILE], ["00418", "2025-03-02", -5, "x"]]
    rows.append(["00419", "2025-03-03", 7573621.34, "y"])
    pd.DataFrame(rows, columns=["invoice", "date", "gross", HOSTILE]).to_csv(ledger, index=False)
    steps = [
        "paid = t[t.gross > 0]\ncheck('Invoices are unique', paid.invoice.is_unique)\npaid.gross.plot()",
        "save(paid, "
        f"'paid.csv')\nfinal({{'total': paid.gross.sum(), 'paid': paid, 'memo': {MEMO!r} + paid.iat[1, 3]}})",
    ]
    return Agent(scripted(*steps)).run(HOSTILE, {"t": ledger})


def cells(sheet):
    return [list(row) for row in sheet.iter_rows(values_only=True)]


def test_the_report_reads_in_order_and_runs_nothing(run, tmp_path):
    source = export(run.session_id, tmp_path / "r.html").read_text()
    page = lxml.html.fromstring(source)
    marks = [
        "7,574,821.84",
        "A chart that",
        "What could make it wrong",
        "Where the rows went",
        "How the answer was",
    ]
    assert sorted(marks, key=source.index) == marks
    assert page.xpath("//strong/text()") == ["Two"]
    assert not page.xpath("//script | //a | //i | //*[@onerror] | //img[not(starts-with(@src, 'data:'))]")
    assert [cell.text for cell in page.xpath("(//tbody/tr)[1]/td")] == [
        "00417",
        "2025-03-01",
        "1,200.50",
        HOSTILE,
        "2",
    ]


def test_the_workpaper(run, tmp_path):
    book = openpyxl.load_workbook(export(run.session_id, tmp_path / "w.xlsx"))
    assert book.sheetnames == ["Answer", "paid", "paid 2", "Inputs", "Checks", "Row flow", "Steps"]
    assert ["total", 7574821.84] in cells(book["Answer"])
    for table in (book["paid"], book["paid 2"]):
        assert [(row[0], row[2], *row[4:]) for row in cells(table)[1:]] == [
            ("00417", 1200.5, "=<i>may.csv", 2),
            ("00419", 7573621.34, "=<i>may.csv", 4),
        ]
        assert (table["B2"].number_format, table["C2"].number_format) == ("yyyy-mm-dd", "#,##0.00")
        assert table.column_dimensions["C"].width > len("7,573,621.34")
    assert book["paid"]["D1"].value == book["paid"]["D2"].value == HOSTILE
    assert any(re.fullmatch("[0-9a-f]{64}", row[4] or "") for row in cells(book["Inputs"]))
    assert cells(book["Checks"])[1][2:4] == ["passed", "Invoices are unique"]
    assert ["Filtered out", None, 1, -5] in [row[1:5] for row in cells(book["Row flow"])]
    for sheet in book:
        assert sheet.freeze_panes == "A2" and sheet.auto_filter.ref
        assert not any(cell.data_type == "f" or cell.hyperlink for row in sheet for cell in row)


def test_a_table_past_a_sheets_limit_goes_on_in_the_next(ask, monkeypatch, tmp_path):
    result = ask("final(pd.DataFrame({'n': range(25), 'text': 'x' * 40_000}))")
    monkeypatch.setattr(sheets, "SHEET_ROWS", 10)
    book = openpyxl.load_workbook(export(result.session_id, tmp_path / "w.xlsx"))
    rows = [row for name in ("Result", "Result 2", "Result 3") for row in cells(book[name])[1:]]
    assert [row[0] for row in rows] == list(range(25)) and rows[0][1].endswith("a cell holds no more]")
    assert "too long for a cell" in str(cells(book["Answer"]))


def test_an_export_says_what_it_replaces_and_spares_the_inputs(ask, tmp_path, capsys):
    pd.DataFrame({"a": [1]}).to_excel(book := tmp_path / "in.xlsx", index=False)
    session = ask("final(len(t))", t=book).session_id
    for replaced in (False, True):
        assert main(["export", session, "-o", str(tmp_path / "r.html")]) == 0
        assert ("replacing" in capsys.readouterr().err) is replaced
    with pytest.raises(InputError, match="is an input of this run"):
        export(session, book)


@pytest.mark.slow
def test_a_terminal_gets_a_table_and_a_pipe_json(tmp_path):
    (tmp_path / "bot.py").write_text(
        "from rlm import Agent\nfrom rlm.testing import ScriptedModel, step\n"
        "agent = Agent(ScriptedModel([step('n = 1200\\nfinal([dict(vendor=\"A\", net=n + 0.5)])')]))"
    )
    command = [*RLM, "run", "?", "--agent", "bot:agent", "-q"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == '[{"vendor": "A", "net": 1200.5}]\n'
    drawn = pexpect.spawn(command[0], command[1:], cwd=tmp_path, encoding="utf-8", timeout=120).read()
    assert "1,200.50" in drawn and "{" not in drawn


def test_row_labels_with_a_meaning_are_saved_and_places_are_not(ask):
    ledger = pd.DataFrame({"year": [2023, 2023, 2024], "gross": [1.5, 2.0, 4.0]})
    code = """
        by_year = t.groupby("year").gross.sum().rename_axis(None).to_frame()
        save(by_year, "a.csv"); save(by_year, "a.json")
        save(t[t.gross > 1.9][["gross"]], "b.csv"); final(len(t))"""
    result = ask(re.sub(r"\n +", "\n", code), t=ledger)
    years, as_json, places = (file.path.read_text() for file in result.artifacts)
    assert (years.split(), places.split()) == (
        ["index,gross", "2023,3.5", "2024,4.0"],
        ["gross", "2.0", "4.0"],
    )
    assert "2024" in as_json


@pytest.fixture(scope="module")
def sampled(tmp_path_factory):
    """A session whose first question saves a seeded sample, and whose second saves an unseeded one."""
    folder = tmp_path_factory.mktemp("sampled")
    (folder / "t.txt").write_text(" ".join(map(str, range(500))))
    steps = (
        f"import random\nrows = [{{'id': n}} for n in random.Random({seed}).sample(t.split(), 20)]\n"
        "save(rows, 's.csv')\nsave(rows, 's.docx')\nfinal(len(rows))"
        for seed in (1, None)
    )
    with Agent(scripted(*steps)).session({"t": folder / "t.txt"}) as session:
        session.run("?")
        session.run("?")
    return session.id, folder


@pytest.mark.slow
@pytest.mark.parametrize(("number", "repeats"), [(1, True), (2, False)])
def test_a_saved_file_that_differs_fails_the_verification(sampled, number, repeats):
    session, folder = sampled
    for outcome in (verify(session, run=number), verify(export(session, folder / "a.py", run=number))):
        assert (bool(outcome), outcome.same_answer, outcome.same_files) == (repeats, True, repeats)
        assert ("s.csv is not the file that the run saved" in str(outcome)) is not repeats


@pytest.mark.parametrize(
    ("code", "typed"),
    [
        ("save('We found 48,211.07 overpaid.', 'memo.md')", "48,211.07"),
        ("text = 'There are 12 duplicates.'\nsave(n, 'a.json')\nsave(text, 'memo.docx')", "12"),
        ("save('# 1. May 2025\\n\\n1. On 3 June we tested all over 5,000.', 'memo.md')", None),
        ("save(f'We found {n:,.2f}.', 'memo.md')", None),
        ("save('About 7.', 'memo.md')\n---\nsave(f'{n}.', 'memo.md')", None),
    ],
)
def test_a_figure_typed_into_a_file_is_flagged(ask, code, typed):
    result = ask(*code.split("\n---\n"), "final(n)", task="Test all over 5000.", n=3)
    assert [re.search(r"typed (.*) into memo", warning)[1] for warning in result.warnings] == [typed] * bool(
        typed
    )


def workbook(value="=SUM(1,2)", link=None, part=None):
    book, sink = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = value
    book.active["A1"].hyperlink = link
    book.save(sink)
    with zipfile.ZipFile(sink, "a") as archive:
        if part:
            archive.writestr(part, b"")
    return sink.getvalue()


def test_a_steps_own_workbook_is_saved_only_if_it_is_inert(ask):
    books = {
        "": workbook(),
        "holds macros": workbook(part="xl/vbaProject.bin"),
        "links to 'https": workbook(link="https://x.example"),
        "outside data": workbook(part="xl/externalLinks/externalLink1.xml"),
        "=cmd|": workbook("=cmd|'/c calc'!A1"),
        "=_xlfn.WEBSERVICE": workbook('=_xlfn.WEBSERVICE("https://x.example")'),
        "[other.xlsx]": workbook("='C:/[other.xlsx]Sheet1'!A1"),
        "not an xlsx": b"a,b\n1,2",
    }
    steps = [f"save(books[{at}], 'a{at}.xlsx')" for at in range(len(books))]
    result = ask(*steps, "final(len(books))", books=list(books.values()))
    assert [openpyxl.load_workbook(file).active["A1"].value for file in result.artifacts] == ["=SUM(1,2)"]
    assert [
        cause for cause, step in zip(books, result.steps, strict=False) if cause not in (step.error or "")
    ] == []


def test_a_workbook_has_the_same_bytes_whenever_it_is_written():
    book = openpyxl.Workbook()
    first = render(book, "a.xlsx").data
    book.properties.created = pd.Timestamp("2031-01-01")
    assert render(book, "a.xlsx").data == first


def test_a_word_memo():
    text = (
        f"{MEMO}\n\n3. one\n4. "
        f"two\n\n| Vendor | Net |\n|---|---|\n| {HOSTILE.replace('|', '')} | 1,200.50 |\n"
    )
    memo = docx.Document(io.BytesIO(render(text, "memo.docx").data))
    heading, body, *items = memo.paragraphs[:4]
    assert (heading.text, heading.style.name) == ("Found", "Heading 1")
    assert [run.text for run in body.runs if run.bold] == ["Two"] and "<script>alert(1)</script>" in body.text
    assert [item.text for item in items] == ["3.\tone", "4.\ttwo"]
    assert [cell.text for cell in memo.tables[0].rows[1].cells] == [HOSTILE.replace("|", ""), "1,200.50"]
    assert not any(link.is_external for link in memo.part.rels.values())
    made = docx.Document(io.BytesIO(render({"Paid": pd.DataFrame({"*a*\x07": [1200.5]})}, "m.docx").data))
    assert [cell.text for cell in made.tables[0].columns[0].cells] == ["*a*\\x07", "1,200.5"]


@pytest.mark.slow
def test_an_exported_script_writes_its_files_only_where_asked(run, tmp_path):
    command = [sys.executable, export(run.session_id, tmp_path / "a.py")]
    said = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert "paid.csv was not written" in said and "Saved" not in said
    assert "Wrote out/paid.csv" in subprocess.check_output(
        [*command, "--out", "out"], cwd=tmp_path, text=True
    )
    assert (tmp_path / "out/paid.csv").read_bytes() == run.artifacts[0].path.read_bytes()


@pytest.mark.slow
def test_an_export_that_depends_on_a_sets_order_names_the_cause(tmp_path):
    session = Agent(scripted("final(list(set('abcdefghijklmnop')))")).run("?").session_id
    command = [sys.executable, export(session, tmp_path / "a.py")]
    other, same = (
        subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": seed}, capture_output=True, text=True)
        for seed in "10"
    )
    assert same.returncode == 0 and "PYTHONHASHSEED=0 jupyter lab" in other.stderr


@pytest.fixture(scope="module")
def with_cells():
    """A run after two cells of a person's, of which it uses one."""
    with Agent(scripted("save('Done.', 'memo.md')\nfinal(rate * 2)")).session() as session:
        session.execute("password = 'hunter2'")
        session.execute("rate = 1234")
        result = session.run("Twice the rate?")
    assert result.output == 2468
    return result


@pytest.mark.parametrize("ending", ["html", "xlsx", "ipynb", "py"])
def test_a_persons_unused_cells_are_left_out_unless_asked_for(with_cells, ending, tmp_path):
    path = tmp_path / f"audit.{ending}"

    def exported(*flags):
        assert main(["export", with_cells.session_id, "-o", str(path), *flags]) == 0
        return (
            str([cells(sheet) for sheet in openpyxl.load_workbook(path)])
            if ending == "xlsx"
            else path.read_text()
        )

    assert "1234" in exported()
    assert "hunter2" not in exported()
    assert "hunter2" in exported("--all-cells")


def test_a_wide_word_table_goes_on_below_and_breaks_no_figure():
    wide = pd.DataFrame({"payee": ["A"], **{f"m{n}": [4007633.25 + n] for n in range(14)}})
    tables = docx.Document(io.BytesIO(render(wide, "wide.docx").data)).tables
    rows = [[cell.text for cell in table.rows[1].cells] for table in tables]
    assert [row[0] for row in rows] == ["A"] * len(rows)
    assert [text for row in rows for text in row[1:]] == [f"{4007633.25 + n:,}" for n in range(14)]
    assert all(sum(column.width.cm for column in table.columns) <= 25.21 for table in tables)
    assert min(column.width.cm for table in tables for column in list(table.columns)[1:]) > 2.5


def test_verify_says_that_the_stored_copy_of_a_file_has_changed(with_cells):
    (memo := with_cells.artifacts[0].path).chmod(0o600)
    saved = memo.read_bytes()
    memo.write_text("changed")
    findings = verify(with_cells.session_id).findings
    memo.write_bytes(saved)
    assert "copy of memo.md has changed" in str(findings)


@pytest.mark.slow
def test_rows_that_a_skill_picked_are_cited(ask, tmp_path):
    (ledger := tmp_path / "pay.csv").write_text("id,gross\n" + "".join(f"p{n},{n}.5\n" for n in range(2, 30)))
    code = "final({'rows': audit_sampling.random_sample(t, size=3, seed=1)['rows']})"
    result = ask("discover(skills='audit-sampling')", code, task="Sample.", t=ledger)
    sheet = openpyxl.load_workbook(export(result.session_id, tmp_path / "audit.xlsx")).worksheets[1]
    assert [row[-4] for row in cells(sheet)[1:]] == [f"p{row[-1]}" for row in cells(sheet)[1:]] != []
