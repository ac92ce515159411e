"""A run's evidence: exports to hand over, and a re-run that needs no model."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rlm.evidence.exports.export import export
    from rlm.evidence.exports.runtime import Replay
    from rlm.evidence.reruns.rerun import rerun
    from rlm.evidence.verification.verify import Verification, verify

__all__ = ["Replay", "Verification", "export", "rerun", "verify"]

_HOMES = {
    "Replay": "exports.runtime",
    "Verification": "verification.verify",
    "export": "exports.export",
    "rerun": "reruns.rerun",
    "verify": "verification.verify",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
