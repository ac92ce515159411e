"""What kernel functions, such as `save` and `check`, use in place of a kernel while an export runs."""

import ast
import tempfile
from pathlib import Path
from typing import Any

from rlm_kernels.blobs import Blobs
from rlm_kernels.guest.namespace import Namespace
from rlm_kernels.link import Folders


class ExportEnvironment:
    """A `service.Environment` made of an export's globals and a temporary folder."""

    def __init__(self, variables: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="rlm-replay-")
        scratch = Path(self._scratch.name)
        self.folders = Folders(scratch / "inputs", Path.cwd(), scratch / "state")
        self.folders.create()
        self.blobs = Blobs(self.folders.inputs)
        self.namespace = Namespace(variables, self.blobs)

    def parse(self, code: str, label: str) -> ast.Module:
        """Parses a cell, which may use IPython's syntax."""
        try:
            return ast.parse(code, label)
        except SyntaxError:
            return ast.parse(str(self.shell().transform_cell(code)), label)

    def shell(self) -> Any:
        """The notebook's IPython shell. A script gets one only when a step needs it."""
        from IPython.core.interactiveshell import InteractiveShell

        if InteractiveShell.initialized():
            return InteractiveShell.instance()
        return InteractiveShell.instance(user_ns=self.namespace.values)
