"""What every event has."""

from __future__ import annotations

import re
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

KINDS: dict[str, type[Event]] = {}


class Event(BaseModel):
    """One entry of a session's journal.

    `type` is the class name in snake case. Both it and the field names are stored, so neither may
    change, and a new field needs a default.
    """

    model_config = ConfigDict(frozen=True, defer_build=True)

    type: ClassVar[str]
    seq: int = 0
    """The position in the journal, from 1."""
    time: float = 0.0
    session_id: str = ""
    run: int = 0
    """The run that was the latest at the time; 0 before the first."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.type = re.sub(r"(?<!^)(?=[A-Z])", "_", cls.__name__).lower()
        if KINDS.setdefault(cls.type, cls) is not cls:
            raise TypeError(f"There is already an event named {cls.__name__}.")

    def to_dict(self) -> dict[str, Any]:
        """The event as a dict that is ready for `json.dumps`."""
        return {"type": self.type, **self.model_dump()}


class Record(BaseModel):
    """A part of an event."""

    model_config = ConfigDict(frozen=True, defer_build=True)
