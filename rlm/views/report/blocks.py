"""An answer laid out for people: as a figure or text, a table, or named parts."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

from rich.cells import cell_len

from contextfields.column_names import is_amount, is_count, is_identifier
from contextfields.support.kinds import is_a, is_arrow, is_frame
from rlm.presentation.amounts import Scale
from rlm.presentation.figures import Column, cells_of, is_number
from rlm.presentation.jsonable import printable
from rlm.presentation.markdown import is_prose
from rlm.presentation.row_labels import has_labels, heading_of, names_of
from rlm_kernels.codec import record_fields
from rlm_kernels.reports import Display

_NUMBER = re.compile(r"-?\d+(,\d{3})*(\.\d+)?(e[+-]?\d+)?")
_ASKS_FOR_A_SUM = re.compile(r"(?is)(?!.*\b(which|who|when|id|year)\b).*\b(how (much|many)|total|sum)\b")
_FIELD_NAME = re.compile(r"[a-z][a-z_ ]*\d*")
_DEPTH, _FIGURE_CHARS, _MOST_FIGURES, _MOST_FIELDS = 6, 30, 6, 100


@dataclass(frozen=True)
class Text:
    """A single value, held as a column of one so that it is styled as a table's cell would be."""

    kind: ClassVar[str] = "text"
    column: Column

    @property
    def text(self) -> str:
        return "None" if self.column.values[0] is None else self.column.texts[0] or "(empty)"

    @property
    def is_prose(self) -> bool:
        return isinstance(self.column.values[0], str) and is_prose(self.text)

    @property
    def is_figure(self) -> bool:
        """Whether it is short enough to be set in large type."""
        return len(self.text) <= _FIGURE_CHARS and not self.is_prose

    @property
    def footer(self) -> str:
        return "rounded" if self.column.style.rounded else ""


@dataclass(frozen=True)
class Grid:
    """A table to show. `columns` may hold only the first of its `total` rows."""

    kind: ClassVar[str] = "grid"
    columns: Sequence[Column]
    total: int

    @classmethod
    def of(cls, headers: Sequence[str], rows: Sequence[Sequence[Any]], total: int | None = None) -> Grid:
        columns = [Column(name, [row[at] for row in rows]) for at, name in enumerate(headers)]
        return cls(columns, len(rows) if total is None else total)

    @property
    def headers(self) -> list[str]:
        """The columns' names. A plain list has none."""
        names = [column.name for column in self.columns]
        return names if any(names) else []

    @cached_property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.texts for column in self.columns), strict=True))

    @cached_property
    def numeric(self) -> list[bool]:
        return [
            column.is_numeric
            or (any(column.texts) and all(_NUMBER.fullmatch(text) for text in column.texts if text))
            for column in self.columns
        ]

    @cached_property
    def least_widths(self) -> list[int]:
        """The width of each column's longest word or figure, which must not be broken."""
        return [
            max(
                (cell_len(word) for text in (column.name, *column.texts) for word in printable(text).split()),
                default=0,
            )
            for column in self.columns
        ]

    @property
    def footer(self) -> str:
        notes = [] if self.total else ["No rows."]
        if self.total > len(self.rows):
            notes.append(f"The first {len(self.rows):,} of {self.total:,} rows.")
        if rounded := [column.name or "the values" for column in self.columns if column.style.rounded]:
            notes.append(f"Shown rounded: {', '.join(rounded)}.")
        return " ".join(notes)


@dataclass(frozen=True)
class Fields:
    """The named parts of a value, such as a dict's or a record's."""

    kind: ClassVar[str] = "fields"
    fields: Sequence[tuple[str, Block]]


Block = Text | Grid | Fields


