"""During `evaluate` and `optimize`, external actions are recorded instead of made."""

from collections.abc import Mapping
from typing import Any

from rlm.abilities.ability import Ability, Function, Proceed, origin
from rlm.events import QuestionRehearsed, ToolRehearsed
from rlm.options.tools import ToolCall
from rlm.support.threads import call_users
from rlm_kernels import codec

_NO_ANSWER = "Nobody can answer. Decide for yourself, and disclose what you assumed."


class DryRunActions(Ability):
    """Records external actions in place of making them.

    It is first among the abilities, so that no approval is asked for and no action is begun.
    """

    async def around_tool(self, call: ToolCall, proceed: Proceed) -> Any:
        if not (call.tool.effect or call.tool.approval):
            return await proceed(call)
        arguments = codec.encode(call.arguments)
        self.run.journal.append(ToolRehearsed(name=call.tool.name, arguments=arguments, step=origin().step))
        assert self.run.settings.rehearse
        return self.run.settings.rehearse.tool_results.get(call.tool.name)


class ScriptedUser(Ability):
    """Answers `ask_user` from a script.

    It is last among the abilities, so that its `ask_user` is the one that the kernel gets.
    """

    def functions(self) -> Mapping[str, Function]:
        doc = "ask_user(question, choices=None) returns the user's answer."
        return {"ask_user": Function(self.ask_user, doc)}

    async def ask_user(self, question: object, choices: object = None) -> str:
        assert self.run.settings.rehearse
        given = self.run.settings.rehearse.answer
        answer = str(await call_users(given, str(question)) if callable(given) else given or _NO_ANSWER)
        self.run.journal.append(QuestionRehearsed(question=str(question), answer=answer, step=origin().step))
        self.run.prompt.tell(f"The user answers: {answer}")
        return answer
