"""Objects that a library keeps for itself. A variable that holds one gets that same one back, not a copy.

Their state is saved with the settings. The names here are part of the stored format.
"""

import decimal
import importlib
import sys
from collections.abc import Callable
from typing import Any

_FINDERS: dict[str, Callable[[Any], object]] = {
    "decimal": lambda _: decimal.getcontext(),
    "random": lambda module: module.sample.__self__,
    "numpy.random": lambda module: module.choice.__self__,
}
CLASS_NAMES = frozenset({"Context", "Random", "RandomState"})


def name_of(value: object) -> str | None:
    loaded = (name for name in _FINDERS if name in sys.modules)
    return next((name for name in loaded if find(name) is value), None)


def find(name: str) -> object:
    return _FINDERS[name](importlib.import_module(name))
