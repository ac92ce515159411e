import pickle
from datetime import datetime
from pathlib import Path

import pandas as pd
import pytest

from contextfields import InputError, Table, load, source, sql, summarize
from contextfields.values import portable
from rlm.cli.inspect import add_table_flags, read_inputs
from rlm.cli.parser import Parser

MISREADS = Path(__file__).parents[2] / "fixtures" / "misreads"


def test_like_files_are_one_table_and_an_overlap_is_flagged(write, tmp_path):
    write("id,day,amount\n1,03/01/2024,5.00\n2,31/01/2024,6.00\n", "in/jan.csv")
    write("Title\n\nAmount;ID;Day\n6,00;2;31/01/2024\n7,00;3;02/03/2024\n13,00;;\n", "in/feb.csv")
    write("About these files", "in/README.md")
    loaded = load(tmp_path / "in")
    assert loaded.value["Amount"].tolist() == [6, 7, 5, 6]
    assert loaded.value["Day"][1] == datetime(2024, 3, 2)
    assert any("overlap" in warning and "feb.csv and jan.csv" in warning for warning in loaded.warnings)
    assert source(loaded.value.iloc[[1, 2]])["line"].tolist() == [5, 2]


def test_unlike_files_stay_apart(write, tmp_path):
    for name in ("sales-01", "sales-02"):
        write(f"id,amount\n{name},5\n", f"in/{name}.csv")
    write("vendor,tier\nA,1\n", "in/vendors.csv")
    assert {name: len(table) for name, table in load(tmp_path / "in").value.items()} == {
        "sales": 2,
        "vendors": 1,
    }


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_partition_folders_become_columns(tmp_path, kind, lazy):
    for year in (2023, 2024, "__HIVE_DEFAULT_PARTITION__"):
        (folder := tmp_path / "in [1]" / f"year={year}").mkdir(parents=True)
        getattr(pd.DataFrame({"n": [1, 2]}), f"to_{kind}")(folder / f"part.{kind}", index=False)
    table = load(Table(tmp_path / "in [1]", lazy=lazy)).value
    assert sql("SELECT sum(n * year) FROM t", {"t": table}).iloc[0, 0] == 3 * (2023 + 2024)


def test_documents_are_a_searchable_corpus(write, tmp_path):
    write("intro\r\nThe Limit is £5\r\n".encode("cp1252"), "in/docs/policy.md")
    write("limit = 7", "in/main.py")
    write(b"\0\1\2\3" * 50, "in/logo.bin")
    write("limit", "in/.env")
    (tmp_path / "in/outside.txt").symlink_to(write("limit", "private.txt"))
    loaded = load(tmp_path / "in")
    found = loaded.value.search("limit").to_numpy().tolist()
    assert found == [["docs/policy.md", 2, "The Limit is £5", 1], ["main.py", 1, "limit = 7", 1]]
    assert loaded.value.glob("*.py") == ["main.py"]
    assert "logo.bin" in loaded.warnings[0]
    with pytest.raises(KeyError):
        loaded.value["../private.txt"]


def rows(tag):
    return f"day,who,amount\n2025-03-13,{tag},1.50\n2025-03-14,{tag},2.00\n"


@pytest.mark.parametrize(
    ("names", "key"),
    [
        (["spend-2025-01", "spend-2025-02"], "spend"),
        (["Spend March 2025", "Spend May 2025"], "Spend"),
        (["SpendDec24", "SpendJan25"], "Spend"),
        (["2025-01_spend", "2025-02_spend"], "spend"),
        (["2024/spend", "2025/spend"], "spend"),
        (["Q1/data", "Q2/data"], "in"),
        (["region=north/spend", "region=south/spend"], "spend"),
        (["spend 01.03.2025", "spend 01.04.2025"], "spend"),
        (["spend", "spend-north"], None),
        (["paid-2025", "rejected-2025"], None),
        (["north/spend", "south/spend"], None),
    ],
)
def test_only_a_series_is_joined_beside_other_tables(write, tmp_path, names, key):
    for name in names:
        write(rows(name[::-1]), f"in/{name}.csv")
    assert isinstance(load(tmp_path / "in").value, dict) == (key is None)
    write("vendor,tier\nA,1\n", "in/vendors.csv")
    loaded = load(tmp_path / "in")
    sizes = {name: len(table) for name, table in loaded.value.items() if name != "vendors"}
    assert (sizes == {key: 4} if key else [*sizes.values()] == [2, 2]) and not loaded.warnings


