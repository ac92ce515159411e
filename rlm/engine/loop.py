"""The loop: ask the run's source for a step, run it, and go on until an answer is accepted.

Where it stands is always read from the journal, so starting and resuming are the same thing.
"""

from rlm.abilities.ability import Ability
from rlm.engine.run import Run
from rlm.events import Answered, AnswerRefused, ReplyRefused, RunFinished
from rlm.models import replies
from rlm.views import session_state


async def drive(run: Run) -> RunFinished:
    await run.kernel.recovered()
    for ability in run.abilities(Ability):
        await ability.start()
    while True:
        if (answer := session_state.unjudged_answer(run.journal)) and (finished := await _judge(run, answer)):
            return finished
        if session_state.unused_reply(run.journal) is None:
            for ability in run.abilities(Ability):
                await ability.before_step()
            await run.source.next_step(run)
        await run.kernel.ready()  # The last step is now committed, or rolled back with the reply to it.
        if (reply := session_state.unused_reply(run.journal)) and reply.step:
            await _take_step(run, reply.step, replies.parse(reply.text, cut=session_state.is_cut(reply)))


async def _take_step(run: Run, step: int, parsed: replies.Parsed) -> None:
    refusal = parsed.problem
    for ability in run.abilities(Ability):
        refusal = refusal or await ability.before_cell(step, parsed.code)
    if refusal:
        run.journal.append(ReplyRefused(step=step, reason=refusal))
    elif finished := await run.kernel.step(step, parsed, run.settings.limits.step_seconds):
        for ability in run.abilities(Ability):
            await ability.after_step(finished)
    if run.stopping:
        raise run.stopping


async def _judge(run: Run, answer: Answered) -> RunFinished | None:
    """Asks each ability about the answer. Returns the run's ending, or None if the answer was sent back."""
    await run.kernel.ready()
    reason = answer.uncertain or ""
    for ability in run.abilities(Ability):
        verdict = await ability.judge(answer)
        reason = " ".join(filter(None, (reason, verdict.gap)))
        if verdict.refusal:
            gap = reason if verdict.is_advice else None
            run.journal.append(
                AnswerRefused(step=answer.step, reason=verdict.refusal, cause=verdict.cause, gap=gap)
            )
            return None
    return RunFinished(status="uncertain" if reason else "completed", reason=reason, answer=answer.seq)
