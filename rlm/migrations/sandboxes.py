"""Contains the sessions that earlier releases ran without a sandbox because bubblewrap was missing.

Nobody chose that, so such a session is opened in the sandbox that a new one would get.
"""

import dataclasses

from rlm.events import SessionStarted
from rlm_kernels.sandbox import Sandbox

NOW_CONTAINED = (
    "This session began without a sandbox, and now runs in one. If its steps need other files or the "
    "network, resume it with RLM_SANDBOX=off."
)


def fell_back_to_no_sandbox(started: SessionStarted) -> bool:
    """Whether the session's kernel was local and had no sandbox, though its user had not opted out."""
    is_remote = isinstance(started.settings.get("kernel"), dict)
    return started.sandbox is None and started.settings["sandbox"] == "auto" and not is_remote


def adapted(sandbox: Sandbox | None, started: SessionStarted) -> Sandbox | None:
    """Opens the network of such a session's new sandbox, if the session works on a cluster."""
    if sandbox and started.settings.get("cluster"):
        return dataclasses.replace(sandbox, network=True)
    return sandbox
