"""Events as JSON Lines."""

import json
import os
import threading
from pathlib import Path
from typing import TextIO

from rlm.errors import InputError
from rlm.events import Event


class JsonLines:
    """Appends each event to a file as it happens. Events hold code and data, so a new file is private."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path, self._lock = Path(path).expanduser().absolute(), threading.Lock()
        try:
            self._open().close()
        except OSError as error:
            raise InputError(f"Events cannot be written to {self._path}: {error.strerror}.") from None

    def __call__(self, event: Event) -> None:
        line = json.dumps(event.to_dict(), separators=(",", ":")) + "\n"
        with self._lock, self._open() as file:  # Opened each time, so that the file can be rotated.
            file.write(line)

    def _open(self) -> TextIO:
        return os.fdopen(os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "a")
