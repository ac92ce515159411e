"""The broker's handlers that keep other processes out of a sandbox's reach and sight."""

import errno
import os
from pathlib import Path

from rlm_kernels.containment.seccomp import Call
from rlm_kernels.containment.syscall_rules import PROCESS_ARGUMENT

_ABOUT_THE_MACHINE = {
    "cpuinfo",
    "meminfo",
    "stat",
    "vmstat",
    "loadavg",
    "uptime",
    "version",
    "filesystems",
    "sys",
}


def require_own(call: Call) -> None:
    """Refuses a signal, or a change of priority or limits, for a process outside the sandbox, as if it did
    not exist.
    """
    target = call.integer(PROCESS_ARGUMENT[call.name])
    if call.name == "kill" and target < -1:
        # A group lies in one session, and the sandbox shares none. So any one member speaks for all.
        processes = (int(entry.name) for entry in os.scandir("/proc") if entry.name.isdigit())
        target = next((pid for pid in processes if _parent_and_group(pid)[1] == -target), -1)
    if target and not _is_descendant(target):
        raise ProcessLookupError(errno.ESRCH, "outside the sandbox")


def open_in_proc(call: Call, path: str, flags: int) -> int | None:
    """Open, for reading, a file of /proc about the machine or one of the sandbox's own processes.

    Landlock keeps all of /proc closed, since others' command lines can hold passwords, and a rule cannot
    name a process that is yet to start.
    """
    found = os.open(as_seen_by(call, path), os.O_PATH)
    try:
        handle = Path(f"/proc/self/fd/{found}")
        match handle.readlink().parts:
            case ("/", "proc", pid, *rest) if (
                pid.isdigit() and "net" not in rest and _is_descendant(int(pid))
            ):
                pass
            case ("/", "proc", name, *_) if name in _ABOUT_THE_MACHINE:
                pass
            case _:
                return None
        with handle.open("rb", buffering=0) as file:
            return call.give(file.fileno(), flags)
    finally:
        os.close(found)


def as_seen_by(call: Call, path: str) -> str:
    """A path with /proc/self replaced by the caller's own folder, since to the broker it would mean the
    broker.
    """
    if not path.startswith("/proc/self/"):
        return path
    return path.replace("self", call.facts("status")["Tgid"], 1)


def _is_descendant(pid: int) -> bool:
    while pid > 1:
        pid = _parent_and_group(pid)[0]
        if pid == os.getpid():
            return True
    return False


def _parent_and_group(pid: int) -> tuple[int, int]:
    """The ids of a process's parent and group, or zeros for a process that is gone."""
    try:
        _, parent, group, *_ = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return 0, 0
    return int(parent), int(group)
