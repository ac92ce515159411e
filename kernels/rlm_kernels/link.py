"""The one seam between a `Kernel` and the place where it runs."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

REQUEST, REPLY = "rlm_request", "rlm_reply"
"""Our messages on the shell channel, each with a JSON text as `body`.

A step is not an `execute_request`, so a notebook's failing cell cannot abort it, its output is not
broadcast, and every `execute_request` is known to be a person's.
"""

INTERRUPT, INTERRUPT_REPLY = "rlm_interrupt_request", "rlm_interrupt_reply"
"""Our messages on the control channel, which stop the person's cell whose `msg_id` is `cell`.

The reply's `state` says how it was found: `withdrawn` (it will not run, nor be answered), `starting`
(ask again), `running` or `finished`.
"""

CallServer = Callable[[Any], Awaitable[dict[str, Any]]]
"""Answers one host call. It is cancelled if the caller gives up."""


@dataclass(frozen=True)
class Folders:
    inputs: Path
    """Blobs that the host writes and the kernel only reads."""
    workspace: Path
    """The kernel's working directory."""
    state: Path
    """The kernel's snapshots and temporary files."""

    @classmethod
    def under(cls, root: Path) -> Folders:
        return cls(root / "inputs", root / "workspace", root / "state")

    def create(self) -> None:
        for folder in (self.inputs, self.workspace, self.state):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)


class Link(Protocol):
    @property
    def connection_file(self) -> Path | None:
        """The file by which Jupyter clients on this machine connect. It stays the same across restarts."""

    @property
    def contained(self) -> bool: ...

    async def start(self, serve: CallServer) -> bool:
        """Start a kernel with the guest in it, also after one died. True if a live one was joined."""

    async def send(self, body: str) -> None: ...

    async def receive(self) -> str:
        """The next reply. Raises `KernelDied` within seconds of a death."""

    def death(self) -> asyncio.Future[str]:
        """A future that is done, with the cause, once the kernel that was started last is gone."""

    async def interrupt(self) -> None: ...

    async def share(self, blobs: Iterable[str]) -> None:
        """Make these blobs of the host's inputs folder readable in the kernel."""

    async def fetch(self, path: str, target: Path) -> None:
        """Copy a file from below the kernel's `state` folder to the host, as opaque bytes."""

    async def kill(self) -> str:
        """End the kernel and its children. Returns what the step in flight had printed."""

    async def close(self, *, keep_seconds: float | None = None) -> None:
        """Lets go of the kernel, which ends now, or once it has been idle for `keep_seconds`."""
