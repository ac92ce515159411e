"""Landlock's three system calls, by which a process gives up its access to most files."""

import contextlib
import os
import stat
import struct
from collections.abc import Iterable
from typing import NamedTuple

from rlm_kernels import linux

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1

_EXECUTE, _WRITE_FILE, _READ_FILE, LIST = 1 << 0, 1 << 1, 1 << 2, 1 << 3
_MAKE_DEVICE, MAKE_SOCKET = 1 << 6 | 1 << 11, 1 << 9
MOVE, _TRUNCATE, _CONNECT = 1 << 13, 1 << 14, 1 << 16
EVERYTHING = (1 << 15) - 1 | _CONNECT
READ = _EXECUTE | _READ_FILE | LIST
WRITE = EVERYTHING & ~_MAKE_DEVICE
_OF_A_FILE = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _CONNECT
_FIRST_VERSION = {MOVE: 2, _TRUNCATE: 3, _CONNECT: 9}
_SCOPES_VERSION, _SIGNAL_SCOPE = 6, 1 << 1


class Rule(NamedTuple):
    """Grants `rights` on a file, or on all that is below a folder. With an `inode`, only if it has that."""

    path: str
    rights: int
    inode: int | None = None


def version() -> int:
    """The version of Landlock's interface on this machine, or 0 if it has none."""
    with contextlib.suppress(OSError):
        return linux.syscall(_CREATE_RULESET, None, 0, _ASK_VERSION) if linux.IS_LINUX else 0
    return 0


def restrict(rules: Iterable[Rule], handled: int, abi: int) -> None:
    """Give up the `handled` rights, except where `rules` grant them, for this process and its children.

    Rights that version `abi` does not know stay as they are. A path that cannot be opened is passed over.
    The process also loses the right to trace any other, or read its memory or environment, but for its
    own descendants.
    """
    handled &= ~sum(right for right, first in _FIRST_VERSION.items() if abi < first)
    attributes = struct.pack("3Q", handled, 0, _SIGNAL_SCOPE if abi >= _SCOPES_VERSION else 0)
    ruleset = linux.syscall(_CREATE_RULESET, attributes, len(attributes), 0)
    for rule in rules:
        try:
            target = os.open(rule.path, os.O_PATH)
        except OSError:
            continue
        status = os.fstat(target)
        rights = rule.rights & handled & (EVERYTHING if stat.S_ISDIR(status.st_mode) else _OF_A_FILE)
        if rights and rule.inode in (None, status.st_ino):
            linux.syscall(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, target), 0)
        os.close(target)
    linux.forbid_new_privileges()
    linux.syscall(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
