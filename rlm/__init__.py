"""An agent runtime for exact answers from data too large for a prompt.

Names are imported on first use, so that `rlm --help` and the kernel's guest start quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from contextfields import ContextField as ContextField
    from contextfields import Table as Table
    from rlm.agent import Agent as Agent
    from rlm.databases.address import Database as Database
    from rlm.errors import CellFailed as CellFailed
    from rlm.errors import InputError as InputError
    from rlm.errors import RLMError as RLMError
    from rlm.errors import RunIncomplete as RunIncomplete
    from rlm.errors import StoreError as StoreError
    from rlm.models.spec import Model as Model
    from rlm.options.context_policy import ContextPolicy as ContextPolicy
    from rlm.options.inputs import Remote as Remote
    from rlm.options.limits import Limits as Limits
    from rlm.options.mcp_servers import MCP as MCP
    from rlm.options.tools import tool as tool
    from rlm.session import Session as Session
    from rlm.store.memory import Memory as Memory
    from rlm.tuning.tasks import Task as Task
    from rlm.views.pending import Pending as Pending
    from rlm.views.result import Result as Result
    from rlm_kernels.remote.address import JupyterServer as JupyterServer
    from rlm_kernels.sandbox import Sandbox as Sandbox


_HOMES = {
    "contextfields": ("ContextField", "Table"),
    "rlm.agent": ("Agent",),
    "rlm.databases.address": ("Database",),
    "rlm.options.inputs": ("Remote",),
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


def load_ipython_extension(shell: object) -> None:
    """`%load_ext rlm` adds the cell magic `%%rlm`."""
    from rlm.notebook.magics import register

    register(shell)


if not TYPE_CHECKING:  # Or a type checker would accept any misspelt name.
    __all__ = sorted(name for names in _HOMES.values() for name in names)

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(home), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __all__
