"""Everything that an optimisation has paid for, as JSON lines.

gepa's search is seeded, so replaying it against this record resumes it. gepa's own saved state is a
pickle, and would lose the runs of an unfinished round.
"""

import json
import os
from pathlib import Path
from typing import Annotated, BinaryIO, Literal

from pydantic import BaseModel, Field, TypeAdapter

from rlm.errors import InputError
from rlm.support.files import lock, require_format

FORMAT = 1
_NAME = "rlm-optimize"


class Attempt(BaseModel):
    type: Literal["run"] = "run"
    instructions: str
    task: int
    score: float
    report: str = ""
    """The run as the reflection reads it. Empty for a held-out task."""
    dollars: float | None = None


class Reflection(BaseModel):
    type: Literal["reflection"] = "reflection"
    key: str
    reply: str
    dollars: float | None = None


_ENTRY: TypeAdapter[Attempt | Reflection] = TypeAdapter(
    Annotated[Attempt | Reflection, Field(discriminator="type")]
)


class TuningLog:
    def __init__(self, path: Path | None, identity: str, metric: str = "") -> None:
        """`identity` stands for the tasks and the agent, and `metric` for the metric's code.

        Without `path`, nothing is stored.
        """
        self.attempts: dict[tuple[str, int], Attempt] = {}
        self.reflections: dict[str, Reflection] = {}
        self._file: BinaryIO | None = None
        if path is None:
            return
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600), "r+b")
            lock(self._file)
            self._load(self._file, identity, metric)
        except (OSError, ValueError) as error:
            self.close()
            why = "another optimisation is using it" if isinstance(error, BlockingIOError) else error
            raise InputError(f"The checkpoint {path} cannot be used: {why}. It is left as it is.") from None

    @property
    def prices(self) -> list[float | None]:
        entries: list[Attempt | Reflection] = [*self.attempts.values(), *self.reflections.values()]
        return [entry.dollars for entry in entries]

    def add(self, entry: Attempt | Reflection) -> None:
        self._index(entry)
        self._write(entry.model_dump())

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _load(self, file: BinaryIO, identity: str, metric: str) -> None:
        if not (data := file.read()):
            self._write({"format": f"{_NAME}/{FORMAT}", "setup": identity, "metric": metric})
            return
        first, _, rest = data.partition(b"\n")
        header = json.loads(first) if first.startswith(b"{") else {}
        require_format(header.get("format"), FORMAT, _NAME)
        if header.get("setup") != identity:
            raise ValueError("it was made with other tasks, data, instructions, tools, model or metric")
        if header.get("metric", metric) != metric:
            raise ValueError(
                "the metric's code has changed, or Python's version has, so its scores may not hold"
            )
        *lines, torn = rest.split(b"\n")
        for number, line in enumerate(lines, 2):
            try:
                self._index(_ENTRY.validate_python(json.loads(line)))
            except ValueError:
                raise ValueError(f"line {number} is damaged") from None
        file.truncate(len(data) - len(torn))  # A crash may have left half a line.

    def _index(self, entry: Attempt | Reflection) -> None:
        if isinstance(entry, Attempt):
            self.attempts[entry.instructions, entry.task] = entry
        else:
            self.reflections[entry.key] = entry

    def _write(self, data: object) -> None:
        if self._file:
            self._file.write(f"{json.dumps(data)}\n".encode())
            self._file.flush()
