"""What a user can say about an input: how to read it, and how much of it a model sees."""

import codecs
import os
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, fields
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any, Literal

from contextfields.errors import InputError

DTYPES = ("text", "integer", "number", "decimal", "date", "boolean")
_DTYPE_ALIASES = {
    "str": "text",
    "string": "text",
    "object": "text",
    "int": "integer",
    "int64": "integer",
    "float": "number",
    "float64": "number",
    "datetime": "date",
    "datetime64": "date",
    "bool": "boolean",
}

Amount = int | float | str | Decimal


@dataclass(frozen=True, kw_only=True)
class ContextField:
    """How one input appears in the prompt. With no options: as a summary, however small it is.

    Attributes:
        inline_under: Show the whole value when it has fewer characters than this.
        keep_chars: Show this many characters of the value beside its summary.
        keep: Which end those characters come from.
        description: The user's own words on what the input is.
        samples: False keeps every cell value out of the summary and the load notes.
    """

    inline_under: int | None = None
    keep_chars: int | None = None
    keep: Literal["head", "tail"] = "head"
    description: str = ""
    samples: bool = True

    def __post_init__(self) -> None:
        for name in ("inline_under", "keep_chars"):
            _require(self, name, _is_count(getattr(self, name)), "a number of characters")
        _require(self, "keep", self.keep in ("head", "tail"), '"head" or "tail"')
        _require(self, "description", isinstance(self.description, str), "text")
        _require(self, "samples", isinstance(self.samples, bool), "True or False")
        if not self.samples and (self.inline_under or self.keep_chars):
            raise InputError(
                "samples=False hides values, but inline_under and keep_chars show them. Choose one."
            )


@dataclass(frozen=True)
class Table:
    """A file or folder of tables, with whatever settles how to read it. What is left out is inferred.

    Attributes:
        dayfirst: Whether 03/04/2025 is 3 April.
        decimal: The decimal mark, "." or ",".
        header: The line of the column names, counting from 1; None or False if there is none.
        sheet: One sheet of a workbook (its name, or its position from 0), or one table of a database or
            a document.
        dtypes: A type for some columns, or one for all: text, integer, number, decimal, date or boolean.
        exact_decimals: Read every number with a fraction as a decimal instead of float64.
        expect_rows: Refuse the file unless it has this many rows.
        expect_total: Refuse the file unless each named column has this sum. A bare number will do
            for a table with one column of amounts.
        encoding: The text encoding.
        separator: The character between fields.
        keep_totals: Keep rows that look like totals as data.
        pad_short_rows: Accept rows that lack their last fields, instead of refusing the file.
        lazy: True for a DuckDB relation, False for a DataFrame. By default the size decides.
        stack: Whether a folder of like tables that are no series becomes one table, with a column for
            the file. It does unless this is False.
    """

    path: Path | str
    _: KW_ONLY
    dayfirst: bool | None = None
    decimal: Literal[".", ","] | None = None
    header: int | Literal["auto"] | None = "auto"
    sheet: str | int | None = None
    dtypes: Mapping[str, str | type] | str | type | None = None
    exact_decimals: bool = False
    expect_rows: int | None = None
    expect_total: Mapping[str, Amount] | Amount | None = None
    encoding: str | None = None
    separator: str | None = None
    keep_totals: bool = False
    pad_short_rows: bool = False
    lazy: bool | None = None
    stack: bool | None = None

    def __post_init__(self) -> None:
        _require(self, "path", isinstance(self.path, str | os.PathLike), "a path")
        for name in ("dayfirst", "lazy", "stack", "exact_decimals", "keep_totals", "pad_short_rows"):
            _require(self, name, isinstance(getattr(self, name), bool | None), "True or False")
        _require(self, "decimal", self.decimal in (None, ".", ","), '"." or ","')
        is_line = isinstance(self.header, int) and (self.header > 0 or self.header is False)
        _require(self, "header", is_line or self.header in (None, "auto"), "a line number from 1, or None")
        _require(self, "sheet", isinstance(self.sheet, str) or _is_count(self.sheet), "a name or a position")
        _require(self, "expect_rows", _is_count(self.expect_rows), "a number of rows")
        _require(self, "encoding", _is_encoding(self.encoding), "the name of a text encoding")
        _require(self, "separator", _is_separator(self.separator), "one ASCII character")
        # Plain forms, so that the options can be stored as JSON and rebuilt.
        object.__setattr__(self, "path", Path(self.path))
        object.__setattr__(self, "header", self.header or None)
        for name, plain in (("dtypes", _dtype), ("expect_total", _amount)):
            if isinstance(given := getattr(self, name), Mapping):
                object.__setattr__(self, name, {str(k): plain(v) for k, v in given.items()})
            elif given is not None:
                object.__setattr__(self, name, plain(given))

    def _dtype_of(self, column: str) -> str | None:
        """The type that the user asked a column to have, if any."""
        wanted = self.dtypes.get(column) if isinstance(self.dtypes, Mapping) else self.dtypes
        return None if wanted is None else str(wanted)


def given_options(table: Table) -> dict[str, Any]:
    """A table's options that are not at their default, as plain data."""
    chosen = (spec for spec in fields(table) if spec.kw_only and getattr(table, spec.name) != spec.default)
    return {spec.name: getattr(table, spec.name) for spec in chosen}


def for_reading(path: Path, options: Mapping[str, Any]) -> Table:
    """A `Table` from options that were given one by one, as flags are.

    Settling the order of dates, say, is no request to stack a folder's tables. A control total is one.
    """
    keeps_apart = path.is_dir() and options and not {"stack", "expect_rows", "expect_total"} & options.keys()
    return Table(path, **options, **({"stack": False} if keeps_apart else {}))  # type: ignore[arg-type]


def _require(options: object, name: str, holds: bool, expected: str) -> None:
    if not holds:
        given = getattr(options, name)
        raise InputError(f"{type(options).__name__}({name}={given!r}): {name} must be {expected}.")


def _is_count(value: object) -> bool:
    return value is None or (isinstance(value, int) and not isinstance(value, bool) and value >= 0)


def _is_separator(value: object) -> bool:
    return value is None or (
        isinstance(value, str) and len(value) == 1 and value.isascii() and value not in '"\r\n'
    )


def _is_encoding(name: str | None) -> bool:
    try:
        "".encode(codecs.lookup("utf-8" if name is None else name).name)
    except (LookupError, TypeError):
        return False
    return True


def _dtype(given: object) -> str:
    name = (given.__name__ if isinstance(given, type) else str(given)).lower()
    name = _DTYPE_ALIASES.get(name, name)
    if name not in DTYPES:
        raise InputError(f"Table(dtypes=): {given!r} is not one of {', '.join(DTYPES)}.")
    return name


def _amount(given: object) -> str:
    try:
        if (amount := Decimal(str(given))).is_finite():
            return str(amount)
    except InvalidOperation:
        pass
    raise InputError(f"Table(expect_total=): {given!r} is not a plain number such as 1234.56.")
