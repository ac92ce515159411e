"""Formulas whose saved results are missing, never calculated or out of date."""

import datetime as dt
import io
import struct
import zipfile

import openpyxl
import pandas as pd
import pytest
import xlsxwriter
import xlwt

from contextfields import Table, load
from contextfields.readers.formats.formulas import engine

ORDERS = [["Item", "Units", "Price", "Amount"], ["Nut", 2, 100], ["Bolt", 300, 100], ["Cog", 4, 100]]
AUTOMATIC = b'<calcPr calcId="181029"/>'
MANUAL = b'<calcPr calcId="181029" calcMode="manual"/>'
BEHIND = b'<calcPr calcId="181029" calcMode="manual" calcOnSave="0"/>'
ON_OPENING = b'<calcPr calcId="124519" fullCalcOnLoad="1"/>'


def edited(data, old, new):
    with zipfile.ZipFile(io.BytesIO(data)) as given, zipfile.ZipFile(made := io.BytesIO(), "w") as archive:
        assert any(old in given.read(name) for name in given.namelist())
        for name in given.namelist():
            archive.writestr(name, given.read(name).replace(old, new))
    return made.getvalue()


def orders(saved, calculation=ON_OPENING, formulas=("=B2*C2", "=B3*C3", "=B4*C4"), more=None):
    """An xlsx file with these saved results for its amounts."""
    with xlsxwriter.Workbook(data := io.BytesIO()) as book:
        sheet = book.add_worksheet("Orders")
        for at, row in enumerate(ORDERS):
            sheet.write_row(at, 0, row)
        for at, (formula, result) in enumerate(zip(formulas, saved, strict=True), 1):
            sheet.write_formula(at, 3, formula, None, result)
        if more:
            more(book, sheet)
    return edited(data.getvalue(), ON_OPENING, calculation)


def amounts(loaded):
    return [None if pd.isna(amount) else amount for amount in loaded.value["Amount"]]


@pytest.mark.parametrize("calculation", [ON_OPENING, AUTOMATIC, b""])
@pytest.mark.parametrize("stand_in", [0, ""])
def test_formulas_that_were_never_calculated_are_computed(read, calculation, stand_in):
    def total(book, sheet):
        sheet.write("A5", "Total")
        sheet.write_formula("D5", "=SUM(D2:D4)", None, stand_in)

    data = orders([stand_in] * 3, calculation, ("=4210.55", "=B3*C3", "=D2-D2"), total)
    loaded = read(data, "a.xlsx")
    assert amounts(loaded) == [4210.55, 30000, 0] and not loaded.warnings


@pytest.mark.parametrize("calculation", [MANUAL, BEHIND, ON_OPENING])
def test_an_old_saved_result_is_replaced_and_a_warning_gives_both(read, calculation):
    loaded = read(orders([200, 300, 400], calculation), "a.xlsx")
    [warning] = loaded.warnings
    assert sum(amounts(loaded)) == 30_600
    assert all(part in warning for part in ("D3", "«30,000»", "«300»"))


@pytest.mark.parametrize("calculation", [AUTOMATIC, MANUAL, BEHIND, ON_OPENING, b""])
def test_sound_results_draw_no_warning(read, calculation):
    formulas = ("=B2*C2", "=IF(0.1+0.2=0.3,0,1)", "=1.1-1-0.1")
    loaded = read(orders([200, 0, 0], calculation, formulas), "a.xlsx")
    assert amounts(loaded) == [200, 0, 0] and not loaded.warnings


def test_a_workbook_that_a_spreadsheet_calculated_is_not_computed_again(read, monkeypatch):
    monkeypatch.setattr(
        "contextfields.readers.formats.formulas.xlsx.compute", lambda *_: pytest.fail("computed")
    )
    data = orders([200, 0, "none"], AUTOMATIC, ("=B2*C2", "=OWN(B3)", '=""'))
    loaded = read(edited(data, b"<v>none</v>", b"<v/>"), "a.xlsx")
    assert amounts(loaded) == [200, 0, None] and not loaded.warnings


