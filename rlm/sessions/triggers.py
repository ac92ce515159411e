"""`--trigger NAME`: a series of runs that cron or a timer starts, strictly one after another."""

import contextlib
import datetime as dt
import json
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rlm import events as e
from rlm.errors import InputError, StoreError
from rlm.store.folder import SessionFolder, home
from rlm.store.journal import Events
from rlm.support import files
from rlm.views import session_state
from rlm.views.actions import unsettled
from rlm.views.listing import state_of
from rlm.views.result import read_result

INPUT = "last_result"

_FORMAT = 1
_NAME = re.compile(r"\w[\w.-]{0,63}", re.ASCII)
_ADVICE = {
    "running": "Wait for it, or run `rlm cancel {0}`.",
    "waiting": "Decide its request, which `rlm ls` shows, or run `rlm cancel {0}`.",
    "interrupted": "Run `rlm resume {0}` or `rlm cancel {0}`.",
}
_DELETED = "warning: Run %s of the trigger %s has been deleted, so its result cannot be passed on."

_log = logging.getLogger("rlm")


class Trigger:
    def __init__(self, name: str, record: Path) -> None:
        self._name, self._record = name, record
        self._sessions = self._read()
        """The last run, and before it the last that had an answer."""
        self._started = False

    def last_result(self) -> dict[str, Any] | None:
        """The result of the latest run with an answer.

        Raises `InputError` while the last run is unfinished.
        """
        folders = [SessionFolder(home() / "sessions" / session) for session in self._sessions]
        for folder in reversed(folders):
            if not folder.path.exists():
                _log.warning(_DELETED, folder.id, self._name)
                continue
            driven = folder.is_driven()
            journal = folder.read()
            self._require_ended(journal, state_of(journal, driven=driven))
            if session_state.is_finished(journal):
                self._sessions = [folder.id]
                return _as_input(journal)
        self._sessions = []
        return None

    def __call__(self, event: e.Event) -> None:
        """Records the new run as it starts."""
        if isinstance(event, e.RunStarted) and not self._started:
            self._started = True
            data = {"format": _FORMAT, "sessions": [*self._sessions, event.session_id]}
            files.replace_text(self._record, json.dumps(data))

    def _require_ended(self, journal: Events, state: str) -> None:
        session = journal.session_id
        refusal = f"The trigger {self._name} did not start, because its last run, {session},"
        if state in _ADVICE:
            raise InputError(f"{refusal} is {state}. {_ADVICE[state].format(session)}")
        if not session_state.is_finished(journal) and unsettled(journal):
            raise InputError(
                f"{refusal} left an action whose outcome is unknown. Run `rlm resume {session}`."
            )

    def _read(self) -> list[str]:
        try:
            data = json.loads(self._record.read_text())
            files.require_format(data["format"], _FORMAT)
            return [str(session) for session in data["sessions"]]
        except FileNotFoundError:
            return []
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise StoreError(
                f"The record of the trigger {self._name} cannot be read: {error} ({self._record})"
            ) from error


@contextlib.contextmanager
def held(name: str) -> Iterator[Trigger]:
    """Holds the sole right to start this trigger's next run."""
    if not _NAME.fullmatch(name):
        raise InputError(f"A trigger's name has up to 64 letters, digits, dots and dashes, unlike {name!r}.")
    folder = home() / "triggers"
    home().mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    with (folder / f"{name}.lock").open("w") as lock:
        try:
            files.lock(lock)
        except BlockingIOError:
            raise InputError(f"The trigger {name} did not start, because its last run is running.") from None
        yield Trigger(name, folder / f"{name}.json")


def _as_input(journal: Events) -> dict[str, Any]:
    """A finished run's result, as the next run's input.

    Inside a dict, even an answer that is a path stays a value, and the host opens no file.
    """
    result, finished = read_result(journal), journal.last(e.RunFinished)
    assert finished
    return {
        "output": result.output,
        "status": result.status,
        "reason": result.reason,
        "finished": dt.datetime.fromtimestamp(finished.time).astimezone().isoformat(timespec="seconds"),
        "session_id": result.session_id,
    }
