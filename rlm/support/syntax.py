"""Parses a model's code on the host, where nothing about it may raise or warn."""

import ast
import warnings

_NAME = "<a step of the model>"

warnings.filterwarnings("ignore", module=_NAME)  # Such as an invalid escape in a string.


def tree_of(code: str) -> ast.Module | None:
    try:
        return ast.parse(code, _NAME)
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # The last two are for deep nesting.
        return None
