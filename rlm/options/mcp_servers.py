"""How to reach an MCP server. This module does not import the SDK."""

from __future__ import annotations

import dataclasses
import json
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from rlm.errors import InputError

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_REFERENCE = re.compile(r"\$\{(\w*)([^}]*)\}")


@dataclass(frozen=True)
class MCP:
    """An MCP server whose tools the agent can call.

    `${NAME}` or `${NAME:-default}` in the target, `env` or `headers` is read from the environment when
    connecting, so a secret given in that way is never stored.

    Attributes:
        target: A command line (stdio), or an http(s) URL (streamable HTTP).
        prefix: Put before the name of each tool, where two servers use the same names.
        only: The tools to offer; default: all.
        approval: Which calls a person confirms: all, the external actions, or those of these tools.
        read_only: Tools that are no external action; default: those that the server marks as read-only.
        env: Variables for a command, which otherwise gets only basic ones such as PATH.
        headers: For a URL.
        timeout: Seconds, for connecting and for each call.
    """

    target: str = field(repr=False)
    _: KW_ONLY
    prefix: str = ""
    only: Sequence[str] | None = None
    approval: bool | Literal["effects"] | Sequence[str] = False
    read_only: Sequence[str] | None = None
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    cwd: str = field(default_factory=os.getcwd)
    timeout: float = 60

    def __post_init__(self) -> None:
        if not isinstance(self.target, str) or not self.target.strip():
            raise InputError(f"An MCP server is a command line or a URL, as text, not {self.target!r}.")
        for name in ("only", "read_only", "approval"):
            value = getattr(self, name)
            if isinstance(value, list | tuple | set):
                object.__setattr__(self, name, tuple(value))
            elif value not in ((True, False, "effects") if name == "approval" else (None,)):
                others = "True, False, 'effects' or " * (name == "approval")
                raise InputError(f"MCP({name}=) must be {others}a list of tool names, not {value!r}.")
        for name in ("env", "headers"):
            value = getattr(self, name)
            if not isinstance(value, Mapping) or not all(isinstance(text, str) for text in value.values()):
                raise InputError(f"MCP({name}=) must map names to text.")
        if not isinstance(self.timeout, int | float) or not self.timeout > 0:
            raise InputError(f"MCP(timeout=) must be a positive number, not {self.timeout!r}.")
        if not isinstance(self.prefix, str):
            raise InputError(f"MCP(prefix=) must be text, not {self.prefix!r}.")
        if not isinstance(self.cwd, str | os.PathLike):
            raise InputError(f"MCP(cwd=) must be the path of a folder, not {self.cwd!r}.")
        object.__setattr__(self, "cwd", str(Path(self.cwd).expanduser().absolute()))
        try:
            _ = urlsplit(self.target) if self._is_url else shlex.split(self.target)
        except ValueError as error:
            raise InputError(f"The MCP server {self.target!r} cannot be parsed: {error}.") from None

    @property
    def _is_url(self) -> bool:
        return self.target.lower().startswith(("http://", "https://"))

    @property
    def _label(self) -> str:
        """The server's name in messages, without the parts of a URL that hold secrets."""
        if not self._is_url:
            return self.target
        url = urlsplit(self.target)
        return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"

    def _expanded(self, text: str) -> str:
        def value(match: re.Match[str]) -> str:
            if match[1] and match[2].startswith(":-") and "${" not in match[2]:
                return os.environ.get(match[1]) or match[2][2:]
            if match[2] or not match[1]:  # It is not quoted, since it may hold a secret.
                raise InputError(
                    "An MCP server's settings can use ${NAME} and ${NAME:-default}, and no other ${…}."
                )
            if match[1] not in os.environ:
                raise InputError(f"The MCP server {self._label!r} needs the environment variable {match[1]}.")
            return os.environ[match[1]]

        return _REFERENCE.sub(value, text)

    def _storable(self) -> dict[str, Any] | MCP:
        """The server as plain data for a journal.

        If it may hold a secret, it stays an object, which no journal stores.
        """
        private = [*self.env.values(), *self.headers.values()]
        if self._is_url:
            url = urlsplit(self.target)
            private += filter(None, (url.query, url.netloc.rpartition("@")[0]))
        return dataclasses.asdict(self) if all(map(_VARIABLE.search, private)) else self


def servers_from(given: Any) -> list[MCP]:
    """The servers named by an `MCP`, a command, a URL, a stored server or an `mcpServers` file."""
    match given:
        case MCP():
            return [given]
        case {"target": _} if given.keys() <= {spec.name for spec in dataclasses.fields(MCP)}:
            return [MCP(**given)]
        case Mapping():  # It is not quoted, since it may hold a secret.
            raise InputError("mcp takes a command line, a URL, an MCP(...) or a .json file, not a dict.")
        case os.PathLike():
            return _from_file(Path(given).expanduser())
        case str() if _names_a_file(given):
            return _from_file(Path(given).expanduser())
    return [MCP(given)]


def _names_a_file(text: str) -> bool:
    return text.endswith(".json") and "://" not in text and (" " not in text or Path(text).is_file())


def _from_file(path: Path) -> list[MCP]:
    try:
        entries = json.loads(path.read_text("utf-8-sig"))["mcpServers"]
        return [_from_entry(entry) for entry in entries.values() if not entry.get("disabled")]
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f'{path} must be JSON of the form {{"mcpServers": {{NAME: {{"command": …, "args": […]}}}}}}, '
            f'or with a "url" for each: {error!r}'
        ) from None


def _from_entry(entry: Mapping[str, Any]) -> MCP:
    target = entry.get("url") or shlex.join([entry["command"], *entry.get("args", ())])
    options = {spec.name for spec in dataclasses.fields(MCP)} - {"target"}
    return MCP(target, **{name: value for name, value in entry.items() if name in options})
