"""Which names of a SQLite database, and of a query on it, can be trusted."""

from __future__ import annotations

import sqlite3
from typing import TYPE_CHECKING

from contextfields.connection import identifier

if TYPE_CHECKING:
    from sqlglot import exp

_TABLES = """
    SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY name
"""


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
    values = {column.this.meta.get("start") for column in columns if _may_be_text(column)}
    strict = query
    for token in reversed(tokens):
        if query[token.start] == '"' and token.start not in values:  # In backticks it is never text.
            strict = f"{strict[: token.start]}`{token.text.replace('`', '``')}`{strict[token.end + 1 :]}"
    try:
        database.execute(f"EXPLAIN {strict}").close()
    except sqlite3.OperationalError as error:
        if str(error).startswith("no such column"):  # The query itself will raise any other error.
            raise sqlite3.OperationalError(f"{error} (if it is meant as text, use single quotes)") from None


def _may_be_text(column: exp.Column) -> bool:
    from sqlglot import exp

    value: exp.Expr = column
    while isinstance(value.parent, exp.Paren | exp.Collate):
        value = value.parent
    match value.parent:
        case exp.GT() | exp.GTE() | exp.LT() | exp.LTE() | exp.Between():
            # A date or a letter is a bound. Words, as in `amount > "Credit Limit"`, are a name.
            return value.arg_key != "this" and not (len(column.name) > 1 and column.name[0].isalpha())
        case exp.Predicate() | exp.Glob() | exp.RegexpLike() | exp.Nullif():
            return value.arg_key != "this"
        case exp.If(parent=exp.Case(this=subject)):  # CASE status WHEN "paid"
            return value.arg_key == "this" and subject is not None
    return False