@pytest.mark.parametrize(
    "formula",
    [
        "=OWN(B3)",
        "=IFERROR(OWN(B3),0)",
        "=[1]Rates!A1*B3",
        "=TODAY()",
        "=RANDBETWEEN(1,9)",
        "=D3+1",
        "=B2:B4*2",
        "=SUMPRODUCT(--ISNUMBER(B2:B4))",
        '="1,200"+1',
        "=1+*",
    ],
)
def test_what_cannot_be_computed_is_null_and_so_is_what_rests_on_it(read, formula):
    loaded = read(orders([0, 0, 0], formulas=("=B2*C2", formula, "=IFERROR(SUM(D2:D3),0)")), "a.xlsx")
    [warning] = loaded.warnings
    assert amounts(loaded) == [200, None, None] and "D3, D4" in warning


def test_a_total_of_formulas_that_cannot_be_computed_is_not_said_to_agree(read):
    def total(book, sheet):
        sheet.write_row("A5", ["Total", None, None, "=SUM(D2:D4)"])

    loaded = read(orders([0, 0, 0], formulas=["=OWN(1)"] * 3, more=total), "a.xlsx")
    assert loaded.value.Amount.isna().all() and loaded.warnings
    assert not [note for note in loaded.notes if "equals the sum" in note]


def test_doubt_passes_through_names_other_sheets_and_arrays(write):
    def more(book, sheet):
        rates = book.add_worksheet("Bob's rates")
        rates.write_column("A1", ["=OWN(1)", 3])
        rates.write_array_formula("B1:B2", "{=A2:A3*2}")
        book.define_name("rate", "='Bob''s rates'!$A$1")

    formulas = ("=IFERROR(rate,0)", "='Bob''s rates'!B2+1", "='Bob''s rates'!A2*B4")
    loaded = load(Table(write(orders([0] * 3, formulas=formulas, more=more), "a.xlsx"), sheet="Orders"))
    assert amounts(loaded) == [None, None, 12]


@pytest.mark.parametrize(
    ("calculation", "saved", "kept"),
    [(MANUAL, 200, 7), (ON_OPENING, 200, 7), (MANUAL, 150, None), (BEHIND, 200, None)],
)
def test_a_result_that_cannot_be_checked_stays_unless_it_may_be_old(read, calculation, saved, kept):
    loaded = read(orders([saved, 7, 400], calculation, ("=B2*C2", "=OWN(B3)", "=B4*C4")), "a.xlsx")
    assert amounts(loaded) == [200, kept, 400] and bool(loaded.warnings) == (kept is None)


def test_formulas_that_take_too_long_are_null(read, monkeypatch):
    monkeypatch.setattr(engine, "SECONDS", 0.001)
    loaded = read(orders([0, 0, 0]), "a.xlsx")
    assert amounts(loaded) == [None] * 3 and loaded.warnings


@pytest.mark.parametrize("epoch", [dt.datetime(1899, 12, 30), dt.datetime(1904, 1, 1)])
def test_computed_dates_text_and_errors_are_read_as_saved_ones_are(tmp_path, epoch):
    book = openpyxl.Workbook()
    book.epoch, sheet = epoch, book.active
    sheet.append(["Issued", "Due", "Year", "Label", "Share"])
    for row, day in ((2, 31), (3, 15)):
        formulas = [f"=EDATE(A{row},1)", f"=YEAR(A{row})", f'="<"&DAY(A{row})&"&"', f"=6/(DAY(A{row})-15)"]
        sheet.append([dt.date(2024, 1, day), *formulas])
        sheet[f"B{row}"].number_format = "yyyy-mm-dd"
    book.save(path := tmp_path / "a.xlsx")
    loaded = load(path)
    assert loaded.value.iloc[0, 1:].tolist() == [pd.Timestamp("2024-02-29"), 2024, "<31&", 0.375]
    assert pd.isna(loaded.value.Share[1]) and "#DIV/0!" in loaded.warnings[0]


