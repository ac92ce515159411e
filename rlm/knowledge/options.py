"""Checks the knowledge options. Paths become absolute text, so that a journal can store them."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from rlm.errors import InputError
from rlm.knowledge.servers import MCP, servers_from

BUILTIN = "builtin"
"""In `skills=`, the skills that ship with the package."""


def skills(given: Any) -> tuple[str, ...]:
    folders = (BUILTIN if one == BUILTIN else _path(one, "skills", "a folder") for one in _several(given))
    return tuple(dict.fromkeys(folders))


def memory(given: Any) -> Any:
    from rlm.knowledge.memory import Memory

    if type(given) is Memory:
        return str(given.path)
    if callable(given) or callable(getattr(given, "search", None)):
        return given
    return _path(given, "memory", "the path of a file, a Memory or a search function")


def context_map(given: Any) -> str:
    return _path(given, "context_map", "the path of a file")


def playbook(given: Any) -> str:
    return _path(given, "playbook", "the path of a file")


def mcp(given: Any) -> tuple[MCP, ...]:
    return tuple(server for one in _several(given) for server in servers_from(one))


def _several(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _path(given: Any, option: str, wanted: str) -> str:
    if not isinstance(given, str | os.PathLike) or not os.fspath(given):
        raise InputError(f"{option} must be {wanted}, not {given!r}.")
    return str(Path(given).expanduser().absolute())
