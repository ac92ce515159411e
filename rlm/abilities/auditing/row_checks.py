"""Tells the model what the kernel noticed about rows. An answer in doubt goes back once."""

from contextfields.notes import without_values
from rlm import events as e
from rlm.abilities.ability import Ability, Verdict
from rlm.abilities.core import reserves
from rlm.views.row_flow import ROWS, accounts_of, concerns_of, sentence, stands_by

_MOST_TOLD = 5


class RowChecks(Ability):
    async def after_step(self, step: e.StepFinished) -> None:
        if missing := step.report.missing_internals:
            self.run.warn(
                f"The kernel's pandas lacks {', '.join(missing)}, so the row checks may miss mistakes, and "
                "variables may not be restored. Install the version of pandas in constraints.txt."
            )
        answer = self.run.last(e.Answered)
        if step.report.concerns and not (answer and answer.step == step.step):
            self.run.prompt.tell(
                f"Row check:\n{self._listed([sentence(concern) for concern in step.report.concerns])}"
            )

    async def judge(self, answer: e.Answered) -> Verdict:
        run = self.run
        concerns = concerns_of(accounts_of(run.journal, run.number, answer))
        if not concerns or stands_by(run.journal, answer):
            return Verdict()
        # An answer that stands by what it was shown may have met another concern, which gets its own turn.
        turns = 2 if answer.intended else 1
        if sum(
            refused.cause == ROWS for refused in run.of(e.AnswerRefused)
        ) >= turns or not reserves.can_send_back(run):
            return Verdict(gap=" ".join(concerns))
        return Verdict(
            refusal=f"final() is on hold, because of what happened to the rows:\n{self._listed(concerns)}\n"
            "If that is a mistake, fix it, redo any save() or check() that rests on it, and call final() "
            'with the new value. If it is what the task wants, call final(value, intended="why"). '
            'If the sources disagree, call final(value, uncertain="why").',
            cause=ROWS,
            gap=" ".join(concerns),
            is_advice=True,
        )

    def _listed(self, concerns: list[str]) -> str:
        more = [f"And {len(concerns) - _MOST_TOLD} more."] if concerns[_MOST_TOLD:] else []
        text = self.run.prompt.redact(
            "\n".join(f"- {concern}" for concern in (*concerns[:_MOST_TOLD], *more))
        )
        return without_values(text) if self.run.prompt.withholding.is_on else text
