"""Old paths of the modules whose classes users hold, so that imports and pickles go on working."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "rlm.batches": "rlm.sessions.batches",
    "rlm.cluster.options": "rlm.options.inputs",
    "rlm.context.policy": "rlm.options.context_policy",
    "rlm.delivery.actions": "rlm.views.actions",
    "rlm.delivery.artifacts": "rlm.views.artifacts",
    "rlm.delivery.detaching": "rlm.sessions.detaching",
    "rlm.delivery.pending": "rlm.views.pending",
    "rlm.knowledge.memory": "rlm.store.memory",
    "rlm.knowledge.servers": "rlm.options.mcp_servers",
    "rlm.limits": "rlm.options.limits",
    "rlm.longtask.evidence": "rlm.views.evidence",
    "rlm.result": "rlm.views.result",
    "rlm.steps": "rlm.views.steps",
    "rlm.telemetry.stream": "rlm.sessions.stream",
    "rlm.tools": "rlm.options.tools",
    "rlm.usage": "rlm.views.usage",
}
_FOLDERS = ("rlm.delivery", "rlm.knowledge", "rlm.longtask")


class Finder:
    """The import system asks it last, and so only for what is not on disk."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name in MOVED or name in _FOLDERS:
            return ModuleSpec(name, self, is_package=name in _FOLDERS)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ in MOVED:
            sys.modules[module.__name__] = import_module(MOVED[module.__name__])
