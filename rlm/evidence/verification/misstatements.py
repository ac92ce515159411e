"""Holds what an export tells its reader against what its steps do."""

import re
from collections.abc import Iterator

from rlm.evidence.record.answer_text import stated
from rlm.evidence.record.run_record import RunRecord
from rlm.evidence.record.visible_text import Shown, printed_digest
from rlm.evidence.verification.runner import Verifier, comparable_lines
from rlm.migrations.stated_answers import without_numeric_row_labels
from rlm.presentation.jsonable import printable
from rlm.support.printed import FIGURE, shows_figure
from rlm.support.text import one_line
from rlm_kernels import codec

AUTHORS_WORD = (
    "No replay can confirm the question, the warnings or any note in this file, or that nothing was edited "
    "along with its record. Those are its author's word."
)
_HASH = re.compile(r"^(?:- )?(.*), SHA-256 (\w+)$", re.MULTILINE)


def misstatements(work: RunRecord, shown: Shown, again: Verifier) -> Iterator[str]:
    """A sentence for each untrue or edited part of what an export shows. Any of them fails `verify`."""
    found = {
        "Answer": _of_answer(work, shown),
        "Status": _of_status(shown, again),
        "Checks and claims": _of_checks(shown, again),
        "Files": _of_files(shown, again),
        **{f"Input {name}": _of_input(work, name, shown) for name in work.latest_inputs({})},
    }
    yield from filter(None, found.values())
    now = shown.own_digests()
    for part in dict.fromkeys([*shown.digests, *now]) if shown.digests else ():
        if now.get(part) == shown.digests.get(part) or found.get(part) or part.startswith("Printed "):
            continue
        if not (step := re.fullmatch(r"Step (\d+)", part)):
            yield f"The section {part!r} at the top of the export is not as it was exported."
        elif int(step[1]) in shown.outputs and _is_edited(int(step[1]), shown, again):
            where = f"step {step[1]}" if int(step[1]) else "a cell that is no step"
            yield f"The output under {where} is not as it was exported."


def other_outputs(shown: Shown, again: Verifier) -> Iterator[str]:
    """Names the first figure in a notebook's outputs that its step does not print now.

    This fails nothing, since a step may print a time, and Jupyter may show other rows of a table.
    """
    for step, (printed, _) in shown.outputs.items():
        now = again.outputs.get(step, "")
        if step and (
            figure := next((figure for figure in _figures(printed) if not shows_figure(now, figure)), None)
        ):
            yield f"The notebook shows {figure} under step {step}, and here that step does not print it."
            return


def _is_edited(step: int, shown: Shown, again: Verifier) -> bool:
    """Whether an output that is not the exported one was edited, and not replaced by running the notebook."""
    if step not in shown.run_again:
        return True
    printed, now = shown.outputs[step][0], printable(again.outputs.get(step, ""))
    repeats = shown.digests.get(f"Printed {step}") == printed_digest(now)
    is_laid_out_alike = FIGURE.sub("#", printed).split() == FIGURE.sub("#", now).split()
    pairs = zip(_figures(printed), _figures(now), strict=False)
    return repeats and is_laid_out_alike and not all(shows_figure(true, said) for said, true in pairs)


def _figures(output: str) -> list[str]:
    """The figures in an output, less those that vary from run to run or are in scientific notation."""
    return FIGURE.findall(re.sub(r"[\d.]+e[+-]\d+", " ", "\n".join(comparable_lines(output))))


def _of_checks(shown: Shown, again: Verifier) -> str:
    passed = [" ".join(claim.split()) for claim, has_passed in again.recording.checks.items() if has_passed]
    for said in re.findall(
        r"(?m)^- observed, step \d+, check passed: (.*)", shown.section("Checks and claims") or ""
    ):
        start = " ".join(said.split())
        if not any(start.startswith(printable(claim)) or claim.startswith(start) for claim in passed):
            return f"The export says that the check {one_line(said, 200)!r} passed, and here it does not."
    return ""


def _of_answer(work: RunRecord, shown: Shown) -> str:
    answer, said = codec.decode(work.answer), shown.section("Answer")
    true = stated(answer)
    if said is None:
        return (
            f"The top of the export states no answer that can be read. Its steps give: {one_line(true, 300)}"
        )
    if said in (shown.as_read(true), shown.as_read(stated(without_numeric_row_labels(answer)))):
        return ""
    return (
        f"The export states {one_line(said, 300)!r}, but its steps give {one_line(printable(true), 300)!r}."
    )


def _of_status(shown: Shown, again: Verifier) -> str:
    """Says so if the export's status hides a doubt.

    Only the model's own doubt shows in a replay. Other doubts depend on the release that ran it.
    """
    if again.recording.gave_doubt and (shown.section("Status") or "").startswith("completed"):
        return "The export's status is completed, but its steps call the answer uncertain."
    return ""


def _of_files(shown: Shown, again: Verifier) -> str:
    recording = again.recording
    for name, sha256 in _HASH.findall(shown.section("Files") or ""):
        if recording.saved.get(name) == "same" and recording.hashes[name] != sha256:
            return f"The export gives another SHA-256 for {name} than that of the file which its steps save."
    return ""


def _of_input(work: RunRecord, name: str, shown: Shown) -> str:
    known = {file.sha256 for stored in work.inputs if stored.name == name for file in stored.files}
    for path, sha256 in _HASH.findall(shown.section(f"Input {name}") or ""):
        if sha256 not in known:
            return f"The export gives another SHA-256 for {path} than its record has."
    return ""
