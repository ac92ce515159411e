"""A detached run's own process: how it is launched, and what it does.

Its job comes through a pipe, so an API key in it is never on disk or on a command line.
"""

import contextlib
import json
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from typing import IO, Any

from rlm import events as e
from rlm.errors import InputError, RLMError

Job = Callable[[Callable[[e.Event], None]], object]
"""Drives a run, and passes its events to the listener that it is given."""


def launch(job: Job) -> tuple[str, int]:
    """Starts a host process for a job.

    Returns the session's id and the host's pid once the run has begun, or raises what stopped it.
    """
    import cloudpickle

    order = json.dumps(sys.path).encode() + b"\n" + cloudpickle.dumps(job)
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,  # So that closing the terminal does not reach it.
        )
        try:
            news = _exchange(process, order)
        except BaseException:
            process.terminate()
            raise
        finally:
            threading.Thread(target=process.wait, name="rlm-host-reaper", daemon=True).start()
        if "session" in news:
            return news["session"], process.pid
        log.seek(0)
        printed = log.read()[-2000:].decode(errors="replace")
        cause = news.get("error") or f"The detached run did not start.\n{printed}"
        raise InputError(cause) if news.get("bad_input") else RLMError(cause.strip())


def _exchange(process: subprocess.Popen[bytes], order: bytes) -> dict[str, Any]:
    assert process.stdin and process.stdout
    with contextlib.suppress(BrokenPipeError), process.stdin:
        process.stdin.write(order)
    with process.stdout:
        return dict(json.loads(process.stdout.readline() or "{}"))


class _Caller:
    """The process that launched this one, which waits for one line."""

    def __init__(self, line: IO[str]) -> None:
        self._line = line

    def __call__(self, event: e.Event) -> None:
        if isinstance(event, e.RunStarted | e.RunResumed) and not self._line.closed:
            self.tell(session=event.session_id)
            _log_to_session(event.session_id)

    def tell(self, **news: object) -> None:
        if not self._line.closed:
            with contextlib.suppress(BrokenPipeError), self._line:
                print(json.dumps(news), file=self._line)


def _log_to_session(session_id: str) -> None:
    from rlm.store.folder import SessionFolder

    with (SessionFolder.find(session_id).path / "host.log").open("ab") as log:
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
            os.dup2(log.fileno(), stream.fileno())


def _main() -> None:
    caller = _Caller(os.fdopen(os.dup(sys.stdout.fileno()), "w"))
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # The user's module may print as it is imported.
    sys.path[:] = json.loads(sys.stdin.buffer.readline())
    try:
        pickle.loads(sys.stdin.buffer.read())(caller)
    except RLMError as error:
        caller.tell(error=str(error), bad_input=isinstance(error, InputError))
        sys.exit(f"rlm: {error}")


if __name__ == "__main__":
    _main()
