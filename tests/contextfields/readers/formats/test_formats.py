import hashlib
import json
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict
from datetime import datetime
from decimal import Decimal

import duckdb
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt

from contextfields import ContextField, InputError, Table, load, source, sql, summarize
from contextfields.identity.fingerprint import fingerprint
from contextfields.identity.profiles import profile_of
from rlm.presentation.amounts import scales_in

ROWS = [["id", "day", "amount"], ["007", datetime(2024, 1, 15), 1.234], ["008", datetime(2024, 2, 3), 20.5]]


def workbook(path, edit=lambda book: None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    edit(book)
    book.save(path)
    return path


def test_values_pass_through_and_a_str_is_never_a_path(write):
    path = str(write("a\n1\n"))
    assert load(path).value is path


def test_plain_inputs_import_no_heavy_library(write):
    script = (
        "import sys, pathlib, contextfields as c, contextfields.values.portable as p;"
        "import contextfields.identity.fingerprint as f;"
        "loaded = {n: c.load(v) for n, v in dict(a='x' * 9000, b=1, c={'k': [1] * 9000}, "
        f"d=pathlib.Path({str(write('# Policy', 'p.md'))!r})).items()}};"
        "c.summarize(loaded); [f.fingerprint(p.unpack(n, p.pack(v))) for n, v in loaded.items()];"
        "print({'pandas', 'numpy', 'pyarrow', 'duckdb'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_options_are_checked_at_once_and_survive_json():
    table = Table("a.csv", dtypes={"a": int}, expect_total={"b": Decimal("1.10")}, header=False)
    assert Table(**json.loads(json.dumps(asdict(table), default=str))) == table
    for options in (
        {"decimal": ";"},
        {"header": 0},
        {"dtypes": "money"},
        {"encoding": "x"},
        {"expect_total": "a"},
    ):
        with pytest.raises(InputError, match=next(iter(options))):
            Table("a.csv", **options)
    for options in ({"keep_chars": -1}, {"keep": "middle"}, {"samples": False, "keep_chars": 5}):
        with pytest.raises(InputError):
            ContextField(**options)


def test_text_arrives_unchanged_with_its_hash(read):
    loaded = read("One, two\r\nthree, four\r\n", "notes.txt")
    assert loaded.value == "One, two\r\nthree, four\r\n"
    assert loaded.files[0].sha256 == hashlib.sha256(loaded.value.encode()).hexdigest()


def test_a_table_is_recognised_under_another_name(read):
    for name in ("export.txt", "export", "export.xls"):
        assert read("name\tamount\nA\t1.5\nB\t2\n", name).value["amount"].sum() == 3.5


def test_each_spreadsheet_format_gives_the_same_table(tmp_path):
    expected = pd.DataFrame(ROWS[1:], columns=ROWS[0])
    expected.to_excel(tmp_path / "a.ods", index=False)
    old = xlwt.Workbook()
    sheet = old.add_sheet("s")
    for r, row in enumerate(ROWS):
        for c, cell in enumerate(row):
            sheet.write(r, c, cell, xlwt.easyxf(num_format_str="YYYY-MM-DD" if c == 1 else "General"))
    old.save(tmp_path / "a.xls")
    workbook(tmp_path / "a.xlsx", s=ROWS)
    for name in ("a.ods", "a.xls", "a.xlsx"):
        loaded = load(tmp_path / name)
        pd.testing.assert_frame_equal(loaded.value, expected)
        assert not loaded.warnings


def test_every_sheet_is_loaded_and_rows_cite_theirs(tmp_path):
    path = workbook(
        tmp_path / "a.xlsx", Jan=ROWS, Empty=[], Feb=[[], [None, "Title"], [], ["n", "v"], [1, 2]]
    )
    sheets = load(path).value
    assert list(sheets) == ["Jan", "Feb"]
    assert source(sheets["Feb"]).iloc[0].tolist() == [str(path), "Feb", 5]
    assert sql("SELECT count(*) FROM book.Jan, Feb", {"book": sheets}).iloc[0, 0] == 2
    assert list(load(Table(path, sheet="Feb")).value) == ["n", "v"]
    with pytest.raises(InputError, match="no sheet 'Mar'"):
        load(Table(path, sheet="Mar"))


def test_stored_numbers_are_not_reread_by_the_convention_of_text_cells(tmp_path):
    path = workbook(tmp_path / "a.xlsx", s=[["n", "v"], ["a", 1.234], ["b", "1.000,50"], ["c", 0.1 + 0.2]])
    assert load(path).value["v"].tolist() == [1.234, 1000.5, 0.3]


def test_hidden_rows_errors_and_uncomputed_formulas_are_warnings(tmp_path):
    def hide(book):
        book["s"].row_dimensions[3].hidden = True

    rows = [["n", "v"], ["a", 1.5], ["b", 2.5], ["c", "#DIV/0!"], ["d", "=OWN(B2)"]]
    loaded = load(workbook(tmp_path / "a.xlsx", hide, s=rows))
    assert loaded.value["v"].sum() == 4
    for fact in ("hidden in the sheet were loaded: line 3", "«#DIV/0!» at line 4", "empty: B5"):
        assert fact in " ".join(loaded.warnings)


def test_a_damaged_or_boundless_workbook_is_refused(tmp_path, read):
    data = workbook(tmp_path / "a.xlsx", s=ROWS).read_bytes()
    with pytest.raises(InputError, match="truncated"):
        read(data[:-200], "cut.xlsx")

    def scatter(book):
        for n in range(1, 4000):
            book["s"].cell(n * 9, n * 4, 1)

    with pytest.raises(InputError, match="spans"):
        load(workbook(tmp_path / "far.xlsx", scatter, s=ROWS))


def test_flat_records_are_a_table_in_both_json_forms(read):
    records = [{"id": "007", "n": 2**55 + 1, "v": 1.234}, {"v": 2, "id": "008", "ok": True}]
    lines = read("\n\n".join(map(json.dumps, records)), "a.jsonl").value
    assert lines["n"][0] == 2**55 + 1 and lines["v"].tolist() == [1.234, 2] and lines["id"][0] == "007"
    assert source(lines)["line"].tolist() == [1, 3]
    pd.testing.assert_frame_equal(read(json.dumps(records, indent=1), "a.json").value, lines)


def test_nested_json_stays_nested_unless_a_table_is_asked_for(write):
    value = [{"a": {"b": 1}, "c": [1]}]
    path = write(json.dumps(value), "a.json")
    assert load(path).value == value
    assert load(Table(path)).value.to_dict("records") == [{"a.b": 1, "c": "[1]"}]


def test_json_loses_no_digit_and_no_key_in_silence(read):
    loaded = read('{"a": 1234567890123456.78, "b": 1, "b": 2}', "a.json")
    assert loaded.value["a"] == Decimal("1234567890123456.78")
    assert "«b»" in loaded.warnings[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1}\n{"a": ', "line 2.*truncated"),
        ('[{"a": 1},\n]', "line 2.*comma after the last"),
        ("[1, 2", "line 1.*truncated"),
        ("// note\n{}", "line 1.*comments"),
        ("[" * 150 + "]" * 150, "nested over 100"),
        ("[" * 100_000, "nested over 100"),
    ],
)
def test_bad_json_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content, "a.jsonl")


