"""What a check's condition depends on, judged from the syntax tree of the code around it."""

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from rlm_kernels.guest.reading import names_read

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_LOOPS = (ast.For, ast.AsyncFor, ast.While, *_COMPREHENSIONS)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


@dataclass(frozen=True)
class Condition:
    text: str
    names: frozenset[str] = frozenset()
    """Global names that it reads, and those from which this code computed them."""
    constant: bool = False
    in_loop: bool = False
    """Whether it reads a name that a loop around it sets anew each time."""
    in_function: bool = False
    """Whether it reads a local name, which may hold anything that the function's caller had."""


def read_condition(tree: ast.Module, node: ast.expr, is_inert: Callable[[str], bool]) -> Condition:
    """Finds what the condition `node`, within `tree`, reads.

    An inert name, such as `abs`, brings in no data.
    """
    path = _path_to(tree, node)
    scope = next((outer for outer in reversed(path[:-1]) if isinstance(outer, _SCOPES)), tree)
    expression = _written_out(node, path)
    local = {name for outer in path[:-1] if isinstance(outer, _SCOPES) for name in _stores(outer)}
    looping = {name for outer in path[:-1] if isinstance(outer, _LOOPS) for name in _stores(outer)}
    names, transient = _names_behind(expression, scope, path), local | looping
    return Condition(
        text=ast.unparse(expression),
        names=frozenset(names - transient),
        constant=_is_constant(expression, lambda name: name not in transient and is_inert(name)),
        in_loop=bool(names & looping),
        in_function=bool(names & local),
    )


def _path_to(outer: ast.AST, node: ast.AST) -> list[ast.AST]:
    if outer is node:
        return [node]
    inner = next(filter(None, (_path_to(child, node) for child in ast.iter_child_nodes(outer))), None)
    return [outer, *inner] if inner else []


def _written_out(node: ast.expr, path: list[ast.AST]) -> ast.expr:
    """The expression that a condition stands for: `a == b` for `lambda: a == b`, or for an `ok` just set to
    it.
    """
    if isinstance(node, ast.Lambda):
        return node.body
    if not isinstance(node, ast.Name):
        return node
    changed_since: set[str] = set()
    for statement in _statements_before(path):
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if name == node.id:
                value = value.body if isinstance(value, ast.Lambda) else value
                return node if _loads(value) & {name, *changed_since} else value
        if node.id in (stored := _stores(statement)):
            break
        changed_since |= stored
    return node


def _statements_before(path: list[ast.AST]) -> list[ast.stmt]:
    """The earlier statements of the same block, the nearest first."""
    at = max(depth for depth, node in enumerate(path) if isinstance(node, ast.stmt))
    blocks = (block for _, block in ast.iter_fields(path[at - 1]) if isinstance(block, list))
    block = next(block for block in blocks if path[at] in block)
    return block[: block.index(path[at])][::-1]


def _names_behind(expression: ast.expr, scope: ast.AST, path: list[ast.AST]) -> set[str]:
    definitions = [
        (target, value)
        for target, value in _definitions(scope)
        if _end(value) < _end(expression) and value not in path
    ]
    definitions.sort(key=lambda definition: _end(definition[1]))
    around = (outer for outer in path[:-1] if isinstance(outer, _COMPREHENSIONS))
    definitions += [(clause.target, clause.iter) for outer in around for clause in outer.generators]
    found = wanted = _loads(expression)
    for target, value in reversed(definitions):
        if (stored := _stores(target)) & wanted:
            outright = isinstance(target, ast.Name | ast.Tuple)
            wanted = (wanted - stored if outright else wanted) | _loads(value)
            found = found | wanted
    return found


def _definitions(scope: ast.AST) -> Iterator[tuple[ast.AST, ast.expr]]:
    for node in ast.iter_child_nodes(scope):
        match node:
            case ast.Assign(targets=targets, value=value):
                yield from ((target, value) for target in targets)
            case ast.AnnAssign(target=target, value=ast.expr() as value) | ast.For(target=target, iter=value):
                yield target, value
            case ast.AugAssign(value=value):
                yield node, value
        if not isinstance(node, _SCOPES):
            yield from _definitions(node)


def _end(node: ast.expr) -> tuple[int, int]:
    return node.end_lineno or 0, node.end_col_offset or 0


def _loads(expression: ast.expr) -> set[str]:
    own = {name for inner in ast.walk(expression) for name in _bound_by(inner)}
    return names_read(ast.Module([ast.Expr(expression)], [])) - own


def _bound_by(node: ast.AST) -> set[str]:
    if isinstance(node, ast.comprehension):
        return _stores(node.target)
    return {node.arg} if isinstance(node, ast.arg) else set()


def _stores(tree: ast.AST) -> set[str]:
    """Names that `tree` binds. A target such as `frame["x"]` counts as its variable."""
    if isinstance(tree, ast.Subscript | ast.Attribute):
        return {tree.value.id} if isinstance(tree.value, ast.Name) else _stores(tree.value)
    nodes = list(ast.walk(tree))
    names = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    return names | {node.arg for node in nodes if isinstance(node, ast.arg)}


def _is_constant(node: ast.AST, is_inert: Callable[[str], bool]) -> bool:
    match node:
        case ast.Name(id=name):
            return is_inert(name)
        case (
            ast.Compare(left=left, comparators=[right]) | ast.BinOp(left=left, op=ast.Sub(), right=right)
        ) if ast.dump(left) == ast.dump(right):
            return True
        case ast.BoolOp(op=operator, values=values):
            deciding = isinstance(operator, ast.Or)
            if any(isinstance(value, ast.Constant) and bool(value.value) is deciding for value in values):
                return True
    return all(_is_constant(child, is_inert) for child in ast.iter_child_nodes(node))
