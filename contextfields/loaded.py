"""The result of loading: a value, and the account of how it was read."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from contextfields.locations import Locations

if TYPE_CHECKING:
    from contextfields.notes import Doubt
    from contextfields.units import Units


@dataclass(frozen=True)
class SourceFile:
    """A file as it was when read. `sha256` is None for data that is not read in full."""

    path: str
    size: int
    mtime_ns: int
    sha256: str | None


@dataclass(frozen=True, eq=False)
class SourceRows(Locations):
    """The rows that one file or sheet gave to a table. They follow each other in that table."""

    set_aside: dict[str, int] = field(default_factory=dict)
    """How many other rows were read, by kind, such as "total"."""


@dataclass(frozen=True, eq=False)
class Loaded:
    """An input, ready to hand over.

    Attributes:
        notes: Every inference made while reading. Cell values in a note stand between « and ».
        files: The files that were read.
        reads: The paths that a lazy value opens when it is queried.
        warnings: The notes that could make a total wrong.
        origins: Where the rows came from: under None for one table, else under each key of the value.
        trace: For a lazy table, the SQL that gives its rows with their file and line.
        parquet: The files that hold each lazy table's rows, keyed like `origins`.
        root: The file or folder that it was read from.
        others: A folder's files that are not in the value.
        contents: What a folder holds, a line for each series or file, with no cell value.
        units: The currency and scale that each table states, keyed like `origins`. A table is missing
            if that was not looked for, as in Parquet.
    """

    value: object
    notes: tuple[str, ...] = ()
    files: tuple[SourceFile, ...] = ()
    reads: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    origins: dict[str | None, tuple[SourceRows, ...]] = field(default_factory=dict, repr=False)
    trace: str | None = field(default=None, repr=False)
    parquet: dict[str | None, tuple[Path, ...]] = field(default_factory=dict, repr=False)
    root: str | None = None
    others: tuple[SourceFile, ...] = ()
    contents: tuple[str, ...] = ()
    _doubts: tuple[Doubt, ...] = field(default=(), repr=False)
    units: dict[str | None, Units] = field(default_factory=dict, repr=False)
