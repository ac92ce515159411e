"""What the row checks must know of the program that runs the watched code."""

from collections.abc import Container, Mapping
from typing import Any, Literal, NamedTuple

from contextfields.support.kinds import is_frame

Role = Literal["final", "save", "check", "sql", "source", "other"]
"""What a function of the host does.

Three hand a value over: `final(value)`, `save(value, filename)` and `check(claim, condition)`. `sql(query)`
queries the variables, and `source(rows)` cites rows. Any `other` one is trusted unless it is given a table.
"""


class Hooks(NamedTuple):
    """The names of the two variables through which rewritten code reaches the watcher."""

    seen: str
    """`seen(node, value)` reports a value and returns it."""
    plain: str
    """`plain[number]` is true for a statement that is to run unwatched."""


class Host:
    """A program that runs code in `variables`. A subclass may say more, as an agent's kernel does.

    Args:
        variables: The code's globals.
        inputs: The values that the code was given, by name and as they were before it ran. By default they
            are the frames that `variables` has now.
        functions: The role of each function that the host offers to the code.
    """

    hooks = Hooks("__rowchecks_seen__", "__rowchecks_plain__")

    def __init__(
        self,
        variables: dict[str, Any],
        inputs: Mapping[str, Any] | None = None,
        functions: Mapping[Any, Role] | None = None,
    ) -> None:
        self.variables = variables
        self.module: str = variables.setdefault("__name__", "__main__")
        """The `__module__` of the functions that the code defines."""
        if inputs is None:
            inputs = {name: value.copy(deep=False) for name, value in variables.items() if is_frame(value)}
        self._inputs, self._functions = inputs, functions or {}

    def input_names(self) -> Container[str]:
        return self._inputs

    def input(self, name: str) -> Any:
        return self._inputs[name]

    def role_of(self, function: object) -> Role | None:
        """What a function does, or None if it is not the host's."""
        return next((role for known, role in self._functions.items() if known is function), None)

    def name_of(self, library: str, function: str) -> str:
        """What to call a library's function when its work is listed as not checked."""
        return function
