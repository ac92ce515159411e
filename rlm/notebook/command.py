"""An `rlm` command that a notebook's cell runs."""

import asyncio
import contextlib
import json
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Self


class Command:
    """A process in a group of its own, which can wind up even after the notebook's kernel has gone."""

    def __init__(self, *arguments: str) -> None:
        self.is_interrupted = False
        self._scratch = tempfile.TemporaryDirectory(prefix="rlm-ask-")
        self._output, self._errors = Path(self._scratch.name, "output"), Path(self._scratch.name, "errors")
        with self._output.open("wb") as output, self._errors.open("wb") as errors:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "rlm", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                start_new_session=True,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.interrupt()
        self._scratch.cleanup()

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    async def wait(self) -> None:
        await asyncio.to_thread(self._process.wait)

    def interrupt(self) -> None:
        """Sends Ctrl-C to the command.

        Only the first call does anything, since a second Ctrl-C would end the agent's kernel.
        """
        if not self.is_interrupted:
            self.is_interrupted = True
            self._process.send_signal(signal.SIGINT)

    def announced(self, session_id: str) -> int | None:
        """The `seq` of the event with which its run began, once `--announce` has printed it."""
        for line in self.output().splitlines():
            with contextlib.suppress(ValueError, TypeError, KeyError):  # An agent's module may print too.
                if (news := json.loads(line))["session"] == session_id:
                    return int(news["seq"])
        return None

    def output(self) -> str:
        return self._output.read_text(errors="replace")

    def error(self) -> str:
        """Why it ended, without the usage that a wrong flag brings."""
        text = self._errors.read_text(errors="replace").strip()
        if text.startswith("usage:"):
            return f"{text.rpartition('error: ')[2]}. `%%ask --help` lists the flags."
        return text.removeprefix("rlm: ") or f"The command ended with code {self._process.returncode}."
