"""Choose the summary for a value."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TYPE_CHECKING, Any

from contextfields.errors import InputError
from contextfields.notes import listed
from contextfields.summary.nested import nested_lines
from contextfields.summary.outline import Line, Rank
from contextfields.summary.style import Style
from contextfields.summary.texts import corpus_lines, document_lines, text_lines
from contextfields.support.kinds import is_a, is_relation, is_table
from contextfields.support.safe_repr import SEQUENCES, fields_of, literal, rendered
from contextfields.support.shape import counted, shape
from contextfields.values.document import Document
from contextfields.values.table_set import TableSet, so_far

if TYPE_CHECKING:
    from contextfields.summary.profile import TableProfile

_MOST_MEMBERS = 60
_registered: dict[type | str, Callable[..., str]] = {}


def register_summary(cls: type | str, summary: Callable[..., str]) -> None:
    """Describe values of `cls`, or of a subclass, with `summary(value)`.

    `cls` may be a dotted name, such as "dask.dataframe.DataFrame", which imports nothing. Under
    `samples=False`, the function is called only if it takes a `samples` argument.
    """
    if not callable(summary) or not (isinstance(cls, type) or (isinstance(cls, str) and "." in cls)):
        raise InputError("register_summary takes a class, or its dotted name, and a function.")
    _registered[cls] = summary


@dataclass
class Outliner:
    """Turns one input into lines, and keeps the profiles of its tables for the search for joins."""

    style: Style
    tables: list[tuple[str, TableProfile]] = field(default_factory=list)

    def lines(self, name: str, value: Any) -> list[Line]:
        try:
            return self._custom(name, value) or self._built_in(name, value)
        except Exception as error:  # The value may still be usable, so the run goes on without its summary.
            cause = type(error).__name__ + (f": {str(error)[:200]}" if self.style.samples else "")
            return [
                Line(f"{name}: {shape(value)}", elastic=True),
                Line(f"Its summary failed ({cause}).", Rank.WARNING),
            ]

    def _custom(self, name: str, value: object) -> list[Line]:
        summary = registered_for(value)
        if summary is None:
            return []
        if "samples" in inspect.signature(summary).parameters:
            text = summary(value, samples=self.style.samples)
        elif self.style.samples:
            text = summary(value)
        else:
            return []
        rest = (Line(line, Rank.NAME, elastic=True) for line in str(text).splitlines())
        return [Line(f"{name}: {type(value).__name__}", elastic=True), *rest]

    def _built_in(self, name: str, value: Any) -> list[Line]:
        cls = type(value)
        if isinstance(value, Document):
            return document_lines(name, value, self.style)
        if isinstance(value, TableSet):
            tables = so_far(value)
            read = [key for key, table in tables.items() if table is not None]
            return self._collection(name, tables, read[:_MOST_MEMBERS])
        if issubclass(cls, str):
            return text_lines(name, str.__str__(value), self.style)
        if is_table(value) or is_a(value, "pandas", "Series"):
            return self._table(name, value)
        if is_a(value, "contextfields.values.corpus", "Corpus"):
            return corpus_lines(name, value, self.style)
        if is_a(value, "contextfields.values.live_database", "LiveDatabase"):
            return _catalogue_lines(name, value)
        if is_a(value, "contextfields.values.database", "DatabaseTables"):
            return self._database(name, value)
        if is_a(value, "numpy", "ndarray") or is_a(value, "polars", "Series", "LazyFrame"):
            return self._array(name, value)
        if cls in (dict, list, tuple) and (members := _members(value)):
            return self._collection(name, value, members)
        if issubclass(cls, (dict, *SEQUENCES)) or fields_of(value) is not None:
            return nested_lines(name, value, self.style)
        return self._other(name, value)

    def _table(self, name: str, table: Any) -> list[Line]:
        from contextfields.summary import tables
        from contextfields.summary.rows import row_lines

        kind, profile = tables.profile_table(table, self.style)
        self.tables.append((name, profile))
        head, *rest = tables.table_lines(name, kind, profile, self.style)
        if is_relation(table) and name.isidentifier():
            advice = (
                f'Not in memory, and not pandas. Query it: sql("SELECT ... FROM {name}") gives a DataFrame.'
            )
            rest.insert(0, Line(advice, Rank.WARNING))
        preview = row_lines(table, profile.rows) if self.style.rows else tables.first_rows(table, self.style)
        return [head, *tables.index_lines(table), *rest, *preview]

    def _collection(self, name: str, value: Any, members: list[Any]) -> list[Line]:
        lines = [Line(f"{name}: {type(value).__name__} of {counted(len(value), 'item')}", elastic=True)]
        if any(is_relation(value[key]) for key in members):
            lines.append(Line(f'Query a lazy one with sql("SELECT ... FROM {name}.KEY").', Rank.WARNING))
        for key in members:
            lines += self._member_style(len(members)).lines(f"{name}[{literal(key, 80)}]", value[key])
        return _with_rest(lines, len(value) - len(members))

    def _database(self, name: str, database: Any) -> list[Line]:
        from contextfields.query.connection import identifier
        from contextfields.summary.relations import profile_sqlite
        from contextfields.summary.rows import TINY_ROWS, row_lines
        from contextfields.summary.tables import table_lines

        dialect = "SQLite" if database.dialect == "sqlite" else "DuckDB"
        lines = [
            Line(f"{name}: read-only {dialect} database, {counted(len(database), 'table')}", elastic=True),
            Line(f'{name}.query("SELECT ... FROM table_name") gives a DataFrame.', Rank.WARNING),
        ]
        member = self._member_style(len(database))
        for table in list(database)[:_MOST_MEMBERS]:
            label = f"{name}[{literal(table, 80)}]"
            if dialect == "SQLite":
                profile = profile_sqlite(database, table, member.style.most_columns)
                self.tables.append((label, profile))
                lines += table_lines(label, "table", profile, member.style)
                if self.style.rows:
                    head = database.query(f"SELECT * FROM {identifier(table)} LIMIT {TINY_ROWS}")
                    lines += row_lines(head, profile.rows)
            else:
                lines += member.lines(label, database[table])
        return _with_rest(lines, len(database) - _MOST_MEMBERS)

    def _member_style(self, members: int) -> Outliner:
        columns = max(self.style.most_columns // min(members, _MOST_MEMBERS), 20)
        return Outliner(replace(self.style, full=False, most_columns=columns), self.tables)

    def _array(self, name: str, value: Any) -> list[Line]:
        import pandas as pd

        if is_a(value, "polars", "LazyFrame"):
            columns = (
                Line(f"- {n!r}: {t}", Rank.NAME, noun="column") for n, t in value.collect_schema().items()
            )
            return [Line(f"{name}: polars LazyFrame, not collected", elastic=True), *columns]
        if is_a(value, "polars", "Series"):
            table = value.to_frame("values")
        else:
            flat = value.reshape(-1)
            table = pd.DataFrame(flat if value.dtype.names else {"values": flat}, copy=False)
        facts = Outliner(replace(self.style, full=False, rows=False))._table(name, table)[1:]
        return [
            Line(f"{name}: {shape(value)}", elastic=True),
            *(line for line in facts if line.noun == "column"),
        ]

    def _other(self, name: str, value: Any) -> list[Line]:
        lines = [Line(f"{name}: {shape(value)}", elastic=True)]
        is_bytes = type(value) in (bytes, bytearray)
        if self.style.samples and self.style.preview and (is_bytes or rendered(value, 200)[1]):
            return [*lines, Line(f"Value: {literal(value, 200)}", Rank.PREVIEW, noun="preview", elastic=True)]
        try:
            keys = [key for key in object.__getattribute__(value, "__dict__") if not key.startswith("_")]
        except AttributeError:
            return lines
        return [*lines, Line(f"Attributes: {listed(keys, 30)}", Rank.NAME, elastic=True)] if keys else lines


def registered_for(value: object) -> Callable[..., str] | None:
    for cls in type(value).__mro__:
        if cls in _registered:
            return _registered[cls]
    for name, summary in _registered.items():
        if isinstance(name, str) and is_a(value, *name.rsplit(".", 1)):
            return summary
    return None


def _members(value: Any) -> list[Any]:
    """The first keys or positions of a collection, if it holds tables."""
    keys = list(islice(value if type(value) is dict else range(len(value)), _MOST_MEMBERS))
    return keys if any(is_table(value[key]) or registered_for(value[key]) for key in keys) else []


def _with_rest(lines: list[Line], rest: int) -> list[Line]:
    return [*lines, Line(f"And {rest:,} more, not described.", Rank.WARNING)] if rest > 0 else lines


def _catalogue_lines(name: str, database: Any) -> list[Line]:
    dialect = "PostgreSQL" if database.dialect == "postgresql" else "SQLite"
    usage = f'{name}.query("SELECT ...") gives a DataFrame: filter and aggregate there.'
    lines = [
        Line(f"{name}: live read-only {dialect} database, {counted(len(database), 'table')}", elastic=True),
        Line(
            f'{usage} list({name}) has its tables, and {name}.columns("table") their columns.', Rank.WARNING
        ),
    ]
    largest = sorted(database.catalogue.items(), key=lambda item: -(item[1]["rows"] or 0))
    for order, (table, entry) in enumerate(largest):
        label = literal(table, 80) + (f", about {entry['rows']:,} rows" if entry["rows"] else "")
        columns = listed([f"{column} {kind}".strip() for column, kind in entry["columns"].items()], 40)
        lines.append(
            Line(f"{label}: {columns}", Rank.NAME, brief=literal(table, 80), noun="table", order=order)
        )
    return lines
