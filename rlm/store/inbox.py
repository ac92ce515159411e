"""How other processes reach a run. Only its host writes the journal, and no sandbox can see this folder."""

import asyncio
import contextlib
import dataclasses
import json
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from contextfields.options import Table
from rlm.errors import InputError
from rlm.support import files
from rlm.support.plain import as_json

CANCEL = "cancel"

_FORMAT = 1
_POLL_SECONDS = 0.2
_SIGNAL_SECONDS = 10
"""A signal is renewed while its sender waits. An older one must not stop a later run."""


@dataclass(frozen=True)
class Message:
    text: str
    inputs: Mapping[str, Path | Table]


class Inbox:
    def __init__(self, session_folder: Path) -> None:
        self._folder = session_folder / "inbox"

    def post(self, message: Message) -> str:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        name = f"{time.time_ns()}-{secrets.token_hex(4)}"
        inputs = {variable: _stored(given) for variable, given in message.inputs.items()}
        data = {"format": _FORMAT, "text": message.text, "inputs": inputs}
        files.replace_text(self._folder / f"{name}.json", json.dumps(data))
        return name

    def names(self) -> list[str]:
        """The oldest first."""
        return sorted(path.stem for path in self._folder.glob("*.json"))

    def read(self, name: str) -> Message:
        try:
            data = json.loads((self._folder / f"{name}.json").read_text())
            files.require_format(data["format"], _FORMAT)
            inputs = data["inputs"].items()
            return Message(
                data["text"], {n: Path(v) if isinstance(v, str) else Table(**v) for n, v in inputs}
            )
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"The message cannot be read: {error}") from error

    def remove(self, name: str) -> None:
        (self._folder / f"{name}.json").unlink(missing_ok=True)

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
