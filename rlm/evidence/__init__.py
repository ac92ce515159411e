"""A run's evidence: exports to hand over, and a re-run that needs no model."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rlm.evidence.exporting import export
    from rlm.evidence.replay import Replay
    from rlm.evidence.rerunning import rerun
    from rlm.evidence.verifying import Verification, verify

__all__ = ["Replay", "Verification", "export", "rerun", "verify"]

_HOMES = {
    "Replay": "replay",
    "Verification": "verifying",
    "export": "exporting",
    "rerun": "rerunning",
    "verify": "verifying",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
