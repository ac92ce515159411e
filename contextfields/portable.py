"""Loaded inputs as plain data."""

from dataclasses import asdict
from typing import Any

from contextfields.loaded import Loaded, SourceFile


def pack(loaded: Loaded) -> object:
    files = [asdict(file) for file in loaded.files]
    return {"version": 1, "value": loaded.value, "notes": loaded.notes, "files": files}


def unpack(name: str, packed: Any) -> Loaded:
    return Loaded(packed["value"], packed["notes"], tuple(SourceFile(**file) for file in packed["files"]))


def recipe(obj: object) -> object | None:
    return None


def revive(recipe: Any) -> object:
    raise ValueError(f"Unknown recipe: {recipe!r}")
