import json
import pickle
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pytest

from contextfields import InputError, Table, load, source, sql, summarize
from contextfields.query.relations import fetch
from contextfields.values import portable

LEDGER = "id,day,amount\n" + "".join(f"{n},0{n % 9 + 1}/02/2024,{n}.10\n" for n in range(1, 1001))


def test_size_decides_whether_a_table_is_lazy(read, monkeypatch):
    monkeypatch.setattr("contextfields.large_tables.LAZY_BYTES", 1000)
    loaded = read(LEDGER)
    assert isinstance(loaded.value, duckdb.DuckDBPyRelation)
    assert loaded.reads
    assert 'sql("SELECT ... FROM big")' in summarize({"big": loaded})


def test_a_late_value_changes_a_lazy_tables_types_as_it_does_a_frames(read, small_blocks):
    content = LEDGER + '0042,02/13/2024,"(1,000.00)"\nTotal,,499600.00\n'
    eager, lazy = read(content), read(content, lazy=True, expect_total=499_600)
    pd.testing.assert_frame_equal(fetch(lazy.value).astype({"amount": float}), eager.value)
    assert set(eager.notes) <= set(lazy.notes)
    assert not lazy.warnings
    assert sql("SELECT sum(amount) FROM t", {"t": lazy.value}).iloc[0, 0] == Decimal("499600.00")


def test_json_lines_can_gain_a_column_late(read, small_blocks):
    records = [{"n": n} for n in range(900)] + [{"n": 1, "late": "x"}]
    table = read("\n".join(map(json.dumps, records)), "a.jsonl", lazy=True).value
    assert sql("SELECT count(*), count(late) FROM t", {"t": table}).iloc[0].tolist() == [901, 1]


def test_lazy_rows_are_cited_only_when_certain(read):
    loaded = read(LEDGER, lazy=True)
    rows = sql("SELECT * FROM t WHERE id IN (5, 700) ORDER BY id DESC", {"t": loaded.value})
    assert source(rows)["line"].tolist() == [701, 6]
    assert source(loaded.value.filter("id = 5").df())["line"].tolist() == [6]
    with pytest.raises(InputError):
        source(rows[["day"]])


def test_a_large_parquet_summary_is_exact_or_says_sample(tmp_path):
    n = np.arange(150_000)
    frame = pd.DataFrame({"id": n, "kind": np.where(n < 149_999, "a", "rare"), "v": n / 100, "x": n / 7})
    frame.loc[149_000, "v"] = np.nan
    frame.to_parquet(tmp_path / "a.parquet")
    summary = summarize({"t": load(Table(tmp_path / "a.parquet", lazy=True))})
    for fact in (
        "150,000 rows",
        "0 to 149999, unique in a sample",
        "'a', 'rare'",
        "DECIMAL(18,2)",
        "1 null",
        "'x': DOUBLE",
    ):
        assert fact in summary


def test_sql_sees_the_callers_tables_of_every_kind():
    import polars as pl
    import pyarrow as pa

    a = pd.DataFrame({"k": ["x"], "n": [2**60], "d": [Decimal("0.10")]})
    b, c = pa.table({"k": ["x"]}), pl.DataFrame({"k": ["x"]})  # noqa: F841
    row = sql("SELECT sum(n + 1), sum(d) FROM a JOIN b USING (k) JOIN c USING (k)").iloc[0]
    assert row.tolist() == [2**60 + 1, Decimal("0.10")]
    assert sql("SELECT k FROM g", {"g": a.groupby("k")[["n"]].sum()})["k"][0] == "x"
    with pytest.raises(InputError, match="The tables are: other"):
        sql("SELECT * FROM a", {"other": a})


def test_sql_refuses_a_result_too_large_to_hold(monkeypatch):
    monkeypatch.setattr("contextfields.query.querying.MAX_RESULT_BYTES", 1 << 20)
    with pytest.raises(InputError, match="LIMIT"):
        sql("SELECT * FROM range(1000000000)")


def test_extensions_are_never_fetched():
    settings = "current_setting('autoinstall_known_extensions'), current_setting('autoload_known_extensions')"
    assert not sql(f"SELECT {settings}").iloc[0].any()


def test_a_packed_input_holds_none_of_our_classes(read, write, tmp_path):
    write("hello", "docs/a.md")
    inputs = [read(LEDGER), read(LEDGER, "b.csv", lazy=True), load(tmp_path / "docs"), load({"k": 1})]
    for loaded in inputs:
        data = pickle.dumps(portable.pack(loaded), 5)
        assert b"contextfields." not in data
        again = portable.unpack("x", pickle.loads(data))
        assert summarize({"x": again}) == summarize({"x": loaded})
    with pytest.raises(InputError, match="newer release"):
        portable.unpack("x", {"version": 99})


def test_a_derived_relation_is_revived_unless_it_needs_memory(read):
    relation = read(LEDGER, lazy=True).value.filter("id > 998").select("id")
    assert portable.revive(json.loads(json.dumps(portable.recipe(relation)))).fetchall() == [(999,), (1000,)]
    in_memory = duckdb.connect().from_df(pd.DataFrame({"a": [1]}))
    assert portable.recipe(in_memory) is None
    assert portable.recipe([1]) is None
    with pytest.raises(InputError, match="cannot be sent"):
        portable.pack(load(in_memory))


def test_a_lazy_input_says_when_its_files_have_changed(write, tmp_path):
    write("hello", "docs/a.md")
    packed = portable.pack(load(tmp_path / "docs"))
    write("hello again", "docs/a.md")
    assert "has changed" in portable.unpack("x", packed).warnings[0]
