"""Has the task solved again by an agent that has seen nothing of the first one's work."""

import asyncio
import dataclasses
import re

from rlm import events as e
from rlm.abilities.ability import Ability, Stop, Verdict
from rlm.abilities.auditing.agreement import Prose, compared, shown
from rlm.abilities.core import reserves
from rlm.context.wording import delimited
from rlm.errors import RLMError
from rlm.models.replies import without_thinking
from rlm.options.settings import Settings
from rlm.prompts import prompt
from rlm.store.journal import Events
from rlm.support.text import clip
from rlm.views import session_state
from rlm.views.code.cells import RunCells
from rlm.views.result import Result
from rlm_kernels import codec
from rlm_kernels.sandbox import Sandbox

_CAUSE = "second opinion"
_METHOD_CHARS = 3000


class SecondOpinion(Ability):
    async def judge(self, answer: e.Answered) -> Verdict:
        run = self.run
        opinion = run.last(e.OpinionGiven) or await self._obtain(answer)
        if opinion.failure:
            if opinion.seq == 0:
                run.journal.append(opinion)
            return Verdict(gap=f"There is no second opinion. {opinion.failure}")
        ours, theirs = codec.decode(answer.value), codec.decode(opinion.value)
        found, prose = compared(ours, theirs, run.task)
        if prose and not await self._say_the_same(prose):
            found = f"{shown(prose[0].ours)} against {shown(prose[0].theirs)}"
        run.journal.append(
            e.OpinionGiven(
                **opinion.model_dump(include={"solver", "value", "method"}),
                step=answer.step,
                difference=found,
            )
        )
        if not found:
            return Verdict()
        detail = (
            "" if found == f"{shown(ours)} against {shown(theirs)}" else f" The first difference: {found}."
        )
        gap = f"A second solver disagrees. This answer: {shown(ours)}. The second solver's: {shown(theirs)}."
        gap += detail
        was_sent_back = any(refused.cause == _CAUSE for refused in run.of(e.AnswerRefused))
        if was_sent_back or not reserves.can_send_back(run):
            return Verdict(gap=gap)
        return Verdict(refusal=self._request(opinion, gap), cause=_CAUSE, gap=gap, is_advice=True)

    async def _say_the_same(self, prose: list[Prose]) -> bool:
        """Asks a model whether each pair of texts says the same.

        Only a model's clear yes counts. It is not asked if the answers may hold values that are hidden.
        """
        if self.run.prompt.withholding.is_on:
            return False
        pairs = "\n".join(
            f"One:\n{delimited(ours)}\nThe other:\n{delimited(theirs)}" for ours, theirs in prose
        )
        try:
            reply = await self.run.sub_model.call(
                "judge", prompt("same_answer", task=self.run.task, pairs=pairs)
            )
        except (RLMError, Stop) as error:
            self.run.warn(f"No model could judge whether the two solvers' words agree: {error}")
            return False
        return re.findall(r"\w+", without_thinking(reply.text).upper())[:1] == ["SAME"]

    def _request(self, opinion: e.OpinionGiven, gap: str) -> str:
        run, room = self.run, min(_METHOD_CHARS, self.run.prompt.room(0.1))
        ours, theirs = (
            clip(run.prompt.redact(method), room)
            for method in (_method(run.journal, run.number), opinion.method)
        )
        told = "A second solver has another answer." if run.prompt.withholding.is_on else gap
        return (
            f"final() is on hold. {told}\n"
            "Either may be wrong. Find where the methods part, test that on the data, and call "
            "final() with the value that you then hold to be right. If the sources disagree, say so with "
            'uncertain="why".\n'
            f"Its code:\n{delimited(theirs)}\nYour code:\n{delimited(ours)}"
        )

    async def _obtain(self, answer: e.Answered) -> e.OpinionGiven:
        run = self.run
        if left := reserves.nearly_spent(run):
            return e.OpinionGiven(step=answer.step, failure=f"Only {left}.")
        stored, added = (
            tuple(session_state.stored_inputs(run.journal).values()),
            run.journal.of(e.InputsAdded),
        )
        summary = "\n".join(event.summary for event in added if any(each in stored for each in event.inputs))
        inputs = e.InputsAdded(inputs=stored, summary=summary) if stored else None
        try:
            async with asyncio.timeout(reserves.spare_seconds(run)):
                result: Result = await run.children.run(
                    self._settings(), self._task(), inputs, role="second solver"
                )
        except TimeoutError:
            return e.OpinionGiven(step=answer.step, failure="The second solver ran out of time.")
        except Exception as error:  # Whatever broke, the first answer is worth keeping.
            return e.OpinionGiven(step=answer.step, failure=f"The second solver could not work: {error}")
        if not result.answered:
            failure = f"The second solver {result.status}: {result.reason}"
            return e.OpinionGiven(step=answer.step, solver=result.session_id, failure=failure)
        theirs = result._events.of(e.Answered)[-1]
        method = _method(result._events, result._run)
        return e.OpinionGiven(step=answer.step, solver=result.session_id, value=theirs.value, method=method)

    def _settings(self) -> Settings:
        """The second solver's settings: it can read what the first could, and act on nothing."""
        settings = self.run.settings
        if isinstance(sandbox := settings.sandbox, Sandbox):
            sandbox = dataclasses.replace(
                sandbox, read=(*sandbox.read, *sandbox.write), write=(), network=False
            )
        return settings.for_child(
            model=settings.model if settings.second_opinion is True else settings.second_opinion,
            tools=[tool for tool in settings.tools if not (tool.effect or tool.approval or tool.agent)],
            output=settings.output,
            context_fields=settings.context_fields,
            deliverables=settings.deliverables,
            sandbox=sandbox,
            memory=None,
            review=False,
        )

    def _task(self) -> str:
        run = self.run
        earlier = [
            f"An earlier question, for context: {started.task}"
            for started in run.journal.of(e.RunStarted)[:-1]
        ]
        additions = (f"The user adds: {told.text}" for told in run.of(e.Told) if told.by_user)
        return "\n".join([*earlier[-5:], run.task, *additions])


def _method(events: Events, run: int) -> str:
    cells = [cell for cell in RunCells(events, run).cells if cell.step.status in ("ok", "stopped")]
    return "\n".join(cell.step.code for cell in cells if cell.run == run or cell.needed)
