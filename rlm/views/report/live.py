"""A run inside the user's own notebook, while it goes on."""

from __future__ import annotations

import asyncio
import time
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.display import DisplayHandle

from rlm import events as e
from rlm.views.report import pages
from rlm.views.steps import shown
from rlm.views.usage import usage_of

_REDRAW_SECONDS = 0.2


def live_view() -> LiveView | None:
    """None in a script or a terminal, where nothing can be redrawn in place."""
    return LiveView() if hasattr(get_ipython(), "kernel") else None


class LiveView:
    """Listens to one session. Each run gets a display in the cell that started it."""

    def __init__(self) -> None:
        self._session = ""
        self._display: DisplayHandle | None = None
        self._drawn = 0.0
        self._later: asyncio.TimerHandle | None = None
        self._spent: list[e.Spending] = []
        self._state, self._doing = "running", ""
        self._step: e.StepStarted | None = None
        self._finished: e.StepFinished | None = None

    def __call__(self, event: e.Event) -> None:
        self._session = self._session or event.session_id
        if event.session_id != self._session:
            return  # A child's. Its spending arrives as the parent's too.
        if isinstance(event, e.RunStarted | e.RunResumed):
            self._spent, self._state, self._doing = [], "running", "starting"
            self._display = DisplayHandle()
            self._display.display(self._bundle(), raw=True)
        elif self._display and self._note(event):
            wait = self._drawn + _REDRAW_SECONDS - time.monotonic()
            if isinstance(event, e.RunFinished):
                self._redraw()
                self._display = None
            elif self._later is None:
                self._later = asyncio.get_running_loop().call_later(max(wait, 0), self._redraw)

    def _note(self, event: e.Event) -> bool:
        match event:
            case e.Spending():
                self._spent.append(event)
                if isinstance(event, e.ModelFailed) and (event.role, event.outcome) == ("actor", "retried"):
                    self._doing = f"trying the model again ({event.error_type})"
            case e.BudgetChecked():
                self._doing = "waiting for the model"
            case e.ModelActive():
                self._doing = f"the model is {event.activity}"
            case e.StepStarted():
                self._doing, self._step, self._finished = f"step {event.step}", event, None
            case e.StepFinished():
                self._finished = event
            case e.Progress():
                self._doing = f"{event.label}: {event.done:,} of {event.total:,}, {event.failed:,} failed"
            case e.ChildStarted():
                self._doing = f"waiting for a {event.role} agent"
            case e.KernelRestored():
                self._doing = f"the kernel was restarted, because {event.cause}"
            case e.RunFinished():
                self._state, self._doing, self._step, self._finished = event.status, event.reason, None, None
            case _:
                return False
        return True

    def _redraw(self) -> None:
        if self._later:
            self._later.cancel()
        self._later, self._drawn = None, time.monotonic()
        if self._display:
            self._display.update(self._bundle(), raw=True)

    def _bundle(self) -> dict[str, Any]:
        line = " · ".join(filter(None, (self._doing, str(usage_of(self._spent)), f"session {self._session}")))
        finished = self._finished
        output, error = (shown(finished.report), finished.report.error) if finished else ("", "")
        html = pages.render(
            "progress.html", state=self._state, line=line, step=self._step, output=output, error=error
        )
        return {"text/html": html, "text/plain": f"{self._state}: {line}"}
