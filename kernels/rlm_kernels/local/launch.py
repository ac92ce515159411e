"""What a local kernel is started with: its command, its environment and its private folder."""

from __future__ import annotations

import json
import os
import secrets
import site
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from rlm_kernels import activity
from rlm_kernels import sandbox as bubblewrap
from rlm_kernels.libraries import normal
from rlm_kernels.link import Folders
from rlm_kernels.sandbox import Sandbox

_INHERITED = frozenset(
    {
        *("PATH", "LANG", "LANGUAGE", "TZ", "PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH", "VIRTUAL_ENV"),
        *("OMP_NUM_THREADS", "MKL_NUM_THREADS"),
        *("OPENBLAS_NUM_THREADS", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"),
    }
)
"""An allowlist, because no list of the names that hold keys could be complete."""

_CHANNELS = ("shell_port", "iopub_port", "stdin_port", "control_port", "hb_port")


def inherited_environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name in _INHERITED or name.startswith("LC_")}
    if search_path := kept.get("PYTHONPATH"):  # The kernel starts in another folder.
        kept["PYTHONPATH"] = os.pathsep.join(str(normal(entry)) for entry in search_path.split(os.pathsep))
    return {**kept, "PYTHONUSERBASE": site.getuserbase()}


@dataclass(frozen=True)
class Runtime:
    """A short, private folder for one supervisor. Socket paths end near 107 bytes."""

    folder: Path

    @classmethod
    def create(cls) -> Runtime:
        short = len(os.fsencode(tempfile.gettempdir())) < 60
        runtime = cls(Path(tempfile.mkdtemp(prefix="rlm-", dir=None if short else "/tmp")).resolve())
        runtime.shared.mkdir(mode=0o700)
        ports = {name: number for number, name in enumerate(_CHANNELS, 1)}
        address = {"transport": "ipc", "ip": str(runtime.shared / "ipc"), **ports}
        signing = {"key": secrets.token_hex(32), "signature_scheme": "hmac-sha256"}
        runtime.connection_file.touch(mode=0o600)
        runtime.connection_file.write_text(json.dumps({**address, **signing}))
        return runtime

    @property
    def shared(self) -> Path:
        """The only part that a sandboxed kernel sees."""
        return self.folder / "k"

    @property
    def connection_file(self) -> Path:
        return self.folder / "kernel.json"

    @property
    def log(self) -> Path:
        return self.folder / "log"


@dataclass(frozen=True)
class Launch:
    folders: Folders
    sandbox: Sandbox | None = None
    read: tuple[Path, ...] = ()
    """The inputs' files and folders."""
    hide: tuple[Path, ...] = ()
    memory_mb: float | None = None
    python: str = str(normal(sys.executable))
    variables: Mapping[str, str] = field(default_factory=dict)
    """Environment variables that a kernelspec sets."""

    def order(self, runtime: Runtime) -> dict[str, object]:
        """The supervisor's `launch` order."""
        return {
            "command": self.command(runtime),
            "env": self._environment(),
            "cwd": str(self.folders.workspace),
            "log": str(runtime.log),
            "activity": str(activity.file_in(self.folders.state)),
            "memory_mb": self.memory_mb,
        }

    def command(self, runtime: Runtime) -> list[str]:
        folders = self.folders
        places = (runtime.connection_file, runtime.shared, folders.inputs, folders.workspace, folders.state)
        guest = [self.python, "-P", "-m", "rlm_kernels.guest", *map(str, places)]
        if self.sandbox is None:
            return guest
        read = (folders.inputs, runtime.connection_file, *self.read)
        write = (folders.workspace, folders.state, runtime.shared)
        hide = (*self.hide, *bubblewrap.hidden_in(self.read, self.sandbox))
        return [*bubblewrap.command(self.sandbox, read=read, write=write, hide=hide), *guest]

    def _environment(self) -> dict[str, str]:
        scratch = str(self.folders.state / "tmp")
        home = scratch if self.sandbox else str(Path.home())
        private = {"TMPDIR": scratch, "IPYTHONDIR": f"{scratch}/ipython", "HOME": home}
        private |= dict.fromkeys(("USER", "LOGNAME") if self.sandbox else (), "rlm")  # It has no /etc/passwd.
        # A fixed hash seed gives sets the same order when the steps are run again.
        fixed = {"PYTHONHASHSEED": "0", "NO_COLOR": "1"}
        return {**inherited_environment(), **self.variables, **private, **fixed}
