"""`rlm export`: a run as a report, a workpaper, a notebook or a script."""

import os
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from rlm.errors import InputError
from rlm.evidence.exports.program import Part, Program
from rlm.evidence.record.answer_text import stated
from rlm.evidence.record.export_format import ASIDE, CAUTION
from rlm.evidence.record.lookup import report_of
from rlm.evidence.record.visible_text import (
    Shown,
    as_comments,
    as_markdown,
    comment,
    in_comments,
    in_markdown,
    of_outputs,
)
from rlm.presentation.jsonable import printable
from rlm.support.files import replacing
from rlm.views.report import pages
from rlm.views.report.run_report import RunReport, is_png


def export(
    session_id: str, path: str | os.PathLike[str], *, run: int | None = None, all_cells: bool = False
) -> Path:
    """Write a stored run, by default its session's latest, as `.html`, `.xlsx`, `.ipynb` or `.py`.

    People's cells on which the run does not build are left out, unless `all_cells` is set.
    """
    path = Path(path)
    if (writer := _WRITERS.get(path.suffix.lower())) is None:
        raise InputError(
            f"{path.name}: the name must end in {', '.join(_WRITERS)}, which chooses the format."
        )
    report = report_of(session_id, run, scratch=all_cells)
    files = (file for stored in report.work.inputs for file in (*stored.files, *stored.others))
    if path.resolve() in {Path(file.path).resolve() for file in files}:
        raise InputError(f"{path} is an input of this run, and is not replaced. Choose another name.")
    content = writer(report)
    try:
        with replacing(path.resolve(), 0o666) as draft:
            draft.write_bytes(
                content if isinstance(content, bytes) else content.encode(errors="backslashreplace")
            )
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error
    return path


def _summary(report: RunReport) -> Iterator[tuple[str, str]]:
    """What precedes the code, as headings and text."""
    result = report.result
    yield "Question", "\n".join([report.question, *report.instructions])
    if report.answer_heading:
        yield report.answer_heading, stated(result.candidate)
    status = ": ".join(filter(None, (report.state, report.reason)))
    yield "Status", f"{status}\nSession {result.session_id}: {report.totals}"
    if result.warnings:
        yield "Warnings", "\n".join(f"- {warning}" for warning in result.warnings)
    if result.evidence:
        yield "Checks and claims", "\n".join(f"- {item}" for item in result.evidence)
    if result.artifacts:
        yield "Files", "\n".join(f"- {file.name}, SHA-256 {file.sha256}" for file in result.artifacts)
    for stored in report.work.inputs:
        files = [f"{file.path}, SHA-256 {file.sha256 or 'not taken'}" for file in stored.files[:5]]
        more = [f"and {len(stored.files) - 5:,} more files"] if len(stored.files) > 5 else []
        notes = (f"- {note}" for note in stored.notes)
        yield f"Input {stored.name}", "\n".join([stored.shape, *files, *more, *notes])


def _script(report: RunReport) -> str:
    program, header = Program(report.work, scratch=report.shows_scratch), as_comments(list(_summary(report)))
    digests = Shown(is_notebook=False, sections=in_comments(header)).own_digests()
    # Only the first two lines can declare an encoding, and these are ours.
    sections = [f"{comment(textwrap.fill(CAUTION, 100))}\n#\n{header}", program.setup(digests)]
    for part in program.parts():
        if part.rules:
            arguments = ", ".join(f"{name}={value!r}" for name, value in part.rules.items())
            code = f"{program.name}.run({_literal(part.code)}, {arguments})"
        else:
            code = part.code or comment(_left_out(part))
        sections.append(f"# %% {_title(report, part)}\n{code}")
    if report.work.answer:
        sections.append(f"# %% The answer, checked against the recorded one\nprint({program.name}.confirm())")
    return "\n\n".join(sections) + "\n"


def _notebook(report: RunReport) -> str:
    import nbformat
    from nbformat import v4

    program = Program(report.work, scratch=report.shows_scratch)
    header, parts = as_markdown(list(_summary(report))), list(program.parts())
    steps = (part for part in parts if part.cell and part.cell.step.number)
    outputs = {part.cell.step.number: of_outputs(list(_outputs(part))) for part in steps if part.cell}
    shown = Shown(is_notebook=True, sections=in_markdown(header), outputs=outputs)
    digests = shown.own_digests() | shown.printed_digests()
    setup = v4.new_code_cell(
        f"# Set-up\n{program.setup(digests)}", metadata={"jupyter": {"source_hidden": True}}
    )
    cells = [v4.new_markdown_cell(f"{header}\n\n*{CAUTION}*"), setup]
    for part in parts:
        cells.append(v4.new_markdown_cell(f"#### {_title(report, part)}"))
        rules = " ".join(f"{name}={value}" for name, value in (part.rules or {}).items())
        code = f"%%replay {rules}\n{part.code}" if rules else part.code or comment(_left_out(part))
        folded = part.cell is not None and not report.is_prominent(part.cell)
        metadata = {"jupyter": {"source_hidden": True, "outputs_hidden": True}} if folded else {}
        cells.append(v4.new_code_cell(code, metadata=metadata, outputs=list(_outputs(part))))
    if report.work.answer:
        cells.append(v4.new_markdown_cell("#### The answer, checked against the recorded one"))
        cells.append(v4.new_code_cell(f"{program.name}.confirm()"))
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = v4.new_notebook(
        cells=cells, metadata={"kernelspec": kernel, "language_info": {"name": "python"}}
    )
    nbformat.validate(notebook)
    return str(nbformat.writes(notebook)) + "\n"


def _outputs(part: Part) -> Iterator[Any]:
    """A step's outputs as they were recorded, so that the notebook can be read without being run."""
    from nbformat import v4

    if part.cell is None:
        return
    step = part.cell.step
    for stream, text in (("stdout", step.output), ("stderr", step.error or part.cell.refusal)):
        if text:
            yield v4.new_output("stream", name=stream, text=f"{printable(text)}\n")
    for png in filter(is_png, step.plots):
        yield v4.new_output("display_data", data={"image/png": png})


def _title(report: RunReport, part: Part) -> str:
    aside = part.cell and report.work.answer and not part.cell.needed
    return part.title + (ASIDE if aside else "")


def _left_out(part: Part) -> str:
    assert part.cell
    return f"Not run again.\n{part.cell.step.code}".rstrip()


def _literal(code: str) -> str:
    """A step's code as a string literal, in triple quotes where that is exact.

    The backslash keeps a step's first line its first.
    """
    if printable(code) != code:
        return repr(code)
    return '"""\\\n' + code.replace("\\", "\\\\").replace('"""', '\\"\\"\\"') + '\n"""'


def _workpaper(report: RunReport) -> bytes:
    from rlm.evidence.exports.workpaper import workpaper

    return workpaper(report)


_WRITERS: dict[str, Callable[[RunReport], str | bytes]] = {
    ".html": pages.report,
    ".xlsx": _workpaper,
    ".ipynb": _notebook,
    ".py": _script,
}
