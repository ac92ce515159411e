"""Turns a step's exception into a few lines that say where it failed and what would help."""

import ast
import contextlib
import linecache
import traceback
from collections.abc import Iterable

from rlm_kernels.errors import CodecError, HostCallError
from rlm_kernels.guest.namespace import Namespace
from rlm_kernels.guest.output.capture import shorten
from rlm_kernels.guest.output.hints import hints_for

_FRAMES = 4


def own_frames(error: BaseException) -> list[traceback.FrameSummary]:
    """The frames of a traceback that are in steps. Library frames tell a model little and cost it much."""
    return [
        frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith("<step")
    ]


def describe(error: BaseException, label: str, namespace: Namespace, reads: Iterable[str]) -> str:
    lines = []
    for frame in own_frames(error)[-_FRAMES:]:
        where = "" if frame.filename == label else f"{frame.filename.strip('<>')}, "
        lines.append(f"{where}line {frame.lineno}: {(frame.line or '')[:200]}")
    if isinstance(error, SyntaxError):
        lines.append(f"line {error.lineno}: {(error.text or '').strip()[:200]}")
    lines.append(summary(error))
    with contextlib.suppress(OSError):  # A hint may ask the system something that the sandbox refuses.
        lines += hints_for(error, _failed_statement(error, label), namespace, list(reads))
    return "\n".join(lines)


def summary(error: BaseException) -> str:
    kind = "Error" if isinstance(error, HostCallError | CodecError) else type(error).__name__
    message = error.msg if isinstance(error, SyntaxError) else _message(error)
    return shorten(f"{kind}: {message}".removesuffix(": "), 2000)


def _message(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "(its message cannot be shown)"


def _failed_statement(error: BaseException, label: str) -> ast.stmt | None:
    """The innermost statement of this step that the error passed through."""
    line = next((frame.lineno for frame in reversed(own_frames(error)) if frame.filename == label), None)
    try:
        tree = ast.parse("".join(linecache.getlines(label)))
    except (SyntaxError, ValueError):  # It holds a magic, or never ran.
        return None
    statements = [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]
    around = [node for node in statements if line and node.lineno <= line <= (node.end_lineno or 0)]
    return around[-1] if around else None
