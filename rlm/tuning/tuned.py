"""What `optimize` found, and the file that holds it."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from rlm.errors import InputError
from rlm.options.instructions import write_instructions


@dataclass(frozen=True, kw_only=True)
class Tuned:
    """What `Agent.optimize` found.

    Attributes:
        instructions: The best on the held-out tasks. They are the agent's own, unless others scored strictly
            higher.
        baseline: The mean held-out score of the agent's own instructions.
        held_out: How many tasks those two means are over.
        dollars: For runs and reflections. None if a price is unknown.
        reason: Why it stopped.
        candidates: Every text that got as far as the held-out tasks, with its score.
    """

    instructions: str
    baseline: float
    score: float
    held_out: int
    runs: int
    dollars: float | None
    reason: str
    candidates: dict[str, float] = field(repr=False)

    @property
    def improved(self) -> bool:
        """Whether the instructions beat the agent's own on the held-out tasks."""
        return self.score > self.baseline

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Saves the instructions as Markdown, which `Agent(instructions=Path(...))` loads."""
        figures = {name: getattr(self, name) for name in ("baseline", "score", "held_out", "runs")}
        path = Path(path).expanduser()
        try:
            write_instructions(path, self.instructions, figures)
        except OSError as error:
            raise InputError(f"The instructions cannot be saved to {path}: {error}") from error
        return path
