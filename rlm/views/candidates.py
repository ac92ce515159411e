"""Which value stands as a run's candidate. An answer that was sent back is a candidate too."""

from rlm.events import AcceptJudged, Answered, Drafted, DraftSelected
from rlm.store.journal import Events

Candidate = Drafted | Answered


def best_candidate(events: Events, run: int) -> Candidate | None:
    """The value that the model put forward last, passing over any that `accept=` refused."""
    drafts, answers = events.of(Drafted, run), events.of(Answered, run)
    offers: list[tuple[int, Candidate]] = [(draft.seq, draft) for draft in drafts]
    offers += [(answer.seq, answer) for answer in answers]
    offers += [(chosen.seq, drafts[chosen.version - 1]) for chosen in events.of(DraftSelected, run)]
    newest_first = [candidate for _, candidate in sorted(offers, key=lambda offer: -offer[0])]
    refused_steps = {judged.step for judged in events.of(AcceptJudged, run) if judged.missing}
    refused = [answer.value for answer in answers if answer.step in refused_steps]
    return next(
        (candidate for candidate in newest_first if candidate.value not in refused),
        next(iter(newest_first), None),
    )


def name_of(candidate: Candidate) -> str:
    if isinstance(candidate, Drafted):
        return f"draft {candidate.version}"
    return f"the answer of step {candidate.step}"
