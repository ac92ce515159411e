"""What `optimize` found, and the file that holds it."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path

from rlm.errors import InputError
from rlm.knowledge import files

FORMAT = 1
_NAME = "rlm-instructions"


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
        front = files.as_yaml({"format": f"{_NAME}/{FORMAT}", **figures})
        path = Path(path).expanduser()
        try:
            files.replace_text(path, f"---\n{front}---\n{self.instructions}\n")
        except OSError as error:
            raise InputError(f"The instructions cannot be saved to {path}: {error}") from error
        return path


def read_instructions(path: os.PathLike[str]) -> str:
    """From a file that `Tuned.save` wrote, or from any text file."""
    try:
        text = files.read_text(Path(path).expanduser())
        front, body = files.split_front_matter(text)
        if front is None or _NAME not in front:
            return text.strip()
        fields = files.parse_yaml(front, first_line=2)
        files.require_format(fields.get("format") if isinstance(fields, dict) else None, _NAME, FORMAT)
        return body.strip()
    except (ValueError, OSError) as error:
        raise InputError(f"The instructions in {path} cannot be read: {error}.") from None
