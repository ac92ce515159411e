import base64
import io
import pickle
import sys
import zipfile
import zlib

import pandas as pd
import pytest

from contextfields import InputError, Table, load, source, summarize
from contextfields.identity.fingerprint import fingerprint
from contextfields.loaded import Loaded
from contextfields.values import portable
from tests.documents import NAMES, SCAN, Canvas, add_table, payments, pdf, pdf_of_tables, word

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def as_csv(rows):
    return pd.DataFrame(rows).to_csv(header=False, index=False)


def as_html(rows):
    return "<table>" + "".join("<tr>" + "".join(f"<td>{cell}" for cell in row) for row in rows) + "</table>"


def test_a_pdf_is_its_text_by_page(read):
    loaded = read(pdf("Terms\nNet 30 days", "", "Signed"), "contract.pdf")
    assert isinstance(loaded.value, str) and loaded.value == "Terms\nNet 30 days\n\nSigned"
    assert (loaded.value.pages, loaded.value.tables, loaded.warnings) == (
        ["Terms\nNet 30 days", "", "Signed"],
        [],
        (),
    )
    assert "3 pages" in summarize({"contract": loaded})


def test_a_scanned_page_is_named(read):
    (warning,) = read(pdf("Cover", SCAN, "End", SCAN), "a.pdf").warnings
    assert "scans" in warning and "pages 2, 4 of 4" in warning


@pytest.mark.parametrize("repeat", [0, 1])
@pytest.mark.parametrize("rules", ["GRID", "LINEBELOW", None])
def test_a_table_over_several_pages_is_one_and_typed_as_a_csv_is(read, rules, repeat):
    rows = [NAMES, *payments(100), ["Total", "", "", "£104,975.00"]]
    document = read(pdf_of_tables(rows, rules=rules, repeat=repeat), "a.pdf").value
    (table,) = document.tables
    cited = source(table.iloc[[0, 50, 99]])
    assert cited["page"].tolist() == [1, 2, 3] and "00050" in document.pages[1]
    pd.testing.assert_frame_equal(table, read(as_csv(rows)).value)


@pytest.mark.parametrize("rules", ["GRID", None])
def test_tables_are_chosen_by_position_and_wrapped_text_stays_in_its_row(write, rules):
    wrapped = [NAMES, ["13/03/2025", "Acme\nFoods", "007", "5.50"], *payments(2)]
    path = write(
        pdf_of_tables(wrapped, [["Item", "Count"], ["Pens", "3"], ["Ink", "4"]], rules=rules), "a.pdf"
    )
    assert list(load(Table(path, dayfirst=True)).value) == ["table_0", "table_1"]
    assert load(Table(path, sheet=1, expect_total=7)).value["Item"].tolist() == ["Pens", "Ink"]
    assert load(Table(path, sheet=0)).value["Supplier"][0] == "Acme Foods"
    with pytest.raises(InputError, match="no table 2"):
        load(Table(path, sheet=2))


def test_a_table_warns_when_it_is_read(read):
    document = read(as_html([NAMES, *payments(20), ["Total", "", "", "9.00"]]), "a.html").value
    with pytest.warns(UserWarning, match=r"a.html \(tables\): .*does NOT match"):
        assert len(document.tables[0]) == 20


def test_a_word_file_has_its_pages_its_tables_and_its_tracked_insertions(read):
    from docx.oxml import parse_xml

    def build(document):
        tags = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
        paragraph = document.add_paragraph("The fee is ")._p
        paragraph.append(parse_xml(f"<w:del {tags}><w:r><w:delText>500</w:delText></w:r></w:del>"))
        paragraph.append(parse_xml(f"<w:ins {tags}><w:r><w:t>900</w:t></w:r></w:ins>"))
        document.add_page_break()
        table = add_table(
            document, [["Site", "Item", "Amount"], ["Leeds", "Rent", "5.50"], ["", "Power", "2.00"]]
        )
        table.cell(1, 0).merge(table.cell(2, 0))
        document.sections[0].footer.paragraphs[0].text = "Draft"

    loaded = read(word(build), "a.docx")
    first, second = loaded.value.pages
    assert first == "The fee is 900" and "Rent\t5.50" in second and second.endswith("[footer] Draft")
    assert "tracked changes" in loaded.warnings[0]
    with pytest.warns(UserWarning, match="tracked changes"):
        (table,) = loaded.value.tables
    assert table.to_numpy().tolist() == [["Leeds", "Rent", 5.5], ["Leeds", "Power", 2.0]]
    assert source(table)["page"].tolist() == [2, 2]


