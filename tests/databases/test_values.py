"""What a database holds arrives unchanged, and what a login cannot see is said."""

import datetime as dt
import sqlite3
import subprocess
import sys
from contextlib import closing
from decimal import Decimal

import duckdb
import pandas as pd
import pytest

from contextfields import Table, load, summarize
from contextfields.values import deferred
from rlm import Database, InputError
from tests import postgres
from tests.support import require, require_module

require_module("sqlalchemy")
require_module("psycopg")
require(postgres.programs(), "PostgreSQL is not installed")

from rlm.databases import catalogue  # noqa: E402
from rlm.databases.postgres import _money_loader  # noqa: E402
from rlm.databases.reading import Query  # noqa: E402


@pytest.fixture(scope="module")
def server():
    with postgres.postgres() as started:
        started.execute(f"CREATE ROLE clerk LOGIN PASSWORD '{postgres.PASSWORD}'; CREATE ROLE keeper")
        started.clerk = started.reader.replace("reader:", "clerk:", 1)
        yield started


def column(url, *values, kind):
    rows = ", ".join("(NULL)" if value is None else f"('{value}')" for value in values)
    return Query(Database(url), f"SELECT v::{kind} AS v FROM (VALUES {rows}) t(v)").run().v


def opened(url, monkeypatch):
    monkeypatch.setattr(deferred.fetcher, "query", lambda _, text: Query(Database(url), text).run())
    return catalogue.load("erp", Database(url))


def books(folder, script):
    with closing(sqlite3.connect(folder / "books.db")) as connection:
        connection.executescript(script)
    return folder / "books.db"


@pytest.fixture(params=["file", "live"])
def open_books(request, tmp_path, monkeypatch):
    def open_books(script):
        path = books(tmp_path, script)
        return load(path) if request.param == "file" else opened(f"sqlite:///{path}", monkeypatch)

    return open_books


def test_a_mean_is_not_rounded_to_its_columns_places(server):
    sums = "SELECT sum(n::bigint) AS s, avg(n) AS a FROM generate_series(100, 101) n GROUP BY n"
    found = Query(Database(server.reader), sums).run()
    assert column(server.reader, 1, 2, 2, 1, kind="numeric").mean() == Decimal("1.5")
    assert (found.s.mean(), (found.a - 1).nlargest(1).item()) == (Decimal("100.5"), 100)


def test_money_is_decimals(server):
    money = column(server.reader, "1234.56", "-5", "0.05", None, "-92233720368547758.08", kind="money")
    assert (money[:4].sum(), money.max(), money.min()) == tuple(
        map(Decimal, ("1229.61", "1234.56", "-92233720368547758.08"))
    )


@pytest.mark.parametrize(
    ("places", "printed", "number"),
    [
        (2, "-1.234,50 €", "-1234.50"),
        (2, "($0.05)", "-0.05"),
        (0, "¥1,234", "1234"),
        (3, "1,234.500-", "-1234.500"),
    ],
)
def test_money_is_read_in_any_locale(places, printed, number):
    assert _money_loader(places)(790).load(printed.encode()) == number


def test_json_is_the_servers_own_text(server):
    texts = ["12345678901234567.89", "1.10", "null", '{"a": "é"}']
    assert column(server.reader, *texts, None, kind="jsonb").fillna("none").tolist() == [*texts, "none"]
    assert column(server.reader, '{"a":1, "a":2}', kind="json")[0] == '{"a":1, "a":2}'


