"""What a local kernel is started with: its command, its environment and its private folder."""

from __future__ import annotations

import contextlib
import json
import os
import secrets
import site
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from rlm_kernels import activity, sandbox
from rlm_kernels.containment.access import Access
from rlm_kernels.containment.input_files import InputFiles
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
"""The environment variables that a kernel gets.

It is an allowlist, because no list of the names that hold keys could be complete.
"""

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
        """The only part of the folder that a sandboxed kernel sees."""
        return self.folder / "k"

    @property
    def connection_file(self) -> Path:
        return self.folder / "kernel.json"

    @property
    def log(self) -> Path:
        return self.folder / "log"

    @property
    def access_file(self) -> Path:
        """The file that holds the digest of what the latest kernel may reach."""
        return self.folder / "access"


@dataclass(frozen=True)
class Launch:
    folders: Folders
    sandbox: Sandbox | None = None
    inputs: InputFiles = field(default_factory=InputFiles)
    hide: tuple[Path, ...] = ()
    memory_mb: float | None = None
    python: str = str(normal(sys.executable))
    variables: Mapping[str, str] = field(default_factory=dict)
    """Environment variables that a kernelspec sets."""
    python_paths: tuple[Path, ...] = ()
    """What a kernelspec's Python needs in order to run."""

    def __post_init__(self) -> None:
        if self.sandbox:
            sandbox.require_room(self._access(self.sandbox))

    def order(self, runtime: Runtime) -> dict[str, object]:
        """The supervisor's `launch` order."""
        command = self._guest_command(runtime)
        if self.sandbox:
            access = self._access(self.sandbox, runtime)
            command = [*sandbox.command(access, self.python, runtime.folder / "plan"), *command]
        runtime.access_file.write_text(self._digest())
        return {
            "command": command,
            "env": self._environment(),
            # The sandbox's own program must not start in a folder that the model's code can write.
            "cwd": "/" if self.sandbox else str(self.folders.workspace),
            "log": str(runtime.log),
            "activity": str(activity.file_in(self.folders.state)),
            "memory_mb": self.memory_mb,
        }

    def matches(self, command: list[str], runtime: Runtime) -> bool:
        """Whether the live kernel that was started by `command` is the one that this would start."""
        guest, digest = self._guest_command(runtime), ""
        with contextlib.suppress(FileNotFoundError):
            digest = runtime.access_file.read_text()
        return command[-len(guest) :] == guest and digest == self._digest()

    def _guest_command(self, runtime: Runtime) -> list[str]:
        folders = self.folders
        places = (runtime.connection_file, runtime.shared, folders.inputs, folders.workspace, folders.state)
        return [self.python, "-P", "-m", "rlm_kernels.guest", *map(str, places)]

    def _digest(self) -> str:
        return self._access(self.sandbox).digest() if self.sandbox else ""

    def _access(self, opened: Sandbox, runtime: Runtime | None = None) -> Access:
        return Access(
            python=tuple(sorted({*sandbox.python_environment(), *self.python_paths})),
            read=tuple(sandbox.unredirected(opened.read, opened.write)),
            write=tuple(sandbox.unredirected(opened.write, opened.write)),
            hide=self.hide,
            own_read=(self.folders.inputs, *([runtime.connection_file] if runtime else ())),
            own_write=(self.folders.workspace, self.folders.state, *([runtime.shared] if runtime else ())),
            inputs=self.inputs,
            network=opened.network,
        )

    def _environment(self) -> dict[str, str]:
        scratch = str(self.folders.state / "tmp")
        home = scratch if self.sandbox else str(Path.home())
        private = {"TMPDIR": scratch, "IPYTHONDIR": f"{scratch}/ipython", "HOME": home}
        if self.sandbox:  # It can read neither /etc/passwd nor /etc/gitconfig.
            private |= {"USER": "rlm", "LOGNAME": "rlm", "GIT_CONFIG_NOSYSTEM": "1"}
        # A fixed hash seed gives sets the same order when the steps are run again.
        fixed = {"PYTHONHASHSEED": "0", "NO_COLOR": "1"}
        return {**inherited_environment(), **self.variables, **private, **fixed}
