"""Turns a step's exception into a few lines that say where it failed and what would help."""

from __future__ import annotations

import difflib
import sys
import traceback
from collections.abc import Iterable, Iterator

from rlm_kernels.errors import CodecError, HostCallError
from rlm_kernels.guest.namespace import Namespace
from rlm_kernels.guest.output import shorten

_FRAMES = 4


def own_frames(error: BaseException) -> list[traceback.FrameSummary]:
    """The frames in steps. Library frames tell a model little and cost it much."""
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
        lines.append(f"{type(error).__name__}: {error.msg}")
    else:
        kind = "Error" if isinstance(error, HostCallError | CodecError) else type(error).__name__
        lines.append(shorten(f"{kind}: {_message(error)}".removesuffix(": "), 2000))
    return "\n".join([*lines, *_hints(error, namespace, list(reads))])


def _message(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "(its message cannot be shown)"


def _hints(error: BaseException, namespace: Namespace, reads: list[str]) -> Iterator[str]:
    inputs = ", ".join(f"`{name}`" for name in list(namespace.inputs)[:20])
    match error:
        case SystemExit():
            yield "exit() ends only this step. The variables are still here."
        case NameError(name=str(name)):
            if near := _nearest(name, namespace.variables()):
                yield f"Did you mean `{near}`?"
            elif inputs:
                yield f"Compute it first. The data is in {inputs}."
        case FileNotFoundError() if inputs:
            yield f"Read no file: the data is already loaded in {inputs}."
        case KeyError(args=(str(key),)) | AttributeError(name=str(key)):
            yield from _column_hints(key, namespace, reads, unsure=isinstance(error, AttributeError))


def _column_hints(key: str, namespace: Namespace, reads: list[str], *, unsure: bool) -> Iterator[str]:
    pandas = sys.modules.get("pandas")
    wanted = key.removeprefix("Column not found: ")
    frames = [name for name in reads if pandas and isinstance(namespace.values.get(name), pandas.DataFrame)]
    for name in frames[:3]:
        columns = [str(column) for column in namespace.values[name].columns]
        if wanted in columns:
            continue
        if near := _nearest(wanted, columns):
            yield f"`{name}` has no column {wanted!r}. Did you mean {near!r}?"
        elif not unsure:
            more = f" and {len(columns) - 20} more" if len(columns) > 20 else ""
            yield f"The columns of `{name}` are {columns[:20]}{more}."


def _nearest(word: str, choices: Iterable[str]) -> str | None:
    folded = {choice.strip().casefold(): choice for choice in choices}
    matches = difflib.get_close_matches(word.strip().casefold(), folded, n=1)
    return folded[matches[0]] if matches else None
