"""How other processes reach a run. Only its host writes the journal, and no sandbox can see this folder."""

import asyncio
import contextlib
import dataclasses
import json
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from contextfields.options import Table
from rlm.errors import InputError
from rlm.presentation.jsonable import as_json
from rlm.support import files

CANCEL = "cancel"

_FORMAT = 1
_POLL_SECONDS = 0.2
_SIGNAL_SECONDS = 10
"""A signal is renewed while its sender waits. An older one must not stop a later run."""


@dataclass(frozen=True)
class Message:
    text: str
    inputs: Mapping[str, Path | Table]
    options: Mapping[str, Any] = field(default_factory=dict)
    """Of a question, as plain data."""


class Inbox:
    def __init__(self, session_folder: Path, name: str = "inbox") -> None:
        self._folder = session_folder / name

    def post(self, message: Message) -> str:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        name = f"{time.time_ns()}-{secrets.token_hex(4)}"
        inputs = {variable: _stored(given) for variable, given in message.inputs.items()}
        data = {"format": _FORMAT, "text": message.text, "inputs": inputs, "options": message.options}
        files.replace_text(self._folder / f"{name}.json", json.dumps(data))
        return name

    def names(self) -> list[str]:
        """The oldest first."""
        return sorted(path.stem for path in self._folder.glob("*.json"))

    def read(self, name: str) -> Message:
        try:
            data = json.loads((self._folder / f"{name}.json").read_text())
            files.require_format(data["format"], _FORMAT)
            inputs = {n: Path(v) if isinstance(v, str) else Table(**v) for n, v in data["inputs"].items()}
            return Message(data["text"], inputs, data.get("options", {}))
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"The message cannot be read: {error}") from error

    def remove(self, name: str) -> bool:
        """False if it had gone. Of two processes that try, one succeeds."""
        with contextlib.suppress(FileNotFoundError):
            (self._folder / f"{name}.json").unlink()
            return True
        return False

    def reply(self, name: str, **fields: object) -> None:
        files.replace_text(self._folder / f"{name}.reply", json.dumps(fields), durable=False)

    def take_reply(self, name: str) -> dict[str, Any] | None:
        with contextlib.suppress(FileNotFoundError):
            fields: dict[str, Any] = json.loads((path := self._folder / f"{name}.reply").read_text())
            path.unlink()
            return fields
        return None

    def signal(self, name: str) -> None:
        """`CANCEL`, or a request's id to have its host stop asking and leave it to the sender."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        (self._folder / name).touch()

    def take(self, name: str) -> bool:
        with contextlib.suppress(OSError):
            age = time.time() - (self._folder / name).stat().st_mtime
            (self._folder / name).unlink()
            return age < _SIGNAL_SECONDS
        return False

    async def signalled(self, name: str) -> None:
        while not self.take(name):
            await asyncio.sleep(_POLL_SECONDS)


def _stored(given: Path | Table) -> object:
    """With its whole path, since the host may work in another folder."""
    if isinstance(given, Path):
        return str(given.expanduser().absolute())
    return as_json(dataclasses.replace(given, path=Path(given.path).expanduser().absolute()))
