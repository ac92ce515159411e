"""What a piece of code reads, judged from its syntax tree."""

import ast
import re
from collections.abc import Iterator

_WORD = re.compile(r"[^\W\d]\w*")
_EVALUATES_TEXT = frozenset({"sql", "query", "eval", "exec"})


_queried: set[str] = set()


def note_query(text: str) -> None:
    """Notes the variables that a query reads as it runs, since its text may have been built in an earlier
    step.
    """
    _queried.update(_WORD.findall(text))


def take_queried() -> set[str]:
    words = set(_queried)
    _queried.clear()
    return words


def names_read(tree: ast.Module) -> set[str]:
    """Names whose earlier value may matter. One that the code first sets outright does not count."""
    read: set[str] = set()
    assigned: set[str] = set()
    for statement in tree.body:
        read.update(name for name in _names(statement) if name not in assigned)
        if isinstance(statement, ast.Assign):
            assigned.update(target.id for target in statement.targets if isinstance(target, ast.Name))
    if any(_evaluates_built_text(node) for node in ast.walk(tree)):
        read.update(_words_in_text(tree))
    return read


def _evaluates_built_text(node: ast.AST) -> bool:
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), args=[text, *_]):
            return name in _EVALUATES_TEXT and not isinstance(text, ast.Constant)
    return False


def _names(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        match node:
            case ast.Name(id=name, ctx=ast.Load() | ast.Del()) | ast.AugAssign(target=ast.Name(id=name)):
                yield name
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)) if name in _EVALUATES_TEXT:
                yield from _words_in_text(node)


def _words_in_text(tree: ast.AST) -> Iterator[str]:
    """The words inside string literals, since SQL and `DataFrame.query` name variables there."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield from _WORD.findall(node.value)


def submodules_imported(tree: ast.Module) -> set[str]:
    """The submodules that the code imports.

    `import a.b` binds only `a`, so a snapshot has to remember `a.b` by itself.
    """
    imports = (node for node in ast.walk(tree) if isinstance(node, ast.Import))
    return {alias.name for node in imports for alias in node.names if "." in alias.name}
