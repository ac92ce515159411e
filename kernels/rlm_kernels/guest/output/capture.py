"""Collects what a step prints, from any thread or child process, within a fixed amount of memory."""

import codecs
import contextlib
import os
import re
import select
import threading
from pathlib import Path

from rlm_kernels.guest import turn, upstream

KEPT_CHARS = 50_000
"""How many characters are kept of the start of a step's output, and again of its end."""

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def plain(text: str) -> str:
    """The text without colour codes, and without the lone surrogates that no encoder takes."""
    return _COLOUR.sub("", text).encode(errors="backslashreplace").decode()


def shorten(text: str, keep: int = KEPT_CHARS) -> str:
    if len(text) <= 2 * keep:
        return plain(text)
    return plain(f"{text[:keep]}\n[… {len(text) - 2 * keep:,} characters left out …]\n{text[-keep:]}")


class Output:
    def __init__(self, spool: Path) -> None:
        # The head goes straight to a file too, which the host reads if the kernel dies in mid-step.
        self._spool = os.open(spool, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND, 0o600)
        self._lock = threading.RLock()
        self._pid = os.getpid()
        self._head: list[str] = []
        self._tail: list[str] = []
        self._total = self._tail_size = 0
        self.person_ran_last = False
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._pipe, sink = os.pipe()
        os.set_blocking(self._pipe, False)
        os.dup2(sink, 1)
        os.dup2(sink, 2)
        os.close(sink)
        self._broadcast = upstream.divert_streams(self._claim)
        threading.Thread(target=self._follow_pipe, name="rlm-output", daemon=True).start()

    def write(self, text: str) -> None:
        with self._lock:
            room = max(KEPT_CHARS - self._total, 0)
            self._total += len(text)
            if head := text[:room]:
                self._head.append(head)
                with contextlib.suppress(OSError):
                    os.write(self._spool, head.encode(errors="backslashreplace"))
            if len(text) > room:
                self._tail.append(text[max(room, len(text) - KEPT_CHARS) :])
                self._tail_size += len(self._tail[-1])
                if self._tail_size > 2 * KEPT_CHARS:
                    self._tail, self._tail_size = ["".join(self._tail)[-KEPT_CHARS:]], KEPT_CHARS

    def take(self) -> tuple[str, int]:
        """All text since the last call, and how much of its middle was left out."""
        with self._lock:
            self.drain()
            head, tail = "".join(self._head), "".join(self._tail)[-KEPT_CHARS:]
            omitted = self._total - len(head) - len(tail)
            self._head, self._tail, self._total, self._tail_size = [], [], 0, 0
            if head:
                os.ftruncate(self._spool, 0)
        gap = f"\n[… {omitted:,} characters left out …]\n" if omitted else ""
        return plain(head + gap + tail), omitted

    def drain(self) -> None:
        """Pass on what child processes and C code have written."""
        with self._lock, contextlib.suppress(BlockingIOError):
            text = self._decoder.decode(os.read(self._pipe, 1 << 20))
            if self.person_ran_last:
                self._broadcast(text)
            else:
                self.write(text)

    def _claim(self, text: str) -> bool:
        if os.getpid() != self._pid:  # In a fork, whose memory the parent never sees.
            os.write(1, text.encode(errors="backslashreplace"))
        elif turn.is_persons():
            return False
        else:
            self.write(text)
        return True

    def _follow_pipe(self) -> None:
        poller = select.poll()
        poller.register(self._pipe, select.POLLIN)
        while poller.poll()[0][1] & select.POLLIN:
            self.drain()
