"""The facts of how a run ended. The report is drawn from them, and `Result` adds the typed output."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from rlm.events import Status
from rlm.presentation.jsonable import as_json
from rlm.store.journal import Events
from rlm.views.actions import Action
from rlm.views.artifacts import Artifact
from rlm.views.pending import Pending
from rlm.views.row_flow import RowFlow
from rlm.views.steps import Step
from rlm.views.usage import Usage

if TYPE_CHECKING:
    from rlm.views.evidence import Evidence


@dataclass(frozen=True, kw_only=True, eq=False)
class RunOutcome:
    """The fields of a `Result`, whose docstring says what each holds."""

    status: Status
    reason: str
    candidate: Any = field(repr=False)
    steps: list[Step] = field(repr=False)
    usage: Usage
    warnings: list[str]
    load_notes: Mapping[str, tuple[str, ...]] = field(repr=False)
    artifacts: list[Artifact] = field(default_factory=list)
    pending: Pending | None = None
    actions: list[Action] = field(default_factory=list, repr=False)
    evidence: list[Evidence] = field(default_factory=list, repr=False)
    row_flow: list[RowFlow] = field(default_factory=list, repr=False)
    session_id: str
    _events: Events = field(repr=False)
    _run: int = field(repr=False)

    @property
    def answered(self) -> bool:
        """Whether there is an `output`."""
        return self.status in ("completed", "uncertain")

    def to_dict(self) -> dict[str, Any]:
        """The result as ordinary JSON values, the way `rlm run --json` prints it."""
        fields = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        data: dict[str, Any] = as_json(fields)
        return {"status": self.status, "output": data["candidate"] if self.answered else None, **data}


def other_warnings(outcome: RunOutcome) -> list[str]:
    """The warnings that the run's `reason` does not repeat."""
    return [warning for warning in outcome.warnings if warning not in outcome.reason]
