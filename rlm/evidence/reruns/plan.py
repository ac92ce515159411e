"""What a rerun journals before it starts: its cells, what changed in the data, and its doubts."""

from collections.abc import Mapping

from contextfields.identity.profiles import Profile
from rlm import events as e
from rlm.evidence.analysis.copied_values import copied_literals
from rlm.evidence.analysis.stale_literals import Data
from rlm.evidence.analysis.steps import RerunSteps
from rlm.evidence.record import profiles
from rlm.evidence.record.run_record import RunRecord
from rlm.evidence.reruns.changes import ChangedInput, changed_input
from rlm.evidence.reruns.doubts import asks_anew, doubts_and_warnings
from rlm.options.settings import Settings
from rlm.support.names import ASKING_MODELS


def plan_of(
    work: RunRecord,
    steps: RerunSteps,
    settings: Settings,
    old: Mapping[str, Profile | None],
    inputs: Mapping[str, e.StoredInput],
    notes: Mapping[str, list[str]],
    session_id: str,
) -> e.RerunPlanned:
    hashes, compared = {stored.name: stored.content_hash for stored in work.inputs}, dict[str, ChangedInput]()
    for name, stored in inputs.items():
        differs = stored.content_hash != hashes[name]
        new = profiles.in_full(stored, session_id) if differs or stored.database else stored.profile
        compared[name] = changed_input(old[name], new or {}, differs=differs, is_live=bool(stored.database))
    found = list(dict.fromkeys(doubts_and_warnings(work, steps, compared)))
    warnings = [finding.words for finding in found]
    if "accept" in settings.wanting:
        warnings.append("That run's accept= is not here, so nothing gated this answer. Pass its agent.")
    is_other_data = any(changed.may_differ for changed in compared.values())
    before = Data.of(list(filter(None, old.values())))
    return e.RerunPlanned(
        source=work.session_id,
        cells=steps.planned,
        changes={name: changed.in_words(notes[name]) for name, changed in compared.items()},
        structural=tuple(
            f"{name}: {change.text}"
            for name, changed in compared.items()
            for change in changed.changes
            if change.is_structural
        ),
        warnings=tuple(warnings),
        from_export=work.events is None,
        gap=" ".join(finding.words for finding in found if finding.is_doubt) or None,
        copied=tuple(copied_literals(work, steps, before)) if is_other_data else (),
        expected=[] if is_other_data or asks_anew(steps) else [work.answer],
        intended=work.intended,
        functions=tuple({name: None for cell in work.cells for name in cell.functions}),
        replies=dict(work.replies),
        results={
            call["key"]: call["result"]
            for call in work.calls
            if call["name"] in (*ASKING_MODELS, "_child_terms") and "result" in call
        },
    )
