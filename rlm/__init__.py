"""An agent runtime for exact answers from data too large for a prompt.

Names are imported on first use, so that `rlm --help` and the kernel's guest start quickly.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

from rlm import _moved

if TYPE_CHECKING:
    from contextfields import ContextField, Table
    from rlm.agent import Agent
    from rlm.errors import CellFailed, InputError, RLMError, RunIncomplete, StoreError
    from rlm.models.spec import Model
    from rlm.options.context_policy import ContextPolicy
    from rlm.options.limits import Limits
    from rlm.options.mcp_servers import MCP
    from rlm.options.remote import Remote
    from rlm.options.tools import tool
    from rlm.session import Session
    from rlm.store.memory import Memory
    from rlm.tuning.tasks import Task
    from rlm.views.pending import Pending
    from rlm.views.result import Result
    from rlm_kernels.remote.address import JupyterServer
    from rlm_kernels.sandbox import Sandbox

__all__ = [
    "MCP",
    "Agent",
    "CellFailed",
    "ContextField",
    "ContextPolicy",
    "InputError",
    "JupyterServer",
    "Limits",
    "Memory",
    "Model",
    "Pending",
    "RLMError",
    "Remote",
    "Result",
    "RunIncomplete",
    "Sandbox",
    "Session",
    "StoreError",
    "Table",
    "Task",
    "tool",
]

_HOMES = {
    "contextfields": ("ContextField", "Table"),
    "rlm.agent": ("Agent",),
    "rlm.options.remote": ("Remote",),
    "rlm.options.context_policy": ("ContextPolicy",),
    "rlm.views.pending": ("Pending",),
    "rlm.errors": ("CellFailed", "InputError", "RLMError", "RunIncomplete", "StoreError"),
    "rlm.store.memory": ("Memory",),
    "rlm.options.mcp_servers": ("MCP",),
    "rlm.options.limits": ("Limits",),
    "rlm.models.spec": ("Model",),
    "rlm.views.result": ("Result",),
    "rlm.session": ("Session",),
    "rlm.options.tools": ("tool",),
    "rlm.tuning.tasks": ("Task",),
    "rlm_kernels.remote.address": ("JupyterServer",),
    "rlm_kernels.sandbox": ("Sandbox",),
}

sys.meta_path.append(_moved.Finder())


def load_ipython_extension(shell: object) -> None:
    """`%load_ext rlm` adds the cell magic `%%rlm`."""
    from rlm.notebook.magics import register

    register(shell)


if not TYPE_CHECKING:  # Or a type checker would accept any misspelt name.

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(home), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __all__
