"""Lets one watcher see what steps compute. It rewrites their code to call two hooks, which always exist.

A function that a watched step defined keeps those calls, wherever it runs later.
"""

import ast
import collections
import functools
from collections.abc import Iterable
from typing import Any, Protocol

SEEN, PLAIN = "__rlm_seen__", "__rlm_plain__"
"""`SEEN(node, value)` returns the value. `PLAIN[number]` is true where a statement is to run unwatched."""


class Watcher(Protocol):
    def begin(self, step: int) -> None: ...

    def rewrite(self, tree: ast.Module, label: str) -> ast.Module:
        """A new tree that computes the same."""

    def end(self) -> dict[str, Any]:
        """Fields for the step's report."""

    def source(self, rows: Any, name: str | None) -> Any:
        """The file and line of each of these rows."""

    def forget(self, names: Iterable[str]) -> None:
        """A person changed these variables."""

    def held(self) -> list[object]:
        """The variables' objects that it holds, once for each reference."""

    def stored(self) -> object | None:
        """Plain data for a snapshot: the same object, for as long as nothing changes."""

    def restore(self, stored: Any) -> None: ...


current: Watcher | None = None


def idle_hooks() -> dict[str, object]:
    """Of built-in types, since they travel with a step's function to processes that lack this package."""
    return {SEEN: int, PLAIN: collections.defaultdict(functools.partial(int, 1))}
