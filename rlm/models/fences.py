"""Tells a slow local model when it may stop: nothing after a reply's first python block runs."""

from __future__ import annotations

import io
import re
import tokenize

_OPENING = re.compile(r"^[ \t]*(`{3,})[ \t]*(?:python3?|py)[ \t]*\r?\n", re.M | re.I)


def first_block_closed(reply: str) -> bool:
    if reply.lstrip().startswith("<think>"):
        reply = reply.partition("</think>")[2]
    opening = _OPENING.search(reply)
    if opening is None:
        return False
    rest = reply[opening.end() :]
    fences = re.finditer(rf"^[ \t]*{opening[1]}`*[ \t]*\r?$", rest, re.M)
    return any(not _ends_in_string(rest[: fence.start()]) for fence in fences)


def _ends_in_string(code: str) -> bool:
    # Indentation has no bearing on strings, and a fault in it would end the scan early.
    flat = "".join(line.lstrip(" \t") for line in code.splitlines(keepends=True))
    try:
        list(tokenize.generate_tokens(io.StringIO(flat).readline))
    except tokenize.TokenError as error:
        return "multi-line string" in error.args[0] or "triple-quoted" in error.args[0]
    return False
