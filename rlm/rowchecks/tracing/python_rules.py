"""Traces through plain Python, and through libraries whose work cannot be seen."""

from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal

from contextfields.column_names import is_amount
from contextfields.support import kinds
from contextfields.support.kinds import is_a
from rlm.rowchecks import wording
from rlm.rowchecks.calls import Call, library_of, part_of
from rlm.rowchecks.host import Host
from rlm.rowchecks.traces import (
    NO_FACTS,
    Concern,
    Facts,
    Mark,
    Operation,
    Trace,
    TracedValue,
    Used,
    concerns_in,
    facts_of,
    has_mark,
    unchecked,
    vacuous,
    without,
)
from rlm.rowchecks.tracing.instrument import Node

_UNSEEN = {"polars": "polars", "dask": "Dask", "distributed": "Dask", "pyarrow": "Arrow"}
_UNSEEN |= dict.fromkeys(("duckdb", "_duckdb"), "DuckDB outside sql()")
_FAMILIAR = ("builtins", "pandas", "numpy", "math", "collections", "decimal", "json", "copy", "itertools")
_LOOPING = ("sum", "min", "max", "sorted", "filter", "map", "Counter", "fsum", "count", "mean", "median")
CHANGING = ("append", "extend", "insert", "add", "update", "setdefault")
"""Methods that put their arguments into a container."""


def trace_of(call: Call, host: Host, is_table: Callable[[object], bool]) -> Trace:
    """The trace of a call that no backend has claimed."""
    if call.name == "[]":
        return part_of(call.receiver, call.args[0].value, call.result).trace.adding(call.args[0].facts)
    if call.name == "dict" and not call.args:
        return Trace(parts={name: given.facts for name, given in call.kwargs.items()})
    if call.name == "dict":  # Pairs with one key are lost only in a dict.
        clashes = concerns_in(facts := facts_of(call.given), "pairs")
        return Trace(
            without(facts, "pairs") | {replace(clash.as_kind("other"), latent=False) for clash in clashes}
        )
    is_own = bool(call.returned) and host.module in (call.library, getattr(call.function, "__module__", ""))
    facts = (
        facts_of(given for given in call.operands if not (is_own and is_table(given.value))) | call.results
    )
    if not is_own and (what := _unseen(call, host, is_table)):
        return Trace(facts | {unchecked(what)})
    if call.name == "range" and any(isinstance(fact, Used) and not fact.rows.grouped for fact in facts):
        return Trace(facts | {Mark("records")})
    return Trace(facts | _truncated(call) | _tested_no_rows(call))


def looped(over: TracedValue) -> Facts:
    """What a loop over plain values adds to the facts of the thing that it runs over."""
    rows = over.trace.rows
    is_rows = rows and not rows.grouped and not kinds.is_table(over.value)
    return frozenset({unchecked("a plain Python loop")} if is_rows or has_mark(over.facts, "records") else ())


def display(node: Node, operands: list[TracedValue]) -> Trace:
    """The trace of a list, a tuple or a dict that is written out."""
    if node.kind == "sequence":
        return Trace(parts={at: item.facts for at, item in enumerate(operands)})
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
    """The trace of an input that is no table."""
    is_records = isinstance(value, list) or (
        type(value) is dict and not any(map(kinds.is_table, value.values()))
    )
    return Trace(frozenset({Mark("records")} if is_records else ()))


def _unseen(call: Call, host: Host, is_table: Callable[[object], bool]) -> str:
    """What to call the work of this call, if it cannot be followed."""
    libraries = (call.library, *(library_of(operand.value) for operand in call.operands))
    if library := next((_UNSEEN[name] for name in libraries if name in _UNSEEN), None):
        return library
    if (
        call.name == "query"
        and call.on
        and is_a(call.on.value, "contextfields.values.database", "DatabaseTables")
    ):
        return "a query that the database ran"
    takes_rows = any(is_table(given.value) for given in call.given)
    if call.role == "source" or (call.role and not takes_rows):
        return ""
    is_function = call.function and not isinstance(call.function, type)
    if is_function and getattr(call.function, "__module__", "") == host.module and call.result is not None:
        return f"{call.name}()"  # It has a decorator, or has run too often.
    if call.name in _LOOPING and has_mark(facts_of(call.operands), "records"):
        return "a plain Python loop"
    if call.library == "contextfields" and (call.name == "source" or not takes_rows):
        return ""
    if call.library not in _FAMILIAR and (takes_rows or is_table(call.result)):
        return f"{host.name_of(call.library, call.name)}()"
    return "eval()" if call.name == "eval" else ""


def _truncated(call: Call) -> Facts:
    """Judge `int(total)` and `int(19.99 * 100)`."""
    was = call.args[0].value if call.name == "int" and len(call.args) == 1 else None
    if not isinstance(was, float | Decimal) or round(was) == call.result or call.args[0].is_literal:
        return NO_FACTS
    sums = [fact.column for fact in call.args[0].facts if isinstance(fact, Used) and fact.added]
    if not (any(map(is_amount, sums)) or abs(float(was) - round(was)) < 1e-6):
        return NO_FACTS
    return frozenset({Concern(Operation("conversion", 1, 1), wording.figure_truncated([float(was)]))})


def _tested_no_rows(call: Call) -> Facts:
    if call.name in ("le", "issubset") and call.on and isinstance(call.on.value, set | frozenset):
        return frozenset({vacuous()} if not call.on.value and has_mark(call.on.facts, "no rows") else ())
    if call.name not in ("all", "any") or len(call.args) != 1 or call.returned or call.args[0].is_literal:
        return NO_FACTS
    return frozenset({vacuous()}) if has_mark(call.args[0].facts, "no rows") else NO_FACTS
