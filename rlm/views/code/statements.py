"""A cell's top-level statements, and how far the cell got through them."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from rlm.support.syntax import tree_of
from rlm.views.code.effects import Effects, effects_of

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
_REPEATING = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp, ast.Lambda)


@dataclass(frozen=True, eq=False)
class Statement:
    """One top-level statement with the comments above it, or several that a line number cannot tell apart."""

    code: str
    first: int
    """The line at which `code` starts."""
    nodes: tuple[ast.stmt, ...]
    is_last: bool = False

    @property
    def last(self) -> int:
        return self.first + self.code.count("\n")

    @cached_property
    def effects(self) -> Effects:
        return effects_of(self.nodes, shown=self.nodes[-1] if self.is_last else None)

    @cached_property
    def names(self) -> set[str]:
        """Every name that the statement spells out, in its strings too."""
        attributes = (node.attr for node in self.walk() if isinstance(node, ast.Attribute))
        return {
            *(node.id for node in self.walk() if isinstance(node, ast.Name)),
            *attributes,
            *self.effects.words,
        }

    @property
    def is_atomic(self) -> bool:
        """Whether a failure leaves nothing of it done, as far as its own code goes."""
        is_simple = len(self.nodes) == 1 and not hasattr(self.nodes[0], "body")
        return is_simple and not (self.effects.changes and self.has(*_REPEATING))

    @property
    def is_guard(self) -> bool:
        """Whether it is there to stop the cell when the data is not as expected."""
        return not self.effects.functions and self.has(ast.Assert, ast.Raise)

    def has(self, *kinds: type[ast.AST]) -> bool:
        return any(isinstance(node, kinds) for node in self.walk())

    def walk(self) -> Iterator[ast.AST]:
        return (node for statement in self.nodes for node in ast.walk(statement))


def statements_of(code: str) -> list[Statement]:
    """A cell's top-level statements. Code that cannot run has none.

    Magics are given as the Python that the kernel makes of them.
    """
    return list(_parsed(code))


@lru_cache(maxsize=512)
def _parsed(code: str) -> tuple[Statement, ...]:
    """Parses a cell once, though each result reads all the session's cells. Callers must not change these."""
    if (tree := tree_of(code)) is None:
        from IPython.core.inputtransformer2 import TransformerManager

        tree = tree_of(code := TransformerManager().transform_cell(code))
    groups: list[list[ast.stmt]] = []
    for node in tree.body if tree else ():
        if groups and groups[-1][-1].end_lineno == node.lineno:
            groups[-1].append(node)
        else:
            groups.append([node])
    lines, statements, first = code.split("\n"), [], 1
    for group in groups:
        last = group[-1].end_lineno or first
        statements.append(
            Statement("\n".join(lines[first - 1 : last]), first, tuple(group), group is groups[-1])
        )
        first = last + 1
    return tuple(statements)


def split_at(
    statements: list[Statement], line: int | None, status: str
) -> tuple[list[Statement], Statement | None]:
    """The statements that had completed when a cell ended at `line`, and the one that had not.

    Where the line is unknown, or is inside a function that any later statement may have called, all that
    may be unfinished count as one statement.
    """
    answering = (statement.first for statement in statements if "final" in statement.names)
    reached = line or (next(answering, 0) if status == "stopped" else 0)
    done = [statement for statement in statements if statement.last < reached]
    rest = statements[len(done) :]
    if not rest or (line and not _defines_line(rest[0], line)):
        return done, next(iter(rest), None)
    nodes = tuple(node for statement in rest for node in statement.nodes)
    return done, Statement(
        "\n".join(statement.code for statement in rest), rest[0].first, nodes, is_last=True
    )


def _defines_line(statement: Statement, line: int) -> bool:
    return bool(statement.effects.functions) and any(
        isinstance(node, _DEFINITIONS) and node.lineno <= line <= (node.end_lineno or 0)
        for node in statement.walk()
    )
