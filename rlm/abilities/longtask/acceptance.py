"""`accept=`: the caller's own gate, which holds under every protocol setting."""

from collections.abc import Sequence

from rlm import events as e
from rlm.abilities.ability import Ability, Stop, Verdict
from rlm.support.text import clip
from rlm.support.threads import call_users, in_thread
from rlm.views import session_state
from rlm.views.session_state import scales_of
from rlm_kernels import codec

SAME_REFUSALS = 3
_NO_REASON = "no reason was given"


class Acceptance(Ability):
    def briefing(self) -> str:
        judged = self.run.last(e.AcceptJudged)
        return _refusal(judged) if judged and judged.missing else ""

    async def start(self) -> None:
        """Tells a later attempt at the same task, resumed or asked anew, what the last one lacked."""
        journal, judged = self.run.journal, self.run.journal.last(e.AcceptJudged)
        if judged and judged.missing and not session_state.unjudged_answer(journal):
            started = journal.last(e.RunStarted, judged.run)
            if started and started.task == self.run.task:
                self.run.prompt.tell(f"From an earlier attempt: {_refusal(judged)}")

    async def before_step(self) -> None:
        judged = self.run.of(e.AcceptJudged)[-SAME_REFUSALS:]
        answers = self.run.of(e.Answered)[-SAME_REFUSALS:]
        resumed = self.run.last(e.RunResumed)
        if len(judged) < SAME_REFUSALS or (resumed and resumed.seq > judged[0].seq):
            return
        same_reason = all(refusal.missing and refusal.missing == judged[0].missing for refusal in judged)
        if same_reason and all(answer.value == answers[0].value for answer in answers):
            reason = f"accept= refused the same answer {SAME_REFUSALS} times: {_missing(judged[0])}"
            raise Stop("halted", reason)

    async def judge(self, answer: e.Answered) -> Verdict:
        judged = self.run.journal.append(e.AcceptJudged(step=answer.step, missing=await self._ask(answer)))
        return Verdict(refusal=_refusal(judged) if judged.missing else None)

    async def finish(self, status: e.Status) -> None:
        if status == "halted" and (judged := self.run.last(e.AcceptJudged)) and judged.missing:
            self.run.warn(f"accept= refused the answer of step {judged.step}: {_missing(judged)}")

    async def _ask(self, answer: e.Answered) -> tuple[str, ...]:
        settings = self.run.settings
        assert settings.accept
        scales = scales_of(self.run.journal)
        checked = await in_thread(lambda: settings.contract.check(codec.decode(answer.value), scales))
        try:
            said = await call_users(settings.accept, checked.value)
        except (AssertionError, ValueError) as error:
            return (str(error) or _NO_REASON,)
        except Exception as error:  # A broken gate lets nothing through. `resume` asks it again.
            raise Stop("failed", f"accept= raised {type(error).__name__}: {error}") from error
        return _as_missing(said)


def _as_missing(said: object) -> tuple[str, ...]:
    if type(said).__name__ == "bool":  # numpy's too.
        return () if said else (_NO_REASON,)
    items = [] if said is None else [said] if isinstance(said, str) else said
    if isinstance(items, Sequence) and all(isinstance(item, str) for item in items):
        return tuple(item for item in items if item)
    raise Stop(
        "failed",
        f"accept= returned a {type(said).__name__}. Return True or None to accept, and False, a text "
        "or a list of texts to refuse.",
    )


def _missing(judged: e.AcceptJudged) -> str:
    return clip("; ".join(judged.missing), 2000)


def _refusal(judged: e.AcceptJudged) -> str:
    return (
        f"The caller refused your answer of step {judged.step}. Missing: {_missing(judged)}\n"
        "Resolve that before you call final() again. The same answer will be refused again."
    )
