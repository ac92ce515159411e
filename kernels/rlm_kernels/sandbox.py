"""Containment by bubblewrap: what a kernel may see, as a command line."""

import functools
import importlib.util
import os
import re
import shutil
import site
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from contextfields.errors import InputError
from rlm_kernels.libraries import installed, normal

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/sys/devices/system/cpu", "/sys/fs/cgroup")
_SETTINGS = ("alternatives", "fonts", "ld.so.cache", "localtime", "mime.types", "timezone")
_NETWORK_SETTINGS = ("hosts", "nsswitch.conf", "resolv.conf", "ssl/certs", "pki/tls/certs", "pki/ca-trust")
_PRIVATE = re.compile(r"\.(?!_|DS_Store$|.*\.crc$)")
_MOST_HIDDEN = 300
"""Each is a mount, and bubblewrap's time grows with their square."""
_ISOLATION = ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL")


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


@functools.cache
def obstacle() -> str | None:
    """Why no sandbox can start on this machine, or None if one can."""
    if sys.platform != "linux":
        return "bubblewrap runs on Linux only"
    if shutil.which("bwrap") is None:
        return "bubblewrap (bwrap) is not installed"
    probe = subprocess.run([*command(Sandbox()), "true"], capture_output=True, text=True, check=False)
    return f"bubblewrap does not work here: {probe.stderr.strip()}" if probe.returncode else None


def command(
    sandbox: Sandbox, *, read: Iterable[Path] = (), write: Iterable[Path] = (), hide: Iterable[Path] = ()
) -> list[str]:
    """The start of a command line. `hide` is masked inside any opened folder, less `read` and `write`."""
    line = [shutil.which("bwrap") or "bwrap", *_ISOLATION, "--proc", "/proc", "--dev", "/dev"]
    if sandbox.network:
        line.append("--share-net")
    settings = (*_SETTINGS, *(_NETWORK_SETTINGS if sandbox.network else ()))
    asked = [Path(path) for path in (*sandbox.read, *sandbox.write)]
    usual = [Path(path) for path in (*_SYSTEM, *(f"/etc/{name}" for name in settings))]
    # Some of these are links, and bubblewrap cannot mount on a link that an opened folder already shows.
    opened = [*(path for path in usual if not any(map(path.is_relative_to, asked))), *asked]
    read, write, python = list(read), list(write), list(python_environment())
    shown = [*opened, *read, *write, *python]
    python = [path.resolve() if set(shown) & set(path.parents) else path for path in python]
    mounts = dict.fromkeys([*opened, *python], "--ro-bind-try")
    mounts |= dict.fromkeys(map(Path, sandbox.write), "--bind")
    own = dict.fromkeys(read, "--ro-bind-try") | dict.fromkeys(write, "--bind")
    masked = [path for path in hide if path.exists() and any(map(path.is_relative_to, mounts | own))]
    mounts |= {path: "--tmpfs" if path.is_dir() else "blank" for path in masked} | own
    for path in sorted(mounts, key=lambda path: len(path.parts)):  # A folder goes before what it holds.
        how = mounts[path]
        source = {"--tmpfs": [how], "blank": ["--ro-bind", os.devnull]}.get(how, [how, str(path)])
        line += [*source, str(path)]
    for path in [*(path for path in masked if mounts[path] == "--tmpfs"), Path("/")]:
        line += ["--remount-ro", str(path)]
    return [*line, "--"]


def hidden_in(folders: Iterable[Path], sandbox: Sandbox) -> list[Path]:
    """Such as .env and .git in an input's folder, unless the user has opened them or Python is there."""
    opened = [*map(Path, (*sandbox.read, *sandbox.write)), *python_environment()]
    found = []
    for place, inner, names in (entry for folder in folders for entry in os.walk(folder)):
        found += [Path(place, name) for name in (*inner, *names) if _PRIVATE.match(name)]
        inner[:] = [name for name in inner if not name.startswith(".") and name != "node_modules"]
    closed = (path for path in found if not (path.is_symlink() or any(map(path.is_relative_to, opened))))
    return sorted(closed, key=lambda path: len(path.parts))[:_MOST_HIDDEN]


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
        if not any(step.is_relative_to(known) for known in (*prefixes, *map(Path, _SYSTEM), Path("/etc"))):
            yield step
    unused = [] if site.ENABLE_USER_SITE else [normal(site.getusersitepackages())]
    yield from (path for path in installed() if not any(map(path.is_relative_to, [*prefixes, *unused])))
    # An editable install lives in a checkout, of which the kernel gets the packages and nothing else.
    for package in ("contextfields", "rlm_kernels", "rlm"):
        if (spec := importlib.util.find_spec(package)) and spec.origin:
            yield normal(spec.origin).parent
