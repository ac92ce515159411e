"""What a contained kernel may reach, whichever mechanism holds it."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from rlm_kernels.containment.input_files import InputFiles, as_prefix

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/sys/devices/system/cpu", "/sys/fs/cgroup")
_SETTINGS = ("alternatives", "fonts", "ld.so.cache", "localtime", "mime.types", "timezone")
_NETWORK_SETTINGS = ("hosts", "nsswitch.conf", "resolv.conf", "ssl/certs", "pki/tls/certs", "pki/ca-trust")
_SOURCES = Path("/usr/src")
"""A folder under /usr that is no part of the system, since many container images keep the user's project
here.
"""


def system_paths(*, network: bool) -> list[Path]:
    settings = (*_SETTINGS, *_NETWORK_SETTINGS) if network else _SETTINGS
    return [*map(Path, _SYSTEM), *(Path("/etc", name) for name in settings)]


@dataclass(frozen=True, kw_only=True)
class Access:
    """Everything that a kernel may reach beyond the system's own programs and libraries.

    Attributes:
        python: The Python environment.
        read: What the user opened for reading.
        write: What the user opened for writing.
        hide: Folders that stay closed even inside the above, such as the session store.
        own_read: The kernel's own read-only files, which may lie in a hidden folder.
        own_write: The kernel's own folders, which may too.
    """

    python: tuple[Path, ...] = ()
    read: tuple[Path, ...] = ()
    write: tuple[Path, ...] = ()
    hide: tuple[Path, ...] = ()
    own_read: tuple[Path, ...] = ()
    own_write: tuple[Path, ...] = ()
    inputs: InputFiles = field(default_factory=InputFiles)
    network: bool = False

    def closed_in_system(self) -> list[Path]:
        """The folders that opening the system and the Python environment must not open."""
        return [] if any(map(_SOURCES.is_relative_to, (*self.read, *self.write))) else [_SOURCES]

    def input_files(self) -> dict[str, int]:
        """The input files that need a grant of their own, with their inode numbers.

        One in an opened folder gets none: the kernel may have put a link to another file in its place.
        One in a hidden folder gets none if it was only listed as part of a folder above that.
        """
        opened = _prefixes((*self.read, *self.write, *self.own_read, *self.own_write))
        folders, hidden = _prefixes(self.inputs.folders), _prefixes(self.hide)
        chosen = tuple(folder for folder in folders if folder.startswith(hidden))
        swept_up = tuple(folder for folder in hidden if folder.startswith(folders))
        return {
            path: inode
            for path, inode in self.inputs.files.items()
            if not f"{path}/".startswith(opened)
            and (path.startswith(chosen) or not path.startswith(swept_up))
        }

    def digest(self) -> str:
        """A hash that is equal for equal access, in any process."""
        inputs = sorted(self.inputs.folders), sorted(self.inputs.files.items())
        return hashlib.sha256(ascii((replace(self, inputs=InputFiles()), inputs)).encode()).hexdigest()


def _prefixes(folders: Iterable[str | Path]) -> tuple[str, ...]:
    return tuple(map(as_prefix, folders))
