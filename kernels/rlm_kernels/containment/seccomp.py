"""Linux's system-call filter: installing one, and answering the calls that it hands to a broker."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import fcntl
import functools
import os
import struct
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rlm_kernels import linux
from rlm_kernels.containment import syscall_numbers

ALLOW, ASK_BROKER, _FAIL, _KILL = 0x7FFF0000, 0x7FC00000, 0x00050000, 0x80000000
_LOAD, _AND, _IF_EQUAL, _IF_ABOVE, _RETURN = 0x20, 0x54, 0x15, 0x25, 0x06
_NUMBER_AT, _ARCH_AT, _ARGUMENTS_AT = 0, 4, 16
_SET_FILTER, _KEEP_SPECULATION, _NEW_LISTENER = 1, 1 << 2, 1 << 3
_RECEIVE, _SEND, _IS_VALID, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40082102, 0x40182103
_SET_FLAGS = 0x40082104
_CONTINUE = _AT_THIS_NUMBER = _WAKE_AT_ONCE = 1
_NOTIFICATION = struct.Struct("QIIiIQ6Q")
_PATH_MAX = 4096


class Argument(NamedTuple):
    """A condition that holds if the low 32 bits of a call's argument, under `mask`, equal `value`."""

    position: int
    value: int
    mask: int = 0xFFFFFFFF


Cases = Sequence[tuple[Sequence[Argument], int]]
"""The conditions and actions for one system call.

The first case whose conditions all hold gives the action. If there is none, the call is allowed.
"""


def fail(code: int) -> int:
    """The action that fails a call with this `errno`."""
    return _FAIL | code


def install(rules: Mapping[str, Cases]) -> int:
    """Filter this process and its children for good. Returns the descriptor from which a broker reads."""
    code = _compile(rules)
    buffer = ctypes.create_string_buffer(b"".join(code))
    program = struct.pack("HP", len(code), ctypes.addressof(buffer))
    number = syscall_numbers.numbers()["seccomp"]
    return linux.syscall(number, _SET_FILTER, _KEEP_SPECULATION | _NEW_LISTENER, program)


def switch_directly(listener: int) -> None:
    """Lets caller and broker take turns on one processor, which is several times quicker.

    It needs Linux 6.6.
    """
    with contextlib.suppress(OSError):
        fcntl.ioctl(listener, _SET_FLAGS, _WAKE_AT_ONCE)


def _compile(rules: Mapping[str, Cases]) -> list[bytes]:
    """Compiles the rules to a BPF program.

    A call of another architecture ends the process. One too new to be known seems not to exist.
    """
    numbers = syscall_numbers.numbers()
    code = [
        _instruction(_LOAD, _ARCH_AT),
        _instruction(_IF_EQUAL, syscall_numbers.audit_arch() or 0, skip_if_true=1),
        _instruction(_RETURN, _KILL),
        _instruction(_LOAD, _NUMBER_AT),
        _instruction(_IF_ABOVE, syscall_numbers.LAST_KNOWN, skip_if_false=1),
        _instruction(_RETURN, fail(errno.ENOSYS)),
    ]
    for name in (name for name in rules if name in numbers):
        block = [
            line for conditions, action in (*rules[name], ((), ALLOW)) for line in _case(conditions, action)
        ]
        code += [_instruction(_IF_EQUAL, numbers[name], skip_if_false=len(block)), *block]
    return [*code, _instruction(_RETURN, ALLOW)]


def _case(conditions: Sequence[Argument], action: int) -> list[bytes]:
    code = [_instruction(_RETURN, action)]
    for condition in conditions:
        code[:0] = [
            _instruction(_LOAD, _ARGUMENTS_AT + 8 * condition.position),
            _instruction(_AND, condition.mask),
            _instruction(_IF_EQUAL, condition.value, skip_if_false=len(code)),
        ]
    return code


def _instruction(operation: int, operand: int, *, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", operation, skip_if_true, skip_if_false, operand & 0xFFFFFFFF)


@functools.cache
def _names() -> dict[int, str]:
    return {number: name for name, number in syscall_numbers.numbers().items()}


class Call(NamedTuple):
    """A system call that waits for the broker's answer. Its methods raise `OSError` if the caller is gone."""

    listener: int
    id: int
    thread: int
    name: str
    arguments: Sequence[int]

    @classmethod
    def receive(cls, listener: int) -> Call | None:
        """Waits for the next call. Gives None if a signal has withdrawn it."""
        notification = bytearray(_NOTIFICATION.size)
        try:
            fcntl.ioctl(listener, _RECEIVE, notification)
        except (FileNotFoundError, InterruptedError):
            return None
        identity, thread, _, number, _, _, *arguments = _NOTIFICATION.unpack(notification)
        return cls(listener, identity, thread, _names()[number], arguments)

    def integer(self, index: int) -> int:
        """An argument as Linux reads an `int`."""
        return ctypes.c_int(self.arguments[index] & 0xFFFFFFFF).value

    def memory(self, index: int, size: int) -> bytes:
        """What an argument points to. It is shorter than `size` if the caller's memory ends first."""
        memory = self.open_own("mem", os.O_RDONLY)
        try:
            return os.pread(memory, size, self.arguments[index] & (1 << 56) - 1)  # aarch64 may tag the rest.
        finally:
            os.close(memory)

    def path(self, index: int) -> str:
        return os.fsdecode(self.memory(index, _PATH_MAX).partition(b"\0")[0])

    def facts(self, entry: str) -> dict[str, str]:
        """The named lines of a file in the caller's folder in /proc."""
        with os.fdopen(self.open_own(entry, os.O_RDONLY), errors="replace") as lines:
            return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}

    def open_own(self, name: str, flags: int) -> int:
        """Open an entry of the caller's folder in /proc."""
        opened = os.open(f"/proc/{self.thread}/{name}", flags)
        try:  # Had the caller ended, another process might have its number by now.
            fcntl.ioctl(self.listener, _IS_VALID, struct.pack("Q", self.id))
        except OSError:
            os.close(opened)
            raise
        return opened

    def give(self, descriptor: int, flags: int, *, in_place_of: int | None = None) -> int:
        """Copy a descriptor into the caller, and return its number there. Of `flags`, `O_CLOEXEC` counts."""
        how, number = (0, 0) if in_place_of is None else (_AT_THIS_NUMBER, in_place_of)
        request = struct.pack("QIIiI", self.id, how, descriptor, number, flags & os.O_CLOEXEC)
        return int(fcntl.ioctl(self.listener, _ADD_DESCRIPTOR, bytearray(request)))

    def answer(self, result: int | None, error: int = 0) -> None:
        """Ends the call with a result or an error.

        With a `result` of None, Linux goes on to make the call itself.
        """
        reply = struct.pack("QqiI", self.id, result or 0, -error, _CONTINUE if result is None else 0)
        with contextlib.suppress(FileNotFoundError):
            fcntl.ioctl(self.listener, _SEND, reply)
