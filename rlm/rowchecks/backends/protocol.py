"""What the tracer asks of a backend, which knows what one library's operations do to rows.

A backend's class must be cheap to import and to ask. It imports its library only for a call that it has
claimed, or a value that it owns.
"""

from collections.abc import Container
from types import FrameType
from typing import Any, Protocol

from rlm.rowchecks.calls import Call
from rlm.rowchecks.traces import Facts, Trace, TracedValue


class Backend(Protocol):
    def claims(self, call: Call) -> bool:
        """Whether this call, which has returned, is one of its library's operations."""

    def trace_of(self, call: Call, frame: FrameType) -> Trace:
        """Apply the rule for a call that it has claimed, and run the checks."""


class TableBackend(Backend, Protocol):
    """A backend whose library also has values that hold rows, such as frames and columns."""

    accessors: Container[str]
    """The attributes, such as `loc`, that are only a way to reach the table itself."""

    def owns(self, value: object) -> bool:
        """Whether this is one of those values."""

    def adopt(self, value: Any, name: str, facts: Facts, within: TracedValue | None = None) -> TracedValue:
        """Give a first trace to a table that no watched operation made. It may be a part of `within`."""

    def as_method(self, call: Call) -> Call:
        """The one form of a call that has several, so that `pd.merge(a, b)` is `a.merge(b)`."""

    def prepare(self, call: Call) -> None:
        """Get ready for a method that is about to run, and set `call.writes` if it will change its table."""

    def attribute(self, table: TracedValue, name: str, value: Any) -> Trace:
        """The trace of the value that `table.name` gave."""

    def split(self, table: TracedValue) -> Facts | None:
        """The facts of a loop that gets the table in groups, or None if a loop gets its plain values."""

    def frozen(self, table: Any) -> Any:
        """The table as it is now, out of reach of later writes."""

    def assigned(self, holder: TracedValue, key: TracedValue, given: TracedValue, *, adds: bool) -> None:
        """Follow `holder[key] = given`, or with `adds` a `+=`. A freed holder's value is None."""

    def changed(self, call: Call, table: TracedValue) -> None:
        """Follow a method that wrote to `table`, whose value is None if it has been freed."""

    def close(self) -> None:
        """Undo whatever `prepare` left behind, at the end of a step."""
