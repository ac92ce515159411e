"""Reads a query's rows from PostgreSQL, as text wherever the driver's own objects would change a value."""

from __future__ import annotations

import re
from collections.abc import Generator, Sequence
from typing import Any

import psycopg
from psycopg.adapt import Buffer, Loader
from psycopg.types.string import TextLoader

_AS_TEXT = ("numeric", "date", "timestamp", "timestamptz", "interval", "json", "jsonb")
"""The types that are fetched as text.

Arrow parses the first four far faster. The driver makes a month 30 days, and floats of JSON's numbers.
"""
_SETTINGS = """
    SET TRANSACTION READ ONLY; SET LOCAL statement_timeout = {}; SET LOCAL standard_conforming_strings = on;
    SET LOCAL DateStyle = 'ISO'; SET LOCAL IntervalStyle = 'postgres'; SET LOCAL extra_float_digits = 3"""
_ROWS_AT_ONCE = 8
"""How many rows are fetched at once. They are few, since they are in memory before they can be weighed."""


class _Unpadded(TextLoader):
    """`char(n)` without its padding, as PostgreSQL itself compares it."""

    def load(self, data: Buffer) -> bytes | str:
        return super().load(bytes(data).rstrip(b" "))


def _money_loader(places: int) -> type[Loader]:
    class Money(Loader):
        """Reads `money` as the text of a `numeric`.

        Every locale prints all the digits, whatever it puts between them.
        """

        def load(self, data: Buffer) -> str:
            text = bytes(data)
            digits = re.sub(rb"\D", b"", text).decode()
            number = f"{digits[:-places]}.{digits[-places:]}" if places else digits
            return f"-{number}" if b"-" in text or b"(" in text else number

    return Money


def prepare(connection: psycopg.Connection[Any], seconds: float) -> None:
    """Begin a read-only transaction, whose query the server ends by itself in case this process dies."""
    connection.execute(_SETTINGS.format(int(seconds * 1000) + 1000).encode())
    [(places,)] = connection.execute("SELECT scale(0::money::numeric)")
    adapters = connection.adapters
    fast_text: Any = adapters.get_loader(adapters.types["text"].oid, psycopg.pq.Format.TEXT)
    for name in _AS_TEXT:
        adapters.register_loader(name, fast_text)
    adapters.register_loader("bpchar", _Unpadded)
    adapters.register_loader("money", _money_loader(places))


def rows_of(connection: psycopg.Connection[Any], query: Any) -> tuple[Sequence[Any], Generator[Any]]:
    """The result's columns, and its rows as they arrive. Closing those cancels the query."""
    with connection.cursor("columns") as declared:  # A stream with no rows does not describe its columns.
        description = declared.execute(query).description or []
    size = _ROWS_AT_ONCE if psycopg.capabilities.has_stream_chunked() else 1
    rows: Any = connection.cursor().stream(query, size=size)
    return description, rows