def test_a_bank_statement_that_was_saved_as_a_web_page_is_named_as_one(read):
    (warning,) = read("OFXHEADER:100\n<OFX><TRNAMT>-5.00</OFX>", "a.html").warnings
    assert "bank statement in OFX format" in warning


def test_a_web_page_is_its_text_and_keeps_its_source(read):
    page = """<html><style>p {}</style><p>Fees &amp; costs<table><tr><td><table>
    <tr><th rowspan=2>Site<th colspan=2>Fee<tr><th>net<th>tax
    <tr><td rowspan=2>Leeds<td rowspan=2>5.5<td><span style="display: none">9</span>1<tr><td>2
    <tr><td>York<td>1.5<td>3</table></table>"""
    loaded = read(page, "a.html")
    assert loaded.value.startswith("Fees & costs\nSite Fee") and "[hidden: 9] 1" in loaded.value
    assert (loaded.value.html, loaded.value.pages) == (page, [loaded.value])
    assert fingerprint(loaded) == fingerprint(Loaded(page))
    (table,) = loaded.value.tables
    assert list(table) == ["Site", "Fee net", "Fee tax"]
    assert (table.iloc[:, 0].tolist(), table["Fee net"].sum(), table["Fee tax"].sum()) == (
        ["Leeds", "Leeds", "York"],
        7,
        6,
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_a_web_page_saved_as_xls_is_a_table(read, encoding):
    rows = [NAMES, *payments(20)]
    pd.testing.assert_frame_equal(
        read(as_html(rows).encode(encoding), "a.xls").value, read(as_csv(rows)).value
    )


def test_a_stored_document_holds_no_class_of_ours_and_keeps_edited_tables(read):
    loaded = read(as_html([NAMES, *payments(20)]), "a.html")
    loaded.value.tables[0]["seen"] = True
    stored = pickle.dumps(portable.pack(loaded))
    assert b"contextfields." not in stored
    assert portable.unpack("a", pickle.loads(stored)).value.tables[0]["seen"].all()


def test_a_search_cites_the_page_and_goes_past_a_bad_file(write, tmp_path, monkeypatch):
    write(pdf("Cover", "Invoice 7\nTotal 90.00"), "in/a.pdf")
    write(pdf("Total 5.00")[:300], "in/b.pdf")
    write(pdf(SCAN), "in/c.pdf")
    write("Total 1.00", "in/d.txt")
    first, second = load(tmp_path / "in").warnings
    assert "b.pdf: a damaged" in first and "c.pdf: Not read, as scans" in second
    monkeypatch.setattr("contextfields.readers.folders.collection._PREVIEW_FILES", 0)
    loaded = load(tmp_path / "in")
    assert not loaded.warnings and "b.pdf: not read yet" in summarize({"x": loaded})
    with pytest.warns(UserWarning, match="b.pdf: a damaged|c.pdf: Not read") as heard:
        found = loaded.value.search("total")
    assert len(heard) == 2 and loaded.value["a.pdf"].pages[0] == "Cover"
    assert found.to_numpy().tolist() == [["a.pdf", 3, "Total 90.00", 2], ["d.txt", 1, "Total 1.00", 1]]


def bomb_pdf(times, as_text=False):
    data = b"(a) Tj " * 6_000_000
    for _ in range(times):
        data = zlib.compress(data)
    data = base64.a85encode(data) + b"~>" if as_text else data
    filters = b"/ASCII85Decode" * as_text + b"/FlateDecode" * times
    return b"%PDF-1.4\n1 0 obj<</Filter[" + filters + b"]>>stream\n" + data + b"\nendstream"


def bomb_word():
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", b"<p/>" * 10_000_000)
    return data.getvalue()


@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("a.pdf", lambda: pdf("Secret", encrypt="word"), "locked with a password"),
        ("a.pdf", lambda: pdf("Cut")[:400], "damaged or truncated"),
        ("a.pdf", lambda: "<html>Sign in</html>", "web page"),
        ("a.pdf", lambda: pdf(*"abcd"), "4 pages, over 3"),
        ("a.pdf", lambda: bomb_pdf(1), "expands"),
        ("a.pdf", lambda: bomb_pdf(2), "expands"),
        ("a.pdf", lambda: bomb_pdf(1, as_text=True), "expands"),
        ("a.docx", bomb_word, "expands"),
        ("a.docx", lambda: word(lambda _: None)[:2000], "truncated or damaged"),
        ("a.docx", lambda: "Only text", "damaged Word file"),
        ("a.docx", lambda: b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600), "locked with a password"),
        ("a.doc", lambda: b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600), "save it as docx"),
        ("a.xls", lambda: "<table><tr><td colspan=99999999>1<tr><td>2", "spans over"),
    ],
)
def test_a_bad_document_is_refused_with_its_cause(read, monkeypatch, name, make, message):
    monkeypatch.setattr("contextfields.readers.formats.documents.pdf.MAX_PAGES", 3)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(make(), name)


