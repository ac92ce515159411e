"""`%steps` and `%%ask`. The proxy runs them, so no key and no way to call them is in the agent's kernel."""

import asyncio
import contextlib
import shlex
import signal
import sys
from collections.abc import Callable

from rlm import events as e
from rlm.errors import InputError, RLMError
from rlm.notebook.front import Front
from rlm.notebook.wire import Received
from rlm.store.folder import SessionFolder
from rlm.store.journal import Events, Journal
from rlm.support.plain import as_text, printable
from rlm.views.listing import state_of
from rlm.views.report import pages
from rlm.views.report.run_report import RunReport
from rlm.views.result import read_result

_POLL_SECONDS = 0.2


class AgentMagics:
    """For one cell."""

    def __init__(self, front: Front, cell: Received, folder: SessionFolder) -> None:
        self._front, self._cell, self._folder = front, cell, folder

    async def steps(self, line: str) -> None:
        """Those of the latest question."""
        if line not in ("", "-f", "--follow"):
            raise InputError("%steps takes only --follow, which goes on until the run ends or waits.")
        with contextlib.closing(self._folder.journal()) as journal:

            def is_running() -> bool:
                return bool(line) and state_of(journal, driven=self._folder.is_driven()) == "running"

            if not journal.run:
                raise InputError("No question has been asked in this session yet. Ask one with %%ask.")
            await self._follow(journal, journal.run, is_running)
            await self._conclude(journal)

    async def ask(self, line: str, question: str) -> None:
        """`line` has what `rlm ask` takes."""
        if not question.strip():
            raise InputError("Write the question below the %%ask line.")
        try:
            flags = shlex.split(line)
        except ValueError as error:
            raise InputError(f"The %%ask line cannot be read: {error}.") from None
        command = [
            "-P",
            "-m",
            "rlm",
            "ask",
            self._folder.id,
            f" {question.strip()}"[not question.startswith("-") :],
        ]
        command += [*flags, "--keep-alive", "--no-input", "--quiet", "--json"]
        with contextlib.closing(self._folder.journal()) as journal:
            pipe = asyncio.subprocess.PIPE
            process = await asyncio.create_subprocess_exec(
                sys.executable, *command, stdin=asyncio.subprocess.DEVNULL, stdout=pipe, stderr=pipe
            )
            ending = asyncio.create_task(process.communicate())
            while True:
                try:
                    await self._follow(journal, journal.run + 1, lambda: not ending.done())
                    break
                except asyncio.CancelledError:  # The cell was interrupted. The run halts, and says so.
                    with contextlib.suppress(ProcessLookupError):
                        process.send_signal(signal.SIGINT)
                    await asyncio.wait([ending])
            printed, errors = ending.result()
            if not printed.startswith(b"{"):
                raise RLMError(printable(errors.decode(errors="replace")).strip().removeprefix("rlm: "))
            await self._conclude(journal)

    async def _follow(self, journal: Journal, run: int, goes_on: Callable[[], bool]) -> None:
        shown = 0
        while True:
            more = goes_on()  # First, so that the last events are read too.
            journal.refresh()
            new = [one for one in journal.of(e.StepFinished) if one.run >= run and one.step > shown]
            report = RunReport(read_result(journal)) if new else None
            for cell in report.work.cells if report else ():
                if cell.step.number in {one.step for one in new}:
                    text = "\n".join(
                        filter(None, (f"{cell.title}:", cell.step.code, cell.step.output, cell.step.error))
                    )
                    await self._display(text, pages.render("step.html", d=report, cell=cell))
                    shown = cell.step.number
            if not more:
                return
            await asyncio.sleep(_POLL_SECONDS)

    async def _conclude(self, journal: Events) -> None:
        report = RunReport(read_result(journal), driven=self._folder.is_driven())
        result = report.result
        lines = [as_text(result.output)] if result.answered else []
        lines += [f"warning: {one}" for one in result.warnings]
        lines.append(": ".join(filter(None, (report.state, report.reason))))
        await self._display("\n".join(lines), pages.render("outcome.html", d=report, rows=20))

    async def _display(self, text: str, html: str) -> None:
        data = {"text/plain": printable(text), "text/html": html}
        await self._front.publish("display_data", self._cell, data=data, metadata={}, transient={})
