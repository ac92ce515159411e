"""The parts of a running guest, which the host's requests and people's cells both work on."""

import ast
import contextlib
from typing import Any

from rlm_kernels.blobs import Blobs
from rlm_kernels.guest import turn
from rlm_kernels.guest.namespace import Namespace
from rlm_kernels.guest.output.capture import Output
from rlm_kernels.guest.snapshots import pickling
from rlm_kernels.guest.snapshots.module_writes import ModuleWrites
from rlm_kernels.guest.snapshots.scanning import Scan, Scanner
from rlm_kernels.guest.snapshots.storage import Snapshots
from rlm_kernels.guest.steps import Steps
from rlm_kernels.link import Folders


class GuestState:
    def __init__(self, shell: Any, folders: Folders) -> None:
        self.folders = folders
        (folders.state / "snapshots").mkdir(exist_ok=True)
        self.blobs = Blobs(folders.state / "snapshots", folders.inputs)
        self.output = Output(folders.state / "output")
        self.namespace = Namespace(shell.user_ns, self.blobs, shell.user_ns_hidden)
        self.scanner = Scanner(self.namespace, self.blobs)
        self.steps = Steps(shell, self.namespace, self.output, self.scanner.expect)
        self.snapshots = Snapshots(self.blobs)
        self._module_writes = ModuleWrites(self.namespace.values, folders.workspace)
        self.served = 0
        """The id of the host's last request."""
        pickling.register_builders(self.namespace.values)

    def parse(self, code: str, label: str) -> ast.Module:
        """Parses a cell, which may use IPython's syntax."""
        return self.steps.parse(code, label)

    def begin(self, *, person: bool) -> None:
        """Starts the turn of a person or of the agent."""
        self.output.drain()
        self.output.person_ran_last = person
        turn.begin(person=person)

    def save(self, scan: Scan, code: str = "") -> str:
        """Writes a snapshot, and gives its name. `code` is that of the cell which has just run."""
        with contextlib.suppress(SyntaxError, ValueError, RecursionError):
            self._module_writes.note(self.steps.parse(code, "<cell>"))
        return self.snapshots.write(scan, self.steps.submodules, self._module_writes.notes())