def test_a_file_of_a_series_is_had_by_its_name_and_is_not_counted_twice():
    loaded = load(MISREADS / "folder-table-named-after-one-file")
    tables = loaded.value
    assert "april" in tables and set(tables["april"]["Date"].dt.month) == {4}
    assert {name: len(table) for name, table in tables.items()} == {"series": 10, "vendors": 5}
    assert "'series': april.csv, march.csv, 10 rows" in summarize({"x": loaded})
    with pytest.raises(KeyError, match="'series', 'vendors'"):
        tables["may"]


def test_a_series_whose_columns_change_says_that_it_is_split(write, tmp_path):
    for month, content in enumerate([rows("a"), rows("b"), "paid,payee,net\n2025-03-13,c,5\n"]):
        write(content, f"in/spend-{month}.csv")
    (warning,) = load(tmp_path / "in").warnings
    assert "'spend', 'spend-2'" in warning


@pytest.mark.parametrize("lazy", [False, True])
def test_a_bad_file_does_not_sink_the_rest_but_a_control_total_does(write, tmp_path, small_blocks, lazy):
    write(rows("a"), "in/spend-1.csv")
    write("", "in/spend-2.csv")
    write(rows("b") + "2025-03-15,b,1.00\n" * 900 + "2025-03-15,b,1,000.00\n", "in/spend-3.csv")
    loaded = load(Table(tmp_path / "in", lazy=lazy))
    assert len(loaded.value) == 2 and loaded.notes[0] == loaded.warnings[0]
    assert "spend-2.csv: line 1: the file is empty" in loaded.warnings[0]
    assert "spend-3.csv: line 904: the row has 4 fields" in loaded.warnings[0]
    assert summarize({"x": loaded}).splitlines()[2].startswith("Warning: 2 files")
    with pytest.raises(InputError, match=r"expected 6 rows(.|\n)*spend-2.csv"):
        load(Table(tmp_path / "in", expect_rows=6, lazy=lazy))
    (tmp_path / "in/spend-1.csv").unlink()
    with pytest.raises(InputError, match=r"spend-2.csv.*spend-3.csv"):
        load(tmp_path / "in")


def test_undated_twins_both_stay(write, tmp_path):
    for month in (1, 2):
        write("who,pay\nAnn,900.00\nBob,800.00\n", f"in/payroll-{month}.csv")
    loaded = load(tmp_path / "in")
    assert loaded.value["pay"].sum() == 3400 and "overlap" in loaded.warnings[0]


def test_what_is_not_loaded_is_listed_and_warns_only_if_it_is_a_table(write, tmp_path):
    for month in range(4):
        write(rows(f"m{month}"), f"in/spend-{month}.csv")
    write("Pay within 30 days.", "in/policy.txt")
    write(rows("m0"), "in/spend-0.txt")
    loaded = load(tmp_path / "in")
    assert len(loaded.value) == 8 and not loaded.warnings
    assert "Not loaded: policy.txt" in summarize({"x": loaded})
    write(rows("x"), "in/refunds.txt")
    (warning,) = load(tmp_path / "in").warnings
    assert "refunds.txt" in warning


def test_warnings_of_one_kind_are_one_and_their_details_are_notes(write, tmp_path):
    for month in range(12):
        write(rows(f"m{month}") + f"Total,,{month + 50}.00\n", f"in/spend-{month}.csv")
    loaded = load(tmp_path / "in")
    (warning,) = loaded.warnings
    assert "does NOT match" in warning and "Likewise spend-1.csv" in warning
    assert sum("does NOT match" in note for note in loaded.notes) == 12


@pytest.fixture
def many(write, tmp_path, monkeypatch):
    monkeypatch.setattr("contextfields.readers.folders.dataset.EAGER_FILES", 5)
    for month in range(20):
        write("" if month == 7 else rows(f"m{month}"), f"in/spend-{month:02}.csv")
    write("who,tier\nm1,1\n", "in/vendors.csv")
    return load(tmp_path / "in")


def test_a_large_folder_is_read_on_first_use_and_warns_then(many):
    summary = summarize({"x": many})
    assert not many.warnings and "(20 files), not read yet" in summary and "x['vendors']" in summary
    with pytest.warns(UserWarning, match="spend-07.csv: line 1: the file is empty"):
        assert sql("SELECT sum(amount) FROM x.spend", {"x": many.value}).iloc[0, 0] == 19 * 3.5
    assert source(many.value["spend"].tail(1))["file"].item().endswith("spend-19.csv")


