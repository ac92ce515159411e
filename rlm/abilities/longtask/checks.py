"""The host's side of `draft` and `check`, and what the checks say about an answer."""

from collections.abc import Mapping, Sequence
from typing import Any

from rlm import events as e
from rlm.abilities.ability import Ability, Function, Verdict, origin
from rlm.abilities.core import reserves
from rlm.abilities.core.typed_figures import typed_drafts
from rlm.abilities.handle import RunHandle
from rlm.abilities.longtask.decisions import is_guided, is_long
from rlm.schema.contracts import Mismatch
from rlm.schema.type_text import type_text
from rlm.support.text import one_line
from rlm.support.threads import in_thread
from rlm.views.candidates import best_candidate, name_of
from rlm.views.check_states import CheckState, CheckStates
from rlm_kernels import codec
from rlm_kernels.errors import HostCallError, KernelError

STALE_NOTICES = 5
_LISTED = 8
_CLAIM_CHARS = 500


class Checks(Ability):
    def __init__(self, run: RunHandle) -> None:
        super().__init__(run)
        self._states = CheckStates(run.journal, run.number)
        self._notices = 0
        self._rerun_wanted = False

    def functions(self) -> Mapping[str, Function]:
        return {
            "draft": Function(self.draft, guest_object="rlm.guest.checking_drafts:draft", agent_only=True),
            "check": Function(self.check, guest_object="rlm.guest.checking:check", agent_only=True),
            "_get_draft": Function(self.get_draft),
            "_select_draft": Function(self.select_draft, agent_only=True),
            "_rerun_checks": Function(self.ask_for_rerun, agent_only=True),
        }

    def briefing(self) -> str:
        if not is_guided(self.run):
            return ""
        lines = []
        if self.run.of(e.Drafted) and (best := best_candidate(self.run.journal, self.run.number)):
            lines.append(f"Your candidate is {name_of(best)}. draft.get(n) gives draft n.")
        if states := self._with("failed", "stale", "passed"):
            lines.append(f"Your checks: {_listed(states)}.")
        return "\n".join(lines)

    async def draft(self, value: Any, note: str) -> int:
        contract = self.run.settings.contract
        try:
            await in_thread(contract.check, value)
        except Mismatch as error:
            raise HostCallError(
                f"draft() needs {type_text(contract.schema)}, like final(). {error}"
            ) from None
        version = len(self.run.of(e.Drafted)) + 1
        self.run.journal.append(
            e.Drafted(step=origin().step or 0, version=version, value=codec.encode(value), note=note)
        )
        return version

    async def get_draft(self, version: object) -> Any:
        return codec.decode(self._draft(version).value)

    async def select_draft(self, version: object) -> None:
        self.run.journal.append(
            e.DraftSelected(step=origin().step or 0, version=self._draft(version).version)
        )

    async def check(
        self, claim: str, condition: str, passed: bool, reads: list[str], constant: bool, repeatable: bool
    ) -> int:
        if len(claim) > _CLAIM_CHARS:
            raise HostCallError(f"A claim may have {_CLAIM_CHARS} characters, and this has {len(claim):,}.")
        made = e.CheckMade(
            step=origin().step or 0,
            number=len(self.run.of(e.CheckMade)) + 1,
            claim=claim.strip(),
            condition=condition,
            passed=passed,
            reads=tuple(reads),
            constant=constant,
            repeatable=repeatable,
        )
        return self.run.journal.append(made).number

    async def ask_for_rerun(self) -> None:
        self._rerun_wanted = True

    async def after_step(self, step: e.StepFinished) -> None:
        if (last := self.run.last(e.CheckMade)) and last.step == step.step:
            await self._settle(step.step)
        if self._rerun_wanted:
            self._rerun_wanted = False
            await self._rerun(step.step)

    async def before_step(self) -> None:
        if is_guided(self.run) and self._notices < STALE_NOTICES and (stale := self._states.newly_stale()):
            self._notices += 1
            self.run.prompt.tell(f"The check {_listed(stale)}. Check again before you rely on it.")

    async def judge(self, answer: e.Answered) -> Verdict:
        if not (wanting := self._with("failed", "stale")):
            return Verdict()
        if not is_guided(self.run):
            self.run.warn(_as_sentences(wanting))
            return Verdict()
        sent_before = any(refused.cause == "checks" for refused in self.run.of(e.AnswerRefused))
        is_due = is_long(self.run) and not (answer.uncertain or sent_before)
        if is_due and reserves.can_send_back(self.run):
            self._states.newly_stale()  # The refusal names them, so no notice need follow.
            return Verdict(
                refusal=f"final() is on hold, because of these checks: {_listed(wanting)}. Put right what is "
                "wrong and check the same claims again, or disclose the gap with "
                'final(value, uncertain="why").',
                cause="checks",
            )
        return Verdict(gap=_as_sentences(wanting))

    async def finish(self, status: e.Status) -> None:
        """Warns of typed drafts, and of checks that were withdrawn or cannot fail.

        The status stays as it is.
        """
        if status != "waiting":
            self._warn_of_typed_drafts(answered=status in ("completed", "uncertain"))
        if status not in ("completed", "uncertain"):
            return
        states = self._with("constant", "retired")
        if doubtful := [state for state in states if state.standing == "constant" or not state.check.passed]:
            self.run.warn(_as_sentences(doubtful))

    def _warn_of_typed_drafts(self, *, answered: bool) -> None:
        run = self.run
        if not run.of(e.Drafted):
            return
        given = run.last(e.Answered) if answered else best_candidate(run.journal, run.number)
        assert given
        for version, figures in typed_drafts(run.journal, given).items():
            shown = one_line(", ".join(figures), 120)
            run.warn(f"The model typed {shown} into draft {version} instead of computing it.")

    def _with(self, *standings: str) -> list[CheckState]:
        """The checks that have one of these standings, in the order of `standings`."""
        states = self._states.all()
        return [state for standing in standings for state in states if state.standing == standing]

    def _draft(self, version: object) -> e.Drafted:
        drafts = self.run.of(e.Drafted)
        if type(version) is not int or not 1 <= version <= len(drafts):
            raise HostCallError(
                f"There is no draft {version!r}. This run has {len(drafts)}, numbered from 1."
            )
        return drafts[version - 1]

    async def _settle(self, step: int) -> None:
        await self.run.kernel.ready()
        try:
            changed = await self.run.kernel.invoke("rlm.guest.checking:changed_since_checks")
            settled = e.ChecksSettled(step=step, changed=dict(changed))
        except (KernelError, TypeError, ValueError):
            return  # Then whatever the step changed counts against its checks.
        self.run.journal.append(settled)

    async def _rerun(self, step: int) -> None:
        from rlm.abilities.longtask.recheck import rerun

        checks = [state.check for state in self._with("passed")]
        if checks:
            self.run.journal.append(e.ChecksRerun(step=step, outcomes=await rerun(self.run, checks)))
        if is_guided(self.run):
            states = self._with("failed", "stale", "passed")
            self.run.prompt.tell(
                f"Your checks: {_listed(states)}." if checks else "No passed check is there to run again."
            )


def _listed(states: Sequence[CheckState]) -> str:
    more = len(states) - _LISTED
    lines = [one_line(str(state), 700) for state in states[:_LISTED]]
    return "; ".join(lines) + (f"; and {more:,} more" if more > 0 else "")


def _as_sentences(states: Sequence[CheckState]) -> str:
    return f"The check {_listed(states)}."