@dataclass(frozen=True)
class Layout:
    """Chooses the blocks in which a value is shown."""

    most_rows: int
    scales: Sequence[Scale] = field(default=())

    def answer(self, value: Any, question: str) -> Block:
        """Lay out an answer. A bare whole number has no name, so the question says whether it is a sum."""
        return self.block(value, "total" if _ASKS_FOR_A_SUM.match(question) else "", _DEPTH)

    def block(self, value: Any, about: str, depth: int) -> Block:
        value = _ordinary(value)
        if is_a(value, "pandas", "Series") and _is_row(value):
            cells = zip(value.index, cells_of(value), strict=True)
            return Fields([(name, Text(self._column("", [cell], name))) for name, cell in cells])
        if is_a(value, "pandas", "Series", "DataFrame"):
            return self._of_table(value, about)
        if isinstance(value, list) and depth:
            return self._of_list(
                [_ordinary(item) for item in value[: self.most_rows]], len(value), about, depth
            )
        if isinstance(value, dict) and value and depth:
            return self._of_mapping({key: _ordinary(item) for key, item in value.items()}, about, depth)
        return Text(self._column("", [value], about))

    def _of_table(self, table: Any, about: str) -> Grid:
        head = table.iloc[: self.most_rows]
        labels = enumerate(names_of(head.index)) if table.ndim == 1 or has_labels(table) else ()
        columns = [Column(name, head.index.get_level_values(at).tolist(), about="id") for at, name in labels]
        if table.ndim == 1:
            name = "value" if table.name is None else heading_of(table.name)
            return Grid([*columns, self._column(name, cells_of(head), _meaning_of(name, about))], len(table))
        for label, cells in head.items():
            name = heading_of(label)
            columns.append(self._column(name, cells_of(cells), about if any(head.columns.names) else name))
        return Grid(columns, len(table))

    def _of_list(self, items: list[Any], total: int, about: str, depth: int) -> Block:
        if total == len(items) and any(map(_holds_table, items)):
            return Fields([(str(at), self.block(item, about, depth - 1)) for at, item in enumerate(items, 1)])
        if items and all(isinstance(item, dict) and item for item in items):
            return Grid(self._of_records(items, ""), total)
        if items and all(isinstance(item, list) and item and len(item) == len(items[0]) for item in items):
            return Grid([self._column("", cells, "") for cells in zip(*items, strict=True)], total)
        return Grid([self._column("", items, "")], total)

    def _of_mapping(self, mapping: dict[Any, Any], about: str, depth: int) -> Block:
        """Lay out a dict as a table if its keys are data, and as named parts if they are a record's."""
        keys, items = list(mapping)[: self.most_rows], list(mapping.values())[: self.most_rows]
        is_data = not all(isinstance(key, str) and _FIELD_NAME.fullmatch(key) for key in keys)
        is_alike = len(items) > 1 and all(
            isinstance(item, dict) and item.keys() == items[0].keys() for item in items
        )
        if is_alike and items[0] and not any(map(_holds_table, items)):
            return Grid([*_key_columns(keys), *self._of_records(items, about)], len(mapping))
        is_figures = all(item is None or is_number(item) for item in items)
        if len(mapping) > self.most_rows or (is_figures and is_data and len(items) > _MOST_FIGURES):
            return Grid([*_key_columns(keys), self._column("", items, about)], len(mapping))
        names = map(heading_of, keys)
        if is_figures and is_data:  # They share their decimal places.
            shared = self._column("", items, about)
            return Fields([(name, Text(shared.only(at))) for at, name in enumerate(names)])
        return Fields(
            [
                (name, self.block(item, _meaning_of(name, about if is_data else ""), depth - 1))
                for name, item in zip(names, items, strict=True)
            ]
        )

    def _of_records(self, records: list[dict[Any, Any]], about: str) -> list[Column]:
        keys = dict.fromkeys(key for record in records for key in record)
        return [
            self._column(
                name,
                [record.get(key) for record in records],
                _meaning_of(name, about if name.isdigit() else ""),
            )
            for key, name in zip(keys, map(heading_of, keys), strict=True)
        ]

    def _column(self, name: str, values: Sequence[Any], about: str) -> Column:
        return Column(name, values, self.scales, about=about)


def parts_of(block: Block, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Text | Grid]]:
    """Each text and table within a block, with the names that lead to it."""
    if isinstance(block, Fields):
        for name, item in block.fields:
            yield from parts_of(item, (*path, name))
    else:
        yield path, block


def grid_of(display: Display) -> Grid:
    """A step's table preview, which arrives as text."""
    headers, *rows = display.rows
    cells = ([(*row, *[""] * len(headers))[at] for row in rows] for at in range(len(headers)))
    columns = [Column(name, _as_values(texts)) for name, texts in zip(headers, cells, strict=True)]
    return Grid(columns, display.total_rows)


def _as_values(texts: list[str]) -> Sequence[Any]:
    if all(re.fullmatch(r"\d{4}-\d\d-\d\d[T ]00:00:00", text) for text in texts if text):
        return [text[:10] for text in texts]
    if all(re.fullmatch(r"-?\d+\.\d+", text) and repr(float(text)) == text for text in texts if text):
        return [float(text) if text else None for text in texts]
    return texts


def _ordinary(value: Any) -> Any:
    """Records as dicts, and every other collection but a pandas table as a list."""
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if is_arrow(value):
        return value.to_pylist()
    if is_a(value, "numpy", "ndarray"):
        return list(value) if value.ndim else value[()]
    if isinstance(fields := record_fields(value) or value, Mapping):
        return dict(fields)
    return list(value) if isinstance(value, tuple) else value


def _is_row(series: Any) -> bool:
    """Whether a Series is one row of a table: its labels are names, and its values differ in kind."""
    if series.index.name or not 0 < len(series) <= _MOST_FIELDS or series.index.inferred_type != "string":
        return False
    return len(set(map(type, series))) > 1 or any(map(is_identifier, series.index))


def _key_columns(keys: list[Any]) -> list[Column]:
    is_split = all(isinstance(key, tuple) and key and len(key) == len(keys[0]) for key in keys)
    return [Column("", part, about="id") for part in (zip(*keys, strict=True) if is_split else [keys])]


def _holds_table(value: Any) -> bool:
    """Whether a value is or holds a table, or a list of records that would make one."""
    if isinstance(value, list | tuple) and any(isinstance(item, dict) for item in value[:1]):
        return True
    if isinstance(value, dict):
        return any(map(_holds_table, value.values()))
    return is_frame(value) or is_a(value, "pandas", "Series")


def _meaning_of(name: str, otherwise: str) -> str:
    """The word that says what some values are: their own name if it does, else that of what holds them."""
    return name if is_amount(name) or is_count(name) or is_identifier(name) else otherwise or name
