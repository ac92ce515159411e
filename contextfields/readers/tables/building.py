"""The tables of one file as a value."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from contextfields.errors import InputError
from contextfields.inference.columns import require_columns
from contextfields.inference.controls import check_controls, check_stated_totals
from contextfields.inference.units import with_currency_column
from contextfields.loaded import Loaded
from contextfields.notes import Notes, listed
from contextfields.options import Table
from contextfields.readers.tables.eager import frame_from_parts
from contextfields.readers.tables.parts import Part
from contextfields.units import shared_units


def by_sheet(parts: Sequence[Part], options: Table, notes: Notes, *, lazy: bool) -> dict[str, Loaded]:
    """A table for each part, under the name of its sheet."""
    tables = {}
    for part in parts:
        about = notes.about(f"sheet {part.first.sheet!r}") if parts[1:] else notes
        tables[part.first.sheet or ""] = from_parts([part], options, about, lazy=lazy)
    return tables


def from_parts(parts: Sequence[Part], options: Table, notes: Notes, *, lazy: bool) -> Loaded:
    """One table from the rows of all the parts, checked against the totals that their files state."""
    if lazy:
        from contextfields.readers.tables.staging import relation_from_parts

        table = relation_from_parts(parts, options, notes)
    else:
        table = frame_from_parts(parts, options, notes)
    check_stated_totals(table, [(part.first.file, part.controls) for part in parts], notes)
    units = shared_units([with_currency_column(part.units, part.first) for part in parts])
    return replace(table, units={None: units})


def checked(table: Loaded, options: Table, notes: Notes) -> Loaded:
    """The table, once it has met the user's control totals."""
    check_controls(table.value, options, notes)
    return table


def together(tables: Mapping[str, Loaded], options: Table, notes: Notes) -> Loaded:
    """The only table, or a dict of them if there are several."""
    if len(tables) == 1:
        return checked(next(iter(tables.values())), options, notes)
    if options.expect_rows is not None or options.expect_total is not None:
        raise InputError(
            f"{options.path}: a control total needs one table, but there are {listed([*map(repr, tables)])}. "
            "Choose one with sheet=, or pass its file."
        )
    require_columns(options, "dtypes", (name for table in tables.values() for name in table.value.columns))  # type: ignore[attr-defined]
    return keyed(tables)


def keyed(tables: Mapping[str, Loaded]) -> Loaded:
    """The tables as one dict, however many there are."""
    return Loaded(
        {key: table.value for key, table in tables.items()},
        reads=tuple(dict.fromkeys(path for table in tables.values() for path in table.reads)),
        origins={key: table.origins[None] for key, table in tables.items() if table.origins},
        parquet={key: table.parquet[None] for key, table in tables.items() if table.parquet},
        units={key: table.units[None] for key, table in tables.items() if table.units},
    )
