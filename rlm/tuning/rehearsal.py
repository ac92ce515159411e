"""During `evaluate` and `optimize`, external actions are recorded instead of made."""

from __future__ import annotations

import dataclasses
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from rlm.engine.ability import Ability, Function, ToolCall
from rlm.engine.calls import origin
from rlm.events import QuestionRehearsed, ToolRehearsed
from rlm.settings import Settings
from rlm.threads import call_users
from rlm_kernels import codec
from rlm_kernels.sandbox import Sandbox

_NO_ANSWER = "Nobody can answer. Decide for yourself, and disclose what you assumed."


@dataclass(frozen=True)
class Pretence:
    """What stands in for the world. A journal cannot store it, so no such run resumes as a real one."""

    tool_results: Mapping[str, Any]
    answer: str | Callable[[str], str] | None

    def applied(self, settings: Settings) -> Settings:
        """Nobody is asked for anything, and the kernel loses the network and its writable paths."""
        if isinstance(sandbox := settings.sandbox, Sandbox):
            sandbox = dataclasses.replace(
                sandbox, read=(*sandbox.read, *sandbox.write), write=(), network=False
            )
        return settings.updated(
            rehearse=self, sandbox=sandbox, plan_first=False, approve_steps=False, keep_alive=False, out=None
        )


class Rehearsal(Ability):
    """First among the abilities, so that no approval is asked for and no action is begun."""

    async def around_tool(self, call: ToolCall, proceed: Callable[[ToolCall], Awaitable[Any]]) -> Any:
        if not (call.tool.effect or call.tool.approval):
            return await proceed(call)
        arguments = codec.encode(call.arguments)
        self.run.journal.append(ToolRehearsed(name=call.tool.name, arguments=arguments, step=origin().step))
        assert self.run.settings.rehearse
        return self.run.settings.rehearse.tool_results.get(call.tool.name)


class Prompter(Ability):
    """Last among the abilities, so that its `ask_user` is the one that the kernel gets."""

    def functions(self) -> Mapping[str, Function]:
        return {
            "ask_user": Function(self.ask_user, "ask_user(question, choices=None) returns the user's answer.")
        }

    async def ask_user(self, question: object, choices: object = None) -> str:
        assert self.run.settings.rehearse
        given = self.run.settings.rehearse.answer
        answer = str(await call_users(given, str(question)) if callable(given) else given or _NO_ANSWER)
        self.run.journal.append(QuestionRehearsed(question=str(question), answer=answer, step=origin().step))
        self.run.tell(f"The user answers: {answer}")
        return answer