def test_a_formula_that_is_shared_down_a_column_is_computed_in_each_row(read):
    data = edited(orders([0, 0, 0]), b"<f>B2*C2</f>", b'<f t="shared" ref="D2:D4" si="0">B2*C2</f>')
    for formula in (b"<f>B3*C3</f>", b"<f>B4*C4</f>"):
        data = edited(data, formula, b'<f t="shared" si="0"/>')
    assert amounts(read(data, "a.xlsx")) == [200, 30000, 400]


def beside(formula, saved, calculation=MANUAL, more=None):
    """A formula, a total that rests on it, and an unrelated result that cannot be checked."""

    def data(book, sheet):
        other = book.add_worksheet("Data")
        other.write_column("A1", [0.3, 4000, "4000", 5])
        other.write_column("B1", [1, 2, 4, 8])
        other.write_formula("C1", "=0.1+0.2", None, saved and 0.3)
        if more:
            more(other)

    results = [saved, saved, saved and 700]
    return orders(results, calculation, (formula, "=D2", "=TODAY()-B4"), data)


def loaded_orders(write, data):
    return load(Table(write(data, "a.xlsx"), sheet="Orders"))


LAST_BITS = {
    "=FLOOR(2.3,0.1)": 2.3,
    "=FLOOR(19.95,0.05)": 19.95,
    "=FLOOR(1.15,0.01)": 1.15,
    "=FLOOR(-2.5,2)": -4,
    "=FLOOR(-2.5,-2)": -2,
    "=CEILING(1.11,0.01)": 1.11,
    "=CEILING(0.07,0.01)": 0.07,
    "=CEILING(-2.5,2)": -2,
    "=MROUND(1.15,0.1)": 1.2,
    "=MOD(0.3,0.1)+1": 1,
    "=MOD(-7,3)": 2,
    "=INT(4.35*100)": 435,
    "=TRUNC(-4.35,2)": -4.35,
    "=ROUND(100.005-100,2)": 0.01,
    "=ROUND(-1250,-2)": -1300,
    "=ROUNDDOWN(100.1-100,1)": 0.1,
    "=ROUNDUP(0.1+0.2,1)": 0.3,
    "=IF(100.1-100=0.1,1,2)": 1,
    "=IF(100000000000001=100000000000002,1,2)": 2,
    '=LEN("Total "&1.1*3)': 9,
    "=LEN(CONCATENATE(1.1*3,1/3))": 20,
    '=SUMIF(Data!A1:A4,"="&0.1+0.2,Data!B1:B4)': 1,
    "=VLOOKUP(1.1*3,Data!B1:B4,1)": 2,
    "=SUMPRODUCT((Data!B1:B4>1.1*3)*Data!B1:B4)": 12,
    "=SUBTOTAL(9,Data!B1:B4)": 15,
}


@pytest.mark.parametrize("is_saved", [False, True])
def test_a_figure_is_taken_as_the_decimal_that_it_stands_for(write, is_saved):
    with xlsxwriter.Workbook(data := io.BytesIO()) as book:
        sheet, other = book.add_worksheet("Orders"), book.add_worksheet("Data")
        other.write_column("A1", [0.3, 1, 2, 3])
        other.write_column("B1", [1, 2, 4, 8])
        sheet.write_row("A1", ["Item", "Amount"])
        for row, (formula, result) in enumerate(LAST_BITS.items(), 1):
            sheet.write(row, 0, "Nut")
            sheet.write_formula(row, 1, formula, None, result if is_saved else 0)
    loaded = loaded_orders(write, data.getvalue())
    assert dict(zip(LAST_BITS, amounts(loaded), strict=True)) == LAST_BITS and not loaded.warnings