@pytest.mark.parametrize(
    ("kind", "text", "items"),
    [
        ("numeric", "{9.5,10.25,NULL}", [Decimal("9.5"), Decimal("10.25"), None]),
        ("numeric", "{{1.1},{2.25}}", [[Decimal("1.1")], [Decimal("2.25")]]),
        ("numeric", "{}", []),
        ("money", "{-1.10}", [Decimal("-1.10")]),
        ("date", "{2025-03-01,infinity}", [dt.date(2025, 3, 1), "infinity"]),
        ("timestamp", "{2025-03-01T10:00}", [dt.datetime(2025, 3, 1, 10)]),
        ("timestamptz", "{2025-03-01T10:00+02}", [dt.datetime(2025, 3, 1, 8, tzinfo=dt.UTC)]),
        ("interval", "{36:00}", [dt.timedelta(hours=36)]),
        ("char(4)", "{a}", ["a"]),
        ("jsonb", "{1.10}", ["1.10"]),
    ],
)
def test_an_arrays_items_have_their_type(server, kind, text, items):
    found = column(server.reader, text, None, kind=f"{kind}[]")
    assert (found[0].tolist(), found[1]) == (items, None)


def test_padded_keys_match_as_they_do_in_sql(server):
    padded, plain = (column(server.reader, "A1", " B", kind=kind) for kind in ("char(6)", "varchar"))
    assert pd.merge(padded, plain).v.tolist() == ["A1", " B"]


def test_an_interval_keeps_its_months_apart_from_its_days(server):
    spans = column(server.reader, "-1 day +02:00:00.5", "0", None, kind="interval")
    assert spans.tolist() == [dt.timedelta(hours=-22, seconds=0.5), dt.timedelta(0), pd.NaT]
    query = """SELECT CASE n WHEN 30000 THEN age('2025-03-04', '2024-01-01') ELSE '-25:00' END AS age
               FROM generate_series(1, 30000) n"""
    ages = Query(Database(server.reader, max_mb=1), query).run().age
    assert (ages[0], ages[29999]) == ("-25:00:00", "1 year 2 mons 3 days")
    with pytest.raises(TypeError):
        ages.sum()


