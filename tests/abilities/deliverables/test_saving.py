"""The file formats, without a kernel."""

import csv
import datetime as dt
import hashlib
import io
import json
from decimal import Decimal

import duckdb
import openpyxl
import pandas as pd
import pytest

from rlm import InputError
from rlm.abilities.deliverables.files import fault_in
from rlm.guest.saving import render
from tests.support import require_module

FORMULAS = [
    "=1+1",
    "+A1",
    "-2+3",
    "@SUM(A1)",
    "\t=1",
    " =1",
    "＝1",
    "{=1}",
    "<r>a&b</r>",
    "http://localhost/",
]
TABLE = pd.DataFrame({"id": ["007", "é"], "amount": [-600.5, None]})


def csv_rows(value):
    return list(csv.reader(io.StringIO(render(value, "a.csv").data.decode(), newline="")))


def sheet(value):
    return openpyxl.load_workbook(io.BytesIO(render(value, "a.xlsx").data)).active


@pytest.mark.parametrize("dtype", [object, "str", "category"])
def test_csv_keeps_formulas_as_text_and_says_so(dtype):
    frame = pd.DataFrame({"=head": pd.Series(FORMULAS[:7], dtype=dtype)})
    assert csv_rows(frame) == [[f"'{text}"] for text in ["=head", *FORMULAS[:7]]]
    assert render(frame, "a.csv").notes[0].startswith("8 text")


def test_csv_leaves_figures_alone():
    row = {"a": -600.25, "b": "-600.00", "c": Decimal("-0.10"), "d": "-", "e": "+1,200.50", "f": 2**63 + 1}
    assert csv_rows([row])[1] == ["-600.25", "-600.00", "-0.10", "-", "+1,200.50", str(2**63 + 1)]
    assert render([row], "a.csv").notes == ()


def test_csv_given_as_text_or_bytes_is_guarded_too():
    assert csv_rows("a,b\n=1,007\n") == csv_rows(b"a,b\n=1,007\n") == [["a", "b"], ["'=1", "007"]]


def test_a_line_break_in_a_cell_starts_no_new_row():
    assert csv_rows(pd.DataFrame({"a": ["x\r=1", "y\n=2"]})) == [["a"], ["x\r=1"], ["y\n=2"]]


def test_group_labels_become_columns_and_row_numbers_do_not():
    frame = pd.DataFrame({"k": ["=a", "b", "b"], "v": [1, 2, 3]})
    assert csv_rows(frame.groupby("k").agg({"v": ["sum"]})) == [["k", "v sum"], ["'=a", "1"], ["b", "5"]]
    assert csv_rows(frame[frame.v > 2]) == [["k", "v"], ["b", "3"]]
    assert frame.k[0] == "=a"


def test_an_empty_table_keeps_its_header_and_gaps_cost_no_digits():
    assert csv_rows(TABLE[:0]) == [["id", "amount"]]
    query = "from (values (9007199254740993, 12345678901234567.89), (null, null)) t(n, d)"
    assert csv_rows(duckdb.sql(query)) == [["n", "d"], ["9007199254740993", "12345678901234567.89"], ["", ""]]
    assert csv_rows([{"n": 9007199254740993, "m": 1}, {"m": 2}])[1] == ["9007199254740993", "1"]


def test_xlsx_keeps_text_unchanged_and_never_as_a_formula():
    cells = [row[0] for row in sheet(pd.DataFrame({"=head": FORMULAS})).rows]
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in cells] == [
        (text, "s", None) for text in ["=head", *FORMULAS]
    ]


def test_xlsx_writes_as_text_what_it_cannot_hold_exactly():
    zoned = pd.Timestamp("2025-03-01", tz="UTC")
    row = {"a": Decimal("1.10"), "b": dt.date(2025, 3, 1), "c": True, "d": 12345678901234567, "e": zoned}
    values = [cell.value for cell in sheet([row])[2]]
    assert values == [1.1, dt.datetime(2025, 3, 1), True, "12345678901234567", str(zoned)]
    assert render([row], "a.xlsx").notes[0].startswith("2 value")


def test_xlsx_has_a_sheet_for_each_table_and_cuts_nothing():
    book = openpyxl.load_workbook(io.BytesIO(render({"In": TABLE, "Out": TABLE}, "a.xlsx").data))
    assert book.sheetnames == ["In", "Out"]
    for too_much in (pd.DataFrame({"a": ["x" * 40_000]}), pd.DataFrame({"a": range(1_048_576)})):
        with pytest.raises(ValueError, match="CSV or Parquet"):
            render(too_much, "a.xlsx")


def test_parquet_and_json_round_trip():
    pd.testing.assert_frame_equal(pd.read_parquet(io.BytesIO(render(TABLE, "a.parquet").data)), TABLE)
    assert json.loads(render({"rows": TABLE, "sum": Decimal("0.10")}, "a.json").data) == {
        "rows": [{"id": "007", "amount": -600.5}, {"id": "é", "amount": None}],
        "sum": "0.10",
    }


def test_data_stays_text_in_a_page():
    report = {"<h>": "<b>", "Rows": pd.DataFrame({"<c>": ["<script>|*a*\n# b"], "n": [51884636.79]})}
    page, markdown = (render(report, name).data.decode() for name in ("a.html", "a.md"))
    assert not any(tag in page for tag in ("<h>", "<b>", "<c>", "<script>")) and "51,884,636.79" in page
    assert r"| \<script\>\|\*a\*<br>\# b | 51,884,636.79 |" in markdown


