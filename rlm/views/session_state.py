"""Where a session stands, read from its journal."""

from rlm import events as e
from rlm.presentation.amounts import Scale
from rlm.store.journal import Events


def latest_start(journal: Events, run: int | None = None) -> e.RunStarted | e.RunResumed | None:
    """Where a run, by default the latest, last began or went on. It has the settings that hold since."""
    run = run or journal.run
    return journal.last(e.RunResumed, run) or journal.last(e.RunStarted, run)


Reply = e.ModelCalled | e.StepSupplied


def last_reply(journal: Events) -> Reply | None:
    """The latest step that a model wrote or that another source supplied."""
    called = (call for call in reversed(journal.of(e.ModelCalled)) if call.role == "actor")
    written, supplied = next(called, None), journal.last(e.StepSupplied)
    return supplied if supplied and (written is None or written.seq < supplied.seq) else written


def is_cut(reply: Reply | None) -> bool:
    return isinstance(reply, e.ModelCalled) and reply.cut


def next_step(journal: Events) -> int:
    reply = last_reply(journal)
    return (reply.step or 0) + 1 if reply else 1


def unused_reply(journal: Events) -> Reply | None:
    """A reply of the latest run that is paid for, and has not been run, refused or dropped."""
    reply = last_reply(journal)
    if reply is None or reply.run != journal.run:
        return None
    used = (journal.last(e.StepStarted), journal.last(e.ReplyRefused))
    dropped = (restored.dropped_reply for restored in journal.of(e.KernelRestored, reply.run))
    return None if reply.step in (*(event.step for event in used if event), *dropped) else reply


def unjudged_answer(journal: Events) -> e.Answered | None:
    """The latest run's last answer, unless it has been sent back."""
    answer, refusal = journal.last(e.Answered, journal.run), journal.last(e.AnswerRefused, journal.run)
    return answer if answer and not (refusal and refusal.seq > answer.seq) else None


def snapshots(journal: Events) -> list[tuple[int, str]]:
    """Each durable state, as the `seq` that recorded it and its snapshot, the newest first."""
    found = [(event.seq, event.snapshot) for event in journal.of(e.Committed)]
    found += [(event.seq, event.cell.snapshot) for event in journal.of(e.PersonRan) if event.cell.snapshot]
    found += [(event.seq, event.snapshot) for event in journal.of(e.KernelRestored) if event.snapshot]
    return sorted(found, reverse=True)


def steps_after(journal: Events, seq: int) -> list[int]:
    """Steps that started after that event and have not been undone."""
    undone = undone_steps(journal)
    return [event.step for event in journal.of(e.StepStarted) if event.seq > seq and event.step not in undone]


def undone_steps(journal: Events) -> set[int]:
    return {step for restored in journal.of(e.KernelRestored) for step in restored.undone}


def stored_inputs(journal: Events, up_to: int | None = None) -> dict[str, e.StoredInput]:
    added = (event for event in journal.of(e.InputsAdded) if up_to is None or event.seq <= up_to)
    return {stored.name: stored for event in added for stored in event.inputs}


def users_words(journal: Events, up_to_run: int | None = None) -> str:
    """The session's questions, and what the user added to them or answered."""
    words = [
        *((started.run, started.task) for started in journal.of(e.RunStarted)),
        *((told.run, told.text) for told in journal.of(e.Told) if told.by_user),
        *((decided.run, decided.answer) for decided in journal.of(e.RequestDecided)),
        *((0, started.settings.get("instructions", "")) for started in journal.of(e.SessionStarted)),
    ]
    return "\n".join(text for run, text in words if text and run <= (up_to_run or run))


def scales_of(journal: Events) -> list[Scale]:
    """The decimal places of the amounts in all inputs.

    A sum may run over several, as of one file for each month.
    """
    scales = [Scale(*scale) for stored in stored_inputs(journal).values() for scale in stored.scales]
    return [
        Scale(places, sum(scale.rows for scale in alike), sum(scale.magnitude for scale in alike))
        for places in {scale.places for scale in scales}
        if (alike := [scale for scale in scales if scale.places == places])
    ]


def bound_inputs(journal: Events, up_to: int | None = None) -> int:
    """The `seq` of the last `InputsAdded` that a kernel had bound by then."""
    commits = (event for event in journal.of(e.Committed) if up_to is None or event.seq <= up_to)
    return max((event.inputs or 0 for event in commits), default=0)


def is_finished(journal: Events) -> bool:
    """Whether the latest run has an accepted answer."""
    finished = journal.last(e.RunFinished, journal.run)
    return finished is not None and finished.answer is not None


def seconds_spent(journal: Events) -> float:
    """The seconds on the latest run's clock. After a crash, they run up to its last event."""
    finished = journal.last(e.RunFinished, journal.run)
    began = latest_start(journal)
    if began is None or (finished and finished.seq > began.seq):
        return finished.seconds if finished else 0.0
    working = (e.Spending, e.StepStarted, e.StepFinished, e.HostCalled)
    ended = max([began.time, *(event.time for kind in working if (event := journal.last(kind, journal.run)))])
    return (began.elapsed if isinstance(began, e.RunResumed) else 0.0) + ended - began.time


def lost_steps(journal: Events) -> set[int]:
    """The steps that were undone, and the last before each time that the latest run was resumed."""
    steps = journal.of(e.StepStarted, journal.run)
    resumptions = journal.of(e.RunResumed, journal.run)
    return undone_steps(journal) | {
        max((step.step for step in steps if step.seq < resumed.seq), default=0) for resumed in resumptions
    }
