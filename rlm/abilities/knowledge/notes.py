"""The file behind a context map or a playbook: scored items under a budget, as YAML that people can edit."""

import contextlib
import hashlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from rlm.errors import InputError
from rlm.support import files, text_files

FORMAT = 1
Kind = Literal["layout", "field", "constant", "quirk", "result", "error", "helper", "rule", "note"]

_HEADER = """\
# You may edit this file. `frozen: true` stops every update.
# An item without `origin`, or with `pinned: true`, is yours: no run changes or removes it."""
_DECAY = 0.9
"""Each update multiplies scores by this, so that what helped long ago gives way to what helps now."""


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


class Tie(_Strict):
    """The fingerprint of one input. Without `content`, an item outlives a change of rows."""

    structure: str
    content: str | None = None


class Item(_Strict):
    kind: Kind = "note"
    text: str
    code: str | None = None
    pinned: bool = False
    score: float = Field(default=0, allow_inf_nan=False)
    origin: str | None = None
    """The session that wrote it."""
    data: dict[str, Tie] = {}
    blind_to: list[str] = []
    """Inputs of whose values its writer saw none, so that a run which hides those may see it."""
    sandbox: dict[str, Any] | None = None
    """How a helper's writer was contained."""

    @property
    def id(self) -> str:
        """A short hash of the item's content, so that concurrent writers never have to agree on ids."""
        return "n" + hashlib.sha256(ascii((self.kind, self.text)).encode()).hexdigest()[:6]

    @property
    def key(self) -> str:
        """The item's full identity.

        The same words about other data, or from another kind of writer, are another item.
        """
        return ascii((self.id, self.code, sorted(self.data.items()), self.blind_to, self.sandbox))

    @property
    def line(self) -> str:
        return f"[{self.id}] {self.kind}: {self.text}"

    @property
    def is_persons(self) -> bool:
        return self.pinned or self.origin is None


class Notes(_Strict):
    format: str
    frozen: bool = False
    budget_chars: int = Field(ge=0)
    items: list[Item] = []

    def ranked(self) -> list[Item]:
        """The items in order: a person's first, then by score, and then the newer."""
        learned = sorted((item for item in self.items if not item.is_persons), key=lambda item: item.score)
        return [*(item for item in self.items if item.is_persons), *reversed(learned)]


@dataclass(frozen=True)
class Edits:
    """What one run learned. Items are named by `key`, so the edits apply to the file as it is by then."""

    add: list[Item] = field(default_factory=list)
    credit: Mapping[str, float] = field(default_factory=dict)
    remove: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Applied:
    added: list[Item]
    removed: list[Item]
    evicted: list[Item]


@dataclass(frozen=True)
class NotesFile:
    path: Path
    title: str
    format: str
    default_chars: int

    def read(self) -> Notes:
        """Reads the file, or raises `InputError`. A missing or empty file has no items."""
        return self._read()[0]

    def update(self, edits: Edits) -> Applied | None:
        """Applies the edits to the file, and says what changed. It gives None if the file is frozen."""
        with _locked(self.path):
            notes, text = self._read()
            if notes.frozen:
                return None
            notes, applied = _apply(notes, edits)
            data = {**notes.model_dump(), "items": [_as_written(item) for item in notes.items]}
            comments = "\n".join(text_files.comments_in(text))
            files.replace_text(self.path, f"{comments or _HEADER}\n{text_files.as_yaml(data)}")
            return applied

    def _read(self) -> tuple[Notes, str]:
        try:
            text = text_files.read_text(self.path) if self.path.exists() else ""
            return self._parse(text_files.parse_yaml(text)), text
        except ValidationError as error:
            first = error.errors()[0]
            where = " ".join(str(part + 1) if isinstance(part, int) else part for part in first["loc"])
            problem = f"{where.replace('items ', 'item ')}: {first['msg']}"
        except (ValueError, OSError) as error:
            problem = str(error)
        raise InputError(
            f"The {self.title} {self.path} cannot be read: {problem}. "
            "It is left as it is. Fix it, or move it away."
        )

    def _parse(self, data: object) -> Notes:
        data = {"format": f"{self.format}/{FORMAT}"} if data is None else data
        if not isinstance(data, dict):
            raise ValueError(f"it does not begin with `format: {self.format}/{FORMAT}`")
        files.require_format(data.get("format"), FORMAT, self.format)
        return Notes.model_validate(
            {"budget_chars": self.default_chars, **data, "items": data.get("items") or []}
        )


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Locks a notes file against other threads and processes.

    The folder holds the lock, because the file gets replaced.
    """
    (folder := path.resolve().parent).mkdir(parents=True, exist_ok=True)
    handle = os.open(folder, os.O_RDONLY)
    try:
        files.lock(handle, wait=True)
        yield
    finally:
        os.close(handle)


def _apply(notes: Notes, edits: Edits) -> tuple[Notes, Applied]:
    removed = [item for item in notes.items if item.key in edits.remove and not item.is_persons]
    kept = [item for item in notes.items if item not in removed]
    known, proposed = {item.key for item in kept}, {item.key: item for item in edits.add}
    items = [
        item if item.is_persons else _scored(item, edits.credit.get(item.key, 0) + (item.key in proposed))
        for item in kept
    ]
    items += (added := [_scored(item, 1) for key, item in proposed.items() if key not in known])
    room, evicted = notes.budget_chars, []
    for item in notes.model_copy(update={"items": items}).ranked():
        if item.is_persons or len(item.line) < room:
            room -= len(item.line) + 1
        else:
            evicted.append(item)
    items = [item for item in items if item not in evicted]
    applied = Applied([item for item in added if item not in evicted], removed, evicted)
    return notes.model_copy(update={"items": items}), applied


def _scored(item: Item, credit: float) -> Item:
    return item.model_copy(update={"score": round(item.score * _DECAY + credit, 3)})


def _as_written(item: Item) -> dict[str, Any]:
    return {"kind": item.kind, **item.model_dump(exclude_defaults=True)}
