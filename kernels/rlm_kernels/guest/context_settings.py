"""Settings that live in context variables, such as the decimal context and `np.seterr`."""

import contextlib
import contextvars
import decimal
import sys
from collections.abc import Iterator, Mapping
from typing import Any

_DECIMAL_FIELDS = ("prec", "rounding", "Emin", "Emax", "capitals", "clamp")
_NUMPY_ERRORS = {"divide": "warn", "over": "warn", "under": "ignore", "invalid": "warn"}
_SAVED = ("current_context", "decimal_context", "numpy.ufunc.extobj")
"""The names of the context variables behind the decimal context and `np.seterr`."""

_set_by_steps: set[str] = set()


def adopt(context: contextvars.Context) -> None:
    """Take over what was set in a copy of the current context."""
    for variable, value in context.items():
        variable.set(value)


@contextlib.contextmanager
def watched() -> Iterator[None]:
    """Note the other variables that a step sets. Nothing could find them again in a new kernel."""
    before = contextvars.copy_context()
    try:
        yield
    finally:
        for variable, value in contextvars.copy_context().items():
            if before.get(variable, _default(variable)) is not value and variable.name not in _SAVED:
                _set_by_steps.add(variable.name)


def _default(variable: contextvars.ContextVar[Any]) -> object:
    return contextvars.Context().run(variable.get, None)


def stored() -> dict[str, Any]:
    """The settings that differ from a new kernel's, as JSON for a snapshot."""
    settings: dict[str, Any] = {"lost": sorted(_set_by_steps)} if _set_by_steps else {}
    if (rules := _decimal_rules(decimal.getcontext())) != _decimal_rules(decimal.Context()):
        settings["decimal"] = rules
    if (numpy := sys.modules.get("numpy")) and numpy.geterr() != _NUMPY_ERRORS:
        settings["numpy"] = numpy.geterr()
    return settings


def _decimal_rules(context: decimal.Context) -> dict[str, Any]:
    traps = sorted(signal.__name__ for signal, is_on in context.traps.items() if is_on)
    return {name: getattr(context, name) for name in _DECIMAL_FIELDS} | {"traps": traps}


def restore(settings: Mapping[str, Any]) -> list[str]:
    """Applies stored settings, and returns notes on those that did not come back."""
    lost = list(settings.get("lost", ()))
    if rules := settings.get("decimal"):
        context = decimal.getcontext()  # Set in place, since a variable may hold it.
        for name in _DECIMAL_FIELDS:
            setattr(context, name, rules[name])
        context.traps = {signal: signal.__name__ in rules["traps"] for signal in context.traps}
    if modes := settings.get("numpy"):
        import numpy as np

        np.seterr(**{error: mode for error, mode in modes.items() if mode not in ("call", "log")})
        if {"call", "log"} & set(modes.values()):
            lost.append("np.seterrcall")
    return [f"These settings are back at their defaults: {', '.join(lost)}."] if lost else []