@pytest.mark.filterwarnings("ignore:spend-00")
@pytest.mark.parametrize(
    "tables",
    [lambda x: x.values(), lambda x: dict(x).values(), lambda x: map(x.get, x), lambda x: [pd.concat(x)]],
)
def test_every_way_through_it_reads_what_is_unread(many, tables):
    stored = pickle.dumps(portable.pack(many))
    assert b"contextfields." not in stored
    assert sum(map(len, tables(portable.unpack("x", pickle.loads(stored)).value))) == 39


def test_a_join_is_suggested_only_on_keys(read):
    def joins(first, other):
        summary = summarize({"a": read(first, "a.csv"), "b": read(other, "b.csv")})
        return [line for line in summary.splitlines() if line.startswith("Likely join")]

    orders = "vendor,status,units\nAcme,open,1\nBolt,open,2\nAcme,paid,3\nBolt,paid,4\n"
    assert joins(orders, "name,tier\nAcme,x\nBolt,y\n") == ["Likely join: a['vendor'] = b['name']"]
    assert not joins(orders, "ticket,status,units\nT1,open,1\nT2,open,2\nT3,paid,3\nT4,paid,4\n")


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("spend-2025.csv", rows("year"), "not numbered like the rest of the series: spend-2025.csv"),
        (
            "spend-2025-03_2.csv",
            rows("again"),
            "not numbered like the rest of the series: spend-2025-03_2.csv",
        ),
        ("spend-2025-05.csv", rows("may"), "no file for 2025-04"),
        ("spend-2025-04 final.csv", rows("april"), "not in it: 'spend-2025-04 final'"),
        ("spend-2025-04.csv", "Access denied", "could not be read, so no total has them. spend-2025-04.csv"),
        ("more.zip", b"PK\x03\x04", "more.zip: an archive"),
    ],
)
def test_what_would_put_a_series_total_out_is_a_warning(write, tmp_path, name, content, said):
    for month in (1, 2, 3):
        write(rows(f"m{month}"), f"in/spend-2025-0{month}.csv")
    write("vendor,tier\nA,1\n", "in/vendors.csv")
    write(content, f"in/{name}")
    (warning,) = load(tmp_path / "in").warnings
    assert said in warning


def test_files_of_one_name_are_keyed_by_their_folders(write, tmp_path):
    for name in ("DE/spend", "UK/spend", "Co. Ltd customers"):
        write(rows(name), f"in/{name}.csv")
    write("vendor,tier\nA,1\n", "in/Co. Ltd vendors.csv")
    assert list(load(tmp_path / "in").value) == [
        "Co. Ltd customers",
        "Co. Ltd vendors",
        "DE/spend",
        "UK/spend",
    ]


@pytest.fixture
def books(write):
    write("date,vendor,amount\n2025-01-03,Acme,100.50\n2025-01-04,Bolt,80.00\n", "books/invoices.csv")
    return write("date,vendor,amount\n2025-01-09,Acme,20.25\n", "books/refunds.csv").parent


def test_like_tables_that_are_no_series_stay_apart_and_the_summary_says_that_they_are_alike(books):
    loaded = load(books)
    assert {key: table.amount.sum() for key, table in loaded.value.items()} == {
        "invoices": 180.5,
        "refunds": 20.25,
    }
    assert not loaded.warnings and "Alike" in summarize({"books": loaded})


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_folder_given_as_a_table_is_stacked_with_a_column_for_the_file(books, kind, lazy):
    for file in list(books.iterdir()) if kind == "parquet" else ():
        pd.read_csv(file).to_parquet(file.with_suffix(".parquet"))
        file.unlink()
    loaded = load(Table(books, lazy=lazy, expect_rows=3))
    table = loaded.value.df() if lazy else loaded.value
    assert table.groupby("file").amount.sum().to_dict() == {
        f"invoices.{kind}": 180.5,
        f"refunds.{kind}": 20.25,
    }
    assert Path(source(table.tail(1)).file.item()).stem == "refunds" and not loaded.warnings


def test_stacking_keeps_a_column_named_file_and_still_finds_an_overlap(write):
    for name in ("north", "south"):
        path = write(f"File,day,amount\nA1,2025-01-03,5.50\n{name},2025-01-04,1.00\n", f"in/{name}.csv")
    loaded = load(Table(path.parent))
    assert list(loaded.value) == ["File", "day", "amount", "file_"]
    assert any("overlap" in warning for warning in loaded.warnings)