def test_the_models_own_html_is_kept_but_may_run_no_script():
    page = render("<h1>Mine</h1>", "a.html").data.decode()
    assert page.endswith("<h1>Mine</h1>") and "default-src 'none'" in page


@pytest.mark.parametrize("kind", ["csv", "xlsx", "parquet", "json", "md", "html", "png"])
def test_every_format_opens_and_has_one_hash(kind, tmp_path):
    value = TABLE
    if kind == "png":
        require_module("matplotlib")
        from matplotlib.figure import Figure

        value = Figure(figsize=(1, 1)).subplots()
    data, path = render(value, f"a.{kind}").data, tmp_path / "file"
    assert render(value, f"a.{kind}").data == data
    for content, opens in ((data, True), (b"", False)):
        path.write_bytes(content)
        assert (fault_in(path, f"a.{kind}", hashlib.sha256(content).hexdigest()) is None) is opens


@pytest.mark.parametrize(
    "name",
    ["../a.csv", "/tmp/a.csv", "a/b.csv", "a\\b.csv", ".csv", "-a.csv", "a\n.csv", "a.exe", "csv", "", 3],
)
def test_only_a_bare_name_in_a_known_format_is_taken(name):
    with pytest.raises(InputError):
        render(TABLE, name)


@pytest.mark.parametrize(
    ("value", "name"),
    [(None, "a.md"), ("", "a.html"), (3, "a.csv"), ([], "a.csv"), (TABLE, "a.png"), (object(), "a.json")],
)
def test_a_value_that_does_not_suit_the_format_is_refused(value, name):
    with pytest.raises((TypeError, ValueError)):
        render(value, name)


NOISY_SUM = 7574821.8399999995


def test_a_sum_is_saved_without_float_noise_and_a_ratio_with_all_its_digits():
    figures = {
        "sum": NOISY_SUM,
        "net": 1e6 + 12.34 - 1e6,
        "vat": 19.99 * 0.175,
        "share": 1 / 3,
        "rate": 0.0545,
    }
    written = ["7574821.84", "12.34", "3.49825", "0.3333333333333333", "0.0545"]
    assert csv_rows(figures)[1] == csv_rows([figures])[1] == written
    for dtype in ("float64", "Float64", "double[pyarrow]", object):
        assert [cell for _, cell in csv_rows(pd.Series(figures, dtype=dtype))[1:]] == written
    clean = dict(zip(figures, map(float, written), strict=True))
    nested = {"all": figures, "rows": pd.DataFrame([figures]), "sums": [[NOISY_SUM]]}
    assert json.loads(render(nested, "a.json").data) == {
        "all": clean,
        "rows": [clean],
        "sums": [[7574821.84]],
    }
    assert render(NOISY_SUM, "a.json").data == b"7574821.84\n"


def test_a_column_of_measurements_is_saved_as_it_is():
    times = [round(1_700_000_000 + step * 0.370007, 6) for step in range(1, 3000)]
    frame = pd.DataFrame({"at": times})
    assert [float(cell) for [cell] in csv_rows(frame)[1:]] == times
    assert [row["at"] for row in json.loads(render(frame, "a.json").data)] == times
    assert [row[0].value for row in sheet(frame).rows][1:] == times


def test_averages_from_a_database_are_all_numbers_in_a_sheet():
    rows = [{"mean": Decimal(text)} for text in ("3.3666666666666667", "15.1500000000000000")]
    assert [row[0].value for row in sheet(rows).rows] == ["mean", 3.36666666666667, 15.15]
    assert render(rows, "a.xlsx").notes[0].startswith("1 value")


def test_a_column_with_an_amount_that_no_cell_can_hold_is_all_text():
    amounts = ["12345678901234567.89", "1.50"]
    assert [row[0].value for row in sheet([{"a": Decimal(text)} for text in amounts]).rows][1:] == amounts


@pytest.mark.parametrize("year", [2025, 9999])
def test_the_last_moment_of_a_day_stays_on_that_day_in_a_sheet(year):
    last = dt.datetime(year, 12, 31, 23, 59, 59, 999999)
    for value in ([{"until": last}], pd.DataFrame({"until": [last]})):
        assert sheet(value)["A2"].value == last.replace(microsecond=0)


@pytest.mark.parametrize("kind", ["csv", "xlsx", "parquet", "json", "md", "html", "docx"])
@pytest.mark.parametrize("character", ["\ufffe", "\uffff", "\ud800", "\x00"], ids=ascii)
def test_text_with_a_character_that_a_format_forbids_is_saved(kind, character, tmp_path):
    text = f"a{character}b"
    values = [[{text: text}]]
    if kind not in ("csv", "parquet"):
        values.append({text: TABLE})
    if kind in ("md", "html", "docx"):
        values.append(f"# {text}\n\n{text}")
    for value in values:
        (path := tmp_path / "file").write_bytes(data := render(value, f"a.{kind}").data)
        assert fault_in(path, f"a.{kind}", hashlib.sha256(data).hexdigest()) is None
        if kind == "xlsx":
            assert openpyxl.load_workbook(io.BytesIO(data)).active["A1"].value
