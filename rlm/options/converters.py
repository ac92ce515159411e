"""Converts an option, as the user gives it, to its value in `Settings`.

Paths become absolute text, so that a journal can store them. Converting a value again leaves it as it is.
"""

import os
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from contextfields.options import ContextField
from rlm.errors import InputError
from rlm.options.context_policy import ContextPolicy, Preset
from rlm.options.declared import OPTIONS
from rlm.options.limits import Limits
from rlm.options.mcp_servers import servers_from
from rlm.options.tools import Tool, tool
from rlm.support.filenames import format_of
from rlm_kernels.remote.address import JupyterServer

BUILTIN = "builtin"
"""In `skills=`, the skills that ship with the package."""


def converted(name: str, given: Any) -> Any:
    return _CONVERTERS[name](given) if name in _CONVERTERS else _checked(name, given)


def _checked(name: str, given: Any) -> Any:
    """Checks a value against the option's declared type, and returns it."""
    allowed = OPTIONS[name].alternatives
    if not any(_is(given, alternative) for alternative in allowed):
        shown = (
            alternative.__name__ if isinstance(alternative, type) else repr(alternative)
            for alternative in allowed
        )
        wanted = "a function" if Callable in allowed else " or ".join(shown)
        raise InputError(f"{name} must be {wanted}, not {given!r}.")
    if isinstance(given, int | float) and not given >= 0:
        raise InputError(f"{name} cannot be {given!r}.")
    return given


def _is(value: object, alternative: object) -> bool:
    if isinstance(alternative, type):
        return isinstance(value, int | float if alternative is float else alternative)
    return type(value) is type(alternative) and value == alternative


def _second_opinion(given: Any) -> Any:
    if isinstance(given, int | float | list | tuple | dict) and not isinstance(given, bool):
        raise InputError(f"second_opinion must be True, False or a model, not {given!r}.")
    return given or False


def _instructions(given: Any) -> Any:
    if not isinstance(given, os.PathLike):
        return _checked("instructions", given)
    from rlm.options.instructions import read_instructions

    return read_instructions(given)


def _tools(given: Any) -> tuple[Tool, ...]:
    if not isinstance(given, Sequence) or isinstance(given, str):
        raise InputError("tools must be a list of functions.")
    tools = tuple(item if isinstance(item, Tool) else tool(item) for item in given)
    for name, count in Counter(made.name for made in tools).items():
        if count > 1:
            raise InputError(f"Two tools are named {name!r}. Rename one with tool(function, name=).")
    return tools


def _fields(given: Any) -> dict[str, ContextField]:
    if isinstance(given, list | tuple | set):
        given = dict.fromkeys(given, ContextField())
    given = given or {}
    if not isinstance(given, Mapping) or not all(isinstance(item, ContextField) for item in given.values()):
        raise InputError("context_fields must be a list of input names, or map names to ContextField(...).")
    return dict(given)


def _policy(given: Preset | ContextPolicy) -> ContextPolicy:
    return given if isinstance(given, ContextPolicy) else ContextPolicy(given)


def _deliverables(given: Any) -> tuple[str, ...]:
    if not isinstance(given, list | tuple):
        raise InputError('deliverables must be a list of file names, such as ["findings.csv"].')
    for name in given:
        format_of(name)
    return tuple(dict.fromkeys(given))


def _out(given: Any) -> str | None:
    if given is None:
        return None
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"out must be the path of a folder, not {given!r}.")
    folder = Path(given).expanduser().absolute()
    if not (nearest := next(path for path in (folder, *folder.parents) if path.exists())).is_dir():
        raise InputError(f"Files cannot be collected in {folder}, because {nearest} is not a folder.")
    return str(folder)


def _kernel(given: object) -> JupyterServer | str | None:
    if isinstance(given, str) and "://" in given:
        return JupyterServer(given)
    if isinstance(given, JupyterServer | None) or (
        isinstance(given, str) and re.fullmatch(r"[\w.-]+", given)
    ):
        return given
    # What was given is not repeated, since it may hold a token.
    raise InputError(
        "kernel must be a URL such as https://host:8888/, a JupyterServer or a kernelspec's name."
    )


def _cluster(given: object) -> str | None:
    if given is None:
        return None
    address = r"(tcp://|tls://)?([\w.-]+|\[[\w:.]+\]):(\d{1,5})/?"
    found = re.fullmatch(address, given) if isinstance(given, str) else None
    if not found or not 0 < int(found[3]) < 2**16:
        raise InputError("cluster must be a Dask scheduler's address, such as tcp://host:8786.")
    return f"{found[1] or 'tcp://'}{found[2]}:{found[3]}"


def _skills(given: Any) -> tuple[str, ...]:
    folders = (
        BUILTIN if folder == BUILTIN else _path(folder, "skills", "a folder") for folder in _several(given)
    )
    return tuple(dict.fromkeys(folders))


def _memory(given: Any) -> Any:
    from rlm.store.memory import Memory

    if type(given) is Memory:
        return str(given.path)
    if callable(given) or callable(getattr(given, "search", None)):
        return given
    return _path(given, "memory", "the path of a file, a Memory or a search function")


def _several(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [] if given is None else [given]


def _path(given: Any, option: str, wanted: str = "the path of a file") -> str:
    if not isinstance(given, str | os.PathLike) or not os.fspath(given):
        raise InputError(f"{option} must be {wanted}, not {given!r}.")
    return str(Path(given).expanduser().absolute())


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("model", "sub_model", "output"), lambda given: given),  # `Settings` checks these.
    "second_opinion": _second_opinion,
    "limits": lambda given: _checked("limits", given) or Limits(),
    "instructions": _instructions,
    "tools": _tools,
    "context_fields": _fields,
    "context_policy": _policy,
    "deliverables": _deliverables,
    "out": _out,
    "kernel": _kernel,
    "cluster": _cluster,
    "skills": _skills,
    "memory": lambda given: _memory(given) if _several(given) else None,
    "context_map": lambda given: _path(given, "context_map") if _several(given) else None,
    "playbook": lambda given: _path(given, "playbook") if _several(given) else None,
    "mcp": lambda given: tuple(server for entry in _several(given) for server in servers_from(entry)),
}
