"""What steps set in libraries and in the process, and that decides later values: seeds, options and the like.

The names in `_SETTINGS` are part of the stored format.
"""

import base64
import contextlib
import importlib
import locale
import os
import pickle
import sys
import time
import warnings
from collections.abc import Callable, Mapping
from operator import methodcaller
from pathlib import Path
from typing import Any, NamedTuple

from rlm_kernels.guest.output import displays


class _Setting(NamedTuple):
    """How to get and set one setting of a module.

    Both functions are given the module, and a module that is not imported has no setting to save.
    """

    module: str
    get: Callable[[Any], Any]
    set: Callable[[Any, Any], object]


class _Beginning(NamedTuple):
    folder: Path
    paths: list[str]
    environment: dict[bytes, bytes]
    filters: list[Any]
    settings: dict[str, object]


_began: _Beginning


def _setter(function: str, *arguments: object) -> Callable[[Any, Any], object]:
    return lambda module, value: getattr(module, function)(*arguments, value)


def _by_functions(module: str, getter: str, setter: str) -> _Setting:
    return _Setting(module, methodcaller(getter), _setter(setter))


def _changed_options(config: Any) -> dict[str, object]:
    """The pandas options that differ from their defaults, of which pandas has no public list."""
    changed: dict[str, object] = {}
    for key, option in config._registered_options.items():
        value = config._global_config
        for part in key.split("."):
            value = value[part]
        if value is not option.defval and value is not displays.FLOAT_FORMAT:
            changed[key] = value if isinstance(value, str | int | float | None) else _NOT_PLAIN
    return changed


def _set_options(config: Any, options: Mapping[str, object]) -> None:
    displays.configure_pandas()
    for key, value in options.items():
        if value != _NOT_PLAIN and config.get_option(key) != value:
            config.set_option(key, value)


def _set_environment(_: object, changes: Mapping[str, str | None]) -> None:
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    time.tzset()


def _environment_changes(_: object) -> dict[str, str | None]:
    """The environment variables that have changed since the kernel began.

    A new kernel may be given another environment, so only those are kept.
    """
    differing = {os.fsdecode(name) for name, _ in os.environb.items() ^ _began.environment.items()}
    return {name: os.environ.get(name) for name in sorted(differing)}


def _folder(_: object) -> str:
    """The working directory, relative to where the kernel began, since a session's folder may be moved or
    copied.
    """
    return os.path.relpath(Path.cwd(), _began.folder)


def _new_paths(_: object) -> list[tuple[int, str]]:
    return [(at, path) for at, path in enumerate(sys.path) if path not in _began.paths]


def _add_paths(_: object, paths: list[tuple[int, str]]) -> None:
    for at, path in paths:
        sys.path.insert(at, path)


def _changed_styles(matplotlib: Any) -> dict[str, object]:
    usual = dict(dict.items(matplotlib.rcParamsOrig))  # A plain look-up of the backend would choose one.
    changed = (pair for pair in dict.items(matplotlib.rcParams) if usual.get(pair[0]) is not pair[1])
    return {key: value for key, value in changed if key not in ("backend", "backend_fallback", "interactive")}


def _new_filters(_: object) -> list[Any]:
    """The warning filters that were added, if one of them turns warnings into errors.

    Others decide no value.
    """
    added = [rule for rule in warnings.filters if rule not in _began.filters]
    return added if any(action == "error" for action, *_ in added) else []


def _add_filters(_: object, rules: list[Any]) -> None:
    for action, message, category, module, line in reversed(rules):
        patterns = (getattr(pattern, "pattern", pattern) or "" for pattern in (message, module))
        warnings.filterwarnings(action, next(patterns), category, next(patterns), line)


_NOT_PLAIN = ("not plain",)
_SETTINGS = {
    "random": _by_functions("random", "getstate", "setstate"),
    "numpy.random": _Setting("numpy.random", methodcaller("get_state", legacy=False), _setter("set_state")),
    "pandas options": _Setting("pandas._config.config", _changed_options, _set_options),
    "os.environ": _Setting("os", _environment_changes, _set_environment),
    "the working folder": _Setting("os", _folder, lambda _, path: os.chdir(_began.folder / path)),
    "sys.path": _Setting("sys", _new_paths, _add_paths),
    "the recursion limit": _by_functions("sys", "getrecursionlimit", "setrecursionlimit"),
    "the limit on digits": _by_functions("sys", "get_int_max_str_digits", "set_int_max_str_digits"),
    "the locale": _Setting(
        "locale", methodcaller("setlocale", locale.LC_ALL), _setter("setlocale", locale.LC_ALL)
    ),
    "the first weekday": _by_functions("calendar", "firstweekday", "setfirstweekday"),
    "the limit on CSV fields": _by_functions("csv", "field_size_limit", "field_size_limit"),
    "matplotlib's styles": _Setting(
        "matplotlib", _changed_styles, lambda plots, new: plots.rcParams.update(new)
    ),
    "warning filters": _Setting("warnings", _new_filters, _add_filters),
}


def begin() -> None:
    """Note how a new kernel is set. Only what differs from that is stored."""
    global _began
    _began = _Beginning(Path.cwd(), list(sys.path), dict(os.environb), list(warnings.filters), {})
    _began.settings.update(_current())
    _began.settings.pop("numpy.random", None)  # It holds an array, which does not compare plainly.


def _current() -> dict[str, object]:
    found = {}
    for name, setting in _SETTINGS.items():
        if module := sys.modules.get(setting.module):
            with contextlib.suppress(Exception):  # Such as a working folder that a step has deleted.
                found[name] = setting.get(module)
    return found


def stored() -> dict[str, str]:
    """The settings that differ from a new kernel's, as JSON for a snapshot."""
    return {name: _as_text(value) for name, value in _current().items() if value != _began.settings.get(name)}


def _as_text(value: object) -> str:
    """A value's pickle as text. It is empty for what cannot be pickled, which a restore then names."""
    with contextlib.suppress(Exception):
        return base64.b64encode(pickle.dumps(value)).decode()
    return ""


def restore(settings: Mapping[str, str]) -> list[str]:
    """Applies stored settings, and returns notes on those that did not come back."""
    lost = set(settings)
    for name, text in settings.items():
        with contextlib.suppress(Exception):
            setting, value = _SETTINGS[name], pickle.loads(base64.b64decode(text))
            setting.set(importlib.import_module(setting.module), value)
            lost.remove(name)
            if name == "pandas options":
                lost.update(key for key, option in value.items() if option == _NOT_PLAIN)
    return [f"These are back at their defaults: {', '.join(sorted(lost))}."] if lost else []
