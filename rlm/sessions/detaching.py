"""`agent.start`: a run in a process of its own."""

import dataclasses
import functools
import pickle
import pkgutil
import signal
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cloudpickle

from contextfields.options import Table
from rlm.engine.listeners import Listeners
from rlm.errors import InputError
from rlm.events import Event
from rlm.options.inputs import check_names
from rlm.options.settings import Settings
from rlm.options.tools import AnyAgent
from rlm.schema.contracts import Contract
from rlm.sessions import control, host, opening
from rlm.sessions.origins import origin_of
from rlm.store.folder import SessionFolder
from rlm.support.threads import run_blocking
from rlm.views.result import Result, read_result


@dataclass(frozen=True)
class DetachedRun:
    """A run that `Agent.start` has begun in another process.

    It continues whatever becomes of this object and its process.
    """

    id: str
    """The id of its session."""
    pid: int
    _contract: Contract = field(repr=False)

    def wait(self, timeout: float | None = None) -> Result:
        """Block until the run ends or waits for a person. After `timeout` seconds, raises `TimeoutError`."""
        folder, began = SessionFolder.find(self.id), time.monotonic()
        while folder.is_driven():
            if timeout is not None and time.monotonic() - began > timeout:
                raise TimeoutError(f"Session {self.id} is still running after {timeout:g} s.")
            time.sleep(0.05)
        return read_result(folder.read(), self._contract)

    def steer(self, text: str, inputs: Mapping[str, Path | Table] | None = None) -> None:
        """Add a correction, or more files. They arrive at the next step."""
        control.steer(self.id, text, inputs)

    def cancel(self) -> None:
        """Stop the run, and keep its state for `Agent.resume`."""
        control.cancel(self.id)


def start(agent: AnyAgent, settings: Settings, task: str, inputs: Mapping[str, object] | None) -> DetachedRun:
    if not settings.persist:
        raise InputError("A detached run needs a stored session, so it cannot go with persist=False.")
    settings = settings.updated(origin=settings.origin or origin_of(agent))
    options = _sendable(settings, agent._settings)
    sent = {
        name: _pickled(f"The input {name!r}", value) for name, value in check_names(inputs, settings).items()
    }
    session_id, pid = host.launch(functools.partial(_drive, options, task, sent))
    return DetachedRun(session_id, pid, settings.contract)


def _sendable(settings: Settings, importable: Settings) -> dict[str, bytes]:
    """Pickles the options for the new host.

    What cannot be pickled, such as a tool that holds a connection, the host takes from its own import of the
    agent.
    """
    options = {}
    for name, value in settings.values().items():
        try:
            plain = tuple(map(dataclasses.replace, value)) if name == "tools" else value  # Less their caches.
            options[name] = _pickled(f"The option {name}", plain)
        except InputError as error:
            if not (settings.origin and value is getattr(importable, name)):
                raise InputError(
                    f"{error} Define the Agent at the top level of an importable module."
                ) from None
    return options


def _pickled(what: str, value: object) -> bytes:
    try:
        return bytes(cloudpickle.dumps(value))
    except Exception as error:
        raise InputError(f"{what} cannot be sent to another process: {error}.") from error


def _drive(
    options: dict[str, bytes], task: str, inputs: dict[str, bytes], caller: Callable[[Event], None]
) -> None:
    given: dict[str, Any] = {name: pickle.loads(data) for name, data in options.items()}
    settings = Settings()
    if len(given) < len(settings.values()):
        sys.path.insert(0, given["origin"]["folder"])
        settings = pkgutil.resolve_name(given["origin"]["agent"])._settings
    settings = Settings(**settings.values() | given)
    settings = settings.updated(on_event=Listeners(caller, settings.on_event))
    values = {name: pickle.loads(inputs.pop(name)) for name in list(inputs)}
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    run_blocking(opening.run_once(settings, task, values))
