"""What `optimize` found, and the file that holds it."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path

from rlm.errors import InputError
from rlm.options.instructions import write_instructions


@dataclass(frozen=True, kw_only=True)
class Tuned:
    instructions: str
    """The best on the held-out tasks. They are the agent's own, unless others scored strictly higher."""
    baseline: float
    """The mean held-out score of the agent's own instructions."""
    score: float
    held_out: int
    """How many tasks those two means are over."""
    runs: int
    dollars: float | None
    """For runs and reflections. None if a price is unknown."""
    reason: str
    """Why it stopped."""
    candidates: dict[str, float] = field(repr=False)
    """Every text that got as far as the held-out tasks, with its score."""

    @property
    def improved(self) -> bool:
        return self.score > self.baseline

    def save(self, path: str | os.PathLike[str]) -> Path:
        """As Markdown, which `Agent(instructions=Path(...))` loads."""
        figures = {name: getattr(self, name) for name in ("baseline", "score", "held_out", "runs")}
        path = Path(path).expanduser()
        try:
            write_instructions(path, self.instructions, figures)
        except OSError as error:
            raise InputError(f"The instructions cannot be saved to {path}: {error}") from error
        return path
