"""A part is one file's or one sheet's rows of text, before their types are known."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from contextfields.errors import InputError
from contextfields.inference.control_total import ControlTotal
from contextfields.inference.grid import Grid, repeated
from contextfields.inference.units import stated_units
from contextfields.notes import Notes, listed
from contextfields.units import Units


@dataclass(frozen=True)
class Part:
    """The rows of text of one file or sheet.

    Attributes:
        first: Its first block.
        read: A function that gives all its blocks, and may be called again.
        controls: The totals that the file states for these rows.
    """

    first: Grid
    read: Callable[[Notes], Iterable[Grid]]
    controls: tuple[ControlTotal, ...] = ()

    @classmethod
    def held(cls, *grids: Grid) -> Part:
        is_noted_below = grids[0].captions != grids[-1].captions
        first = replace(grids[0], captions=grids[-1].captions) if is_noted_below else grids[0]
        return cls(first, lambda _: grids)

    @classmethod
    def streamed(cls, path: Path, blocks: Callable[[Notes], Iterator[Grid]], notes: Notes) -> Part:
        """A part that reads its blocks from the file each time that they are needed."""

        def read(notes_now: Notes) -> Iterator[Grid]:
            return blocks(notes_now.about(notes.subject))

        return cls(require_blocks(path, list(islice(read(Notes()), 1)))[0], read)

    @cached_property
    def units(self) -> Units:
        return stated_units(self.first)

    def with_constants(self, constants: Mapping[str, str]) -> Part:
        """Add columns of one value each, such as a folder named year=2025 implies."""
        new = {name: value for name, value in constants.items() if name not in self.first.names}
        if not new:
            return self

        def extended(grid: Grid) -> Grid:
            columns = (*grid.columns, *(repeated(value, len(grid)) for value in new.values()))
            native = grid.native and (*grid.native, *[np.zeros(len(grid), bool)] * len(new))
            return replace(grid, columns=columns, names=(*grid.names, *new), native=native)

        return Part(extended(self.first), lambda notes: map(extended, self.read(notes)), self.controls)


def choose(path: Path, names: list[str], wanted: str | int | None, noun: str) -> list[str]:
    if wanted is None:
        return names
    if wanted in names:
        return [str(wanted)]
    if str(wanted).isdecimal() and int(wanted) < len(names):
        return [names[int(wanted)]]
    raise InputError(f"{path}: there is no {noun} {wanted!r}. There are: {listed([*map(repr, names)], 20)}.")


def require_blocks(path: Path, blocks: list[Grid]) -> list[Grid]:
    """The blocks of a file, which is refused if it has none."""
    if not blocks:
        raise InputError(f"{path}, line 1: the file is empty.")
    return blocks
