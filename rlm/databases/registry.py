"""A session's databases. Their addresses are kept beside the journal, and their passwords nowhere."""

import json
from pathlib import Path

from rlm.databases.address import Database
from rlm.support import files

_FORMAT = 1


class Registry:
    def __init__(self, session_folder: Path) -> None:
        self._file = session_folder / "databases.json"
        self._given: dict[str, Database] = {}

    def add(self, name: str, database: Database) -> None:
        self._given[name] = database
        stored = {"format": _FORMAT, "databases": self._stored() | {name: database._storable()}}
        files.replace_text(self._file, json.dumps(stored))

    def get(self, name: str) -> Database | None:
        if name in self._given:
            return self._given[name]
        return Database(**stored) if (stored := self._stored().get(name)) else None  # type: ignore[arg-type]

    def _stored(self) -> dict[str, dict[str, object]]:
        if not self._file.exists():
            return {}
        stored = json.loads(self._file.read_text())
        files.require_format(stored["format"], _FORMAT)
        return dict(stored["databases"])
