"""Answers the system calls that a filter cannot judge from their numbers alone.

The caller can change its memory at any moment. So the broker reads a path once, and acts on what it found.
It lets a call go on only where that is safe whatever the memory then holds.
"""

import contextlib
import errno
import os
import socket
import struct
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from rlm_kernels import linux
from rlm_kernels.containment import processes, syscall_numbers
from rlm_kernels.containment.seccomp import Call
from rlm_kernels.containment.shared_memory import FOLDER, SharedMemory
from rlm_kernels.containment.syscall_rules import PROCESS_ARGUMENT

_AT_CWD, _AT_SYMLINK_NOFOLLOW, _AT_EMPTY_PATH = -100, 0x100, 0x1000
_UNCHANGED = -1
_UNIX, _ADDRESS_BYTES = struct.pack("H", socket.AF_UNIX), 110


class _NotYet(Exception):
    """The call would block, so it is tried again later."""


class Broker:
    """Answers the system calls that the filter holds back.

    Each handler returns the call's result, or None to let the call go on, or raises `OSError`.
    """

    def __init__(self, writable: Iterable[str]) -> None:
        self._writable = set(map(Path, writable))
        self.waiting: list[Call] = []
        self._memory = SharedMemory()
        self._handlers: dict[str, Callable[[Call], int | None]] = {
            **dict.fromkeys(("chmod", "fchmod", "fchmodat", "utimensat", "truncate"), self._change_file),
            **dict.fromkeys(("chown", "lchown", "fchown", "fchownat"), self._change_file),
            **dict.fromkeys(PROCESS_ARGUMENT, processes.require_own),
            **dict.fromkeys(("open", "openat"), self._open),
            **dict.fromkeys(("link", "linkat"), self._memory.link),
            **dict.fromkeys(("unlink", "unlinkat"), self._memory.unlink),
            "socket": _make_socket,
            "bind": _bind,
            "connect": self._connect,
            "ioctl": _open_terminal_peer,
        }

    def answer_waiting(self) -> None:
        calls, self.waiting = self.waiting, []
        for call in calls:
            try:
                result = self._handlers[call.name](call)
            except _NotYet:
                self.waiting.append(call)
            except OSError as error:
                call.answer(0, error.errno or errno.EINVAL)
            else:
                call.answer(result)

    def _open(self, call: Call) -> int | None:
        """Opens a path in /dev/shm or /proc for the caller. Landlock judges every other path."""
        at = 1 if call.name == "openat" else 0
        try:
            path, flags = call.path(at), call.integer(at + 1)
        except OSError:  # A program may forbid the reading of its memory.
            return None
        if path.startswith(FOLDER):
            return self._memory.open(call, path, flags)
        if path.startswith("/proc/") and flags & os.O_ACCMODE == os.O_RDONLY:
            return processes.open_in_proc(call, path, flags)
        return None

    def _change_file(self, call: Call) -> int:
        """Change a file's mode, owner, times or length, if the caller may write to it."""
        if call.name in ("fchmod", "fchown"):
            start, path, flags, value = call.integer(0), "", _AT_EMPTY_PATH, 1
        elif call.name == "utimensat" and not call.arguments[1]:
            start, path, flags, value = call.integer(0), "", _AT_EMPTY_PATH, 2
        elif call.name in ("fchmodat", "fchownat", "utimensat"):
            start, path, value = call.integer(0), call.path(1), 2
            flags = {"fchownat": call.integer(4), "utimensat": call.integer(3)}.get(call.name, 0)
        else:
            start, path, value = _AT_CWD, call.path(0), 1
            flags = _AT_SYMLINK_NOFOLLOW if call.name == "lchown" else 0
        with self._writable_file(call, start, path, flags) as file:
            if call.name == "utimensat":
                times = call.memory(value, 32).ljust(32, b"\xff") if call.arguments[value] else None
                linux.syscall(syscall_numbers.numbers()["utimensat"], _AT_CWD, bytes(file), times, 0)
            elif call.name == "truncate":
                os.truncate(file, min(call.arguments[value], 2**63 - 1))
            elif call.name in ("chmod", "fchmod", "fchmodat"):
                file.chmod(call.integer(value) & 0o7777)
            else:
                ids = (call.integer(value), call.integer(value + 1))
                os.chown(file, *(number if number == _UNCHANGED else number % 2**32 for number in ids))
        return 0

    def _connect(self, call: Call) -> int | None:
        if (path := _unix_path(call)) is None:
            return None
        with self._writable_file(call, _AT_CWD, path, 0) as file, socket.socket(socket.AF_UNIX) as made:
            made.setblocking(False)
            try:
                made.connect(str(file))
            except BlockingIOError:
                if _socket_flags(call) & os.O_NONBLOCK:
                    raise
                raise _NotYet from None
            return _replace_socket(call, made)

    @contextlib.contextmanager
    def _writable_file(self, call: Call, start: int, path: str, flags: int) -> Iterator[Path]:
        """A path that leads to the very file that was checked, whatever is renamed meanwhile."""
        with contextlib.ExitStack() as opened:
            found = call.open_own(
                "cwd" if start == _AT_CWD or path.startswith("/") else f"fd/{start}", os.O_PATH
            )
            opened.callback(os.close, found)
            if path or not flags & _AT_EMPTY_PATH:
                following = os.O_NOFOLLOW if flags & _AT_SYMLINK_NOFOLLOW else 0
                found = os.open(processes.as_seen_by(call, path), os.O_PATH | following, dir_fd=found)
                opened.callback(os.close, found)
            handle = Path(f"/proc/self/fd/{found}")
            real = handle.readlink()
            if self._writable.isdisjoint((real, *real.parents)):
                raise PermissionError(errno.EACCES, "outside the sandbox")
            yield handle


