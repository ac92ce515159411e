"""The kernel that a notebook starts: it holds no variables, and relays cells to a session's kernel.

A notebook owns the kernel that it starts, and may restart or kill it. Owning only this proxy, it can
do no more than detach.
"""

import asyncio
import contextlib
import os
import re
import signal
from collections.abc import Coroutine
from pathlib import Path
from typing import Any

import zmq.asyncio

from rlm.errors import InputError, RLMError
from rlm.notebook import sessions
from rlm.notebook.front import KERNEL_INFO, Front
from rlm.notebook.screening import Screen
from rlm.notebook.target import KernelGone, Target, Withdrawn
from rlm.notebook.wire import Received
from rlm.presentation.jsonable import printable
from rlm.store.folder import SessionFolder

Reply = dict[str, Any]

_MAGIC = re.compile(r"\s*%sessions?\b[ \t]*(.*)\n?")
_AGENT_MAGIC = re.compile(r"\s*%(%ask|steps|answer|approve|reject)\b[ \t]*(.*)\n?")
_TRUSTED = (
    "Output is now shown as it comes, until you restart this kernel or switch sessions. Its scripts, and so "
    "any that the model's code has put there, run with your rights on this Jupyter server."
)
_NOTHING: dict[str, Reply] = {
    "complete_request": {"matches": [], "cursor_start": 0, "cursor_end": 0, "metadata": {}},
    "inspect_request": {"found": False, "data": {}, "metadata": {}},
    "history_request": {"history": []},
    "comm_info_request": {"comms": {}},
}
"""The replies to give when there is no kernel to ask."""


