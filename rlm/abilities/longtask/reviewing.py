"""When an answer is reviewed, and what comes of it. A review is advice: it never costs the answer."""

from rlm import events as e
from rlm.abilities.ability import Ability, Verdict
from rlm.abilities.core import reserves
from rlm.abilities.longtask.decisions import is_long
from rlm.context.wording import delimited
from rlm.support.text import clip

REVIEWS, REPAIRS = 2, 1
_FINDINGS_CHARS = 2000


class Reviewing(Ability):
    def briefing(self) -> str:
        reviewed = self.run.last(e.Reviewed)
        return _request_for_repair(reviewed) if reviewed and reviewed.repair else ""

    async def judge(self, answer: e.Answered) -> Verdict:
        run = self.run
        if not (is_long(run) if run.settings.review is None else run.settings.review):
            return Verdict()
        reviewed = run.last(e.Reviewed)
        if not (reviewed and reviewed.step == answer.step):  # Or a resumed run would pay for it twice.
            reviewed = run.journal.append(await self._review(answer))
        if reviewed.repair:
            return Verdict(refusal=_request_for_repair(reviewed))
        return Verdict(gap=self._gap(reviewed))

    async def finish(self, status: e.Status) -> None:
        if status in ("halted", "failed") and (reviewed := self.run.last(e.Reviewed)) and reviewed.repair:
            self.run.warn(f"A reviewer doubted the answer of step {reviewed.step}: {_findings(reviewed)}")

    async def _review(self, answer: e.Answered) -> e.Reviewed:
        from rlm.abilities.longtask.reviewer import review

        earlier = self.run.of(e.Reviewed)
        if len(earlier) >= REVIEWS:
            return e.Reviewed(step=answer.step, verdict=None, findings=f"Its {REVIEWS} reviews are used up.")
        if left := reserves.nearly_spent(self.run):
            return e.Reviewed(step=answer.step, verdict=None, findings=f"Only {left}.")
        reviewed = await review(self.run, answer)
        may_repair = sum(previous.repair for previous in earlier) < REPAIRS and reserves.can_send_back(
            self.run
        )
        return reviewed.model_copy(update={"repair": reviewed.verdict == "repairable" and may_repair})

    def _gap(self, reviewed: e.Reviewed) -> str | None:
        if reviewed.verdict == "ready":
            return None
        if reviewed.verdict:
            finding = "found a fault, which stands" if reviewed.verdict == "repairable" else "is uncertain"
            return f"The reviewer {finding}: {_findings(reviewed)}"
        earlier = [_findings(previous) for previous in self.run.of(e.Reviewed) if previous.repair]
        found = f" An earlier review had found: {earlier[-1]}" if earlier else ""
        return f"The answer was not reviewed. {_findings(reviewed)}{found}"


def _findings(reviewed: e.Reviewed) -> str:
    return clip(reviewed.findings, _FINDINGS_CHARS) or "It gave no reason."


def _request_for_repair(reviewed: e.Reviewed) -> str:
    return (
        f"A reviewer doubts your answer of step {reviewed.step}. This is a claim, not evidence:\n"
        f"{delimited(_findings(reviewed))}\n"
        "Test it on the data, repair what is really wrong, and call final() again."
    )
