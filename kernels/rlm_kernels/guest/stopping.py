"""Ends a step in a way that the step's own `except` cannot undo.

Steps are compiled with a call to `check` wherever an exception could have been swallowed.
"""

import ast
from typing import Any, NoReturn

from rlm_kernels.errors import StopStep
from rlm_kernels.guest import turn

CHECK, AWAITABLE = "__rlm_check__", "__rlm_awaitable__"

_cause: BaseException | None = None
_step: object | None = None


def begin_step() -> None:
    global _cause, _step
    _cause, _step = None, object()


def end_step() -> None:
    global _cause, _step
    _step = _cause = None


def current_step() -> object | None:
    return _step


def arm(cause: BaseException) -> None:
    global _cause
    _cause = cause


def cause() -> BaseException | None:
    return _cause


def check() -> None:
    if _cause is not None and not turn.is_persons():
        raise _cause


def stop(reason: str, step: object | None) -> NoReturn:
    """Ends `step`.

    A thread may hear of the stop only after that step has ended, and must not stop the next one.
    """
    if _cause is None and step is not None and step is _step and not turn.is_persons():
        arm(StopStep(reason))
    check()
    raise StopStep(reason)


async def awaitable(value: object) -> object:
    """Lets a step await any value. Kernel functions are plain, but models often await them."""
    return await value if hasattr(value, "__await__") else value


class Guards(ast.NodeTransformer):
    def __init__(self, *, may_await: bool = True) -> None:
        self._may_await = may_await

    def visit(self, node: ast.AST) -> Any:
        return node if isinstance(node, ast.expr) and not self._may_await else super().visit(node)

    def visit_Module(self, node: ast.Module) -> ast.Module:
        self.generic_visit(node)
        # Library code may swallow the stop too, as a thread pool does.
        guarded = (_with_check(statement) for statement in node.body)
        node.body = [statement for pair in guarded for statement in pair]
        return node

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.ExceptHandler:
        self.generic_visit(node)
        node.body.insert(0, _check_at(node))
        return node

    def _check_after(self, node: ast.stmt) -> list[ast.stmt]:
        return [self.generic_visit(node), _check_at(node)]  # type: ignore[list-item]

    visit_Try = visit_TryStar = visit_With = visit_AsyncWith = _check_after

    def visit_Await(self, node: ast.Await) -> ast.Await:
        self.generic_visit(node)
        node.value = _call_at(node, AWAITABLE, node.value)
        return node


def _with_check(statement: ast.stmt) -> list[ast.stmt]:
    is_import = isinstance(statement, ast.Import | ast.ImportFrom)  # `__future__` imports must come first.
    return [statement] if is_import else [statement, _check_at(statement)]


def _check_at(node: ast.AST) -> ast.stmt:
    return ast.copy_location(ast.Expr(_call_at(node, CHECK)), node)


def _call_at(node: ast.AST, name: str, *args: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(ast.copy_location(ast.Name(name, ast.Load()), node), [*args], []), node)
