"""Containment by bubblewrap: what a kernel may reach, as a command line."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from contextfields.errors import InputError
from rlm_kernels.containment import landlock, landlock_plan
from rlm_kernels.containment.access import Access, system_paths
from rlm_kernels.containment.input_files import as_prefix

_ISOLATION = ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL")
_QUICK_MOUNTS = 100
"""How many input files bubblewrap mounts quickly.

Each file is a mount, and bubblewrap's time grows with their square.
"""
_MOST_MOUNTS = 2_500
"""The most input files that bubblewrap can mount. It takes 9,000 arguments, and each mount needs three."""


def command(program: str, access: Access, python: str, plan_file: Path) -> list[str]:
    """The start of a command line that runs the rest under bubblewrap.

    A few input files are mounted one by one. For more, their folders are mounted whole, and Landlock closes
    all but the listed files. That takes a plan, which is written to `plan_file`.
    """
    files = list(access.input_files())
    if len(files) <= _QUICK_MOUNTS or not landlock.version():
        return [program, *_arguments(access, map(Path, files), access.inputs.outward_links), "--"]
    prefixes = tuple(map(as_prefix, access.inputs.folders))
    inputs = [*access.inputs.folders, *(path for path in files if not path.startswith(prefixes))]
    inner = landlock_plan.command(landlock_plan.within_bubblewrap(access), python, plan_file)
    return [program, *_arguments(access, [*map(Path, inputs), plan_file], ()), "--", *inner]


def require_room(access: Access) -> None:
    """Raises `InputError` for more input files than bubblewrap alone can hold."""
    if not landlock.version() and (count := len(access.input_files())) > _MOST_MOUNTS:
        raise InputError(
            f"The inputs have {count:,} files. This machine has no Landlock, and without it the sandbox "
            f"holds at most {_MOST_MOUNTS:,}. To open their whole folder, hidden files included, pass "
            "sandbox=Sandbox(read=[folder])."
        )


def _arguments(access: Access, inputs: Iterable[Path], links: Iterable[str]) -> Iterator[str]:
    yield from (*_ISOLATION, "--proc", "/proc", "--dev", "/dev")
    if access.network:
        yield "--share-net"
    mounts = _mounts(access, inputs)
    for link in map(Path, links):
        if mounts.keys().isdisjoint(link.parents):
            with contextlib.suppress(OSError):
                yield from ("--symlink", str(link.resolve()), str(link))
    for path in sorted(mounts, key=lambda path: len(path.parts)):  # A folder goes before what it holds.
        how = mounts[path]
        yield from {"--tmpfs": [how], "blank": ["--ro-bind", os.devnull]}.get(how, [how, str(path)])
        yield str(path)
    for path in [*(path for path, how in mounts.items() if how == "--tmpfs"), Path("/")]:
        yield from ("--remount-ro", str(path))


def _mounts(access: Access, inputs: Iterable[Path]) -> dict[Path, str]:
    asked = [*access.read, *access.write]
    usual = system_paths(network=access.network)
    # Some of these are links, and bubblewrap cannot mount on a link that an opened folder already shows.
    opened = [*(path for path in usual if not any(map(path.is_relative_to, asked))), *asked]
    read = [*access.own_read, *inputs, *_inputs_in_opened_folders(access)]
    shown = {*opened, *read, *access.own_write, *access.python}
    python = [path if shown.isdisjoint(path.parents) else path.resolve() for path in access.python]
    mounts = dict.fromkeys([*opened, *python], "--ro-bind-try") | dict.fromkeys(access.write, "--bind")
    own = dict.fromkeys(read, "--ro-bind-try") | dict.fromkeys(access.own_write, "--bind")
    closed = (*access.hide, *access.closed_in_system())
    masked = [path for path in closed if path.exists() and any(map(path.is_relative_to, mounts | own))]
    return mounts | {path: "--tmpfs" if path.is_dir() else "blank" for path in masked} | own


def _inputs_in_opened_folders(access: Access) -> Iterator[Path]:
    """The inputs that lie in a writable folder. They stay read-only all the same."""
    opened = tuple(map(as_prefix, (*access.read, *access.write)))
    folders = tuple(map(as_prefix, access.inputs.folders))
    for path in (
        *access.inputs.folders,
        *(path for path in access.inputs.files if not path.startswith(folders)),
    ):
        if f"{path}/".startswith(opened) and os.path.realpath(path) == path:
            yield Path(path)
