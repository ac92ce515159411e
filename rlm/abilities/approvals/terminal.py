"""Puts a request to whoever is at the terminal."""

import asyncio
import os
import sys
import threading

from rlm import events as e
from rlm.abilities.approvals.decisions import decision
from rlm.errors import InputError
from rlm.presentation.jsonable import as_text, printable
from rlm.support.text import clip
from rlm.views.pending import Pending

_ARGUMENT_CHARS = 20_000
_keyboard = threading.Lock()
"""Sessions on other threads take turns, or a `y` could approve the wrong request."""


def is_attended() -> bool:
    """Whether this process may ask at a terminal. The system would suspend a background job that did."""
    try:
        return sys.stderr.isatty() and os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except (OSError, ValueError, AttributeError):
        return False


def shown(pending: Pending) -> str:
    """All that a person needs in order to decide, safe to print."""
    body = pending.text
    if pending.arguments is not None:
        where = "`rlm ls --json` has them whole"
        body = f"{pending.tool}({clip(as_text(pending.arguments), _ARGUMENT_CHARS, where)})"
    lines = [pending.reason, *(f"  │ {line}" for line in body.split("\n"))]
    if pending.choices:
        lines.append(f"Choices: {', '.join(map(repr, pending.choices))}")
    return printable("\n".join(lines))


async def ask(pending: Pending) -> e.RequestDecided | None:
    """Asks for a decision at the terminal. Returns None if the person leaves it for later."""
    while not _keyboard.acquire(blocking=False):
        await asyncio.sleep(0.1)
    try:
        return await _converse(pending)
    finally:
        _keyboard.release()


async def _converse(pending: Pending) -> e.RequestDecided | None:
    print(f"\n{shown(pending)}", file=sys.stderr)
    while line := await _read_line(prompt(pending)):
        try:
            return decision(pending, *reply_in(line, pending), "terminal")
        except InputError as error:
            print(printable(str(error)), file=sys.stderr)
    return None


def prompt(pending: Pending) -> str:
    options = "Your answer" if pending.takes_answer else "Approve? y, or n and any reason"
    return f"{options} (Enter decides later): "


def reply_in(line: str, pending: Pending) -> tuple[bool | None, str]:
    """The approval, and the answer or reason, in a line that was typed at `prompt`."""
    if pending.takes_answer:
        return None, line
    word, _, rest = line.partition(" ")
    if (word := word.lower().rstrip(",.:")) not in ("y", "yes", "n", "no"):
        raise InputError("Type y or n.")
    return word.startswith("y"), rest


async def _read_line(question: str) -> str:
    """Reads a line from the terminal.

    It uses no thread, which could not be cancelled and would swallow the next line typed.
    """
    print(question, end="", file=sys.stderr, flush=True)
    loop, keyboard, typed = asyncio.get_running_loop(), sys.stdin.fileno(), asyncio.Event()
    loop.add_reader(keyboard, typed.set)
    try:
        await typed.wait()
        return os.read(keyboard, 1 << 16).decode(errors="replace").strip()
    except OSError:  # The terminal was closed.
        return ""
    finally:
        loop.remove_reader(keyboard)
