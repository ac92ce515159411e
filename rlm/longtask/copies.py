"""The settings of a kernel that only looks at a copy of a run's variables."""

from __future__ import annotations

from rlm.engine import children
from rlm.engine.run import Run
from rlm.settings import Settings


def without_actions(run: Run, **options: object) -> Settings:
    """No tools at all, since one that is not marked as having an effect may still have one."""
    return children.inherited(run, tools=(), memory=None, cluster=None, protocol="off", **options)
