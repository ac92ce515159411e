"""Rewrites a step so that each expression hands its value to the watcher, which hands it back.

Every call is still made from the step's own frame and line. Code that may run many times is compiled twice,
and goes back to its plain form once the watcher has seen enough of it.
"""

import ast
import itertools
import pickle
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar, cast

from rlm.rowchecks.host import Hooks

_OPERATORS = {
    "Add": "add", "Sub": "sub", "Mult": "mul", "Div": "div", "FloorDiv": "floordiv", "BitAnd": "and",
    "BitOr": "or", "Invert": "invert", "Eq": "eq", "NotEq": "ne", "Lt": "lt", "LtE": "le", "Gt": "gt",
    "GtE": "ge",
}  # fmt: skip
_Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp

T = TypeVar("T")


class Node(NamedTuple):
    """What the hook is told. It is a constant of the code, so it is stored with a step's functions."""

    kind: str
    number: int
    operands: tuple[int, ...] = ()
    detail: Any = None
    unit: int = 0
    """The piece of repeated code that it ends."""
    conditions: tuple[int, ...] = ()
    """The tests and loops that it stands under."""


def instrumented(tree: ast.Module, hooks: Hooks, first_number: int) -> ast.Module:
    """A watched copy of the tree. Its nodes are numbered from `first_number`, which is the step's own."""
    body = _Rewriter(hooks, itertools.count(first_number)).block(_copied(tree.body))
    return ast.fix_missing_locations(ast.Module(body, []))


def _copied(nodes: T) -> T:
    """Several times faster than `deepcopy`."""
    return cast(T, pickle.loads(pickle.dumps(nodes)))