def test_intervals_with_months_are_printed_saved_and_sorted_by_length(server, tmp_path):
    ages = column(server.reader, "10 mons", "2 mons", None, "1 year", "70 days", kind="interval").to_frame(
        "v"
    )
    assert ages.sort_values("v").v.tolist()[:4] == ["2 mons", "70 days", "10 mons", "1 year"]
    assert (ages.v.max(), ages.to_dict("list")["v"][0], "10 mons" in str(ages)) == ("1 year", "10 mons", True)
    ages.to_parquet(tmp_path / "ages.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "ages.parquet"), ages)
    arrays = column(server.reader, "{1 mon,NULL}", "{2 days}", kind="interval[]")
    assert list(map(list, arrays)) == [["1 mon", None], [dt.timedelta(2)]]


def test_a_logins_own_settings_change_no_value(server):
    options = "?options=-c IntervalStyle=iso_8601 -c extra_float_digits=-10 -c DateStyle=German"
    query = "SELECT interval '36 hours', 0.1234567890123456::float8, date '2025-03-01'"
    row = Query(Database(server.reader + options), query).run().iloc[0].tolist()
    assert row == [dt.timedelta(hours=36), 0.1234567890123456, pd.Timestamp("2025-03-01")]


def test_a_database_with_no_declared_encoding_is_read_as_utf8(server):
    server.execute("CREATE DATABASE old ENCODING 'SQL_ASCII' TEMPLATE template0")
    url = server.reader.removesuffix("postgres") + "old"
    assert catalogue.load("old", Database(url)).warnings == ("This login can read no table.",)
    assert column(url, "Müller", kind="char(9)")[0] == "Müller"


def test_row_level_security_is_warned_of_by_table_and_view(server, monkeypatch):
    server.execute("""
        CREATE TABLE pay AS SELECT * FROM (VALUES (10), (90)) t(amount); CREATE TABLE plain (n int); ANALYZE;
        ALTER TABLE pay ENABLE ROW LEVEL SECURITY; CREATE POLICY small ON pay USING (amount < 50);
        CREATE VIEW whole AS SELECT * FROM pay; CREATE VIEW kept AS SELECT * FROM pay;
        CREATE VIEW nested AS SELECT * FROM kept; ALTER VIEW kept OWNER TO keeper;
        CREATE VIEW own WITH (security_invoker) AS SELECT * FROM pay;
        GRANT SELECT ON pay, plain, whole, kept, nested, own TO clerk, keeper""")
    loaded = opened(server.clerk, monkeypatch)
    [warning], erp = loaded.warnings, loaded.value
    totals = {name: erp[name].amount.sum() for name in ("pay", "whole", "kept", "nested", "own")}
    assert totals == {"pay": 10, "whole": 100, "kept": 10, "nested": 10, "own": 10}
    assert [name for name in erp if repr(name) in warning] == ["kept", "nested", "own", "pay"]
    assert erp.catalogue["pay"]["rows"] is None


def test_a_table_that_was_granted_by_column_is_read(server, monkeypatch):
    server.execute("""
        CREATE TABLE staff AS SELECT 1 AS id, 'red' AS "Team ""A\"\"", 900 AS salary;
        GRANT SELECT (id, "Team ""A\"\"") ON staff TO clerk""")
    assert opened(server.clerk, monkeypatch).value["staff"].to_dict("list") == {
        "id": [1],
        'Team "A"': ["red"],
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dialect", "value"),
    [("postgresql", "repeat('x', {})"), ("postgresql", "ARRAY[repeat('x', {})]"), ("sqlite", "zeroblob({})")],
)
def test_the_cap_on_a_result_bounds_memory(server, tmp_path, dialect, value):
    url = server.reader if dialect == "postgresql" else f"sqlite:///{books(tmp_path, 'CREATE TABLE t (n)')}"
    rows = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 600) SELECT {} FROM r"
    query = rows.format(value.format("CASE WHEN n < 300 THEN 1 ELSE 5000000 END"))
    program = f"""if True:
        import re, pathlib, pytest, rlm
        from rlm.databases.reading import Query
        peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
        database = rlm.Database({url!r}, max_mb=1)
        Query(database, "SELECT 1").run()
        before = peak()
        pytest.raises(rlm.InputError, Query(database, {query!r}).run).match("over 1 MB")
        print((peak() - before) // 1024)"""
    assert int(subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout) < 200


LINES = """CREATE TABLE t (a, "Net amount", s, due); INSERT INTO t VALUES (1, 5, 'paid', '2025-03-01')"""


def test_sqlite_takes_every_quoted_word_for_a_name_but_a_compared_value(open_books):
    database = open_books(LINES).value
    for part in (
        'sum(CASE WHEN a > 0 THEN "Net Amt" ELSE 0 END) FROM t',
        'total("Net Amt") FROM t',
        'sum(("Net Amt")) FROM t',
        '"Net Amt" AS n FROM t',
        """strftime('%Y', "Net Amt") FROM t""",
        'sum(a) OVER (PARTITION BY "Net Amt") FROM t',
        'a FROM t WHERE a = "Net Amt" * 2',
        'a FROM t WHERE a < "Net Amt"',
        'a FROM t WHERE "Net Amt" IN (1, 2)',
        'CASE WHEN "Net Amt" THEN 1 END FROM t',
    ):
        with pytest.raises(InputError, match="no such column: Net Amt"):
            database.query(f"SELECT {part}")
    for condition in (
        's = "paid"',
        's IN ("paid", "open") AND s NOT LIKE "o%" AND s GLOB "p*" AND s IS NOT "void"',
        's = ("PAID") COLLATE NOCASE',
        'due BETWEEN "2025-01-01" AND "2025-12-31" AND s > "m"',
        'CASE s WHEN "paid" THEN 1 END',
        """s <> 'say "x"' AND a < "Net amount" -- "remark" """,
    ):
        assert database.query(f'SELECT sum("Net amount") AS "a`b" FROM "t" WHERE {condition}')["a`b"][0] == 5


