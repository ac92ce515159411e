"""Computes an xlsx workbook's formulas, in a process of its own.

The library cannot be interrupted within a formula, and one over whole rows can take minutes. So `compute`
runs the module `evaluation` as a program.
"""

import json
import math
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from contextfields.readers.formats.formulas.arithmetic import NOISE

SECONDS = 30

Cell = tuple[str, int, int]
"""A sheet's name, and a row and a column from 1."""
Result = float | str | bool | dict[str, str] | None
"""A date is its serial number, an error is as in {"error": "#N/A"}, and None is no result that is sure."""

_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")


class Request(NamedTuple):
    """The formulas of a workbook that are to be computed, and the settings that bear on them.

    Attributes:
        formulas: Every cell that a formula fills.
        in_arrays: Those of them that an array formula fills.
        linked: Those that refer to another file.
        saved: For each formula, the result that some program calculated for it, or None.
        hides_rows: Some sheet has hidden rows.
        date_system: The year from which days are counted, "1900" or "1904".
    """

    formulas: Sequence[Cell]
    in_arrays: Sequence[Cell]
    linked: Sequence[Cell]
    saved: Sequence[Result]
    hides_rows: bool
    date_system: str


def compute(workbook: bytes, request: Request) -> list[Result]:
    """The result of each of the request's formulas."""
    message = json.dumps(request).encode() + b"\n" + workbook
    try:
        reply = subprocess.run(
            [sys.executable, "-m", f"{__package__}.evaluation"],
            cwd=Path(__file__).parents[4],  # So it imports this package, and nothing from the user's folder.
            input=message,
            capture_output=True,
            check=True,
            timeout=SECONDS,
        )
    except (subprocess.SubprocessError, OSError):
        return [None] * len(request.formulas)
    results: list[Result] = json.loads(reply.stdout)
    return results


def agree(saved: Result, computed: Result) -> bool:
    """Whether two results are the same, but for noise or the decimal mark of a figure within text."""
    if type(saved) is float and type(computed) is float:
        return math.isclose(saved, computed, rel_tol=1e-12, abs_tol=NOISE)
    if type(saved) is str and type(computed) is str:
        return _DECIMAL_COMMA.sub(".", saved) == _DECIMAL_COMMA.sub(".", computed)
    return type(saved) is type(computed) and saved == computed