UNSURE = [
    "=SUMIF(Data!A1:A4,0.1+0.2,Data!B1:B4)",
    '=COUNTIF(Data!C:C,"<=0.3")',
    "=IFERROR(MATCH(0.3,Data!C1:C2,0),9)",
    "=SUMPRODUCT((Data!B1:B4*0.1*3=0.3)*Data!B1:B4)",
    "=SUMPRODUCT(Data!A1:A4,Data!B1:B4)",
    '=COUNTIF(Data!B1:B4,"<2/1/2025")',
    "=CHOOSE(0.3/0.1,1,2,3)",
    "=SIGN(1.1-1-0.1)",
]


@pytest.mark.parametrize("formula", UNSURE)
def test_a_result_on_which_spreadsheets_may_differ_is_not_made_up(write, formula):
    loaded = loaded_orders(write, beside(formula, 0, ON_OPENING))
    assert amounts(loaded) == [None] * 3 and loaded.warnings


@pytest.mark.parametrize(
    ("formula", "saved"),
    [
        ("=MOD(0.3,0.1)", 0.1),
        ("=ROUNDDOWN(100.1-100,1)+1", 1),
        ("=IF(100.1-100=0.1,1,2)", 2),
        ('=VALUE("1.200")', 1200),
        ('=LEN(""&TRUE)', 1),
        ("=SUMIF(Data!A1:A4,4000,Data!B1:B4)", 2),
        ("=SUMIF(Data!A1:A4,0.1+0.2,Data!B1:B4)", 1),
    ],
)
def test_a_saved_result_that_some_spreadsheet_gives_is_kept_and_casts_no_doubt(write, formula, saved):
    loaded = loaded_orders(write, beside(formula, saved))
    assert amounts(loaded) == [saved, saved, 700] and not loaded.warnings


def test_a_saved_result_that_no_close_call_explains_is_out_of_date(write):
    loaded = loaded_orders(write, beside("=FLOOR(2.3,0.1)", 50))
    assert amounts(loaded)[:2] == [2.3, 2.3] and "«50»" in loaded.warnings[0]


@pytest.mark.parametrize("saved", ["Total 3.3", "Total 3,3"])
def test_a_figure_within_text_is_not_out_of_date_for_its_spelling(read, saved):
    loaded = read(orders([saved] * 3, formulas=['="Total "&1.1*3'] * 3), "a.xlsx")
    assert amounts(loaded) == [saved] * 3 and not [note for note in loaded.notes if "out of date" in note]


@pytest.mark.parametrize("kind", [9, 109])
@pytest.mark.parametrize(("saved", "expected"), [(13, [13, 13, 700]), (0, [None] * 3)])
def test_a_subtotal_over_hidden_rows_is_not_computed(write, kind, saved, expected):
    def hide(sheet):
        sheet.set_row(1, options={"hidden": True})

    data = beside(f"=SUBTOTAL({kind},Data!B1:B4)", saved, ON_OPENING, hide)
    assert amounts(loaded_orders(write, data)) == expected


def test_an_array_formula_is_computed_if_it_is_an_ordinary_one_in_braces(read):
    data = orders([0, 0, 0], formulas=("{=SUM(B2*C2)}", "{=SUM(B2:B4*C2:C4)}", "=B4*C4"))
    assert amounts(read(data, "a.xlsx")) == [200, None, 400]


@pytest.mark.parametrize(("amount", "is_confirmed"), [(0, False), (5, True)])
def test_a_total_of_zeros_is_not_said_to_agree(read, amount, is_confirmed):
    loaded = read(f"Account,Code,Amount\nBank,B,{amount}\nSales,S,{-amount}\nWages,W,0\nTotal,,0\n")
    assert len(loaded.value) == 3
    assert any("equals the sum" in note for note in loaded.notes) == is_confirmed


def xls_orders(result, *, manual=False):
    book = xlwt.Workbook()
    book.add_sheet("Empty")
    sheet = book.add_sheet("Orders")
    sheet.calc_mode = 0 if manual else 1
    for at, row in enumerate(ORDERS):
        for column, cell in enumerate(row if not at else [*row, xlwt.Formula(f"B{at + 1}*C{at + 1}")]):
            sheet.write(at, column, cell)
    book.save(data := io.BytesIO())
    empty = b"\x03\x00\x00\x00\x00\x00\xff\xff"
    return data.getvalue().replace(empty, empty if result is None else struct.pack("<d", result))


