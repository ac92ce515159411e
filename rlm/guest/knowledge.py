"""The kernel's side of `discover`. A skill's code runs here, never on the host."""

import linecache
import sys
import types
from typing import Any

from rlm_kernels.guest import host, service

_MARK = "__skill_file__"


class _Found(dict[str, Any]):
    """The model is shown the texts anyway, so printing this lists only their names."""

    def __repr__(self) -> str:
        return f"<loaded: {', '.join(self) or 'nothing'}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def discover(skills: Any = None, tools: Any = None) -> dict[str, Any]:
    reply = host.call("discover", skills=skills, tools=tools)
    for path, (name, source) in reply["modules"].items():
        _bind(name, _module(name, path, source))
    return _Found(reply["found"])


def _module(name: str, path: str, source: str) -> types.ModuleType:
    module = types.ModuleType(f"skill_{name}")
    setattr(module, _MARK, path)
    label = f"<skill {path}>"
    linecache.cache[label] = (len(source), None, source.splitlines(keepends=True), label)
    # Listed only while it runs, as dataclasses need. Unlisted, a snapshot stores it by value.
    sys.modules[module.__name__] = module
    try:
        exec(compile(source, label, "exec", dont_inherit=True), vars(module))
    finally:
        del sys.modules[module.__name__]
    return module


def _bind(name: str, module: types.ModuleType) -> None:
    values, free = service.current().namespace.values, name
    while free in values and getattr(values[free], _MARK, None) != getattr(module, _MARK):
        free += "_skill"
    if free != name:
        print(f"The name `{name}` is taken, so the skill's module is `{free}`.")
    values[free] = module
