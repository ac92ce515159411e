"""The magics that talk to the agent. The proxy runs them, so its kernel has no key and cannot call them."""

import asyncio
import contextlib
import shlex
import time
import uuid

from rlm import events as e
from rlm.abilities.approvals import terminal
from rlm.abilities.approvals.decisions import decision
from rlm.errors import InputError, RLMError
from rlm.notebook.command import Command
from rlm.notebook.front import Front
from rlm.notebook.wire import Received
from rlm.presentation.jsonable import as_text, printable
from rlm.store.folder import SessionFolder
from rlm.store.journal import Events
from rlm.support.text import one_line
from rlm.views.listing import state_of
from rlm.views.pending import Pending, pending_of
from rlm.views.report import pages
from rlm.views.report.live import RunProgress
from rlm.views.report.run_report import RunReport
from rlm.views.result import read_result

_POLL_SECONDS = 0.2
_QUIET_SECONDS = 1.0
"""Progress waits this long, so that quick steps do not make it flicker."""
_HELP = """\
%%ask [INPUT ...] [FLAG ...]
The question goes on the lines below.

The agent answers with the session's variables, and the cell shows its steps. If it needs an answer or an
approval, you are asked in the cell. --no-input leaves that for %answer TEXT, %approve or %reject [REASON].

The line takes the inputs and flags of this command, whose id and task are filled in:
"""
_FOR_A_TERMINAL = ("-i", "--interactive", "--detach")


async def help_text() -> str:
    with Command("ask", "--help") as command:
        await command.wait()
        return f"{_HELP}\n{command.output()}"


