"""A folder's tables as a value."""

from __future__ import annotations

from collections.abc import ItemsView, Iterator, Mapping, ValuesView
from typing import Any

from contextfields.notes import listed
from contextfields.support.kinds import LazyValue, is_frame
from contextfields.values import deferred


class TableSet(dict[str, Any], LazyValue):
    """A dict of tables, some of which may be read on first use.

    A series is one key. Each of its files can also be had alone, by its name, but is not among the keys, so
    that going through them counts no row twice.
    """

    _kind = "tables"

    def __init__(self, tables: Mapping[str, Any], plan: Mapping[str, Any]) -> None:
        """Take the tables, with None for each that is not read yet, and the plan for reading the rest.

        The plan is plain data: the folder's `root`, the `options`, the `files` of each name, and the names
        that can be had `alone`.
        """
        super().__init__(tables)
        self._plan = plan
        self._alone: dict[str, Any] = {}
        self._as_read: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        is_key = super().__contains__(name)
        table = super().__getitem__(name) if is_key else self._alone.get(name)
        if table is None and name in self._plan["files"]:
            paths, root = tuple(self._plan["files"][name]), self._plan["root"]
            table = deferred.fetcher.read(deferred.Request(paths, self._plan["options"], root)).value
            (self if is_key else self._alone)[name] = table
            self._as_read[name] = table.copy(deep=False) if is_frame(table) else None  # type: ignore[attr-defined]
        elif table is None and not is_key:
            raise KeyError(f"There is no table {name!r}. There are: {listed([*map(repr, self)], 20)}.")
        return table

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or name in self._plan["alone"]

    def __iter__(self) -> Iterator[str]:
        # With this overridden, `dict(tables)` and `{**tables}` ask for each value, and so read it.
        return super().__iter__()

    def __repr__(self) -> str:
        return repr(
            {key: "not read yet" if table is None else table for key, table in self._so_far().items()}
        )

    def __or__(self, other: Any) -> Any:
        return TableSet(self._so_far() | other, self._plan)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401

    def pop(self, name: str, *default: Any) -> Any:
        if super().__contains__(name):
            self[name]
        return super().pop(name, *default)

    def values(self) -> Any:
        return ValuesView(self)

    def items(self) -> Any:
        return ItemsView(self)

    def copy(self) -> TableSet:
        return TableSet(self._so_far(), self._plan)

    def _so_far(self) -> dict[str, Any]:
        return dict(super().items())

    def _is_unedited(self, original: TableSet) -> bool:
        """Whether it still has the keys and values of `original`. Reading a table is no edit."""
        was, now = original._so_far(), self._so_far()
        was |= {key: self._as_read.get(key) for key, table in was.items() if table is None}
        same = (not is_frame(was[key]) or was[key].equals(now[key]) for key in was)
        return list(was) == list(now) and all(same)


def so_far(value: Any) -> Any:
    """A `TableSet` as a plain dict, with None for what is not read yet. Any other value as it is."""
    return value._so_far() if isinstance(value, TableSet) else value