def test_a_missing_extra_is_named(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    with pytest.raises(InputError, match=r"a PDF needs pypdfium2.*\[documents\]"):
        read(pdf("Text"), "a.pdf")


def test_the_background_checks_add_up_to_their_printed_total(public):
    loaded = load(Table(public / "documents/nics-background-checks-2015-11.pdf"))
    assert (len(loaded.value), loaded.value["Totals"].sum(), loaded.warnings) == (55, 2_236_457, ())
    assert loaded.value.iloc[:, 1:-1].sum(numeric_only=True).sum() == 2_236_457
    (table,) = load(public / "documents/word365_structure.pdf").value.tables
    assert table.iloc[0].tolist() == ["Ligne 1", "Alouette", "Farfadet"]


@pytest.mark.parametrize("cell", ["200<br>150.00", "250<sup>1</sup>", "<s>250</s>300"])
def test_two_figures_in_a_cell_do_not_become_one(read, cell):
    loaded = read(as_html([["Item", "Amount"], ["A", "1.50"], ["B", "2.50"], ["C", cell]]), "a.xls")
    assert loaded.value["Amount"].sum() == 4 and "did not parse" in loaded.warnings[0]


def drawn(*pages):
    """Each page is its lines from the top. A line is a text, a cell for each column, or None for a gap."""
    canvas = Canvas(data := io.BytesIO())
    for page in pages:
        for at, line in enumerate(page):
            for column, cell in enumerate([line] if isinstance(line, str) else line or ()):
                canvas.drawString(50 + 130 * column, 800 - 15 * at, cell)
        canvas.rotate(45)
        canvas.drawString(560, 440, "COPY 2")
        canvas.showPage()
    canvas.save()
    return data.getvalue()


def test_a_statement_is_one_table_past_its_page_heads_feet_wraps_and_last_lone_row(read):
    top, rows = [["Account", "12345678"], ["Sort code", "112233"], *[None] * 4], payments(81)
    wrapped = [rows[0], *[["", "and more"]] * 5]
    pages = [[NAMES, *wrapped, *rows[1:40]], rows[40:80], rows[80:]]
    data = drawn(*([*top, *page, ["Northbank", "", "", f"Page {n}"]] for n, page in enumerate(pages, 1)))
    loaded = load(Table(read(data, "a.pdf").root, sheet=1))
    assert (len(loaded.value), loaded.value["Amount"].sum(), loaded.warnings) == (81, 84_260.25, ())


def test_tables_with_headings_of_their_own_stay_apart(read):
    data = drawn(*([title, *[None] * 4, NAMES, *payments(20)] for title in ("Receivables", "Payables")))
    assert [len(table) for table in read(data, "a.pdf").value.tables] == [20, 20]


def test_an_invoices_tax_and_totals_are_set_aside_with_no_warning(read):
    rows = [["Item", "Units", "Price", "Amount"], ["A", "2", "3.00", "6.00"], ["B", "1", "4.00", "4.00"]]
    foot = [["", "", "Subtotal", "10.00"], ["", "", "VAT 20%", "2.00"], ["", "", "Total", "12.00"]]
    assert read(pdf_of_tables(rows + foot), "a.pdf").value.tables[0]["Amount"].tolist() == [6, 4]
