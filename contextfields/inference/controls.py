"""Ties a loaded table to control totals: those that the user gives, and those that its files state."""

from collections.abc import Mapping, Sequence
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

from contextfields.column_names import promises_ids
from contextfields.errors import InputError
from contextfields.inference.columns import require_columns
from contextfields.inference.control_total import ControlTotal
from contextfields.loaded import Loaded
from contextfields.notes import Notes, listed, quoted
from contextfields.options import Table
from contextfields.query.relations import aggregated, as_tuples
from contextfields.support.kinds import is_frame


def check_controls(table: Any, options: Table, notes: Notes) -> None:
    """Refuse a frame or relation that misses `expect_rows` or `expect_total`."""
    if is_frame(table):
        _check(table, options, notes)
        return
    from contextfields.query import connection

    with connection.explained(str(options.path)):
        _check(table, options, notes)


def check_stated_totals(
    table: Loaded, files: Sequence[tuple[str, Sequence[ControlTotal]]], notes: Notes
) -> None:
    """Warn of each total that a file states and its own rows miss. `files` are in the order of the rows."""
    start = 0
    for at, (file, controls) in enumerate(files):
        stop = start if table.trace else start + len(table.origins[None][at])
        about = notes.about(Path(file).name) if files[1:] else notes
        for control in controls:
            _check_stated(_rows_of(table, file, slice(start, stop)), control, file, about)
        start = stop


def _rows_of(table: Loaded, file: str, rows: slice) -> Any:
    """One file's rows: by their positions in a frame, and by the file's name in a lazy table."""
    if table.trace is None:
        return table.value.iloc[rows]  # type: ignore[attr-defined]
    from contextfields.query.connection import FILE, literal, relation

    return relation(f"SELECT * FROM ({table.trace}) WHERE {FILE} = {literal(file)}")


def _check_stated(rows: Any, control: ControlTotal, file: str, notes: Notes) -> None:
    stated = f"{control.label}, {quoted(control.expected)}"
    try:
        found = _figure_if_missed(rows, control, file)
    except (InputError, InvalidOperation):
        notes.warn(f"Not checked against {stated}, since that or its column was not read as numbers.")
        return
    if found is None:
        _note_match(control, notes)
    elif control.column is None:
        notes.warn(f"The row count, {found:,}, does NOT match {stated}. Rows may be missing or repeated.")
    else:
        notes.about(repr(control.column)).warn(
            f"the sum, {quoted(found)}, does NOT match {stated}. Rows may be missing, repeated or misread."
        )


def _check(table: Any, options: Table, notes: Notes) -> None:
    require_columns(options, "dtypes", map(str, table.columns))
    require_columns(options, "expect_total", map(str, table.columns))
    if options.expect_rows is not None:
        _require(table, ControlTotal("expect_rows", options.expect_rows), options, notes)
    for column, total in _expected_totals(table, options).items():
        _require(table, ControlTotal("expect_total", total, column), options, notes)


def _require(table: Any, control: ControlTotal, options: Table, notes: Notes) -> None:
    found, expected = _figure_if_missed(table, control, str(options.path)), Decimal(control.expected)
    if found is None:
        _note_match(control, notes)
    elif control.column is None:
        raise _missed(f"expected {expected:,} rows, but loaded {found:,}", options, notes)
    else:
        gap = f"expected {control.column!r} to total {expected:,}, but it totals {found:,}"
        raise _missed(f"{gap} (off by {found - expected:,})", options, notes)


def _figure_if_missed(table: Any, control: ControlTotal, file: str) -> Decimal | None:
    """The table's own sum or row count, or None if that meets the control total."""
    if not (expected := Decimal(str(control.expected))).is_finite():
        raise InvalidOperation
    found = Decimal(_row_count(table)) if control.column is None else _total(table, control.column, file)
    # Half a unit of the last place given, but never looser than half a cent.
    if abs(found - expected) * 2 < Decimal(10) ** min(int(expected.as_tuple().exponent), -2):
        return None
    return found + 0 * expected  # With as many decimal places.


def _note_match(control: ControlTotal, notes: Notes) -> None:
    if control.column is None:
        notes.add(f"The row count matches {control.label}.")
    else:
        notes.about(repr(control.column)).add(f"the sum matches {control.label}, {quoted(control.expected)}.")


def _missed(what: str, options: Table, notes: Notes) -> InputError:
    return InputError("\n  ".join((f"{options.path}: {what}.", *notes.texts()[:12])))


def _number_kinds(table: Any) -> dict[str, bool]:
    """For each numeric column, whether it can hold fractions."""
    kinds = {name: str(kind).lower() for name, kind in zip(table.columns, table.dtypes, strict=True)}
    if is_frame(table):
        firsts = {name: table[name].dropna()[:1].tolist() for name, kind in kinds.items() if kind == "object"}
        kinds |= {
            name: "decimal" for name, first in firsts.items() if first and isinstance(first[0], Decimal)
        }
    return {
        name: "int" not in kind
        for name, kind in kinds.items()
        if any(word in kind for word in ("int", "float", "double", "decimal")) and "interval" not in kind
    }


def _expected_totals(table: Any, options: Table) -> dict[str, Decimal]:
    given = options.expect_total
    if given is None:
        return {}
    if isinstance(given, Mapping):
        return {column: Decimal(total) for column, total in given.items()}
    kinds = _number_kinds(table)
    amounts = [n for n, fraction in kinds.items() if fraction] or [n for n in kinds if not promises_ids(n)]
    if len(amounts) != 1:
        raise InputError(
            f"{options.path}: say which column expect_total is for, as {{column: total}}. "
            f"The numeric columns are: {listed([*map(repr, kinds)], 20) or 'none'}."
        )
    return {amounts[0]: Decimal(given)}


def _aggregate(relation: Any, expression: str) -> Any:
    return as_tuples(aggregated(relation, [expression]))[0][0]


def _row_count(table: Any) -> int:
    return len(table) if is_frame(table) else int(_aggregate(table, "count(*)"))


def _total(table: Any, column: str, file: str) -> Decimal:
    if column not in _number_kinds(table):
        if column in table.columns and not _row_count(table):
            return Decimal(0)
        raise InputError(f"{file}: expect_total names {column!r}, which was not read as numbers.")
    if is_frame(table):
        total = table[column].sum()
    else:
        from contextfields.query.connection import identifier

        adder = "fsum" if str(table.dtypes[table.columns.index(column)]) in ("DOUBLE", "FLOAT") else "sum"
        total = _aggregate(table, f"{adder}({identifier(column)})") or 0
    if isinstance(total, Decimal):
        return total
    if not (number := Decimal(f"{total:.15g}" if isinstance(total, float) else str(total))).is_finite():
        raise InputError(f"{file}: {column!r} holds an infinite value, so it has no total.")
    return number
