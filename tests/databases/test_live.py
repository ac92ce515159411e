"""Live databases, on a real PostgreSQL and on SQLite."""

import datetime as dt
import json
import sqlite3
import threading
import time
from contextlib import closing
from decimal import Decimal

import pytest

from rlm import Agent, Database, InputError
from rlm.cli import main
from rlm.evidence import export, rerun, verify
from tests import manual, postgres
from tests.support import Replies, prompt_text, require, require_module, scripted

require_module("sqlalchemy")
require_module("psycopg")
require(postgres.programs(), "PostgreSQL is not installed")

from rlm.databases.reading import Query  # noqa: E402

TOTAL = "final(erp.query('SELECT sum(amount) AS total FROM invoices;').total[0])"


TABLES = """
    DROP SCHEMA IF EXISTS public, wide CASCADE; CREATE SCHEMA public;
    CREATE TABLE vendors (id int PRIMARY KEY, name text);
    CREATE TABLE invoices (id bigint, vendor int REFERENCES vendors, amount numeric(20, 2), paid timestamptz);
    CREATE SEQUENCE numbers; GRANT ALL ON numbers TO reader;
    CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM invoices RETURNING 1';
    INSERT INTO vendors VALUES (1, '100% Acme');
    INSERT INTO invoices VALUES
        (9007199254740993, 1, 123456789012345678.01, '2025-03-30 02:30:00.000001+05:45'),
        (NULL, NULL, 0.10, NULL)"""


@pytest.fixture(scope="module")
def server():
    with postgres.postgres() as started:
        started.execute(TABLES)
        yield started


@pytest.fixture
def changed_server(server):
    """The server, for a test that changes its tables. They are put back afterwards."""
    yield server
    server.execute(TABLES)


@pytest.fixture(scope="module")
def books(tmp_path_factory):
    with closing(sqlite3.connect(file := tmp_path_factory.mktemp("books") / "books.db")) as connection:
        connection.executescript("""
            CREATE TABLE t (id integer PRIMARY KEY, x); INSERT INTO t VALUES (1, 2.5), (2, 'n/a');
            CREATE TABLE lines ("Net amount", s); INSERT INTO lines VALUES (5, 'paid')""")
    return file


@pytest.fixture(scope="module")
def replies():
    return Replies()


@pytest.fixture(scope="module")
def session(server, books, replies):
    """One kernel for all the tests that only ask questions."""
    inputs = {
        "erp": Database(server.reader, seconds=120, max_mb=1),
        "berlin": Database(f"{server.reader}?options=-c timezone=Europe/Berlin"),
        "admin": Database(server.admin),
        "books": Database(f"sqlite:///{books}"),
        "books_file": books,
    }
    with Agent(replies.model).session(inputs) as opened:
        yield opened


@pytest.fixture
def ask(session, replies):
    """Runs these steps as one question of the shared session."""

    def ask(*codes):
        replies.code(*codes)
        return session.run("?")

    return ask


def outcome(session, query):
    """The frame, or the error's text."""
    session.execute(f"try:\n    got = erp.query({query!r})\nexcept Exception as error:\n    got = str(error)")
    return session.get("got")


def test_decimals_large_integers_and_zoned_times_arrive_exactly(session):
    first = outcome(session, "SELECT *, amount / 3 AS third, 1e40::numeric + 0.5 AS huge FROM invoices").iloc[
        0
    ]
    assert (first.id, first.amount) == (9007199254740993, Decimal("123456789012345678.01"))
    assert first.paid == dt.datetime(2025, 3, 29, 20, 45, 0, 1, dt.UTC)
    assert (first.third, first.huge) == (Decimal("41152263004115226.00"), Decimal(f"1{'0' * 40}.5"))


def test_a_column_keeps_every_value_across_batches(session):
    query = """SELECT CASE WHEN n > 200 THEN n / 8.0 ELSE n END AS x,
               CASE n WHEN 300 THEN 'infinity' ELSE date '2025-01-01' END AS day
               FROM generate_series(1, 300) n"""
    got = outcome(session, query)
    assert (got.x.sum(), got.day[0], got.day[299]) == (Decimal("23231.25"), dt.date(2025, 1, 1), "infinity")


