"""`ask_user`, and the rule that a run goes no further while any request is open."""

from collections.abc import Mapping

from rlm import events as e
from rlm.abilities.ability import Ability, Function, Verdict, origin
from rlm.abilities.approvals import late_decisions, requests, wording
from rlm.prompts import prompt
from rlm.views.pending import open_request
from rlm_kernels.errors import HostCallError

_QUESTION_CHARS = 10_000


class Questions(Ability):
    def section(self) -> str:
        return prompt("delivery")

    def functions(self) -> Mapping[str, Function]:
        doc = "ask_user(question, choices=None) returns the user's answer, as text."
        return {"ask_user": Function(self.ask_user, doc, agent_only=True)}

    async def ask_user(self, question: object, choices: object = None) -> str:
        if not isinstance(question, str) or not 0 < len(question.strip()) <= _QUESTION_CHARS:
            raise HostCallError(f"ask_user() takes a question of up to {_QUESTION_CHARS:,} characters.")
        decided = await requests.ask(
            self.run, "question", question, choices=_choices(choices), step=origin().step
        )
        requests.close(self.run, decided.request)
        if not decided.approved:
            raise HostCallError(_declined(decided))
        return decided.answer

    async def start(self) -> None:
        await self.before_step()

    async def before_step(self) -> None:
        if request := open_request(self.run.journal):
            await requests.decided(self.run, request)
        for request in requests.unclosed(self.run, "question"):
            await self._deliver(request, await requests.decided(self.run, request))

    async def judge(self, answer: e.Answered) -> Verdict:
        await self.before_step()
        return Verdict()

    async def _deliver(self, request: e.Requested, decided: e.RequestDecided) -> None:
        if not decided.approved:
            return late_decisions.report(self.run, request, _declined(decided))
        variable = await late_decisions.bind(self.run, request, decided.answer, "user_answer")
        answer = wording.brief(decided.answer, 2000, self.run.prompt.redact)
        return late_decisions.report(
            self.run, request, f"The user answered {answer}, which is in `{variable}`.", variable
        )


def _choices(given: object) -> tuple[str, ...]:
    if given is None:
        return ()
    if not isinstance(given, list | tuple) or not all(
        isinstance(choice, str) and choice.strip() for choice in given
    ):
        raise HostCallError('ask_user() takes its choices as a list of texts, such as ["2024", "2025"].')
    return tuple(dict.fromkeys(given))


def _declined(decided: e.RequestDecided) -> str:
    return f"The user declined to answer.{wording.rejection(decided)}"