class AgentMagics:
    """Runs the magics that talk to the agent, for one cell."""

    def __init__(self, front: Front, cell: Received, folder: SessionFolder) -> None:
        self._front, self._cell, self._folder = front, cell, folder
        self._display_id = ""
        self._displayed: dict[str, str] = {}
        """What the display of progress holds now."""
        self._shown_step, self._last_display = 0, time.monotonic()

    async def steps(self, line: str) -> None:
        """`%steps` shows the steps of the latest question."""
        if line not in ("", "-f", "--follow"):
            raise InputError("%steps takes only --follow, which goes on until the run ends or waits.")
        with contextlib.closing(self._folder.journal()) as journal:
            if not (began := journal.last(e.RunStarted)):
                raise InputError("No question has been asked in this session yet. Ask one with %%ask.")
            progress = RunProgress(self._folder.id)
            while True:
                is_driven = self._folder.is_driven()  # First, so that the last events are read too.
                journal.refresh()
                await self._show_steps(journal, began)
                if not line or journal.run != began.run or state_of(journal, driven=is_driven) != "running":
                    break
                await self._show_progress(progress.caught_up(journal, began))
                await asyncio.sleep(_POLL_SECONDS)
            await self._conclude(journal, began.run)

    async def ask(self, line: str, question: str) -> None:
        """Asks a follow-up question. `line` has what `rlm ask` takes."""
        try:
            flags = shlex.split(line)
        except ValueError as error:
            raise InputError(f"The %%ask line cannot be read: {error}.") from None
        if flag := next((flag for flag in flags if flag in _FOR_A_TERMINAL), None):
            raise InputError(f"{flag} is for a terminal. Run `rlm ask {self._folder.id}` there.")
        if not (question := question.strip()):
            raise InputError("Write the question below the %%ask line. `%%ask --help` says more.")
        task = f" {question}" if question.startswith("-") else question  # Or it would pass for a flag.
        pending = await self._drive("ask", self._folder.id, task, *flags, "--keep-alive")
        await self._converse(None if "--no-input" in flags else pending)

    async def decide(self, verb: str, text: str) -> None:
        """`%answer`, `%approve` or `%reject`, for the request that is open."""
        if (pending := pending_of(self._folder.read())) is None:
            raise InputError(f"Session {self._folder.id} is not waiting for an answer or an approval.")
        await self._converse(await self._decide(pending, {"approve": True, "reject": False}.get(verb), text))

    async def _decide(self, pending: Pending, approve: bool | None, text: str) -> Pending | None:
        decision(pending, approve, text, "resume")
        verb = {True: "approve", False: "reject", None: "answer"}[approve]
        return await self._drive(verb, pending.id, *(["--", text] if text else []))

    async def _converse(self, pending: Pending | None) -> None:
        """Put each request in the cell, until the run ends or the person leaves one for later."""
        while pending and self._cell.content.get("allow_stdin"):
            if not (line := (await self._front.read_line(self._cell, terminal.prompt(pending))).strip()):
                return
            try:
                approve, text = terminal.reply_in(line, pending)
                pending = await self._decide(pending, approve, text)
            except InputError as error:
                await self._front.say(self._cell, printable(str(error)))
                pending = pending_of(self._folder.read())

    async def _drive(self, verb: str, *arguments: str) -> Pending | None:
        """Run a command that drives a run, and show that run. Returns the request that it ends on."""
        with (
            contextlib.closing(self._folder.journal()) as journal,
            Command(verb, "--quiet", "--no-input", "--announce", *arguments) as command,
        ):
            progress = RunProgress(self._folder.id)
            while True:
                is_running, seq = command.is_running, command.announced(self._folder.id)
                journal.refresh()
                if began := journal.events[seq - 1] if seq else None:
                    await self._show_steps(journal, began)
                if not is_running:
                    break
                if began:
                    progress.caught_up(journal, began)
                else:
                    progress.doing = self._waiting_for(journal)
                await self._show_progress(progress, is_stopping=command.is_interrupted)
                await self._pause(command)
            if began:
                return await self._conclude(journal, began.run)
            await self._display("", "")
            if command.is_interrupted:
                raise RLMError(
                    "This question was interrupted while it waited for its turn, and was not asked."
                )
            raise RLMError(printable(command.error()))

    async def _pause(self, command: Command) -> None:
        """A first interrupt halts the run, and the cell goes on showing it. A second only ends the cell."""
        try:
            await asyncio.sleep(_POLL_SECONDS)
        except asyncio.CancelledError:
            if self._front.is_closing:
                raise
            if command.is_interrupted:
                raise RLMError(
                    "The run halts once its step ends, and `%steps --follow` shows when. To end the step by "
                    f"force, which restarts the agent's kernel: rlm cancel {self._folder.id}"
                ) from None
            command.interrupt()

    def _waiting_for(self, journal: Events) -> str:
        ahead = journal.last(e.RunStarted)
        if ahead and state_of(journal, driven=self._folder.is_driven()) == "running":
            return f"waiting its turn, behind “{one_line(ahead.task, 60)}”"
        return "starting"

    async def _show_steps(self, journal: Events, began: e.Event) -> None:
        finished = journal.of(e.StepFinished, began.run)
        new = {event.step for event in finished if event.seq > began.seq and event.step > self._shown_step}
        if not new:
            return
        report = RunReport(read_result(journal, run=began.run))
        for cell in report.work.cells:
            if cell.step.number in new:
                parts = (f"{cell.title}:", cell.step.code, cell.step.output, cell.step.error)
                await self._display(
                    "\n".join(filter(None, parts)), pages.render("step.html", d=report, cell=cell)
                )
                self._shown_step = cell.step.number

    async def _conclude(self, journal: Events, run: int) -> Pending | None:
        report = RunReport(read_result(journal, run=run), driven=self._folder.is_driven())
        result, go_on = report.result, ""
        lines = [as_text(result.candidate)] if result.answered else []
        lines += [f"warning: {warning}" for warning in result.warnings]
        lines.append(": ".join(filter(None, (report.state, report.reason))))
        if result.pending:
            go_on = "%answer TEXT" if result.pending.takes_answer else "%approve, or %reject [REASON]"
            lines += [terminal.shown(result.pending), f"To resume: {go_on}"]
        await self._display("\n".join(lines), pages.render("outcome.html", d=report, rows=20, go_on=go_on))
        if result.pending and result.pending.arguments:  # The view has only the start of a long call.
            await self._front.say(self._cell, terminal.shown(result.pending))
        return result.pending

    async def _show_progress(self, progress: RunProgress, *, is_stopping: bool = False) -> None:
        is_due = time.monotonic() - self._last_display > _QUIET_SECONDS
        if is_due and (bundle := progress.bundle(is_stopping=is_stopping)) != self._displayed:
            kind = "update_display_data" if self._display_id else "display_data"
            self._display_id, self._displayed = self._display_id or uuid.uuid4().hex, bundle
            await self._publish(kind, bundle)

    async def _display(self, text: str, html: str) -> None:
        """It takes the place of the progress, which then begins again below it."""
        if self._display_id or text:
            kind = "update_display_data" if self._display_id else "display_data"
            await self._publish(kind, {"text/plain": printable(text), "text/html": html})
        self._display_id, self._displayed, self._last_display = "", {}, time.monotonic()

    async def _publish(self, kind: str, data: dict[str, str]) -> None:
        transient = {"display_id": self._display_id} if self._display_id else {}
        await self._front.publish(kind, self._cell, data=data, metadata={}, transient=transient)