def test_parquet_and_arrow_keep_their_types(tmp_path, read):
    frame = pd.DataFrame({"id": ["007"], "d": [Decimal("1.10")], "t": [pd.Timestamp("2024-01-01", tz="CET")]})
    frame.to_parquet(tmp_path / "a.bin")
    frame.to_feather(tmp_path / "b.bin")
    for name in ("a.bin", "b.bin"):
        pd.testing.assert_frame_equal(load(tmp_path / name).value, frame.astype({"d": "decimal"}))
    pq.write_table(pa.table({"n": [2**60 + 1, None], "v": [0.1, 0.2]}), tmp_path / "c.parquet")
    exact = load(Table(tmp_path / "c.parquet", exact_decimals=True)).value
    assert (exact["n"][0], exact["v"].sum()) == (2**60 + 1, Decimal("0.3"))
    with pytest.raises(InputError, match="truncated"):
        read((tmp_path / "a.bin").read_bytes()[:-30], "cut.parquet")


@pytest.mark.parametrize("connect", [sqlite3.connect, duckdb.connect])
def test_a_database_is_queried_read_only(tmp_path, connect):
    path = tmp_path / "it's.db"
    with closing(connect(str(path))) as database:
        database.execute('CREATE TABLE "my sales" (id BIGINT, amount DOUBLE)')
        database.execute('INSERT INTO "my sales" VALUES (9007199254740993, 1.5), (NULL, 2)')
        database.commit()
    before, loaded = path.read_bytes(), load(path)
    assert loaded.reads == (str(path),)
    assert loaded.value.query('SELECT id FROM "my sales"')["id"][0] == 9007199254740993
    assert sql('SELECT sum(amount) FROM db."my sales"', {"db": loaded.value}).iloc[0, 0] == 3.5
    assert "2 rows x 2 columns" in summarize({"db": loaded})
    assert len(load(Table(path, sheet="my sales", expect_total=3.5)).value) == 2
    with pytest.raises((InputError, duckdb.Error)):
        loaded.value.query('DELETE FROM "my sales"')
    assert path.read_bytes() == before


@pytest.fixture
def in_wal_mode(tmp_path, monkeypatch):
    for folder in ("books", "scratch"):
        (tmp_path / folder).mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "scratch"))
    with closing(sqlite3.connect(path := tmp_path / "books" / "a.db")) as database:
        database.executescript("PRAGMA journal_mode=WAL; CREATE TABLE t (n); INSERT INTO t VALUES (1)")
    return path


