"""Cells from a notebook or a console: each is snapshotted and reported, like a step."""

from __future__ import annotations

import contextlib
import json
import threading
import uuid
from typing import TYPE_CHECKING, Any

from rlm_kernels.guest import host, turn, upstream, watching
from rlm_kernels.guest.interrupts import Interrupts
from rlm_kernels.guest.output import plain

if TYPE_CHECKING:
    from rlm_kernels.guest.service import Guest


class People:
    def __init__(self, guest: Guest, kernel: Any) -> None:
        self._guest, self._shell = guest, kernel.shell
        self._missed = guest.folders.state / "missed-cells"
        self._activity = guest.folders.state / "activity"
        """Not empty while a cell runs. The supervisor reads it to tell an idle kernel from a busy one."""
        self._activity.write_text("")
        self._execute = upstream.serve(kernel, "execute_request", self._handle)
        self._interrupts = Interrupts(kernel)
        upstream.make_exit_detach(kernel.shell)

    def missed(self) -> list[dict[str, Any]]:
        """Reports that no host has heard. They are kept until the next step, in case it dies again."""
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
            await self._execute(stream, ident, request)
            return
        if not self._interrupts.admit(request["header"]["msg_id"]):
            return
        self._mark(busy=True)
        host.notify("person_arrived")
        self._guest.begin(person=True)
        report = None
        try:
            reads = self._prepare(code)
            await self._execute(stream, ident, request)
            self._interrupts.finish()
            if code.strip():
                report = await upstream.outside_loop(lambda: self._report(code, reads))
        finally:
            self._guest.output.drain()
            turn.begin(person=False)
            if not host.notify("person_left", report=report, served=self._guest.served) and report:
                with self._missed.open("a") as file:
                    file.write(json.dumps(report) + "\n")
            self._mark(busy=False)

    def _mark(self, *, busy: bool) -> None:
        with contextlib.suppress(OSError):
            self._activity.write_text("busy" if busy else "")

    def _prepare(self, code: str) -> list[str]:
        try:
            tree = self._guest.steps.parse(code, "<cell>")
        except (SyntaxError, ValueError):
            return []
        return self._guest.steps.prepare(tree)

    def _report(self, code: str, reads: list[str]) -> dict[str, Any]:
        failed = not self._shell.last_execution_succeeded
        upstream.release_leftovers(self._shell)
        self._guest.namespace.reinstate()
        scan = self._guest.scanner.scan()
        if watching.current:
            watching.current.forget(scan.changes["bound"])
        report = {"id": uuid.uuid4().hex, "code": plain(code), "reads": reads, "failed": failed}
        try:
            return {**report, "changes": scan.changes, "snapshot": self._guest.save(scan)}
        except OSError as error:
            print(f"This cell's changes are not saved: {error}")
            return {**report, "changes": scan.changes}
