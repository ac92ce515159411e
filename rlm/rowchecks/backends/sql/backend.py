"""The backend for `sql(query)`."""

import warnings
from collections.abc import Callable
from types import FrameType
from typing import Any

from contextfields.support.kinds import is_a
from rlm.rowchecks.calls import Call
from rlm.rowchecks.traces import Trace, TracedValue


class SqlBackend:
    """Follows queries, which read frames and give one. `traced` finds a frame's trace."""

    def __init__(self, traced: Callable[[Any, str], TracedValue]) -> None:
        self._traced = traced

    def claims(self, call: Call) -> bool:
        return call.role == "sql" or (call.name == "sql" and call.library == "contextfields")

    def trace_of(self, call: Call, frame: FrameType) -> Trace:
        from rlm.rowchecks.backends.sql import rules  # It imports a parser, which other steps do not need.

        given = call.option(1, "namespace")
        variables = {
            name: value
            for name, value in ({**frame.f_globals, **frame.f_locals} if given is None else given).items()
            # Looking at a live database's table would query it once more.
            if not is_a(value, "contextfields.values.live_database", "LiveDatabase")
        }
        with warnings.catch_warnings(action="ignore"):
            return rules.trace_of(call, variables, self._traced)
