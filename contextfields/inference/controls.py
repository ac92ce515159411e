"""Control totals: tie a loaded table to figures that the user knows from elsewhere."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from contextfields.column_names import promises_ids
from contextfields.errors import InputError
from contextfields.inference.columns import require_columns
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


def _check(table: Any, options: Table, notes: Notes) -> None:
    require_columns(options, "dtypes", map(str, table.columns))
    require_columns(options, "expect_total", map(str, table.columns))
    if options.expect_rows is not None:
        rows = len(table) if is_frame(table) else _aggregate(table, "count(*)")
        if rows != options.expect_rows:
            raise _missed(f"expected {options.expect_rows:,} rows, but loaded {rows:,}", options, notes)
        notes.add("The row count matches expect_rows.")
    for column, expected in _expected_totals(table, options).items():
        found = _total(table, column, options)
        # Half a unit of the last place given, but never looser than half a cent.
        if abs(found - expected) * 2 >= Decimal(10) ** min(int(expected.as_tuple().exponent), -2):
            found += 0 * expected  # With as many decimal places.
            gap = f"expected {column!r} to total {expected:,}, but it totals {found:,}"
            raise _missed(f"{gap} (off by {found - expected:,})", options, notes)
        notes.about(repr(column)).add(f"the sum matches expect_total, {quoted(expected)}.")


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


def _total(table: Any, column: str, options: Table) -> Decimal:
    if column not in _number_kinds(table):
        raise InputError(f"{options.path}: expect_total names {column!r}, which was not read as numbers.")
    if is_frame(table):
        total = table[column].sum()
    else:
        from contextfields.query.connection import identifier

        adder = "fsum" if str(table.dtypes[table.columns.index(column)]) in ("DOUBLE", "FLOAT") else "sum"
        total = _aggregate(table, f"{adder}({identifier(column)})") or 0
    if isinstance(total, Decimal):
        return total
    if not (number := Decimal(f"{total:.15g}" if isinstance(total, float) else str(total))).is_finite():
        raise InputError(f"{options.path}: {column!r} holds an infinite value, so it has no total.")
    return number
