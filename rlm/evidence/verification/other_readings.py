"""Whether a doubt about how an input was read makes any difference to the answer."""

import json

from contextfields.alternatives import other_reading
from contextfields.errors import InputError
from contextfields.notes import listed
from rlm import events as e
from rlm.comparing import compare
from rlm.evidence.containment import Containment
from rlm.evidence.record.inputs import Reloaded
from rlm.evidence.record.run_record import RunRecord
from rlm.evidence.verification.runner import Verifier
from rlm.presentation.jsonable import as_json
from rlm.support.text import one_line
from rlm.support.threads import in_thread
from rlm_kernels import codec


async def try_all(
    work: RunRecord, inputs: list[Reloaded], first: Verifier, containment: Containment
) -> tuple[bool, list[str]]:
    """Runs the steps on each other reading of an input, one doubt at a time.

    It gives whether the answer depends on any of them, and a sentence for each.
    """
    if not first.answers:
        return False, ["No other reading was tried, since this one gave no answer."]
    depends, said = False, []
    for at, (stored, reloaded) in enumerate(zip(work.inputs, inputs, strict=True)):
        for doubt in reloaded.loaded._doubts:
            assert reloaded.source
            opening, loaded = f"With {doubt.words} in `{stored.name}`", [each.loaded for each in inputs]
            try:
                loaded[at] = await in_thread(other_reading, reloaded.source, reloaded.loaded, doubt)
            except InputError as error:
                said.append(
                    f"{opening}, the input cannot be read, so that was not tried: {one_line(str(error), 200)}"
                )
                continue
            await (other := Verifier(work, loaded)).run(containment)
            differs, words = _outcome(first, other)
            depends |= differs
            said.append(f"{opening}, {words}")
    late = [event.name for event in work.events.of(e.FilesLoaded) if event.warnings] if work.events else []
    cached = [
        stored.name
        for stored, reloaded in zip(work.inputs, inputs, strict=True)
        if reloaded.loaded.reads and reloaded.loaded.warnings and not reloaded.loaded._doubts
    ]
    said += [
        f"No other reading of {name} was tried, though it has warnings."
        for name in dict.fromkeys([*late, *cached])
    ]
    return depends, said or ["No input has a second reading."]


def _outcome(first: Verifier, other: Verifier) -> tuple[bool, str]:
    if not other.answers or other.strayed:
        cause = other.failure or " ".join(other.findings)
        return True, f"the steps give no answer. {cause}".strip()
    same, where = compare(first.answers[0], other.answers[0])
    if same:
        was, now = first.recording, other.recording
        others = [f"the file {name}" for name, verdict in now.saved.items() if verdict != was.saved.get(name)]
        others += [
            f"the check {claim!r}" for claim, passed in now.checks.items() if passed != was.checks.get(claim)
        ]
        if others:
            return True, f"the answer is the same, but not {listed(others)}."
        return False, "the answer is the same."
    before, after = (
        json.dumps(as_json(codec.decode(run.answers[0])), ensure_ascii=False) for run in (first, other)
    )
    if len(before + after) < 400:
        return True, f"the answer is {after}, and not {before}."
    return True, f"the answer differs: {where}."
