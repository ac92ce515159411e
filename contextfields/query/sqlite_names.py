"""Which names of a SQLite database, and of a query on it, can be trusted."""

from __future__ import annotations

import re
import sqlite3
from typing import TYPE_CHECKING

from contextfields.query.connection import identifier

if TYPE_CHECKING:
    from sqlglot import exp

_TABLES = """
    SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY name
"""
_NOT_NUMERIC = re.compile(r"^$|^(?!.*INT).*(CHAR|CLOB|TEXT|BLOB)|^ANY$", re.IGNORECASE)
"""The declared types to which SQLite gives no numeric affinity."""
_NUMBER_OR_DATE = re.compile(r"([-+.]?\d[-+.,:/\d TZe]*)?")


def tables_of(database: sqlite3.Connection) -> tuple[list[str], dict[str, str]]:
    """The tables and views that can be read, and why each other cannot, such as a view of a dropped table."""
    readable, unreadable = [], {}
    for (name,) in database.execute(_TABLES).fetchall():
        try:
            database.execute(f"SELECT * FROM {identifier(name)} LIMIT 0").close()
            readable.append(name)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_ERROR:  # The file is locked or damaged.
                raise
            unreadable[name] = str(error)
    return readable, unreadable


def require_known_names(database: sqlite3.Connection, query: str) -> None:
    """Raise unless every double-quoted word is a name, or a value that is compared, as in `= "paid"`.

    SQLite takes a quoted name that it does not know for text, so that `sum("Net Amt")` comes to 0.
    """
    if '"' not in query:
        return
    import sqlglot
    from sqlglot import exp

    try:
        tokens = sqlglot.tokenize(query, "sqlite")
    except sqlglot.errors.TokenError:
        return  # SQLite has the last word on its syntax.
    try:
        columns = list(sqlglot.parse_one(query, "sqlite").find_all(exp.Column))
    except sqlglot.errors.SqlglotError:
        columns = []
    quoted = (column for column in columns if getattr(column.this, "quoted", False))
    values = {column.this.meta.get("start") for column in quoted if _may_be_text(column, database)}
    strict = query
    for token in reversed(tokens):
        if query[token.start] == '"' and token.start not in values:  # In backticks it is never text.
            strict = f"{strict[: token.start]}`{token.text.replace('`', '``')}`{strict[token.end + 1 :]}"
    try:
        database.execute(f"EXPLAIN {strict}").close()
    except sqlite3.OperationalError as error:
        if str(error).startswith("no such column"):  # The query itself will raise any other error.
            raise sqlite3.OperationalError(f"{error} (if it is meant as text, use single quotes)") from None


def _may_be_text(column: exp.Column, database: sqlite3.Connection) -> bool:
    from sqlglot import exp

    subject = _compared_with(column)
    if subject is None or isinstance(column.find_ancestor(exp.Join, exp.Select), exp.Join):
        return False
    is_pattern = isinstance(column.parent, exp.Like | exp.Glob | exp.RegexpLike)
    return is_pattern or bool(_NUMBER_OR_DATE.fullmatch(column.name)) or not _is_numeric(subject, database)


def _compared_with(column: exp.Column) -> exp.Expr | None:
    """The left side, if the word stands on the right of a comparison as a value could."""
    from sqlglot import exp

    value: exp.Expr = column
    while isinstance(value.parent, exp.Paren | exp.Collate):
        value = value.parent
    subject: exp.Expr | None = None
    match value.parent:
        case exp.GT() | exp.GTE() | exp.LT() | exp.LTE() | exp.Between() if (
            len(column.name) > 1 and column.name[0].isalpha()
        ):
            pass  # A date or a letter is a bound. Words, as in `amount > "Credit Limit"`, are a name.
        case exp.Predicate() | exp.Glob() | exp.RegexpLike() | exp.Nullif() if value.arg_key != "this":
            subject = value.parent.this
        case exp.If(parent=exp.Case() as case) if value.arg_key == "this":  # CASE status WHEN "paid"
            subject = case.this
    return subject


def _is_numeric(value: exp.Expr, database: sqlite3.Connection, followed: tuple[str, ...] = ()) -> bool:
    """Whether it is arithmetic, or a column of numeric affinity. `followed` are the aliases that led here."""
    from sqlglot import exp

    match value:
        case exp.Paren() | exp.Coalesce() | exp.Nullif() | exp.Min() | exp.Max() | exp.Window():
            return _is_numeric(value.this, database, followed)
        case exp.Cast():
            return not _NOT_NUMERIC.search(value.to.sql("sqlite"))
        case exp.Column():
            name, query = value.name.lower(), value.root()
            aliased = (alias.this for alias in query.find_all(exp.Alias) if alias.alias.lower() == name)
            if name not in followed and any(_is_numeric(v, database, (*followed, name)) for v in aliased):
                return True
            tables = list(query.find_all(exp.Table))
            named = [table for table in tables if table.alias_or_name.lower() == value.table.lower()]
            return any(
                declared.lower() == name and not _NOT_NUMERIC.search(kind)
                for table in named or tables
                for _, declared, kind, *_ in database.execute(f"PRAGMA table_xinfo({identifier(table.name)})")
            )
    arithmetic = exp.Add | exp.Sub | exp.Mul | exp.Div | exp.Mod | exp.Neg | exp.Abs | exp.Round
    return value.is_number or isinstance(value, arithmetic | exp.Sum | exp.Avg | exp.Count)
