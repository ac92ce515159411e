"""Interrupts that reach one person's cell, and never a step or a process that a step started."""

import asyncio
import signal
import threading
import traceback
from types import FrameType
from typing import Any

from rlm_kernels.guest import upstream
from rlm_kernels.link import INTERRUPT, INTERRUPT_REPLY


class Interrupts:
    def __init__(self, kernel: Any) -> None:
        self._session, self._values = kernel.session, kernel.shell.user_ns
        self._lock = threading.Lock()  # Requests arrive on the control thread.
        self._cell, self._state = "", "finished"
        self.was_used = False
        """Whether the latest cell was interrupted, even if it caught the interrupt."""
        self._withdrawn: set[str] = set()
        kernel.shell.events.register("pre_run_cell", self._started)
        upstream.serve_control(kernel, INTERRUPT, self._handle)

    def admit(self, cell: str) -> bool:
        """Whether a cell may start, which it may not if it was interrupted while it waited for its turn."""
        with self._lock:
            if cell in self._withdrawn:
                self._withdrawn.remove(cell)
                return False
            self._cell, self._state, self.was_used = cell, "starting", False
            return True

    def finish(self) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        with self._lock:
            self._state = "finished"

    def _started(self, _: object) -> None:
        """Notes that a cell has started, so that it can be interrupted. ipykernel alone would not stop a cell
        that has an `await` in it.
        """
        if self._state != "starting" or threading.current_thread() is not threading.main_thread():
            return
        loop, usual = asyncio.get_running_loop(), signal.getsignal(signal.SIGINT)

        def interrupt(number: int, frame: FrameType | None) -> None:
            __tracebackhide__ = True
            frames = (caller for caller, _ in traceback.walk_stack(frame))
            if any(
                caller.f_globals is self._values and caller.f_code.co_name == "<module>" for caller in frames
            ):
                raise KeyboardInterrupt
            if callable(usual):
                loop.call_soon_threadsafe(lambda: None)
                usual(number, frame)

        signal.signal(signal.SIGINT, interrupt)
        self._state = "running"

    async def _handle(self, stream: Any, ident: Any, request: dict[str, Any]) -> None:
        cell = request["content"]["cell"]
        with self._lock:
            state = self._state if cell == self._cell else "withdrawn"
            if state == "withdrawn":
                self._withdrawn.add(cell)
            elif state == "running":
                self.was_used = True
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
        self._session.send(stream, INTERRUPT_REPLY, {"cell": cell, "state": state}, request, ident)
