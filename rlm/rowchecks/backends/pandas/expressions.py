"""The text that `DataFrame.query` and `eval` take, read as the operations that it stands for."""

from __future__ import annotations

import ast
import io
import operator
import re
import tokenize
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import pandas as pd

from rlm.rowchecks.backends.pandas import comparing
from rlm.rowchecks.backends.pandas.columns import column
from rlm.rowchecks.backends.pandas.values import is_pandas
from rlm.rowchecks.calls import Call, operator_call
from rlm.rowchecks.traces import Trace, TracedValue

_NAMES = {
    ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge", ast.Add: "add",
    ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Mod: "mod", ast.And: "and", ast.Or: "or",
    ast.Not: "invert", ast.Invert: "invert", ast.USub: "neg",
}  # fmt: skip
_METHODS = (
    *comparing.METHODS, "isna", "notna", "isnull", "notnull", "abs", "lower", "upper", "strip", "casefold",
    "len", "normalize", "round", "fillna", "astype", "duplicated",
)  # fmt: skip
"""The methods that do nothing but compute, and so can run once more."""
_MARKED = re.compile(r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')|`([^`]*)`|@(\w+)""")


class Unreadable(Exception):
    """The text does more than compare columns."""


class Expression:
    def __init__(
        self, table: TracedValue, variable: Callable[[str], TracedValue], trace_of: Callable[[Call], Trace]
    ) -> None:
        self._table, self._variable, self._trace_of = table, variable, trace_of
        self._marked: dict[str, Callable[[], TracedValue]] = {}

    def value_of(self, text: str) -> TracedValue:
        tokens = tokenize.generate_tokens(io.StringIO(f"({_MARKED.sub(self._unmarked, text)})").readline)
        words = ((kind, {"&": " and ", "|": " or "}.get(word, word)) for kind, word, *_ in tokens)
        return self._value(ast.parse(tokenize.untokenize(words), mode="eval").body)

    def _unmarked(self, match: re.Match[str]) -> str:
        if match[1]:
            return match[1]
        name = f"_marked_{len(self._marked)}"
        self._marked[name] = lambda: self._variable(match[3]) if match[3] else column(self._table, match[2])
        return name

    def _value(self, node: ast.expr) -> TracedValue:
        match node:
            case ast.Constant():
                return TracedValue(node.value)
            case ast.List() | ast.Tuple():
                return TracedValue([self._value(item).value for item in node.elts])
            case ast.Name(id=name) if name in self._marked:
                return self._marked[name]()
            case ast.Name(id=name) if name in self._table.value.columns:
                return column(self._table, name)
            case ast.BoolOp():
                return reduce(lambda *pair: self._applied(node.op, *pair), map(self._value, node.values))
            case ast.BinOp():
                return self._applied(node.op, self._value(node.left), self._value(node.right))
            case ast.UnaryOp():
                return self._applied(node.op, self._value(node.operand))
            case ast.Compare():
                values = [self._value(side) for side in (node.left, *node.comparators)]
                tests = map(self._compared, node.ops, values, values[1:])
                return reduce(lambda *pair: self._applied(ast.And(), *pair), tests)
            case ast.Attribute(attr=name) if isinstance((holder := self._value(node.value)).value, pd.Series):
                if name in ("str", "dt"):
                    return TracedValue(holder.value, holder.trace, via=name)
                return TracedValue(getattr(_accessor(holder), name), holder.trace)
            case ast.Call(func=ast.Attribute(attr=name, value=holder_node)) if name in _METHODS:
                named = {str(keyword.arg): self._value(keyword.value) for keyword in node.keywords}
                return self._called(self._value(holder_node), name, [*map(self._value, node.args)], named)
        raise Unreadable

    def _compared(self, comparison: ast.cmpop, left: TracedValue, right: TracedValue) -> TracedValue:
        is_list = isinstance(comparison, ast.Eq | ast.NotEq) and isinstance(right.value, list)
        if not is_list and not isinstance(comparison, ast.In | ast.NotIn):
            return self._applied(comparison, left, right)
        if not isinstance(left.value, pd.Series) or not pd.api.types.is_list_like(right.value):
            raise Unreadable
        found = self._called(left, "isin", [right], {})
        return found if isinstance(comparison, ast.In | ast.Eq) else self._applied(ast.Not(), found)

    def _applied(self, node: ast.AST, *operands: TracedValue) -> TracedValue:
        if (name := _NAMES.get(type(node))) is None:
            raise Unreadable
        result = getattr(operator, f"__{name}__")(*(operand.value for operand in operands))
        if not isinstance(result, pd.Series):
            return TracedValue(result)
        return TracedValue(result, self._trace_of(operator_call(name, operands, result, is_pandas)))

    def _called(
        self, holder: TracedValue, name: str, args: list[TracedValue], kwargs: Mapping[str, TracedValue]
    ) -> TracedValue:
        if not isinstance(holder.value, pd.Series):
            raise Unreadable
        options = {key: given.value for key, given in kwargs.items()}
        result = getattr(_accessor(holder), name)(*(given.value for given in args), **options)
        return TracedValue(result, self._trace_of(Call(name, holder, args, dict(kwargs), result=result)))


def _accessor(holder: TracedValue) -> Any:
    return getattr(holder.value, holder.via) if holder.via else holder.value
