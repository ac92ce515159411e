"""The fixed parts of an exported notebook or script, on which its writer and its reader agree."""

import ast

FORMAT = 1
"""The version of the record that an export carries."""

SETUP_IMPORTS = """\
import json
from pathlib import Path

import numpy as np
import pandas as pd

from rlm.evidence import Replay
"""
CAUTION = (
    "A language model wrote these steps, and here they run outside any sandbox: read them first. "
    "Tools and sub-calls are answered from the run's journal, so none is repeated, "
    "and save() writes files only where you ask it to."
)
ASIDE = ". The answer uses no variable from it"
"""Ends the title of a step that the answer does not build on."""


def closing_finals(body: list[ast.stmt]) -> list[int]:
    """The lines of the calls to `final` after which nothing would have run anyway."""
    match body[-1:]:
        case [ast.Expr(value=ast.Call(func=ast.Name(id="final")) as call)]:
            return [call.lineno]
        case [ast.If(body=then, orelse=otherwise)]:
            return [*closing_finals(then), *closing_finals(otherwise)]
    return []