class _Rewriter:
    def __init__(
        self, hooks: Hooks, numbers: Iterator[int], *, repeats: bool = False, under: tuple[int, ...] = ()
    ) -> None:
        self._hooks, self._numbers, self._repeats, self._under = hooks, numbers, repeats, under

    def block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        return [new for statement in statements for new in self._statement(statement)]

    def _statement(self, node: ast.stmt) -> list[ast.stmt]:
        match node:
            case ast.Assign() | ast.AugAssign() | ast.AnnAssign(value=ast.expr()):
                return self._twice(node)
            case ast.Expr(value=value) if not isinstance(value, ast.Constant):
                node.value = self._whole("statement", value)[0]
            case ast.Return(value=ast.expr() as value):
                node.value = self._whole("return", value)[0]
            case ast.If() | ast.While():
                repeats = self._repeats or isinstance(node, ast.While)
                node.test, number = self._inner(repeats)._whole("test", node.test)
                inner = self._inner(repeats, number)
                node.body, node.orelse = inner.block(node.body), inner.block(node.orelse)
            case ast.For() | ast.AsyncFor():
                node.iter, number = self._whole("loop", node.iter, _names(node.target))
                node.body, node.orelse = self._inner(True, number).block(node.body), self.block(node.orelse)
            case ast.FunctionDef(decorator_list=[]) | ast.AsyncFunctionDef(decorator_list=[]):
                # A function with a decorator is left alone, since the decorator may compile it.
                node.body = _Rewriter(self._hooks, self._numbers, repeats=True).block(node.body)
            case ast.ClassDef():
                for method in (member for member in node.body if isinstance(member, ast.FunctionDef)):
                    self._statement(method)
            case ast.With() | ast.AsyncWith():
                node.body = self.block(node.body)
            case ast.Try() | ast.TryStar():
                node.body, node.orelse, node.finalbody = map(
                    self.block, (node.body, node.orelse, node.finalbody)
                )
                for handler in node.handlers:
                    handler.body = self.block(handler.body)
            case ast.Match():
                for case in node.cases:
                    case.body = self.block(case.body)
        return [node]

    def _inner(self, repeats: bool, *under: int) -> "_Rewriter":
        return _Rewriter(self._hooks, self._numbers, repeats=repeats, under=(*self._under, *under))

    def _twice(self, node: ast.Assign | ast.AugAssign | ast.AnnAssign) -> list[ast.stmt]:
        if not self._repeats:
            return self._assignment(node, 0)
        unit, plain = next(self._numbers), _copied(node)
        return [ast.copy_location(ast.If(self._is_plain(unit), [plain], self._assignment(node, unit)), node)]

    def _assignment(self, node: ast.Assign | ast.AugAssign | ast.AnnAssign, unit: int) -> list[ast.stmt]:
        assert node.value
        node.value, value = self._expression(node.value)
        before: list[ast.expr] = []
        after: ast.expr = ast.Constant(None)
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            name = node.target.id
            old, number = self._hook(ast.Name(name, ast.Load()), "before", detail=name)
            operator = _OPERATORS.get(type(node.op).__name__, "operator")
            before, (after, value) = (
                [old],
                self._hook(ast.Name(name, ast.Load()), "operator", (number, value), operator),
            )
        targets = tuple(map(self._target, node.targets if isinstance(node, ast.Assign) else [node.target]))
        kind = "augment" if isinstance(node, ast.AugAssign) else "assign"
        done = self._hook(after, kind, (value,), targets, unit=unit, conditions=self._under)[0]
        first, last = (
            [ast.copy_location(ast.Expr(expression), node) for expression in part]
            for part in (before, [done])
        )
        return [*first, node, *last, ast.copy_location(ast.Pass(), node)]  # A step shows its last expression.

    def _target(self, node: ast.expr) -> tuple[Any, ...]:
        match node:
            case ast.Name():
                return ("name", node.id)
            case ast.Subscript():
                node.value, holder = self._expression(node.value, changed=True)
                node.slice, key = self._expression(node.slice)
                return ("item", holder, key)
            case ast.Attribute():
                node.value, holder = self._expression(node.value, changed=True)
                return ("attribute", holder, node.attr)
            case ast.Tuple() | ast.List():
                return ("several", *map(self._target, node.elts))
        return ("names", *_names(node))

    def _whole(self, kind: str, node: ast.expr, detail: object = None) -> tuple[ast.expr, int]:
        """An expression that is no operand of another."""
        unit, plain = (next(self._numbers), _copied(node)) if self._repeats else (0, None)
        watched, inner = self._expression(node)
        watched, number = self._hook(watched, kind, (inner,), detail, unit=unit, conditions=self._under)
        return ast.copy_location(
            ast.IfExp(self._is_plain(unit), plain, watched), node
        ) if plain else watched, number

    def _expression(self, node: ast.expr, *, changed: bool = False) -> tuple[ast.expr, int]:
        """Rewrite an expression to report its value.

        With `changed` it is written to. pandas warns of that if nothing else holds it, so the watcher must
        not.
        """
        match node:
            case ast.Name():
                return self._hook(node, "name", detail=node.id)
            case ast.Attribute():
                node.value, holder = self._expression(node.value, changed=changed)
                return self._hook(node, "attribute", (holder,), (node.attr, changed))
            case ast.Subscript():
                node.value, holder = self._expression(node.value, changed=changed)
                node.slice, key = self._expression(node.slice)
                ready = Node("ready", next(self._numbers), (holder, key), ("[]", ("",)))
                node.slice = self._call_hook(ready, node.slice)
                return self._hook(node, "call", (ready.number,), changed)
            case ast.Call():
                return self._call(node)
            case ast.Lambda():
                node.body = _Rewriter(self._hooks, self._numbers, repeats=True)._whole("return", node.body)[0]
                return self._hook(node, "combination")
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                return self._comprehension(node)
            case ast.Starred():
                node.value, number = self._expression(node.value)
                return node, number
            case ast.JoinedStr():
                fields = [part for part in node.values if isinstance(part, ast.FormattedValue)]
                return self._hook(
                    node, "combination", tuple(n for pair in fields for n in self._operands(pair, "value"))
                )
            case ast.Dict() if all(node.keys):
                return self._hook(node, "dict", self._operands(node, "keys", "values"))
            case ast.List() | ast.Tuple() if not any(isinstance(item, ast.Starred) for item in node.elts):
                return self._hook(node, "sequence", self._operands(node, "elts"))
            case ast.BinOp(op=op) | ast.UnaryOp(op=op) | ast.Compare(ops=[op]):
                name = _OPERATORS.get(type(op).__name__, "operator")
                return self._hook(node, "operator", self._operands(node, *node._fields), name)
            case ast.NamedExpr():
                return self._hook(node, "walrus", self._operands(node, "value"), node.target.id)
            case ast.Yield() | ast.YieldFrom():
                return self._hook(node, "yield", self._operands(node, "value"))
            case ast.IfExp():
                return self._hook(node, "choice", self._operands(node, "test", "body", "orelse"))
        return self._hook(node, "combination", self._operands(node, *node._fields))

    def _operands(self, node: ast.AST, *fields: str) -> tuple[int, ...]:
        numbers = []
        for name in fields:
            held = getattr(node, name)
            items = held if isinstance(held, list) else [held]
            for at, item in enumerate(items):
                if isinstance(item, ast.expr):
                    items[at], number = self._expression(item)
                    numbers.append(number)
            setattr(node, name, items if isinstance(held, list) else items[0])
        return tuple(numbers)

    def _call(self, node: ast.Call) -> tuple[ast.expr, int]:
        """The watcher is told twice: when the last argument is ready, and when the call returns."""
        last: tuple[Any, str] = (
            (node.func, "value") if isinstance(node.func, ast.Attribute) else (node, "func")
        )
        method = node.func.attr if isinstance(node.func, ast.Attribute) else ""
        in_place = any(keyword.arg == "inplace" for keyword in node.keywords)
        callee, first = self._expression(getattr(*last), changed=in_place)
        setattr(*last, callee)
        names = ["*" if isinstance(argument, ast.Starred) else "" for argument in node.args]
        names += [keyword.arg or "**" for keyword in node.keywords]
        numbers = [
            *self._operands(node, "args"),
            *(n for keyword in node.keywords for n in self._operands(keyword, "value")),
        ]
        ready = Node("ready", next(self._numbers), (first, *numbers), (method, tuple(names)), 0, self._under)
        if node.keywords:
            last = (node.keywords[-1], "value")
        elif node.args and isinstance(node.args[-1], ast.Starred):
            last = (node.args[-1], "value")
        if node.args and not node.keywords and names[-1] == "":
            node.args[-1] = self._call_hook(ready, node.args[-1])
        else:
            setattr(*last, self._call_hook(ready, getattr(*last)))
        return self._hook(node, "call", (ready.number,), False)

    def _comprehension(self, node: _Comprehension) -> tuple[ast.expr, int]:
        """Rewrite a comprehension, whose parts report as a function's results do."""
        inner, (first, *others) = _Rewriter(self._hooks, self._numbers, repeats=True), node.generators
        first.iter, loop = self._expression(first.iter)
        first.iter, start = self._hook(first.iter, "comprehend", (loop,), _names(first.target))
        for clause in others:
            clause.iter = inner._whole("inner loop", clause.iter, _names(clause.target))[0]
        for clause in node.generators:
            clause.ifs = [inner._whole("yield", test)[0] for test in clause.ifs]
        for part in ("key", "value") if isinstance(node, ast.DictComp) else ("elt",):
            setattr(node, part, inner._whole("yield", getattr(node, part))[0])
        return self._hook(node, "comprehension", (start,))

    def _hook(
        self, node: ast.expr, kind: str, operands: tuple[int, ...] = (), detail: object = None, **more: Any
    ) -> tuple[ast.expr, int]:
        told = Node(kind, next(self._numbers), operands, detail, **more)
        return self._call_hook(told, node), told.number

    def _call_hook(self, told: Node, node: ast.expr) -> ast.expr:
        constant: Any = tuple(told)
        call = ast.Call(ast.Name(self._hooks.seen, ast.Load()), [ast.Constant(constant), node], [])
        return ast.copy_location(call, node)

    def _is_plain(self, unit: int) -> ast.expr:
        return ast.Subscript(ast.Name(self._hooks.plain, ast.Load()), ast.Constant(unit), ast.Load())


def _names(target: ast.expr) -> tuple[str, ...]:
    return tuple(node.id for node in ast.walk(target) if isinstance(node, ast.Name))
