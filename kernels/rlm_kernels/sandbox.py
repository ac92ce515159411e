"""The sandbox: what a user opens in it, and which mechanism provides it on this machine."""

import functools
import importlib.util
import os
import shutil
import site
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from contextfields.errors import InputError
from rlm_kernels.containment.access import Access, system_paths
from rlm_kernels.libraries import installed, normal

_PROBE = "import os, sys; os.chmod(sys.argv[1], 0o700)"
"""A program that shows whether the sandbox works. It needs the broker's help, and so tries every part."""


@dataclass(frozen=True, kw_only=True)
class Sandbox:
    """A required sandbox, with what the task needs opened. Pass it as `Agent(sandbox=)`.

    Attributes:
        read: Files and folders that the kernel may read.
        write: Files and folders that it may also change.
        network: Opens all of the network, this machine's services included.
    """

    read: Sequence[str | os.PathLike[str]] = ()
    write: Sequence[str | os.PathLike[str]] = ()
    network: bool = False

    def __post_init__(self) -> None:
        for name in ("read", "write"):
            given = getattr(self, name)
            paths = [given] if isinstance(given, str | os.PathLike) else given
            object.__setattr__(self, name, tuple(str(Path(path).expanduser().resolve()) for path in paths))
            if missing := [path for path in getattr(self, name) if not Path(path).exists()]:
                raise InputError(f"Sandbox({name}=) names {missing[0]}, which does not exist.")


def unredirected(
    paths: Iterable[str | os.PathLike[str]], writable: Sequence[str | os.PathLike[str]]
) -> list[Path]:
    """The opened `paths`, less any that a step may have turned into a link to somewhere else.

    They were real paths when they were opened.
    """
    folders = set(map(Path, writable))
    return [path for path in map(Path, paths) if folders.isdisjoint(path.parents) or path.resolve() == path]


def mechanism() -> Literal["bubblewrap", "Landlock"] | None:
    """What contains kernels on this machine, or None if nothing can."""
    if sys.platform != "linux":
        return None
    if bubblewrap_obstacle() is None:
        return "bubblewrap"
    return None if _landlock_obstacle() else "Landlock"


def obstacle() -> str | None:
    """Why no sandbox can start on this machine, or None if one can."""
    if mechanism():
        return None
    if sys.platform != "linux":
        return "a sandbox needs Linux"
    return f"{bubblewrap_obstacle()}, and {_landlock_obstacle()}"


def bubblewrap_obstacle() -> str | None:
    program = shutil.which("bwrap")
    return _try_bubblewrap(program) if program else "bubblewrap (bwrap) is not installed"


def require_room(access: Access) -> None:
    """Raises `InputError` for more input files than this machine's sandbox can hold."""
    from rlm_kernels.containment import bubblewrap

    if mechanism() == "bubblewrap":
        bubblewrap.require_room(access)


def command(access: Access, python: str, plan_file: Path) -> list[str]:
    """The start of a command line that runs the rest in a sandbox. It may write `plan_file`."""
    from rlm_kernels.containment import bubblewrap, landlock_plan

    if mechanism() == "bubblewrap":
        return bubblewrap.command(shutil.which("bwrap") or "bwrap", access, python, plan_file)
    return landlock_plan.command(landlock_plan.alone(access), python, plan_file)


@functools.cache
def _try_bubblewrap(program: str) -> str | None:
    from rlm_kernels.containment import bubblewrap

    line = bubblewrap.command(program, Access(), sys.executable, Path(os.devnull))
    cause = _failure([*line, "/bin/sh", "-c", ":"])
    return cause and f"bubblewrap does not work here ({cause})"


@functools.cache
def _landlock_obstacle() -> str | None:
    from rlm_kernels.containment import landlock, landlock_plan, syscall_numbers

    if not landlock.version():
        return "Landlock, which came with Linux 5.13, is missing or switched off"
    if syscall_numbers.audit_arch() is None:
        return "the system-call filter that Landlock needs is for 64-bit x86 and ARM only"
    with tempfile.TemporaryDirectory() as folder:
        plan = landlock_plan.alone(Access(python=tuple(python_environment()), own_write=(Path(folder),)))
        line = landlock_plan.command(plan, sys.executable, Path(folder, "plan"))
        cause = _failure([*line, sys.executable, "-S", "-c", _PROBE, folder])
    return cause and f"Landlock or its system-call filter does not work here ({cause})"


def _failure(line: list[str]) -> str | None:
    """The last words of a command that fails."""
    try:
        probe = subprocess.run(line, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    except OSError as error:
        return str(error)
    if probe.returncode == 0:
        return None
    return probe.stderr.strip().rpartition("\n")[2] or f"exit code {probe.returncode}"


def python_environment() -> Iterator[Path]:
    prefixes = {normal(sys.prefix), normal(sys.base_prefix), Path(sys.executable).resolve().parent.parent}
    home = Path.home()
    for prefix in prefixes:
        if home.is_relative_to(prefix):  # Such as a Python installed with --prefix=$HOME.
            yield from (prefix / "bin", prefix / "lib", prefix / "pyvenv.cfg")
        else:
            yield prefix
    step = normal(sys.executable)
    while step.is_symlink():  # A venv may reach its interpreter through a link outside both prefixes.
        step = Path(os.path.normpath(step.parent / step.readlink()))
        if not any(
            step.is_relative_to(known) for known in (*prefixes, *system_paths(network=False), Path("/etc"))
        ):
            yield step
    unused = [] if site.ENABLE_USER_SITE else [normal(site.getusersitepackages())]
    yield from (path for path in installed() if not any(map(path.is_relative_to, [*prefixes, *unused])))
    # An editable install lives in a checkout, of which the kernel gets the packages and nothing else.
    for package in ("contextfields", "rlm_kernels", "rlm"):
        if (spec := importlib.util.find_spec(package)) and spec.origin:
            yield normal(spec.origin).parent
