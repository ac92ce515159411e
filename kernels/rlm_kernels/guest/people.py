"""Cells from a notebook or a console: each is snapshotted and reported, like a step."""

from __future__ import annotations

import ast
import contextlib
import inspect
import json
import re
import threading
import uuid
from collections.abc import AsyncIterator
from types import CodeType
from typing import Any

from rlm_kernels import activity
from rlm_kernels.guest import host, turn, upstream, watching
from rlm_kernels.guest.interrupts import Interrupts
from rlm_kernels.guest.namespace import THROWAWAY
from rlm_kernels.guest.output.capture import plain
from rlm_kernels.guest.snapshots.scanning import Scan
from rlm_kernels.guest.state import GuestState

_HISTORY = re.compile(r"Out|_{1,3}|_\d+")


class People:
    def __init__(self, guest: GuestState, kernel: Any) -> None:
        self._guest, self._shell = guest, kernel.shell
        self._missed = guest.folders.state / "missed-cells"
        activity.mark(guest.folders.state, activity.IDLE)
        self._execute = upstream.serve(kernel, "execute_request", self._handle)
        self._deliver = upstream.serve(kernel, "comm_msg", self._handle_widget)
        self._interrupts = Interrupts(kernel)
        self._typed = False
        upstream.on_input(kernel, self._note_typing)
        kernel.shell.register_magic_function(_debug, "line", "debug")
        upstream.make_exit_detach(kernel.shell)

    def missed(self) -> list[dict[str, Any]]:
        """The reports of cells that no host has heard of.

        They are kept until the next step, in case the host dies again.
        """
        reports = []
        with contextlib.suppress(FileNotFoundError, ValueError):  # The last line may be torn.
            for line in self._missed.read_text().splitlines():
                reports.append(json.loads(line))
        return reports

    def forget_missed(self) -> None:
        self._missed.unlink(missing_ok=True)

    async def _handle(self, stream: Any, ident: Any, request: dict[str, Any]) -> None:
        assert self._execute
        code = request["content"].get("code", "")
        if threading.current_thread() is not threading.main_thread():
            turn.claim_thread()  # A subshell, which runs beside the steps.
            self._guest.scanner.expect(None)
            await self._execute(stream, ident, request)
            self._guest.scanner.doubt()
            return
        if not self._interrupts.admit(request["header"]["msg_id"]):
            return
        async with self._turn() as reports:
            reads, self._typed = self._prepare(code), False
            await self._execute(stream, ident, request)
            self._interrupts.finish()
            if code.strip():
                reports.append(await upstream.outside_loop(lambda: self._report_cell(code, reads)))

    async def _handle_widget(self, stream: Any, ident: Any, request: dict[str, Any]) -> None:
        """Delivers a widget's message, and reports what its callback changed, since no cell shows for it."""
        assert self._deliver
        async with self._turn() as reports:
            self._guest.scanner.expect(None)
            if inspect.isawaitable(delivered := self._deliver(stream, ident, request)):
                await delivered
            scan = await upstream.outside_loop(self._guest.scanner.scan)
            if scan.changes["bound"] or scan.changes["deleted"]:
                details = {"code": "# A widget's callback", "unrepeatable": "it was a widget's callback"}
                reports.append(self._saved(scan, details))

    @contextlib.asynccontextmanager
    async def _turn(self) -> AsyncIterator[list[dict[str, Any]]]:
        """Gives the kernel to a person for a while.

        A report that is put in the list then goes to the host.
        """
        activity.mark(self._guest.folders.state, activity.BUSY)
        host.notify("person_arrived")
        self._guest.begin(person=True)
        reports: list[dict[str, Any]] = []
        try:
            yield reports
        finally:
            self._guest.output.drain()
            turn.begin(person=False)
            report = reports[0] if reports else None
            if not host.notify("person_left", report=report, served=self._guest.served) and report:
                with self._missed.open("a") as file:
                    file.write(json.dumps(report) + "\n")
            activity.mark(self._guest.folders.state, activity.IDLE)

    def _prepare(self, code: str) -> list[str]:
        self._guest.scanner.expect(self._compiled(code))
        try:
            tree = self._guest.steps.parse(code, "<cell>")
        except (SyntaxError, ValueError):
            return []
        return self._guest.steps.prepare(tree)

    def _compiled(self, code: str) -> CodeType | None:
        with contextlib.suppress(Exception):
            compiled: CodeType = compile(self._shell.transform_cell(code), "<cell>", "exec")
            return compiled
        return None

    def _report_cell(self, code: str, reads: list[str]) -> dict[str, Any]:
        details = {"code": plain(code), "reads": reads, "failed": not self._shell.last_execution_succeeded}
        if self._interrupts.was_used or isinstance(upstream.last_error(self._shell), KeyboardInterrupt):
            details["unrepeatable"] = "it was interrupted"
        elif self._typed:
            details["unrepeatable"] = "it read from the keyboard"
        if self._uses_history(code):
            print("`_` and `Out` are empty here, since they would keep large results alive. Use a variable.")
        upstream.release_leftovers(self._shell)
        self._guest.namespace.reinstate()
        return self._saved(self._guest.scanner.scan(), details)

    def _uses_history(self, code: str) -> bool:
        with contextlib.suppress(SyntaxError, ValueError):
            names = [
                node
                for node in ast.walk(self._guest.steps.parse(code, "<cell>"))
                if isinstance(node, ast.Name)
            ]
            own = {node.id for node in names if isinstance(node.ctx, ast.Store)}
            own |= self._guest.namespace.variables().keys()
            return any(_HISTORY.fullmatch(node.id) for node in names if node.id not in own)
        return False

    def _saved(self, scan: Scan, details: dict[str, Any]) -> dict[str, Any]:
        if watching.current:
            watching.current.forget(scan.changes["bound"])
        bound = {name: shape for name, shape in scan.changes["bound"].items() if name != THROWAWAY}
        report = {"id": uuid.uuid4().hex, **details, "changes": {**scan.changes, "bound": bound}}
        try:
            return {**report, "snapshot": self._guest.save(scan, details["code"])}
        except OSError as error:
            print(f"This cell's changes are not saved: {error}")
            return report

    def _note_typing(self) -> None:
        self._typed = True


def _debug(line: str) -> None:
    print("%debug has no traceback here, since one would keep large values alive. Use %pdb on, or %%debug.")