def test_other_types_and_an_empty_result(session):
    query = """SELECT '{"a": 1}'::jsonb AS j, ARRAY[1, 2] AS a, 'NaN'::numeric AS n, interval '36 hours' AS i
               FROM vendors WHERE name LIKE '100%' -- a comment; and more"""
    row = outcome(session, query).iloc[0]
    assert (row.j, list(row.a), str(row.n), row.i) == ('{"a": 1}', [1, 2], "NaN", dt.timedelta(hours=36))
    assert outcome(session, "SELECT id, name FROM vendors WHERE false").dtypes.astype(str).tolist() == [
        "int64",
        "str",
    ]


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("DELETE FROM invoices", "read-only"),
        ("SELECT 1; DELETE FROM invoices", "one query at a time"),
        ("COMMIT", "read-only"),
        ("WITH gone AS (DELETE FROM invoices RETURNING 1) SELECT * FROM gone", "read-only"),
        ("SELECT * INTO copied FROM invoices", "read-only"),
        ("SELECT * FROM invoices FOR UPDATE", "read-only"),
        ("SELECT wipe()", "read-only transaction"),
        ("SELECT pg_catalog.set_config('transaction_read_only', 'off', false)", "does more than read"),
        ("SELECT nextval('numbers')", "does more than read"),
        ("SELECT FROM WHERE", "cannot be parsed"),
        ("SELECT absent FROM invoices", 'column "absent" does not exist'),
        ("SELECT repeat('x', 1000) FROM generate_series(1, 5000)", "over 1 MB"),
    ],
)
def test_what_is_refused_says_why_and_changes_nothing(server, session, query, words):
    assert words in outcome(session, query)
    assert server.execute("SELECT count(*), to_regclass('copied') FROM invoices") == [(2, None)]


def test_a_query_that_passes_its_time_limit_is_cancelled(server):
    with pytest.raises(InputError, match=r"passed its limit of 0\.2 s"):
        Query(Database(server.reader, seconds=0.2), "SELECT pg_sleep(30)").run()
    assert server.execute("SELECT count(*), to_regclass('copied') FROM invoices") == [(2, None)]


def test_a_connection_that_is_lost_in_mid_query_gives_no_part_of_a_result(server, session):
    def cut():
        while not server.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
        ):
            time.sleep(0.02)

    slow = "SELECT n, pg_sleep(CASE n WHEN 500 THEN 60 ELSE 0 END) FROM generate_series(1, 900) n"
    threading.Thread(target=cut, daemon=True).start()
    assert "was lost in mid-query" in outcome(session, slow)
    assert len(outcome(session, "SELECT * FROM invoices")) == 2


