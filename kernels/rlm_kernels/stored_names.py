"""The names under which a pickle holds our own classes and functions, so that their modules may move.

A public one is stored by its public name, such as `contextfields:load`. Any other that a variable can hold is
stored by its key in `LOCATIONS`.
"""

import pkgutil
import sys
from typing import Any

PACKAGES = ("contextfields", "rlm", "rlm_kernels")
LOCATIONS = {
    "CodecError": "rlm_kernels.errors:CodecError",
    "Corpus": "contextfields.values.corpus:Corpus",
    "Database": "contextfields.values.database:DatabaseTables",
    "Document": "contextfields.values.document:Document",
    "Doubt": "contextfields.notes:Doubt",
    "Failed": "rlm_kernels.guest.failed:Failed",
    "HostCallError": "rlm_kernels.errors:HostCallError",
    "Inputs": "rlm_kernels.guest.namespace:Inputs",
    "JupyterServer": "rlm_kernels.remote.address:JupyterServer",
    "KernelFunction": "rlm_kernels.guest.namespace:KernelFunction",
    "LiveDatabase": "contextfields.values.live_database:LiveDatabase",
    "Loaded": "contextfields.loaded:Loaded",
    "RLMError": "contextfields.errors:RLMError",
    "Sandbox": "rlm_kernels.sandbox:Sandbox",
    "SourceFile": "contextfields.loaded:SourceFile",
    "SourceRows": "contextfields.loaded:SourceRows",
    "TableSet": "contextfields.values.table_set:TableSet",
    "input": "rlm_kernels.guest.steps:_no_keyboard",
}
"""Where each class or function is defined today. The keys are part of the stored format, and never change."""

_KEYS = {location: key for key, location in LOCATIONS.items()}


def name_of(definition: Any) -> str | None:
    """The stored name of a class, a function or a method. None if it is to be stored as usual."""
    module = str(definition.__module__)
    if module.partition(".")[0] not in PACKAGES:
        return None
    outer, dot, inner = definition.__qualname__.partition(".")
    name = _KEYS.get(f"{module}:{outer}") or _public_name(module, outer)
    return name + dot + inner if name and _is_found(name + dot + inner, definition) else None


def find(name: str) -> Any:
    """The class, function or method that has this stored name."""
    key, dot, method = name.partition(".")
    return pkgutil.resolve_name(LOCATIONS[key] + dot + method if key in LOCATIONS else name)


def _public_name(module: str, name: str) -> str | None:
    """`package:name` for the outermost package around `module` that exports such a name."""
    parts = module.split(".")
    packages = (".".join(parts[:depth]) for depth in range(1, len(parts)))
    exporting = (package for package in packages if name in getattr(sys.modules.get(package), "__all__", ()))
    return next((f"{package}:{name}" for package in exporting), None)


def _is_found(name: str, definition: Any) -> bool:
    """Whether the name leads to this very definition, and not to a namesake or nowhere."""
    return "<" not in name and find(name) is definition