def ods_orders(result, *, manual=False):
    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'

    saved = "" if result is None else f' office:value-type="float" office:value="{result}"'
    formula = f'<table:table-cell table:formula="of:=[.B2]*[.C2]"{saved}/>'
    rows = ["".join(map(cell, row)) + (formula if at else "") for at, row in enumerate(ORDERS)]
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "settings.xml", f'<item config:name="AutoCalculate">{str(not manual).lower()}</item>'
        )
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="Orders">{table}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return data.getvalue()


@pytest.mark.parametrize(("make", "name"), [(xls_orders, "a.xls"), (ods_orders, "a.ods")])
@pytest.mark.parametrize(
    ("result", "manual", "expected"), [(None, False, None), (0, False, None), (7, True, None), (7, False, 7)]
)
def test_in_xls_and_ods_a_result_that_cannot_be_trusted_is_null(read, make, name, result, manual, expected):
    loaded = read(make(result, manual=manual), name)
    assert amounts(loaded) == [expected] * 3
    assert ["D2" in warning for warning in loaded.warnings] == ([] if expected else [True])


def converted_xls(results, formulas):
    """As LibreOffice writes one. xlwt cannot name the build that calculated it, so a record makes room."""
    book = xlwt.Workbook()
    book.owner = "Calc"
    book.add_sheet("Empty")
    sheet = book.add_sheet("Orders")
    for at, row in enumerate(ORDERS):
        for column, cell in enumerate(row if not at else [*row, xlwt.Formula(formulas[at - 1])]):
            sheet.write(at, column, cell)
    book.save(data := io.BytesIO())
    made = data.getvalue().replace(b"Calc" + b" " * 3, b"\x04\x00\x00Calc", 1)
    made = made.replace(
        b"Calc" + b" " * 20, b"Calc" + b" " * 8 + b"\xc1\x01\x08\x00\xc1\x01\x00\x00T\x8d\x01\x00", 1
    )
    for result, formula in zip(results, formulas, strict=True):
        saved = struct.pack("<dH", result, "TODAY" in formula)
        made = made.replace(b"\x03\x00\x00\x00\x00\x00\xff\xff\x00\x00", saved, 1)
    return made


def converted_ods(results, formulas):
    with zipfile.ZipFile(io.BytesIO(ods_orders(0))) as given:
        members = {name: given.read(name).decode() for name in given.namelist()}
    members["meta.xml"] = "<meta:generator>LibreOffice/7.4</meta:generator>"
    for result, formula in zip(results, formulas, strict=True):
        cell = '{}" office:value-type="float" office:value="{}"'
        old, new = cell.format("[.B2]*[.C2]", 0), cell.format(formula, result)
        members["content.xml"] = members["content.xml"].replace(old, new, 1)
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return data.getvalue()


@pytest.mark.parametrize(("make", "name"), [(converted_xls, "a.xls"), (converted_ods, "a.ods")])
@pytest.mark.parametrize(
    ("formulas", "saved", "expected"),
    [
        (["B2*C2", "B3*C3", "B4*C4"], [0, 0, 0], [None, None, None]),
        (["B2*C2", "B3*C3", "TODAY()"], [0, 0, 7], [None, None, 7]),
        (["960.3", "B3*C3", "B4*C4"], [0, 0, 400], [None, None, 400]),
        (["0", "B3-B3", "B4*C4"], [0, 0, 400], [0, 0, 400]),
    ],
)
def test_zeros_that_a_conversion_kept_are_null(read, make, name, formulas, saved, expected):
    loaded = read(make(saved, formulas), name)
    assert amounts(loaded) == expected and bool(loaded.warnings) == (None in expected)