def test_sqlite_compares_no_number_and_joins_no_table_with_an_unknown_name(open_books):
    database = open_books(
        """CREATE TABLE t (id INTEGER, price NUMERIC(9, 2), s TEXT, due DATE); CREATE TABLE u (s INT);
        INSERT INTO t VALUES (1, 5, 'paid', '2025-03-01'); INSERT INTO u VALUES (1);
        CREATE VIEW v AS SELECT price AS cost FROM t"""
    ).value
    for rest in (
        't JOIN u ON id = "Paid Amt"',
        't LEFT JOIN u ON id = u.s AND t.s = "Paid Amt"',
        't WHERE price <> "Paid Amt"',
        'T AS x WHERE (x.PRICE) IN (1, "Paid Amt")',
        't WHERE round(price * id, 2) IS NOT "Paid Amt"',
        't WHERE coalesce(price, 0) <> ("Paid Amt")',
        't WHERE CASE id WHEN "Paid Amt" THEN 1 END',
        't GROUP BY s HAVING sum(price) = "Paid Amt"',
        '(SELECT max(price) AS top FROM t) WHERE top <> "Paid Amt"',
        'v WHERE cost <> "Paid Amt"',
    ):
        with pytest.raises(InputError, match="no such column: Paid Amt"):
            database.query(f"SELECT count(*) FROM {rest}")
    for rest in (
        't JOIN u ON "id" = u."s" WHERE t.s = "paid"',
        't WHERE price = "5" AND price <> "" AND due = "2025-03-01" AND due > "2025-01-01T09:00:00"',
        't WHERE due LIKE "2025-%" AND price > "id" AND lower(s) = "paid"',
        '(SELECT s AS s FROM t) WHERE s = "paid"',
    ):
        assert database.query(f"SELECT count(*) FROM {rest}").iat[0, 0] == 1


def test_a_view_of_a_dropped_table_is_left_out_with_a_note(open_books):
    loaded = open_books(
        f"{LINES}; CREATE TABLE old (n); CREATE VIEW stale AS SELECT * FROM old; DROP TABLE old"
    )
    assert (list(loaded.value), len(loaded.value["t"]), loaded.warnings) == (["t"], 1, ())
    assert "'stale' was left out" in summarize({"books": loaded})


def test_so_is_one_in_a_duckdb_file(tmp_path):
    with duckdb.connect(tmp_path / "books.duckdb") as made:
        made.execute("CREATE TABLE t AS SELECT 1 n; CREATE TABLE old (n int); CREATE VIEW stale AS FROM old")
        made.execute("DROP TABLE old")
    loaded = load(tmp_path / "books.duckdb")
    assert list(loaded.value) == ["t"]
    assert "'stale' was left out" in summarize({"books": loaded})


def test_exact_decimals_is_not_ignored_in_silence(tmp_path):
    assert "sheet=" in load(Table(books(tmp_path, LINES), exact_decimals=True)).warnings[0]


def test_a_generated_column_is_in_the_catalogue(tmp_path, monkeypatch):
    script = (
        "CREATE TABLE t (net real, gross real AS (net * 1.2)); CREATE VIRTUAL TABLE notes USING fts5(body)"
    )
    erp = opened(f"sqlite:///{books(tmp_path, script)}", monkeypatch).value
    assert (erp.columns("t"), list(erp.columns("notes"))) == ({"net": "real", "gross": "real"}, ["body"])


@pytest.mark.parametrize(
    "name", ["file:books.db?mode=ro&uri=true", "file://{}/books.db?uri=true", "books.db"]
)
def test_a_sqlite_url_may_hold_a_file_uri(tmp_path, monkeypatch, name):
    books(tmp_path, LINES)
    monkeypatch.chdir(tmp_path)
    assert list(opened(f"sqlite:///{name.format(tmp_path)}", monkeypatch).value) == ["t"]
