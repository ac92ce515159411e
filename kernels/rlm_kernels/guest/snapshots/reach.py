"""The global names through which compiled code can reach a variable."""

import re
import types
from collections.abc import Iterator

ANYTHING = frozenset(
    {
        *("globals", "locals", "vars", "eval", "exec", "get_ipython", "__main__", "modules", "breakpoint"),
        *("_getframe", "currentframe", "f_globals", "f_locals", "__globals__", "__subclasses__"),
        *("gc", "inspect", "ctypes", "weakref", "timeit", "cProfile", "pdb"),
    }
)
"""The names by which code can reach a variable without naming it."""

_LOOK_UP = frozenset({"getattr", "__import__", "import_module"})
_IN_A_QUERY = re.compile(r"@(\w+)")


def names_of(code: types.CodeType) -> Iterator[str]:
    """The names that compiled code uses, including attributes and the names in the functions that
    it defines.
    """
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from names_of(constant)
        elif isinstance(constant, str):
            yield from names_in_text(constant)
            yield from [constant] if _LOOK_UP.intersection(code.co_names) else ()


def names_in_text(text: str) -> list[str]:
    """The names that a string may refer to, as `DataFrame.query` looks up `@name` in its caller."""
    return _IN_A_QUERY.findall(text) if len(text) < 10_000 else []
