"""A run inside a notebook, while it goes on."""

from __future__ import annotations

import asyncio
import time

from IPython.core.getipython import get_ipython
from IPython.display import DisplayHandle

from rlm import events as e
from rlm.store.journal import Events
from rlm.views.report import pages
from rlm.views.steps import shown
from rlm.views.usage import usage_of

_REDRAW_SECONDS = 0.2


def live_view() -> LiveView | None:
    """A view for the notebook that this runs in. None in a script or a terminal, which cannot redraw."""
    return LiveView() if hasattr(get_ipython(), "kernel") else None


class RunProgress:
    """What one run is doing now, and what it has cost."""

    def __init__(self, session_id: str) -> None:
        self.doing = "starting"
        self._session, self._state = session_id, "running"
        self._spent: list[e.Spending] = []
        self._step: e.StepStarted | None = None
        self._finished: e.StepFinished | None = None
        self._heard = 0

    def note(self, event: e.Event) -> bool:
        """Take in an event, and return whether there is something new to show."""
        match event:
            case e.Spending():
                self._spent.append(event)
                if isinstance(event, e.ModelFailed) and (event.role, event.outcome) == ("actor", "retried"):
                    self.doing = f"trying the model again ({event.error_type})"
            case e.RunStarted() | e.RunResumed():
                self.doing = "starting"
            case e.BudgetChecked():
                self.doing = "waiting for the model"
            case e.ModelActive():
                self.doing = f"the model is {event.activity}"
            case e.StepStarted():
                self.doing, self._step, self._finished = f"step {event.step}", event, None
            case e.StepFinished():
                self._finished = event
            case e.Progress():
                self.doing = f"{event.label}: {event.done:,} of {event.total:,}, {event.failed:,} failed"
            case e.ChildStarted():
                self.doing = f"waiting for a {event.role} agent"
            case e.KernelRestored():
                self.doing = f"the kernel was restarted, because {event.cause}"
            case e.RunFinished():
                self._state, self.doing, self._step, self._finished = event.status, event.reason, None, None
            case _:
                return False
        return True

    def caught_up(self, journal: Events, began: e.Event) -> RunProgress:
        """Note what is new in the run that `began` starts, for a caller that shows finished steps itself."""
        for event in journal.since(max(self._heard, began.seq - 1)):
            if event.run == began.run:
                self.note(event)
            self._heard = event.seq
        if self._finished:
            self._step = self._finished = None
        return self

    def bundle(self, *, is_stopping: bool = False) -> dict[str, str]:
        state = "stopping" if is_stopping and self._state == "running" else self._state
        line = " · ".join(filter(None, (self.doing, str(usage_of(self._spent)), f"session {self._session}")))
        finished = self._finished
        output, error = (shown(finished.report), finished.report.error) if finished else ("", "")
        html = pages.render(
            "progress.html", state=state, line=line, step=self._step, output=output, error=error
        )
        return {"text/html": html, "text/plain": f"{state}: {line}"}


class LiveView:
    """Listens to one session in the user's own kernel. Each run is shown in the cell that started it."""

    def __init__(self) -> None:
        self._session = ""
        self._display: DisplayHandle
        self._progress: RunProgress | None = None
        self._drawn = 0.0
        self._later: asyncio.TimerHandle | None = None

    def __call__(self, event: e.Event) -> None:
        self._session = self._session or event.session_id
        if event.session_id != self._session:
            return  # The event is a child agent's. Its spending arrives as the parent's too.
        if isinstance(event, e.RunStarted | e.RunResumed):
            self._progress, self._display = RunProgress(self._session), DisplayHandle()
            self._display.display(self._progress.bundle(), raw=True)
        elif self._progress and self._progress.note(event):
            wait = self._drawn + _REDRAW_SECONDS - time.monotonic()
            if isinstance(event, e.RunFinished):
                self._redraw()
                self._progress = None
            elif self._later is None:
                self._later = asyncio.get_running_loop().call_later(max(wait, 0), self._redraw)

    def _redraw(self) -> None:
        if self._later:
            self._later.cancel()
        self._later, self._drawn = None, time.monotonic()
        if self._progress:
            self._display.update(self._progress.bundle(), raw=True)
