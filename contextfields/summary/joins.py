"""Columns on which two tables may be joined, and what such a join would do to a total."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, islice, product

import pyarrow as pa
import pyarrow.compute as pc

from contextfields.column_names import promises_ids
from contextfields.inference.grid import TEXT
from contextfields.summary.profile import SAMPLE_ROWS, ColumnProfile, TableProfile
from contextfields.support.safe_repr import literal

_MOST_TABLES = 12
_MOST_COLUMNS = 40
_MOST_TRIALS = 200
_JOINS_A_PAIR = 2
_MANY = 20
_CATEGORY = re.compile("status|state|type|category|currency|flag|unit")


@dataclass(frozen=True)
class _Key:
    table: str
    column: ColumnProfile
    rows: int

    def __str__(self) -> str:
        return f"{self.table}[{literal(self.column.name, 60)}]"

    @property
    def word(self) -> str:
        return re.sub(r"[\W_]+", "", self.column.name.lower()) if isinstance(self.column.name, str) else ""

    @property
    def is_text(self) -> bool:
        return not pa.types.is_integer(self.column.values.type)

    def refers_to(self, other: _Key) -> bool:
        """Whether this column's name points to the other column, as `vendor_id` does to `id` in `vendors`."""
        owner = re.findall(r"[^\W_]+", other.table.lower())[-1:] or [""]
        return bool(other.word) and self.word in (other.word, owner[0].removesuffix("s") + other.word)


def likely_joins(tables: Sequence[tuple[str, TableProfile]], *, strict: bool) -> Iterator[tuple[str, str]]:
    """The joins that look possible, each as the name of its left table and a sentence.

    Without `strict` there are also the doubtful ones, which stored calls to child agents hold.
    """
    for (name, table), (other_name, other) in combinations(tables[:_MOST_TABLES], 2):
        if strict and {c.name for c in table.columns} == {c.name for c in other.columns}:
            continue  # Two of a kind are stacked or compared.
        pairs = filter(_worth_trying, product(_keys(name, table), _keys(other_name, other)))
        tried = sorted(
            filter(_look_like_keys, pairs) if strict else pairs, key=lambda p: not _named_alike(*p)
        )
        found = filter(None, (_join(*pair, least=2 if strict else 0) for pair in tried[:_MOST_TRIALS]))
        yield from islice(found, _JOINS_A_PAIR)


def _keys(table: str, profile: TableProfile) -> list[_Key]:
    return [
        _Key(table, column, profile.rows)
        for column in profile.columns[:_MOST_COLUMNS]
        if _could_be_key(column)
    ]


def _look_like_keys(pair: tuple[_Key, _Key]) -> bool:
    """Whether two columns identify things, unlike a status, or a quantity that is unique by chance."""
    if any(promises_ids(str(key.column.name)) for key in pair):
        return True
    if not any(key.is_text for key in pair):
        return any(key.column.is_unique and len(key.column.values) >= _MANY for key in pair)
    if any(key.column.is_unique for key in pair):
        return True
    is_varied = all(len(key.column.values) >= min(_MANY, key.rows / 2) for key in pair)
    return is_varied and not any(_CATEGORY.search(key.word) for key in pair)


def _could_be_key(column: ColumnProfile) -> bool:
    return (
        column.values is not None and len(column.values) > 1 and not pa.types.is_boolean(column.values.type)
    )


def _named_alike(one: _Key, other: _Key) -> bool:
    return one.refers_to(other) or other.refers_to(one)


def _worth_trying(pair: tuple[_Key, _Key]) -> bool:
    one, other = pair
    if not _named_alike(one, other):
        return all(key.is_text and len(key.column.values) <= SAMPLE_ROWS for key in pair) and any(
            key.column.is_unique for key in pair
        )
    if one.is_text and other.is_text:
        return True
    # Small integers overlap by chance, and every table counts its own "id" from 1.
    is_own_id = one.word == other.word == "id" and not (one.column.is_unique ^ other.column.is_unique)
    return not is_own_id and any(promises_ids(str(k.column.name)) or k.column.is_unique for k in pair)


def _join(one: _Key, other: _Key, least: int) -> tuple[str, str] | None:
    if one.column.is_unique and not other.column.is_unique:
        one, other = other, one
    left, right = one.column.values, other.column.values
    if left.type != right.type:
        left, right = left.cast(TEXT), right.cast(TEXT)
    small, large = sorted((left, right), key=len)
    probe = small[:SAMPLE_ROWS]
    probe = probe.combine_chunks() if isinstance(probe, pa.ChunkedArray) else probe
    matched = pc.sum(pc.is_in(large, probe)).as_py()
    if matched * 2 < len(probe) or matched < least:
        return None
    facts = []
    if not (one.column.is_unique or other.column.is_unique):
        facts.append("it repeats on both sides, so a join multiplies rows and inflates totals")
    if one.is_text != other.is_text:
        facts.append("one side is text and the other numbers")
    if one.column.sampled or other.column.sampled or len(probe) < len(small):
        facts.append("judged on a sample")
    elif matched < len(left):
        facts.append(f"{len(left) - matched:,} of the {len(left):,} values on the left have no match")
    return one.table, f"Likely join: {one} = {other}" + "".join(f"; {fact}" for fact in facts)
