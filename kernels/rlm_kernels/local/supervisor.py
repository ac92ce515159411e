"""The small process that owns a kernel, so that nothing outlives its host by accident.

The host sends one JSON line per order: `launch`, `kill`, `status` or `keep`. The supervisor answers
`status` and `kill`, and reports a death. When the host's connection closes, for whatever reason,
the supervisor ends the kernel and all its descendants, unless it was told to keep them.
"""

import contextlib
import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from rlm_kernels import activity, linux
from rlm_kernels.migrations import SUPERVISOR_SOCKET

_POLL_SECONDS = 0.1


class Supervisor:
    def __init__(self, host: socket.socket, runtime: Path, remove: list[str]) -> None:
        self._host: socket.socket | None = host
        self._parent: int | None = os.getppid()
        self._unread = b""
        self._door = socket.socket(socket.AF_UNIX)
        self._door.bind(str(runtime / SUPERVISOR_SOCKET))
        self._door.listen()
        self._remove = [str(runtime), *remove]
        self._kernel: subprocess.Popen[bytes] | None = None
        self._launch: dict[str, Any] = {}
        self._keep_seconds: float | None = None
        self._alone_since = time.time()

    def run(self) -> None:
        try:
            while self._host or self._is_kept():
                # A new host waits at the door until the last one has gone.
                if select.select([self._host or self._door], [], [], _POLL_SECONDS)[0]:
                    self._read_orders() if self._host else self._admit()
                if self._parent is not None and os.getppid() != self._parent:
                    self._lose_host()  # A fork of the host may still hold its end of the connection.
                self._watch_kernel()
        finally:
            self._kill()
            for path in self._remove:
                shutil.rmtree(path, ignore_errors=True)

    def _is_kept(self) -> bool:
        if self._kernel is None or self._keep_seconds is None:
            return False
        try:
            marked = Path(self._launch["activity"]).lstat()
        except OSError:
            return time.time() - self._alone_since < self._keep_seconds
        busy = marked.st_size > 0
        return busy or time.time() - max(marked.st_mtime, self._alone_since) < self._keep_seconds

    def _admit(self) -> None:
        self._host, self._unread = self._door.accept()[0], b""

    def _lose_host(self) -> None:
        if self._keep_seconds is None:
            sys.exit()  # Before hanging up, which the host takes to mean that all is cleaned up.
        if self._host:
            self._host.close()
        self._host, self._parent, self._alone_since = None, None, time.time()

    def _read_orders(self) -> None:
        assert self._host
        try:
            data = self._host.recv(1 << 16)
        except OSError:
            data = b""
        if not data:
            self._lose_host()
        *lines, self._unread = (self._unread + data).split(b"\n")
        for line in lines:
            self._obey(json.loads(line))

    def _obey(self, order: dict[str, Any]) -> None:
        match order["order"]:
            case "launch":
                self._start(order)
            case "keep":
                self._keep_seconds = order["seconds"]
            case "kill":
                self._kill()
                self._tell({"running": False})
            case "status":
                self._tell({"running": self._kernel is not None, "command": self._launch.get("command")})

    def _tell(self, news: dict[str, object]) -> None:
        if self._host:
            with contextlib.suppress(OSError):
                self._host.sendall(json.dumps(news).encode() + b"\n")

    def _start(self, launch: dict[str, Any]) -> None:
        self._kill()
        self._launch = launch
        with Path(launch["log"]).open("wb") as log:
            try:
                self._kernel = subprocess.Popen(
                    launch["command"],
                    env=launch["env"],
                    cwd=launch["cwd"],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                    preexec_fn=linux.die_with_parent,
                )
            except OSError as error:
                self._tell({"died": f"it could not be launched ({error})"})

    def _watch_kernel(self) -> None:
        if self._kernel is None:
            return
        if (code := self._kernel.poll()) is not None:
            cause = _describe_exit(code)
        elif excess := activity.excess(
            Path(self._launch["activity"]), self._launch["memory_mb"], with_self=False
        ):
            cause = excess
        else:
            return
        self._kill()
        self._tell({"died": cause})

    def _kill(self) -> None:
        if self._kernel is None:
            return
        with contextlib.suppress(OSError):
            os.killpg(self._kernel.pid, signal.SIGKILL)
        self._kernel.wait()
        self._kernel = None
        linux.end_descendants()


def _describe_exit(code: int) -> str:
    number = -code if code < 0 else code - 128  # A sandbox reports a signal as a shell does.
    if number not in set(signal.Signals):
        return f"its process exited with code {code}"
    hint = ", perhaps because the machine ran out of memory" if number == signal.SIGKILL else ""
    return f"its process was ended by {signal.Signals(number).name}{hint}"


def main() -> None:
    descriptor, runtime, *remove = sys.argv[1:]
    linux.adopt_orphans()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    Supervisor(socket.socket(fileno=int(descriptor)), Path(runtime), remove).run()


if __name__ == "__main__":
    main()