def test_a_closed_database_in_wal_mode_is_read_from_a_copy_that_goes_with_it(in_wal_mode, tmp_path):
    database = load(in_wal_mode).value
    assert len(database["t"]) == 1
    assert list(in_wal_mode.parent.iterdir()) == [in_wal_mode]
    with closing(sqlite3.connect(in_wal_mode, isolation_level=None)) as writer:
        writer.execute("INSERT INTO t VALUES (2)")
        assert (len(database["t"]), len(load(in_wal_mode).value["t"])) == (1, 2)
    assert len(database["t"]) == 1
    del database
    assert not list((tmp_path / "scratch").iterdir())


def test_a_database_is_known_by_what_is_committed_whether_or_not_it_is_open(in_wal_mode):
    before = fingerprint(load(in_wal_mode))
    with closing(sqlite3.connect(in_wal_mode, isolation_level=None)) as writer:
        writer.execute("INSERT INTO t VALUES (zeroblob(50000))")
        while_open = fingerprint(load(in_wal_mode))
    assert before != while_open == fingerprint(load(in_wal_mode))


@pytest.mark.parametrize("others", [["u.csv", "v.csv"], ["u.txt"]])
def test_a_folder_is_read_alike_while_its_database_is_open(in_wal_mode, others):
    for name in others:
        in_wal_mode.with_name(name).write_text(f"{name[0]},amount\na,1\n")
    closed = load(in_wal_mode.parent)
    with closing(sqlite3.connect(in_wal_mode, isolation_level=None)) as writer:
        writer.execute("INSERT INTO t VALUES (2)")
        opened = load(in_wal_mode.parent)
    assert (list(opened.value), opened.notes) == (list(closed.value), closed.notes)


def test_lazy_tables_are_loaded_and_described_from_several_threads_at_once(tmp_path):
    pd.DataFrame({"amount": [1.25, 2.5]}).to_parquet(path := tmp_path / "a.parquet")

    def describe(_):
        loaded = load(Table(path, lazy=True, expect_total=3.75))
        return str([summarize({"t": loaded}), profile_of(loaded), list(scales_in(loaded.value))])

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(describe, range(24)))) == 1


def test_a_copy_that_fails_or_is_overtaken_by_a_writer_is_an_error(in_wal_mode, tmp_path, monkeypatch):
    def overtaken(*paths, copy=shutil.copyfile):
        with closing(sqlite3.connect(in_wal_mode, isolation_level=None)) as writer:
            writer.execute("INSERT INTO t VALUES (zeroblob(50000))")
        return copy(*paths)

    monkeypatch.setattr(shutil, "copyfile", overtaken)
    with pytest.raises(InputError, match="changed while it was being read"):
        load(in_wal_mode)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    with pytest.raises(InputError, match="Set TMPDIR"):
        load(in_wal_mode)


@pytest.mark.parametrize("with_metadata", [True, False])
def test_large_integers_beside_nulls_keep_their_digits(tmp_path, with_metadata):
    big = 2**53 + 1
    frame = pd.DataFrame(
        {"n": [big, None], "list": [[big, None], []], "record": [{"a": big}, {"a": None}]}, dtype=object
    )
    table = pa.Table.from_pandas(frame)
    pq.write_table(table if with_metadata else table.replace_schema_metadata(), tmp_path / "a.parquet")
    value = load(tmp_path / "a.parquet").value
    assert value["n"].dtype == "Int64"
    assert [int(number) for number in (value["n"][0], value["list"][0][0], value["record"][0]["a"])] == [
        big
    ] * 3


def test_hidden_rows_and_errors_in_xls_are_warnings(tmp_path):
    sheet = (book := xlwt.Workbook()).add_sheet("s")
    for at, row in enumerate([["n", "v"], ["a", 1.5], ["b", 2.5], ["c"]]):
        for column, cell in enumerate(row):
            sheet.write(at, column, cell)
    sheet.row(2).hidden = True
    sheet.row(3).set_cell_error(1, "#DIV/0!")
    book.save(tmp_path / "a.xls")
    hidden, error = (loaded := load(tmp_path / "a.xls")).warnings
    assert loaded.value["v"].sum() == 4 and "line 3" in hidden and "«#DIV/0!» at line 4" in error


def test_rows_that_are_merged_in_ods_are_a_warning(tmp_path):
    index = pd.MultiIndex.from_tuples([("north", "a"), ("north", "b"), ("south", "c")], names=["region", "n"])
    pd.DataFrame({"v": [1.5, 2.5, 3.5]}, index=index).to_excel(tmp_path / "a.ods")
    [warning] = load(tmp_path / "a.ods").warnings
    assert "merged" in warning
