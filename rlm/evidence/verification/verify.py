"""`verify`, which checks whether a run's answer repeats."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from rlm import events as e
from rlm.comparing import compare
from rlm.databases.address import Database
from rlm.errors import InputError
from rlm.evidence.containment import Containment, containment_for, containment_for_export
from rlm.evidence.record.inputs import NOT_GIVEN, Reloaded, reload, require_hash
from rlm.evidence.record.lookup import Source, recorded_run
from rlm.evidence.record.run_record import RunRecord
from rlm.evidence.verification import other_readings
from rlm.evidence.verification.misstatements import AUTHORS_WORD, misstatements, other_outputs
from rlm.evidence.verification.runner import Verifier
from rlm.support.threads import run_blocking
from rlm.views.artifacts import altered, artifacts_of
from rlm_kernels import codec


@dataclass(frozen=True, kw_only=True)
class Verification:
    """What `verify` found. It is true if the same inputs gave the same answer, and prints as a verdict.

    Attributes:
        answer: What came out this time. None if nothing did.
        changed_inputs: The names of those whose values differ from the run's.
        first_difference: The first step that went otherwise. A step may print a time, say, and leave the
            answer the same.
        steps: How many cells ran.
        depends_on_reading: With `readings`: whether another reading gives another answer, or none.
        same_files: Whether each file that the run saved came out with the same bytes.
        findings: All of the above that is amiss or worth knowing, in words.
    """

    session_id: str
    same_answer: bool
    answer: Any = field(repr=False)
    changed_inputs: tuple[str, ...]
    first_difference: int | None
    steps: int
    findings: tuple[str, ...]
    depends_on_reading: bool = False
    same_files: bool = True

    def __bool__(self) -> bool:
        return self.same_answer and self.same_files and not (self.changed_inputs or self.depends_on_reading)

    def __str__(self) -> str:
        cells = "1 step" if self.steps == 1 else f"{self.steps} steps"
        if self:
            verdict = f"Verified: in a clean kernel, {cells} gave the same answer from the same inputs."
        elif self.same_answer and not self.changed_inputs and not self.same_files:
            verdict = "NOT verified: the answer repeats, but a saved file does not."
        elif self.same_answer and not self.changed_inputs:
            verdict = "NOT verified: the answer repeats, but depends on how an input is read."
        elif self.same_answer:
            verdict = "NOT verified: the answer is the same, but not the inputs."
        else:
            verdict = "NOT verified."
        return "\n".join([verdict, *self.findings])


def verify(
    session_id: Source,
    inputs: Mapping[str, object] | None = None,
    *,
    run: int | None = None,
    same_access: bool = False,
    readings: bool = False,
    sandbox: Literal["required", "off"] = "required",
) -> Verification:
    """Check the answer of a stored run, by default its session's latest, or of an exported file.

    `inputs` supplies those that were passed in memory, and replaces any that have moved. The steps can
    read what they could then, but write only to a scratch folder and reach no network, unless
    `same_access` gives them all that they had. With `readings`, they also run on each other reading of an
    ambiguous input. An export's steps can read only their inputs, unless `sandbox` is "off".
    """
    work = recorded_run(session_id, run)
    if work.events:
        containment = containment_for(work.events.of(e.SessionStarted)[0], same_access=same_access)
    elif same_access:
        raise InputError(
            "An export is not trusted to say what access it had, so --same-access is not for one."
        )
    else:
        containment = containment_for_export(sandbox)
    return run_blocking(_verify(work, _reload(work, inputs or {}), containment, readings=readings))


def _reload(work: RunRecord, given: Mapping[str, object]) -> list[Reloaded]:
    """Loads each of `work.inputs` again, in order. `given` stands for the latest input of each name."""
    latest = work.latest_inputs(given)
    _require_checkable(work, latest, given)
    reloaded = []
    for stored in work.inputs:
        source = given.get(stored.name, NOT_GIVEN) if stored is latest[stored.name] else NOT_GIVEN
        reloaded.append(reload(stored, work.stored_session, source, for_dask=work.had_cluster))
    return reloaded


def _require_checkable(
    work: RunRecord, latest: Mapping[str, e.StoredInput], given: Mapping[str, object]
) -> None:
    """Refuses a run whose inputs cannot all be checked. The session's own copy of one would prove nothing."""
    for stored in latest.values():
        require_hash(stored)
    if databases := [name for name, value in given.items() if isinstance(value, Database)]:
        raise InputError(
            f"verify repeats the recorded results of {databases[0]!r}, and asks no database. rerun asks anew."
        )
    unplaced = [stored for stored in work.inputs if not (stored.path or stored.database)]
    if missing := [name for name, stored in latest.items() if stored in unplaced and name not in given]:
        why = "Passed in memory" if work.events else "Not in the export's folder"
        raise InputError(
            f"{why}, so needed again: {', '.join(missing)}. Give {missing[0]}=PATH to "
            f"`rlm verify`, or inputs={{{missing[0]!r}: value}} to rlm.evidence.verify."
        )
    earlier = [stored.name for stored in unplaced if stored is not latest[stored.name]]
    if earlier and not work.events:
        raise InputError(
            f"An earlier question had another {earlier[0]!r}, which is not in the export's folder."
        )


async def _verify(
    work: RunRecord, inputs: list[Reloaded], containment: Containment, *, readings: bool
) -> Verification:
    again = Verifier(work, [reloaded.loaded for reloaded in inputs])
    await again.run(containment)
    same, said = compare(work.answer, again.answers[0]) if again.answers else (False, "")
    if not again.answers:
        said = f"Step {work.answer_step} gave no answer." if work.answer_step else "No step gave an answer."
    elif not same:
        said = f"The answer differs: {said}."
    misstated = list(misstatements(work, work.shown, again)) if same and work.shown else []
    depends, tried = (
        await other_readings.try_all(work, inputs, again, containment) if readings else (False, [])
    )
    findings = (
        *again.recording.findings(),
        *(text for reloaded in inputs for text in (reloaded.change, reloaded.note)),
        *again.findings,
        said,
        *misstated,
        *(other_outputs(work.shown, again) if same and work.shown and not misstated else ()),
        *(f"The check {claim!r} fails." for claim, passed in again.recording.checks.items() if not passed),
        *(again.recording.file_findings() if again.answers else ()),
        "" if again.answers else containment.withheld,
        containment.warning,
        *work.remarks,
        *(altered(artifacts_of(work.events, work.run)) if work.events else ()),
        *(f"It repeats, but may be wrong. {concern}" for concern in again.concerns if same),
        *tried,
        AUTHORS_WORD if work.shown else "",
    )
    changed = (stored.name for stored, now in zip(work.inputs, inputs, strict=True) if now.change)
    return Verification(
        session_id=work.session_id,
        same_answer=same and not (again.strayed or misstated),
        answer=codec.decode(again.answers[0]) if again.answers else None,
        changed_inputs=tuple(dict.fromkeys([*changed, *again.recording.changed_files])),
        first_difference=again.first_difference or (None if same else work.answer_step),
        steps=again.ran,
        findings=tuple(filter(None, findings)),
        depends_on_reading=depends,
        same_files=again.recording.same_files,
    )
