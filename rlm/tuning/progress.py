"""How far an evaluation or an optimisation has come, on stderr."""

from __future__ import annotations

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.text import Text

from rlm.presentation.jsonable import printable


class Meter:
    """A bar on a terminal or in a notebook. In a log, only the lines given to `say`."""

    def __init__(self, label: str, total: int, *, shown: bool) -> None:
        self._label, self._console = label, Console(stderr=True, quiet=not shown, soft_wrap=True)
        self._bar = Progress(
            *(label, BarColumn(), MofNCompleteColumn(), "runs", TimeElapsedColumn()),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            disable=not (shown and (self._console.is_terminal or self._console.is_jupyter)),
        )
        self._task = self._bar.add_task(label, total=total)

    def __enter__(self) -> Meter:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def advance(self, runs: int = 1) -> None:
        self._bar.advance(self._task, runs)

    def say(self, text: str) -> None:
        self._console.print(Text(printable(f"{self._label}: {text}")))
