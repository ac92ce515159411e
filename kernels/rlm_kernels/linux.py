"""Every Linux-only call. Elsewhere each one does the safe, slower thing."""

import contextlib
import ctypes
import fcntl
import functools
import mmap
import os
import signal
import struct
import sys

IS_LINUX = sys.platform == "linux"

_SET_PDEATHSIG, _SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVS = 1, 36, 38
_CAPABILITIES_VERSION, _OVERRIDE_FILE_MODES = 0x20080522, 1 << 1
_PAGEMAP_SCAN, _IS_FILE, _IS_PRESENT, _IS_SWAPPED = 0xC0606610, 4, 8, 16
_PRESENT, _SWAPPED, _FILE_BACKED = 0x80, 0x40, 0x20  # The top byte of a pagemap entry.
_UNWRITTEN = bytes(
    flags for flags in range(256) if not flags & _SWAPPED and (flags & _FILE_BACKED or not flags & _PRESENT)
)


@functools.cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def syscall(number: int, *arguments: int | bytes | None) -> int:
    """Make a system call for which the C library has no function. Raises `OSError`."""
    words = (ctypes.c_long(value) if isinstance(value, int) else value for value in (number, *arguments))
    return _checked(_libc().syscall(*words))


def die_with_parent(by: signal.Signals = signal.SIGKILL) -> None:
    if IS_LINUX:
        _libc().prctl(_SET_PDEATHSIG, by, 0, 0, 0)


def adopt_orphans() -> None:
    """Make descendants that lose their parent, daemons included, children of this process."""
    if IS_LINUX:
        _libc().prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def end_descendants() -> None:
    import psutil

    while family := psutil.Process().children(recursive=True):
        for process in family:
            with contextlib.suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(family, timeout=1)


def forbid_new_privileges() -> None:
    """No program that this process runs gains a capability or another user's rights, even for root."""
    _checked(_libc().prctl(_SET_NO_NEW_PRIVS, 1, 0, 0, 0))


def drop_capabilities() -> None:
    """Give up all of root's powers but one: that of opening other users' files where Landlock allows it.

    In a container, a mounted folder of inputs seldom belongs to root.
    """
    header = ctypes.create_string_buffer(struct.pack("Ii", _CAPABILITIES_VERSION, 0))
    held = ctypes.create_string_buffer(24)
    _checked(_libc().capget(header, held))
    kept = struct.unpack_from("I", held)[0] & _OVERRIDE_FILE_MODES
    _checked(_libc().capset(header, struct.pack("6I", kept, kept, 0, 0, 0, 0)))


def private_megabytes(*, with_self: bool) -> float:
    """The private memory of this process's descendants.

    Mapped files are left out, as their pages can be dropped at any time.
    """
    import psutil

    this, total = psutil.Process(), 0
    descendants = this.children(recursive=True)
    for process in [this, *descendants] if with_self else descendants:
        with contextlib.suppress(psutil.Error):
            memory = process.memory_info()
            total += memory.rss - getattr(memory, "shared", 0)
    return total / 2**20


def is_unwritten(address: int, size: int) -> bool:
    """Whether a private file mapping certainly still equals its file.

    Any write, by any route, makes the operating system swap the page for an anonymous copy.
    """
    if not IS_LINUX or sys.byteorder != "little":
        return False
    pages = -(-size // mmap.PAGESIZE)
    try:
        with open("/proc/self/pagemap", "rb", buffering=0) as pagemap:  # noqa: PTH123
            with contextlib.suppress(OSError):
                return _scan_finds_no_copy(pagemap.fileno(), address, pages)
            return _entries_show_no_copy(pagemap.fileno(), address, pages)
    except OSError:
        return False


def _scan_finds_no_copy(pagemap: int, address: int, pages: int) -> bool:
    """Whether Linux finds no page in the range that is in use and is not the file's.

    This search needs Linux 6.7.
    """
    found, end = ctypes.create_string_buffer(24), address + pages * mmap.PAGESIZE
    where = (96, 0, address, end, 0, ctypes.addressof(found), 1, 1)  # A `struct pm_scan_arg`.
    request = bytearray(
        struct.pack("12Q", *where, _IS_FILE, _IS_FILE, _IS_PRESENT | _IS_SWAPPED, _IS_PRESENT)
    )
    copies = fcntl.ioctl(pagemap, _PAGEMAP_SCAN, request)
    walked_to: int = struct.unpack("12Q", request)[4]
    return copies == 0 and walked_to == end


def _entries_show_no_copy(pagemap: int, address: int, pages: int) -> bool:
    entries = os.pread(pagemap, pages * 8, address // mmap.PAGESIZE * 8)
    return len(entries) == pages * 8 and not entries[7::8].translate(None, _UNWRITTEN)


def reports_writes() -> bool:
    """Whether `is_unwritten` sees a write here. Some emulated kernels answer with zeros."""
    with mmap.mmap(-1, mmap.PAGESIZE, flags=mmap.MAP_PRIVATE) as page:
        page[0] = 1
        return not is_unwritten(ctypes.addressof(ctypes.c_char.from_buffer(page)), mmap.PAGESIZE)
