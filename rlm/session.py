"""Many questions on one kernel."""

from __future__ import annotations

from collections.abc import Coroutine, Mapping
from pathlib import Path
from typing import Any, Generic, Unpack, overload

from typing_extensions import TypeForm, TypeVar

from rlm.engine.open_session import OpenSession
from rlm.errors import InputError
from rlm.options.declared import RunOptions
from rlm.options.limits import Limits
from rlm.sessions.visitors import Visitors
from rlm.support.threads import LoopThread
from rlm.views.result import Result, T_co
from rlm.views.steps import Step

U = TypeVar("U", default=Any)


class Session(Generic[T_co]):
    """Many questions on one kernel, which keeps its variables. Made by `Agent.session`.

    with agent.session({"ledger": Path("ledger.csv")}) as session:
        session.run("Which payments are duplicates?")
        total = session.run("What do they come to?", output=Decimal).output
    """

    def __init__(self, opening: Coroutine[Any, Any, OpenSession]) -> None:
        self._portal = LoopThread()
        self._closed = False
        try:
            self._session, self._visitors = self._portal.call(_with_visitors(opening))
        except BaseException:
            self._portal.close()
            raise

    def __enter__(self) -> Session[T_co]:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def id(self) -> str:
        """For `Agent.session(resume=)` and the command line."""
        return self._session.folder.id

    @property
    def connection_file(self) -> Path | None:
        """For any Jupyter client. None for a kernel on another machine."""
        return self._session.kernel.link.connection_file

    @overload
    def run(
        self,
        task: str,
        inputs: Mapping[str, object] | None = None,
        *,
        output: None = None,
        limits: Limits | None = None,
        **options: Unpack[RunOptions],
    ) -> Result[T_co]: ...

    @overload
    def run(
        self,
        task: str,
        inputs: Mapping[str, object] | None = None,
        *,
        output: TypeForm[U],
        limits: Limits | None = None,
        **options: Unpack[RunOptions],
    ) -> Result[U]: ...

    def run(
        self,
        task: str,
        inputs: Mapping[str, object] | None = None,
        *,
        output: Any = None,
        limits: Limits | None = None,
        **options: Unpack[RunOptions],
    ) -> Result:
        """Answer one more question. `inputs` join those that are there; the rest hold for this run only."""
        given = {name: value for name, value in (("output", output), ("limits", limits)) if value is not None}
        if unknown := options.keys() - RunOptions.__annotations__.keys():
            raise InputError(f"{min(unknown)}= is not an option of one question. Pass it to agent.session().")
        return self._call(self._session.ask(task, inputs or {}, {**given, **options}), in_turn=True)

    def resume(
        self, *, approve: bool | None = None, answer: str | None = None, limits: Limits | None = None
    ) -> Result[T_co]:
        """Resume the latest question, as `Agent.resume` does once the session is closed."""
        from rlm.sessions import resuming

        return self._call(resuming.resume_open(self._session, approve, answer, limits=limits), in_turn=True)

    def steer(self, text: str, inputs: Mapping[str, object] | None = None) -> None:
        """Add a correction or new material, from any thread. It arrives at the next step."""
        from rlm.sessions import control

        if self._portal.is_current and not inputs:
            control.steer_open(self._session, text, {})
        else:
            self._call(control.steer_with_inputs(self._session, text, inputs))

    def execute(self, code: str) -> Step:
        """Run your own code in the kernel. The model is told only which variables it changed."""
        return self._call(self._session.execute(code))

    def get(self, name: str) -> Any:
        """A copy of a kernel variable."""
        return self._call(self._session.get(name))

    def close(self) -> None:
        """End the kernel, unless it is kept alive. The session stays stored."""
        if not self._closed:
            self._closed = True
            with self._portal:
                self._portal.call(self._visitors.close())

    def _call(self, work: Coroutine[Any, Any, U], *, in_turn: bool = False) -> U:
        if self._closed:
            work.close()
            raise InputError(
                f"Session {self.id} is closed. Reopen it with agent.session(resume={self.id!r})."
            )
        return self._portal.call(self._visitors.after(work) if in_turn else work)


async def _with_visitors(opening: Coroutine[Any, Any, OpenSession]) -> tuple[OpenSession, Visitors]:
    session = await opening
    return session, Visitors(session)
