"""`check`. Only the kernel can see which expression gave a condition, and what it read."""

import ast
import builtins
import dataclasses
import functools
import itertools
import linecache
import sys
from collections.abc import Callable, Iterator
from types import FrameType, ModuleType
from typing import Any

from rlm.guest.checking_conditions import Condition, read_condition
from rlm_kernels import pickles
from rlm_kernels.guest import host, service
from rlm_kernels.guest.namespace import names_in
from rlm_kernels.guest.snapshots.pickling import SnapshotPickler

_INERT_MODULES = frozenset({"math", "cmath", "decimal", "fractions", "operator", "numpy"})
_BUILTINS_WITH_DATA = frozenset({"open", "eval", "globals", "locals", "vars", "dir", "__import__"})

_as_read: dict[int, dict[str, object]] = {}
"""The state of what each check of the current step read, by the check's number."""


class Check:
    """check(claim, condition) records whether an expression over the data bears out a claim."""

    def __call__(self, claim: str, condition: object) -> bool:
        if not isinstance(claim, str) or not claim.strip():
            raise TypeError('check() takes a claim and then a condition, as in check("It balances", a == b).')
        passed = _as_bool(condition() if callable(condition) else condition)
        found = _condition_at(sys._getframe(1), callable(condition))
        reads = _variables(found.names)
        repeatable = bool(found.text) and not (found.in_loop or found.in_function)
        number = host.call("check", claim, found.text, passed, reads, found.constant, repeatable)
        _as_read[number] = {name: _state(name) for name in reads}
        outcome = "is no evidence, as its condition is constant" if found.constant else "passed"
        print(f"Check {outcome if passed or found.constant else 'FAILED'}: {claim}")
        return passed

    def rerun(self) -> None:
        """After this step, run the passed checks again in a new kernel, on a copy of the variables."""
        host.call("_rerun_checks")

    def __repr__(self) -> str:
        return "<kernel function check>"

    def __reduce__(self) -> tuple[Any, ...]:
        return pickles.rebuild, ("given", "check")


check = Check()


def changed_since_checks() -> list[tuple[int, list[str]]]:
    """What the rest of the step changed that each check had read.

    The host asks this after a step, since the step's own report cannot say what came before a check.
    """
    state = functools.cache(_state)
    checks = list(_as_read.items())
    _as_read.clear()
    return [(number, [name for name, was in read.items() if state(name) != was]) for number, read in checks]


def _as_bool(value: object) -> bool:
    numpy = sys.modules.get("numpy")
    if isinstance(value, bool) or (numpy and isinstance(value, numpy.bool_)):
        return bool(value)
    advice = "Compare it with what you expect."
    if isinstance(value, str):
        advice = "Write the expression without quotes."
    elif getattr(value, "ndim", 0):
        advice = "Use .all() or .any()."
    raise TypeError(f"A check's condition must be True or False, not a {type(value).__name__}. {advice}")


def _condition_at(frame: FrameType, is_function: bool) -> Condition:
    tree, call = _running(frame)
    given = _argument(call) if isinstance(call, ast.Call) else None
    if given is None:  # Its source went with an earlier kernel, or it was called in some roundabout way.
        found = Condition("", frozenset(names_in(frame.f_code)), in_function=True)
    else:
        found = read_condition(tree, given, _is_inert)
        if is_function and isinstance(given, ast.Name | ast.Attribute) and found.text == ast.unparse(given):
            found = dataclasses.replace(found, text=f"{found.text}()")
    if found.in_function:
        found = dataclasses.replace(found, names=found.names.union(*_names_of_callers(frame)))
    return found


def _names_of_callers(inner: FrameType) -> Iterator[frozenset[str]]:
    frame = inner.f_back
    while frame:
        if frame.f_code.co_filename.startswith("<step"):
            tree, call = _running(frame)
            yield read_condition(tree, call, _is_inert).names if call else frozenset()
        frame = frame.f_back


def _running(frame: FrameType) -> tuple[ast.Module, ast.expr | None]:
    """The code of `frame`, and the call in it that is under way."""
    tree = _parsed("".join(linecache.getlines(frame.f_code.co_filename)))
    _, line, _, column = next(itertools.islice(frame.f_code.co_positions(), frame.f_lasti // 2, None))
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    return tree, next(
        (call for call in calls if (call.end_lineno, call.end_col_offset) == (line, column)), None
    )


@functools.lru_cache(maxsize=8)
def _parsed(source: str) -> ast.Module:
    return service.current().parse(source, "<check>")


def _argument(call: ast.Call) -> ast.expr | None:
    named = [keyword.value for keyword in call.keywords if keyword.arg == "condition"]
    is_plain = len(call.args) == 2 and not any(isinstance(given, ast.Starred) for given in call.args)
    return named[0] if named else call.args[1] if is_plain else None


def _is_inert(name: str) -> bool:
    values = service.current().namespace.values
    if name not in values:
        return hasattr(builtins, name) and name not in _BUILTINS_WITH_DATA
    if isinstance(value := values[name], ModuleType):
        return value.__name__ in _INERT_MODULES
    return callable(value) and getattr(value, "__module__", None) in _INERT_MODULES


def _variables(names: frozenset[str]) -> list[str]:
    namespace = service.current().namespace
    return [name for name in namespace.reads(names) if not isinstance(namespace.values[name], ModuleType)]


def _state(name: str) -> object:
    """A fingerprint that is equal for an unchanged variable, by the same test that snapshots use."""
    guest = service.current()
    if name not in (values := guest.namespace.values):
        return None
    pickler: Callable[..., SnapshotPickler] = functools.partial(SnapshotPickler, values)
    try:
        return pickles.pack(values[name], guest.blobs.namer(), pickler).parcel
    except Exception:
        return id(values[name])