def _make_socket(call: Call) -> int:
    """Gives the caller a stand-in socket that is already connected, until `bind` or `connect` puts the real
    one in its place.

    So the caller never holds a Unix socket that could still connect to an address of its own choosing.
    """
    stand_in, other_end = socket.socketpair()
    with stand_in, other_end:
        stand_in.setblocking(not call.integer(1) & socket.SOCK_NONBLOCK)
        return call.give(stand_in.fileno(), call.integer(1))


def _bind(call: Call) -> int | None:
    """Binds a socket for the caller. It listens at once, since one that listens cannot connect."""
    if (path := _unix_path(call)) is None:
        return None
    folder = call.open_own("cwd", os.O_PATH)
    try:
        os.chdir(folder)
        with socket.socket(socket.AF_UNIX) as made:
            made.bind(path)  # The broker's own Landlock rules check the place.
            made.listen()
            return _replace_socket(call, made)
    finally:
        os.close(folder)
        os.chdir("/")


def _unix_path(call: Call) -> str | None:
    """The path in a call's Unix socket address, or None for an address of another family.

    Abstract names belong to the whole machine, and are refused.
    """
    address = call.memory(1, max(0, min(call.integer(2), _ADDRESS_BYTES)))
    if not address.startswith(_UNIX):
        return None
    if not (path := address.removeprefix(_UNIX).partition(b"\0")[0]):
        raise PermissionError(errno.EACCES, "an abstract address")
    return os.fsdecode(path)


def _socket_flags(call: Call) -> int:
    return int(call.facts(f"fdinfo/{call.integer(0)}")["flags"], 8)


def _replace_socket(call: Call, made: socket.socket) -> int:
    flags = _socket_flags(call)
    made.setblocking(not flags & os.O_NONBLOCK)
    call.give(made.fileno(), flags, in_place_of=call.integer(0))
    return 0


def _open_terminal_peer(call: Call) -> int:
    """The other end of a pseudo-terminal that the caller made. The rest of /dev/pts is the user's."""

    def index() -> str | None:
        return call.facts(f"fdinfo/{call.integer(0)}").get("tty-index")

    if (number := index()) is None:
        raise OSError(errno.ENOTTY, "not a pseudo-terminal")
    peer = os.open(f"/dev/pts/{number}", os.O_RDWR | os.O_NOCTTY)
    try:
        if index() != number:  # It was closed meanwhile, and the number may be another terminal's by now.
            raise OSError(errno.EBADF, "closed")
        return call.give(peer, call.integer(2))
    finally:
        os.close(peer)