class Proxy:
    def __init__(self, connection_file: Path, *, greeted: bool = False) -> None:
        self._context = zmq.asyncio.Context()
        self._front = Front(connection_file, self._context)
        self._screen = Screen()
        self._requests: asyncio.Queue[Received] = asyncio.Queue()
        self._abort_through: str | None = None
        self._last_queued = ""
        self._work: asyncio.Task[Reply] | None = None
        self._done = asyncio.Event()
        self._session: SessionFolder | None = None
        self._target: Target | None = None
        self._greeted, self._count = greeted, 0
        # A restart reuses the connection file. This note beside it leads back to the same session.
        self._note = connection_file.with_suffix(".rlm-session")

    async def serve(self) -> None:
        with contextlib.suppress(OSError, InputError):
            self._session = SessionFolder.find(self._note.read_text())
        self._note.unlink(missing_ok=True)
        interrupts: asyncio.Queue[None] = asyncio.Queue()
        asyncio.get_running_loop().add_signal_handler(signal.SIGINT, interrupts.put_nowait, None)
        channels = [self._accept(), self._work_through(), self._control(), self._stdin()]
        watches = [self._signals(interrupts), self._front.echo_heartbeats(), _until_orphaned()]
        tasks = [asyncio.create_task(job) for job in (*channels, *watches, self._done.wait())]
        await self._front.publish("status", None, execution_state="starting")
        try:
            finished, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            finished.pop().result()
        finally:
            self._front.is_closing = True
            await self._interrupt()  # A cell left running would hold up the agent.
            self._context.destroy(linger=500)

    async def _accept(self) -> None:
        while True:
            request = await self._front.receive("shell")
            self._last_queued = request.id
            self._requests.put_nowait(request)

    async def _work_through(self) -> None:
        while True:
            request = await self._requests.get()
            if request.kind == "execute_request":
                await self._front.await_listener()
            aborted = self._abort_through is not None and request.kind == "execute_request"
            if request.id == self._abort_through:
                self._abort_through = None
            await self._front.publish("status", request, execution_state="busy")
            if not request.kind.endswith("_request"):
                await self._tell_target(request)
            else:
                reply = {"status": "aborted"} if aborted else await self._answer(request)
                await self._front.reply("shell", request, reply)
            await self._front.publish("status", request, execution_state="idle")

    async def _answer(self, request: Received) -> Reply:
        if request.kind == "kernel_info_request":
            return KERNEL_INFO
        if request.kind == "is_complete_request":
            return _completeness(request.content.get("code", ""))
        if request.kind != "execute_request":
            with contextlib.suppress(RLMError, OSError):
                return await self._interruptibly(self._look_up(request))
            return _NOTHING.get(request.kind, {"status": "error"})
        try:
            reply = await self._interruptibly(self._execute(request))
        except (RLMError, OSError) as error:
            failure = {"ename": type(error).__name__, "evalue": str(error), "traceback": [str(error)]}
            await self._front.publish("error", request, **failure)
            reply = {"status": "error", "execution_count": self._count, **failure}
        stops = reply.get("status") == "error" and request.content.get("stop_on_error", True)
        if stops and not self._requests.empty():
            self._abort_through = self._last_queued
        return reply

    async def _interruptibly(self, work: Coroutine[Any, Any, Reply]) -> Reply:
        self._work = asyncio.create_task(work)
        await asyncio.wait([self._work])
        if self._work.cancelled():
            raise Withdrawn
        return self._work.result()

    async def _look_up(self, request: Received) -> Reply:
        """Answers a request for completions or help. It joins a live kernel, but revives none."""
        wants_kernel = request.kind in ("complete_request", "inspect_request")
        if wants_kernel and (reply := sessions.during_step(self._session or sessions.choose(), request)):
            return reply
        if wants_kernel and (self._session or sessions.choose()).live_kernel():
            await self._join(None)
        elif request.kind != "comm_info_request" or self._target is None:
            raise KernelGone
        assert self._target
        return await self._target.ask(request)

    async def _execute(self, request: Received) -> Reply:
        code = str(request.content.get("code", ""))
        nothing = {"execution_count": self._count, "payload": [], "user_expressions": {}}
        if code.strip() in ("exit", "quit", "exit()", "quit()"):
            self._detach()
            await self._front.say(request, "Detached. The session and its own kernel are not affected.")
            return {**nothing, "payload": [{"source": "ask_exit", "keepkernel": False}]}
        if code.strip() == "%trust":
            self._screen.is_off = True
            await self._front.say(request, _TRUSTED)
            return nothing
        if magic := _MAGIC.match(code):
            await self._session_magic(request, magic[1].strip())
            code = code[magic.end() :]
        if not code.strip():
            return nothing
        if magic := _AGENT_MAGIC.match(code):
            code = await self._agent_magic(request, magic[1], magic[2].strip(), code[magic.end() :])
            if not code.strip():
                return nothing
        target = await self._join(None if request.content.get("silent") else request)
        # A failure aborts only this notebook's waiting cells, which are all on this side.
        reply = await target.ask(request, code=code, stop_on_error=False)
        self._count = reply.get("execution_count", self._count)
        return reply

    async def _agent_magic(self, request: Received, name: str, line: str, below: str) -> str:
        """Runs a magic that talks to the agent, and returns what is left of the cell to run."""
        from rlm.notebook import agent_magics

        if name == "%ask" and {"-h", "--help", "?"} & set(line.split()):
            await self._front.say(request, await agent_magics.help_text())
            return ""
        self._session = self._session or sessions.choose()
        magics = agent_magics.AgentMagics(self._front, request, self._session)
        if name == "steps":
            await magics.steps(line)
            return below
        await (magics.ask(line, below) if name == "%ask" else magics.decide(name, f"{line}\n{below}".strip()))
        return ""

    async def _session_magic(self, request: Received, session_id: str) -> None:
        if not session_id:
            await self._front.say(request, printable(sessions.listing(self._session)))
            return
        chosen = sessions.choose(session_id)
        self._detach()
        self._session, self._screen.is_off = chosen, False
        await self._join(request)

    async def _join(self, cell: Received | None) -> Target:
        """Connect if need be. `cell` is told where it runs."""
        self._session = self._session or sessions.choose()
        while self._target is None or not await self._target.subscribed():
            if self._target:
                self._detach()
            if cell and self._session.live_kernel() is None:
                verb = "Waiting for" if self._session.is_driven() else "Restoring"
                await self._front.say(cell, f"{verb} the kernel of session {self._session.id}…")
            self._target = Target(
                await sessions.reach(self._session), self._context, self._front, self._screen
            )
        if cell and not self._greeted:
            await self._front.say(cell, printable(sessions.greeting(self._session)))
            self._greeted = True
        return self._target

    def _detach(self) -> None:
        if self._target:
            self._target.close()
        self._target, self._greeted = None, False

    async def _tell_target(self, request: Received) -> None:
        """Passes on a widget's message, which has no reply."""
        if self._target and request.kind.startswith("comm_"):
            with contextlib.suppress(KernelGone):
                await self._target.forward("shell", request.message)

    async def _stdin(self) -> None:
        while True:
            answer = await self._front.receive("stdin")
            if not self._front.takes_line(answer) and self._target:
                with contextlib.suppress(KernelGone):
                    await self._target.forward("stdin", answer.message)

    async def _control(self) -> None:
        while True:
            request = await self._front.receive("control")
            await self._front.publish("status", request, execution_state="busy")
            reply: Reply = KERNEL_INFO if request.kind == "kernel_info_request" else {}
            if request.kind == "interrupt_request":
                await self._interrupt()
            elif request.kind == "shutdown_request":
                reply = {"restart": bool(request.content.get("restart"))}
                if reply["restart"] and self._session:
                    with contextlib.suppress(OSError):
                        self._note.write_text(self._session.id)
            elif not reply:
                reply = {"status": "error", "ename": "NotImplementedError", "evalue": "", "traceback": []}
            await self._front.reply("control", request, reply)
            await self._front.publish("status", request, execution_state="idle")
            if request.kind == "shutdown_request":
                self._done.set()

    async def _signals(self, interrupts: asyncio.Queue[None]) -> None:
        while True:
            await interrupts.get()
            await self._interrupt()

    async def _interrupt(self) -> None:
        if not (self._target and await self._target.interrupt()) and self._work:
            self._work.cancel()


def _completeness(code: str) -> Reply:
    """Says whether code is complete.

    That is answered here, so that a console's prompt does not wait for the agent's step.
    """
    from IPython.core.inputtransformer2 import TransformerManager

    status, indent = TransformerManager().check_complete(code)
    return {"status": status, **({"indent": " " * (indent or 0)} if status == "incomplete" else {})}


async def _until_orphaned() -> None:
    """Waits until the front end is gone, since one that is killed sends no shutdown."""
    parent = os.getppid()
    while os.getppid() == parent or "JPY_PARENT_PID" not in os.environ:
        await asyncio.sleep(1)