def test_each_sheet_of_a_workbook_is_named_in_its_key(write, tmp_path):
    write("vendor,tier\nA,1\n", "in/vendors.csv")
    sales, costs = pd.DataFrame({"who": ["a"], "sold": [1]}), pd.DataFrame({"item": ["b"], "cost": [2]})
    for name in ("budget.xlsx", "budget.xlsm"):
        with pd.ExcelWriter(tmp_path / "in" / name, engine="openpyxl") as writer:
            sales.to_excel(writer, sheet_name="Sales", index=False)
            costs.to_excel(writer, sheet_name="Costs", index=False)
    sales.to_excel(tmp_path / "in/plan.xlsx", sheet_name="Only", index=False)
    assert list(load(tmp_path / "in").value) == [
        *("budget Sales", "budget Costs", "budget Sales_2", "budget Costs_2"),
        *("plan", "vendors"),
    ]


def test_the_like_sheets_of_a_folders_one_workbook_stay_apart_unless_stacked(books):
    with pd.ExcelWriter(books / "year.xlsx") as writer:
        for file in sorted(books.glob("*.csv")):
            pd.read_csv(file).to_excel(writer, sheet_name=file.stem, index=False)
            file.unlink()
    assert sorted(map(len, load(books).value.values())) == [1, 2]
    assert load(Table(books)).value.sheet.tolist() == ["invoices", "invoices", "refunds"]


@pytest.mark.parametrize(
    ("flags", "is_stacked"), [(["--dayfirst"], False), (["--stack"], True), (["--expect-rows", "3"], True)]
)
def test_a_flag_stacks_a_folder_only_if_it_asks_for_one_table(books, flags, is_stacked):
    add_table_flags(parser := Parser())
    [given] = read_inputs([str(books)], parser.parse_args(flags)).values()
    assert isinstance(load(given).value, pd.DataFrame) == is_stacked


def test_files_named_by_a_hash_are_a_series(write):
    for name in ("3fa9c01be7d24a55", "b71e00c4aa93f1d2"):
        path = write(rows(name), f"in/{name}.csv")
    assert isinstance(load(path.parent).value, pd.DataFrame)


@pytest.mark.parametrize("kind", ["csv", "parquet"])
@pytest.mark.parametrize(("second", "shared"), [([3, 3, 4], 2), ([2, 4], 0), ([4, 5], 0)])
def test_an_overlap_of_lazy_files_is_found_as_it_is_in_memory(tmp_path, kind, second, shared):
    for name, days in (("pay-1", [1, 3]), ("pay-2", second)):
        frame = pd.DataFrame({"day": [datetime(2025, 1, day) for day in days], "to": "Acme", "amount": 2.5})
        getattr(frame, f"to_{kind}")(tmp_path / f"{name}.{kind}", index=False)
    lazy, eager = (load(Table(tmp_path, lazy=lazy)).warnings for lazy in (True, False))
    assert lazy == eager and [f"{shared} rows" in warning for warning in lazy] == ([True] if shared else [])


def payments(write, names):
    for number, name in enumerate(names, 1):
        path = write(f"Payee,Amount\nAcme,{number}.50\nBolt,{number}0.25\n", f"{name}.csv")
    return load(path.parent)


@pytest.mark.parametrize(
    "names",
    [
        ["part-00000-3fa9c1d2-ab", "part-00001-77be01aa-cd"],
        ["part-00000-tid-81-x-c000", "part-00001-job"],
        ["rev-2025-01", "rev-2025-02"],
        ["inv1", "inv2"],
        ["spend-01_v2", "spend-02_v2"],
    ],
)
def test_numbered_parts_are_a_series_whatever_else_their_names_share(write, names):
    assert len(payments(write, names).value) == 4


@pytest.mark.parametrize(
    "name", ["ledger_v{}", "ledger rev{}", "ledger version {}", "ledgerV1.{}", "2025v{}"]
)
def test_versions_of_one_file_are_no_series(write, name):
    tables = payments(write, [name.format(1), name.format(2)]).value
    assert sorted(table.Amount.sum() for table in tables.values()) == [11.75, 22.75]


def test_a_member_of_another_version_is_kept_out_of_its_series_with_a_warning(write):
    loaded = payments(write, ["spend-01_v1", "spend-02_v1", "spend-02_v2"])
    assert sorted(map(len, loaded.value.values())) == [2, 4]
    assert ["spend-02_v2" in warning for warning in loaded.warnings] == [True]
