"""How each event reads to the model."""

import ast
import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from rlm.events import KernelRestored, PersonRan, RerunPlanned, RunStarted, StepFinished, StepStarted
from rlm.support.syntax import tree_of
from rlm.support.text import clip, one_line
from rlm.views.steps import shown
from rlm_kernels.reports import Changes

Redact = Callable[[str], str]

_DELIMITER = re.compile(r"<(?=\s*/?\s*output\b)", re.IGNORECASE)
_VARIABLE_CHARS, _NAMED_INPUT_CHARS, _FIELD_CHARS = 700, 80, 300
_NEVER_ANSWERS = ("check", "draft", "draft.compare", "discover", "recall", "remember", "used")


def task(event: RunStarted, new_inputs: Sequence[str] = ()) -> str:
    """The task as the model reads it.

    It ends on where the data is and on the form of a reply, which small models lose if told only earlier.

    It does not say "read no file": the mere word makes them call `read_csv`.
    """
    answer = f"a value of type {event.output}" if event.output else "the answer"
    form = f"Write a ```python code block that computes {answer} and passes it {_how(event)}."
    names = ", ".join(f"`{name}`" for name in new_inputs)
    if 0 < len(names) <= _NAMED_INPUT_CHARS:
        form = f"The data is already in the variable{'s' * (len(new_inputs) > 1)} {names}. {form}"
    return f"Task: {event.task}\n{form}"


def _how(event: RunStarted) -> str:
    """Shows how to call `final` with the answer's type.

    Asked for a record, small models pass its fields as separate arguments unless they see the call.
    """
    fields = ", ".join(f'"{name}": ...' for name in (event.output_schema or {}).get("properties", ()))
    return f"as final({{{fields}}})" if 0 < len(fields) <= _FIELD_CHARS else "to final()"


def replaced(inputs: Iterable[str]) -> str:
    names = one_line(", ".join(f"`{name}`" for name in sorted(inputs)), 200)
    return f"These replace earlier inputs of the same name: {names}. What was computed from those is stale."


def in_history(step: int) -> str:
    return f"see history[{step - 1}]"


def delimited(text: str) -> str:
    return f"<output>\n{_DELIMITER.sub('&lt;', text)}\n</output>"


def observation(event: StepFinished, started: StepStarted | None, chars: int, redact: Redact) -> str:
    """What the model is told of a step's outcome.

    Text is redacted before it is cut, since a hook would not know half a secret.
    """
    report = event.report
    printed = _clip_output(redact(shown(event.report)), report.omitted, chars, in_history(event.step))
    failure = clip(redact(report.error or ""), min(chars, 1500), in_history(event.step))
    body = "\n".join(part for part in (printed, failure) if part)
    interrupted = f"stopped because {report.cause}" if report.cause else "was interrupted at the time limit"
    heading = {
        "ok": "ran" if body else "ran and printed nothing",
        "error": "failed",
        "timeout": f"{interrupted}; variables set before then are kept",
        "stopped": f"stopped at line {report.line}" if report.line else "stopped",
    }[report.status]
    lines = [f"Step {event.step} {heading}" + (f":\n{delimited(body)}" if body else ".")]
    if started and started.more_blocks:
        lines.append(
            "Only the first code block of your reply ran. Anything that you wrote after it was ignored."
        )
    lines += [*report.notes, changed(report.changes), _reminder(event)]
    return "\n".join(line for line in lines if line)


def _clip_output(text: str, omitted: int, chars: int, where: str) -> str:
    if not omitted or len(text) <= chars:
        return clip(text, chars, where)
    half = chars // 2 - 40  # The kernel has already cut the middle, and the amount must count both cuts.
    return (
        f"{text[:half]}\n[… about {omitted + len(text) - 2 * half:,} characters left out …]\n{text[-half:]}"
    )


def changed(changes: Changes) -> str:
    bound = variables(changes.bound, _VARIABLE_CHARS)
    deleted = clip(", ".join(changes.deleted), 200)
    return " ".join(part for part in (bound and f"Set: {bound}.", deleted and f"Deleted: {deleted}.") if part)


def variables(shapes: Mapping[str, str], chars: int) -> str:
    """Lists variables with their shapes while they fit, then by name, then as a count."""
    named = {name: shape for name, shape in shapes.items() if shape}
    listed = [f"{name} ({shape})" for name, shape in named.items()]
    length = sum(len(item) + 2 for item in listed)
    for at, name in reversed(list(enumerate(named))):
        if length > chars:
            length -= len(listed[at]) - len(name)
            listed[at] = name
    while listed and length > chars:
        length -= len(listed.pop()) + 2
    more = len(named) - len(listed)
    return ", ".join([*listed, *([f"and {more:,} more, which dir() lists"] if more else [])])


def _reminder(event: StepFinished) -> str:
    """Reminds the model to call `final`.

    Small models compute the answer and stop. They copy a reminder, so it names only what exists.
    """
    report = event.report
    if report.status == "error":  # Or they reply with a copy of the error.
        return "Write a corrected ```python code block."
    if report.status != "ok" or len(shown(event.report)) > 300:
        return ""
    tree = tree_of(event.code)
    match tree.body[-1] if tree and tree.body else None:
        case ast.Expr(value=ast.Call(func=called)) | ast.Assign(value=ast.Call(func=called)) if (
            ast.unparse(called) in _NEVER_ANSWERS
        ):
            return ""
        case ast.Expr(value=ast.Call(func=ast.Name(id="print"), args=[ast.Name() as value])):
            answer = ast.unparse(value)
        case ast.Expr(value=value) if report.value is not None and not report.value_is_display:
            answer = ast.unparse(value)
        case ast.Assign(targets=[ast.Name(id=name)]) if name in report.changes.bound and not report.notes:
            answer = name
        case _:
            return ""
    return f"If that answers the task, call final({answer})." if len(answer) <= 200 else ""


def rerun(event: RerunPlanned) -> str:
    """What the model is told of a rerun's plan, with no cell values, which the inputs may hide."""
    changes = " ".join(event.structural)
    return f"The next steps were written for earlier data, and are replayed here. {changes}".strip()


def person(event: PersonRan) -> str:
    difference = "" if event.helper else changed(event.cell.changes)
    return difference and f"A person ran a cell in the kernel. {difference}"


def restored(event: KernelRestored, chars: int, redact: Redact) -> str:
    lines = [f"The kernel was restarted, because {event.cause}."]
    if event.undone:
        steps = one_line(", ".join(map(str, event.undone)), 100)
        lines.append(
            f"Step {steps} did not complete: its changes to variables are undone, and it was not run again. "
            "Any file that it wrote stays as it left it."
        )
    if event.output:
        lines.append(f"It had printed:\n{delimited(clip(redact(event.output), chars))}")
    if event.actions:
        lines.append(
            f"It had made these external actions, which stand: {clip('; '.join(event.actions), 1000)}"
        )
    if event.lost:
        lost = "; ".join(f"{name} ({why})" for name, why in event.lost.items())
        lines.append(f"These variables are lost: {clip(lost, 1000)}")
    live = variables(event.variables, _VARIABLE_CHARS) or "none"
    return "\n".join([*lines, *event.notes, f"Restored variables: {live}."])


def tombstone(event: StepFinished) -> str:
    report = event.report
    cause = report.cause or ("it timed out" if report.status == "timeout" else "an error")
    return f"step {event.step} failed: {one_line(cause, 140)}"