@pytest.mark.slow
def test_verify_repeats_the_record_and_rerun_asks_anew(changed_server, home, tmp_path, monkeypatch, capsys):
    server = changed_server
    monkeypatch.setenv("ERP_PASSWORD", postgres.PASSWORD)
    model = scripted("import os; print(dict(os.environ), vars(erp), len(sql('FROM erp.vendors')))", TOTAL)
    url = server.reader.replace(postgres.PASSWORD, "${ERP_PASSWORD}")
    result = Agent(model).run("Total?", {"erp": Database(url)})
    assert (result.output, result.warnings, result.steps[0].error) == (
        Decimal("123456789012345678.11"),
        [],
        None,
    )
    assert "vendor integer -> vendors" in prompt_text(model.calls[0])
    server.execute("UPDATE invoices SET amount = 1")
    assert (repeated := verify(result.session_id)) and "The database was not asked" in str(repeated)
    assert rerun(result.session_id).output == 2
    notebook = export(result.session_id, tmp_path / "audit.ipynb")
    assert "The results of a database come from the export's own record" in str(checked := verify(notebook))
    assert checked
    with pytest.raises(InputError, match="Give erp=URL"):
        rerun(notebook)
    main(["rerun", str(notebook), f"erp={server.reader}", "--json"])
    assert json.loads(capsys.readouterr().out)["output"] == "2.00"
    for text in (notebook.read_text(), *map(prompt_text, model.calls)):
        assert f":{server.port}" not in text
    stored = (path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert not any(postgres.PASSWORD.encode() in data for data in stored)


def test_the_manuals_snippet_runs(server, monkeypatch):
    manual.use_model(monkeypatch, scripted("final(len(erp['invoices']))"))
    monkeypatch.setenv("ERP_PASSWORD", postgres.PASSWORD)
    swaps = {"auditor": "reader", "db.example/erp": f"127.0.0.1:{server.port}/postgres"}
    assert manual.run(manual.snippets("docs/guides/databases.md"), swaps)["result"].output == 2


def test_a_superuser_is_warned_of(ask):
    assert ask(TOTAL.replace("erp", "admin")).warnings[0].startswith("admin: The login is a superuser")


def test_the_summary_of_500_tables_fits(changed_server):
    server = changed_server
    tables = (f"CREATE TABLE wide.table_number_{n} (id int, note text, amount numeric)" for n in range(500))
    server.execute(";".join(["CREATE SCHEMA wide", *tables]))
    model = scripted("final([len(erp), erp.columns('wide.table_number_7'), len(erp['wide.table_number_7'])])")
    result = Agent(model).run("?", {"erp": Database(server.reader)})
    assert result.output == [502, {"id": "integer", "note": "text", "amount": "numeric"}, 0]
    assert "502 tables" in (told := prompt_text(model.calls[0]))
    assert len(told) < 12_000


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("postgresql://reader:wrong-one@127.0.0.1:{}/postgres", "password authentication failed"),
        ("postgresql://reader:wrong@one@127.0.0.1:{}/postgres", "Write that as %40"),
        ("mysql://reader:wrong-one@127.0.0.1:{}/books", "takes postgresql and sqlite"),
        ("reader:wrong-one", "takes a URL"),
        ("sqlite:///no-such-file.db", "unable to open"),
    ],
)
def test_a_bad_address_names_the_cause_and_not_the_password(server, url, words):
    with pytest.raises(InputError, match=words) as raised:
        Agent(scripted()).run("?", {"erp": Database(url.format(server.port))})
    assert "wrong" not in str(raised.value)


def test_sqlite_from_the_command_line(books, capsys):
    main(["inspect", f"books=sqlite:///{books}"])
    assert "'t': id integer key, x" in capsys.readouterr().out


def test_sqlite_attaches_nothing_and_keeps_a_column_of_mixed_types(ask):
    result = ask("books.query(\"ATTACH ':memory:' AS other\")", "final(books['t'].x.tolist())")
    assert (result.output, result.status, bool(result.steps[0].error)) == ([2.5, "n/a"], "completed", True)


def test_a_query_runs_in_the_logins_own_time_zone(ask):
    query = (
        "SELECT at, at::date::text AS day FROM (VALUES ('2025-05-31 23:00+00'::timestamptz), ('1880-01-01 "
        "12:00+00')) t(at)"
    )
    found = ask(f"final(berlin.query({query!r}))").output
    assert found.day[0] == "2025-06-01"
    assert found["at"].astype(str).tolist() == ["2025-05-31 23:00:00+00:00", "1880-01-01 12:00:00+00:00"]


def test_decimals_leave_room_for_arithmetic(ask):
    code = (
        "a = erp.query('SELECT 1.10::numeric(18, 2) AS a').a\nfinal([(a + a)[0], (a * 3)[0], (a * a)[0], "
        "(a / 2)[0]])"
    )
    assert ask(code).output == [Decimal(figure) for figure in ("2.2", "3.3", "1.21", "0.55")]


@pytest.mark.parametrize("name", ["books", "books_file"])
def test_sqlite_does_not_take_an_unknown_column_for_text(ask, name):
    queries = ('SELECT sum("Net Amt") FROM lines', 'SELECT sum("Net amount") FROM lines WHERE "s" = "paid"')
    result = ask(*(f"final({name}.query({query!r}).iat[0, 0])" for query in queries))
    assert "no such column: Net Amt" in result.steps[0].error and result.output == 5


def test_each_kind_of_value_reaches_the_kernel_and_comes_back(ask):
    query = """SELECT 2.5::money AS m, ARRAY[9.5, 10.25] AS a, interval '1 month' AS i, 'null'::jsonb AS j"""
    result = ask(f"row = erp.query({query!r})\nfinal([row.m.mean(), row.a[0].max(), row.i[0], row.j[0]])")
    assert result.output == [Decimal("2.5"), Decimal("10.25"), "1 mon", "null"]
