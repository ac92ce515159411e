"""Traces through plain Python, and through libraries whose work cannot be seen."""

from dataclasses import replace
from decimal import Decimal

from contextfields.column_names import is_amount
from contextfields.notes import quoted
from contextfields.support.kinds import is_a, is_table
from rlm.rowchecks.tracing.calls import Call, is_groups, is_pandas, library_of, part_of
from rlm.rowchecks.tracing.instrument import Node
from rlm.rowchecks.tracing.traces import (
    NO_FACTS,
    Concern,
    Facts,
    Mark,
    Operation,
    Trace,
    TracedValue,
    Used,
    facts_of,
    has_mark,
    recast,
    unchecked,
)

_UNSEEN = {"polars": "polars", "dask": "Dask", "distributed": "Dask", "pyarrow": "Arrow"}
_UNSEEN |= dict.fromkeys(("duckdb", "_duckdb"), "DuckDB outside sql()")
_FAMILIAR = ("builtins", "pandas", "numpy", "math", "collections", "decimal", "json", "copy", "itertools")
_LOOPING = ("sum", "min", "max", "sorted", "filter", "map", "Counter", "fsum", "count", "mean", "median")
CHANGING = ("append", "extend", "insert", "add", "update", "setdefault")
"""Methods that put their arguments into a container."""


def trace_of(call: Call) -> Trace:
    if call.name == "[]":
        return part_of(call.receiver, call.args[0].value, call.result).trace.adding(call.args[0].facts)
    if call.name == "dict" and not call.args:
        return Trace(parts={name: given.facts for name, given in call.kwargs.items()})
    if call.name == "dict":  # Pairs with one key are lost only in a dict.
        return Trace(recast(facts_of(call.given), "pairs", kind="other", latent=False))
    is_own = bool(call.returned) and "__main__" in (call.library, getattr(call.function, "__module__", ""))
    given = [one for one in call.operands if not (is_own and is_pandas(one.value))]
    facts = facts_of(given) | call.results
    if not is_own and (what := _unseen(call)):
        return Trace(facts | {unchecked(what)})
    if call.name == "range" and any(isinstance(one, Used) and not one.rows.grouped for one in facts):
        return Trace(facts | {Mark("records")})
    return Trace(facts | _cut(call) | _held_for_none(call))


def looped(over: TracedValue) -> Facts:
    """What a loop adds to the facts of the thing that it runs over."""
    rows = over.trace.rows
    is_rows = rows and not rows.grouped and not is_groups(over.value) and not is_table(over.value)
    return frozenset({unchecked("a plain Python loop")} if is_rows or has_mark(over.facts, "records") else ())


def display(node: Node, operands: list[TracedValue]) -> Trace:
    """Of a list, a tuple or a dict that is written out."""
    if node.kind == "sequence":
        return Trace(parts={at: one.facts for at, one in enumerate(operands)})
    trace, half = Trace(), len(operands) // 2
    for key, item in zip(operands[:half], operands[half:], strict=True):
        trace = with_item(trace, key, item.facts, adds=False)
    return trace


def with_item(trace: Trace, key: TracedValue, facts: Facts, *, adds: bool) -> Trace:
    if type(key.value) not in (str, int) or not key.is_literal:
        return trace.adding(facts | key.facts)
    kept = trace.part(key.value) if adds else NO_FACTS
    return replace(trace, parts={**trace.parts, key.value: kept | facts})


def of_input(value: object) -> Trace:
    """Of an input that is no table."""
    is_records = isinstance(value, list) or (type(value) is dict and not any(map(is_table, value.values())))
    return Trace(frozenset({Mark("records")} if is_records else ()))


def _unseen(call: Call) -> str:
    libraries = (call.library, *(library_of(one.value) for one in call.operands))
    if library := next((_UNSEEN[name] for name in libraries if name in _UNSEEN), None):
        return library
    if (
        call.name == "query"
        and call.on
        and is_a(call.on.value, "contextfields.values.database", "DatabaseTables")
    ):
        return "a query that the database ran"
    is_function = call.function and not isinstance(call.function, type)
    if is_function and getattr(call.function, "__module__", "") == "__main__" and call.result is not None:
        return f"{call.name}()"  # It has a decorator, or has run too often.
    if call.name in _LOOPING and has_mark(facts_of(call.operands), "records"):
        return "a plain Python loop"
    takes_rows = any(is_pandas(one.value) for one in call.given)
    is_strange = call.library not in _FAMILIAR and (takes_rows or is_pandas(call.result))
    if call.library in ("contextfields", "rlm_kernels") and (call.name == "source" or not takes_rows):
        return ""
    if is_strange and call.library.startswith("skill_"):
        return f"{call.library.removeprefix('skill_')}.{call.name}()"
    return f"{call.name}()" if is_strange or call.name == "eval" else ""


def _cut(call: Call) -> Facts:
    """`int(total)`, and `int(19.99 * 100)`."""
    was = call.args[0].value if call.name == "int" and len(call.args) == 1 else None
    if not isinstance(was, float | Decimal) or round(was) == call.result or call.args[0].is_literal:
        return NO_FACTS
    sums = [one.column for one in call.args[0].facts if isinstance(one, Used) and one.added]
    if not (any(map(is_amount, sums)) or abs(float(was) - round(was)) < 1e-6):
        return NO_FACTS
    operation = Operation("conversion", 1, 1)
    text = f"int() in step {operation.step} cut {quoted(float(was))} to a whole number instead of rounding"
    return frozenset({Concern(operation, "other", text)})


def _held_for_none(call: Call) -> Facts:
    if call.name in ("le", "issubset") and call.on and isinstance(call.on.value, set | frozenset):
        return frozenset({vacuous()} if not call.on.value and has_mark(call.on.facts, "no rows") else ())
    if call.name not in ("all", "any") or len(call.args) != 1 or call.returned or call.args[0].is_literal:
        return NO_FACTS
    return frozenset({vacuous()}) if has_mark(call.args[0].facts, "no rows") else NO_FACTS


def vacuous() -> Concern:
    operation = Operation("test", 0, 0)
    return Concern(operation, "vacuous", f"{operation} ran on no rows, so it could not fail")
