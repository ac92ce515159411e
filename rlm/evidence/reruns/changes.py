"""What differs between the data that a run had and the data of its rerun."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from contextfields.column_names import words
from contextfields.identity.profiles import Profile
from contextfields.notes import listed, quoted

_ONE_OFF = {"id", "no", "number", "ref", "reference", "invoice", "description", "memo", "note", "text"}


class Change(NamedTuple):
    text: str
    column: str = ""
    """The column, if steps that name it may go wrong."""
    is_structural: bool = False
    is_whole: bool = False
    """Whether any step that uses the input may go wrong."""


class ChangedInput(NamedTuple):
    """An input of a rerun, against the run's.

    Attributes:
        old: None if it can no longer be made.
        differs: Whether its values do.
        is_live: A database may give other rows at any time.
    """

    old: Profile | None
    new: Profile
    changes: list[Change]
    differs: bool
    is_live: bool

    @property
    def may_differ(self) -> bool:
        return self.differs or self.is_live

    def in_words(self, notes: list[str]) -> tuple[str, ...]:
        if said := (*notes, *(change.text for change in self.changes)):
            return said
        if self.is_live:
            return ("it has the same tables and columns, and is queried anew.",)
        if self.differs:
            return ("its values differ, but not its columns, rows, categories or dates.",)
        return ("it is as it was.",)


def changed_input(old: Profile | None, new: Profile, *, differs: bool, is_live: bool) -> ChangedInput:
    unknown = Change("the old data is no longer here, so the two were not compared.")
    found = [unknown] if old is None else list(changes(old, new))
    return ChangedInput(old, new, found if differs else [], differs, is_live)


def changes(before: Profile, now: Profile) -> Iterator[Change]:
    if before and now and ("" in before) != ("" in now):
        was, is_now = ("one table", "several") if "" in before else ("several tables", "one")
        yield Change(f"it was {was}, and is now {is_now}.", is_structural=True, is_whole=True)
    for verb, names in (
        ("no longer has", before.keys() - now.keys()),
        ("has new", now.keys() - before.keys()),
    ):
        if names - {""}:
            yield Change(
                f"it {verb} the tables {listed([*map(repr, sorted(names))], 8)}.", is_structural=True
            )
    for name in (name for name in before if name in now):
        for change in _of_table(before[name], now[name]):
            yield change._replace(text=f"{name!r}: {change.text}") if name else change


def _of_table(before: dict[str, Any], now: dict[str, Any]) -> Iterator[Change]:
    if None not in (before["rows"], now["rows"]) and before["rows"] != now["rows"]:
        yield Change(f"it has {now['rows']:,} rows, and had {before['rows']:,}.")
    old, new = before["columns"], now["columns"]
    for name in (name for name in old if name not in new):
        yield Change(f"the column {name!r} is gone.", name, is_structural=True)
    if added := [repr(name) for name in new if name not in old]:
        noun = "columns" if len(added) > 1 else "column"
        yield Change(f"it has the new {noun} {listed(added, 12)}.", is_structural=True)
    for name in (name for name in old if name in new):
        yield from _of_column(name, old[name], new[name], (before["rows"], now["rows"]))


def _of_column(
    name: str, old: dict[str, Any], new: dict[str, Any], rows: tuple[Any, Any]
) -> Iterator[Change]:
    if old["kind"] != new["kind"]:
        yield Change(f"{name!r} holds {new['kind']}, and held {old['kind']}.", name, is_structural=True)
    elif "range" in old and "range" in new and old["range"] != new["range"]:
        now, then = (" to ".join(column["range"]) for column in (new, old))
        yield Change(f"{name!r} runs from {now}, and ran from {then}.")
    elif "values" in old and "values" in new:
        was, is_now = set(old["values"]), set(new["values"])
        is_one_off = (len(was), len(is_now)) == rows or words(name) & _ONE_OFF
        if is_one_off and not was & is_now:  # Such as ids, which are no categories.
            return
        if fresh := sorted(is_now - was):
            noun = "values" if len(fresh) > 1 else "value"
            yield Change(f"{name!r} has the new {noun} {listed([*map(quoted, fresh)], 8)}.")
        if gone := sorted(was - is_now):
            yield Change(f"{name!r} no longer has {listed([*map(quoted, gone)], 8)}.")
