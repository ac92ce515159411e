"""Inputs as a model sees them: small values whole, the rest as summaries, all within one budget."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from contextfields.errors import InputError
from contextfields.loaded import Loaded
from contextfields.notes import listed, without_values
from contextfields.options import ContextField
from contextfields.provenance import row_sources
from contextfields.summary.outline import Line, Rank, cut, fair_shares, fit, size
from contextfields.summary.style import PREVIEW_CHARS, Style
from contextfields.summary.values import Outliner, register_summary, registered_for
from contextfields.support.kinds import is_a, is_relation, is_table
from contextfields.support.migrations import summary_rules
from contextfields.support.safe_repr import rendered
from contextfields.support.shape import shape
from contextfields.values.document import Document

__all__ = ["describe", "register_summary", "shape", "summarize"]

INLINE_CHARS = 8000
_SMALLEST_SUMMARY = 120
_FIRST_WARNINGS = 4
_FIRST_CONTENTS = 30
_DELIMITER = re.compile(r"<(?=\s*/\s*data\b|\s*data\s+name\b)", re.IGNORECASE)
_GAP = "\n\n"


def summarize(
    inputs: Mapping[str, Loaded],
    fields: Mapping[str, ContextField] = {},
    *,
    auto_upgrade: bool | int = True,
    budget: int = 8000,
) -> str:
    """The inputs' section of a prompt.

    It is never longer than `budget`, apart from the text that a policy or `auto_upgrade=False` asks for.
    An integer `auto_upgrade` is the size in characters above which a value is summarised.
    """
    if unknown := [repr(name) for name in fields if name not in inputs]:
        raise InputError(
            f"context_fields names {listed(unknown)}, but the inputs are {listed([*map(repr, inputs)], 20)}."
        )
    blocks = [_Block.of(name, loaded, fields.get(name), auto_upgrade) for name, loaded in inputs.items()]
    blocks, roll = _within_reach(blocks, budget)
    room = budget - len(roll) - len(_GAP) * max(len(blocks) + bool(roll) - 1, 0)
    rules = summary_rules.get()
    for block in blocks:
        if rules.sample_rows and block.policy.samples and not block.asked:
            block.outliner.style = replace(block.outliner.style, rows=True)
        block.outline()
    _add_joins(blocks, strict=rules.strict_joins)
    # Small values stay whole only while each fits its share.
    while crowded := [b for b, share in _shares(blocks, room) if b.inline is not None and share < b.want]:
        max(crowded, key=lambda block: block.want).upgrade()
    return _GAP.join(filter(None, [*(block.render(share) for block, share in _shares(blocks, room)), roll]))


def describe(x: object, *, samples: bool = True, budget: int = 2800) -> str:
    """A fuller summary of one value: counts for its categories, its first rows, and how it was read."""
    loaded = x if isinstance(x, Loaded) else row_sources.as_loaded(x)
    style = Style(samples, preview=budget, full=True, most_columns=max(budget // 15, 20))
    outliner = Outliner(style)
    lines = outliner.lines("value", loaded.value) + _content_lines(loaded) + _note_lines(loaded, samples)
    lines += [Line(text, Rank.FINDING) for _, text in _joins(outliner.tables, strict=True)]
    return _printable(fit(lines, budget, "describe() of a part, or a larger budget="))


@dataclass
class _Block:
    """One input. `asked` is text that the user wants in the prompt, so the budget does not count it."""

    name: str
    loaded: Loaded
    policy: ContextField
    outliner: Outliner
    inline: str | None = None
    asked: str = ""
    is_whole: bool = False
    lines: list[Line] = field(default_factory=list)

    @classmethod
    def of(cls, name: str, loaded: Loaded, policy: ContextField | None, auto_upgrade: bool | int) -> _Block:
        # A value that the user made a context field is previewed only as far as its policy says.
        style = Style(policy is None or policy.samples, preview=PREVIEW_CHARS if policy is None else 0)
        block = cls(name, loaded, policy or ContextField(), Outliner(style))
        value = loaded.value
        if policy is None and auto_upgrade is not False:
            if not (loaded.files or _is_tabular(value) or registered_for(value)):
                block.inline = _whole(value, INLINE_CHARS if auto_upgrade is True else auto_upgrade)
            return block
        most = (
            sys.maxsize - 1 if policy is None else max((policy.inline_under or 0) - 1, policy.keep_chars or 0)
        )
        if most and (text := _whole(value, most)) is not None:
            block.asked, block.is_whole = f"\n{text}", True
        elif policy and policy.keep_chars:
            block.asked = _excerpt(value, policy.keep_chars, policy.keep)
        return block

    @property
    def want(self) -> int:
        return len(self._wrapped("")) + size(self.lines)

    def outline(self) -> None:
        value = self.loaded.value
        if self.inline is None and not (self.is_whole and not _is_tabular(value)):
            head, *rest = self.outliner.lines(self.name, value)
        elif self.inline is not None and type(value) is not str:
            head, rest = Line(f"{self.name} = {self.inline}"), []
        else:
            head = Line(f"{self.name}: {shape(value)}, shown whole", elastic=True)
            rest = [] if self.inline is None else [Line(self.inline)]
        if files := self.loaded.files:
            origin = Path(files[0].path).name if len(files) == 1 else f"{len(files):,} files"
            head = replace(head, text=f"{head.text}, already loaded from {origin}")
        description = self.policy.description
        about = [Line(description, noun="description", elastic=True)] if description else []
        stay = len(self.outliner.tables) > 1 and self.outliner.style.rows  # Each table's rows stay beside it.
        previews = [line for line in rest if line.rank == Rank.PREVIEW and not stay]
        facts = [line for line in rest if line.rank != Rank.PREVIEW or stay]
        notes, contents = _note_lines(self.loaded, self.policy.samples), _content_lines(self.loaded)
        if contents:  # A folder's first warning names the files that are missing.
            about += [notes.pop(0)] if self.loaded.warnings else []
            previews = [line for line in previews if line.noun != "file list"]
        self.lines = [head, *about, *contents, *facts, *notes, *previews]

    def upgrade(self) -> None:
        self.inline = None
        self.outline()

    def render(self, share: int) -> str:
        room = max(share - len(self._wrapped("")), 0)
        if not room and not self.asked:
            return ""
        text = fit(self.lines, room, f"print(describe({self.name}))") + self.asked
        return self._wrapped(_printable(_DELIMITER.sub("‹", text)))

    def _wrapped(self, text: str) -> str:
        return f'<data name="{self.name}">\n{text}\n</data>'


def _shares(blocks: list[_Block], room: int) -> Iterator[tuple[_Block, int]]:
    return zip(blocks, fair_shares([block.want for block in blocks], max(room, 0)), strict=True)


def _within_reach(blocks: list[_Block], budget: int) -> tuple[list[_Block], str]:
    """The blocks that can each get a useful share, and a line that names the rest."""

    def least(block: _Block) -> int:
        content = _SMALLEST_SUMMARY if block.inline is None else len(block.inline) + 40
        return 2 * len(block.name) + 25 + min(content, _SMALLEST_SUMMARY)

    if len(blocks) == 1 or sum(map(least, blocks)) <= budget:
        return blocks, ""
    kept, rest, room = [], [], budget * 3 // 4
    for block in blocks:
        if block.asked or (room := room - least(block)) >= 0:
            kept.append(block)
        else:
            rest.append(block.name)
    roll = f"{len(rest):,} more inputs are left out; see print(describe(NAME)): {', '.join(rest)}"
    return kept, cut(roll, budget // 4) if rest else ""


def _is_tabular(value: object) -> bool:
    return is_table(value) or is_a(value, "pandas", "Series")


def _whole(value: Any, most: int) -> str | None:
    """All of a value as text, if it has a faithful form of at most `most` characters."""
    if type(value) in (str, Document):
        return str(value) if len(value) <= most else None
    if _is_tabular(value):
        text, is_whole = (
            ("", False) if is_relation(value) else (_as_csv(value, slice(most)), len(value) <= most)
        )
        return text if is_whole and len(text) <= most else None
    text, is_whole = rendered(value, most)
    return text if is_whole else None


def _as_csv(table: Any, rows: slice) -> str:
    from contextfields.summary.tables import as_frame, has_labels

    frame = as_frame(table).iloc[rows]
    return frame.to_csv(index=has_labels(frame)).rstrip("\n")


def _excerpt(value: Any, chars: int, end: str) -> str:
    if type(value) in (str, Document):
        text = value
    elif _is_tabular(value) and not is_relation(value):
        text = _as_csv(value, slice(chars) if end == "head" else slice(-chars, None))
    elif end == "head":
        text = rendered(value, chars)[0]
    else:
        text = rendered(value[-chars:] if type(value) in (list, tuple, bytes) else value, 10_000_000)[0]
    if end == "head":
        return f"\nIts first {chars:,} characters:\n{text[:chars]}"
    return f"\nIts last {chars:,} characters:\n{text[-chars:]}"


def _content_lines(loaded: Loaded) -> list[Line]:
    """A line for each part of a folder. Those past the first few give way to columns and warnings."""
    return [
        Line(
            f"Files: {text}", Rank.NAME if at < _FIRST_CONTENTS else Rank.NOTE, noun="file line", elastic=True
        )
        for at, text in enumerate(loaded.contents)
    ]


def _note_lines(loaded: Loaded, samples: bool) -> list[Line]:
    def line(label: str, note: str, rank: Rank) -> Line:
        return Line(
            f"{label}: {note if samples else without_values(note)}", rank, noun=label.lower(), elastic=True
        )

    # A flood of warnings must not push out the column names.
    ranks = (Rank.WARNING if n < _FIRST_WARNINGS else Rank.FINDING for n in range(len(loaded.warnings)))
    warnings = [line("Warning", note, rank) for note, rank in zip(loaded.warnings, ranks, strict=True)]
    return warnings + [line("Note", note, Rank.NOTE) for note in loaded.notes if note not in loaded.warnings]


def _joins(tables: list[Any], *, strict: bool) -> list[tuple[str, str]]:
    if len(tables) < 2:
        return []
    from contextfields.summary.joins import likely_joins

    return list(likely_joins(tables, strict=strict))


def _add_joins(blocks: list[_Block], *, strict: bool) -> None:
    owners = {label: block for block in blocks for label, _ in block.outliner.tables}
    for label, text in _joins([table for block in blocks for table in block.outliner.tables], strict=strict):
        owners[label].lines.append(Line(text, Rank.FINDING, noun="join"))


def _printable(text: str) -> str:
    """Replace each half of a surrogate pair, which cannot be sent to any model."""
    return text.encode(errors="replace").decode()
