"""A run as one workbook, for the audit file."""

import base64
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from rlm.errors import InputError
from rlm.events import FilesLoaded, StoredInput
from rlm.evidence.exports.saved_tables import tables_in
from rlm.presentation import markdown, sheets
from rlm.presentation.figures import Column
from rlm.views.report import rows
from rlm.views.report.blocks import Block, Fields, Grid, Layout, parts_of
from rlm.views.report.run_report import RunReport, moment

_OWN_SHEETS = ("Answer", "Inputs", "Checks", "Row flow", "Steps")
_NAME_CHARS, _ALL_ROWS, _PROSE_WIDTH, _STEP_LINES = 31, 10**12, 90, 12
_CUT = " […cut: a cell holds no more]"

Line = tuple[str, Column | str]


def workpaper(report: RunReport) -> bytes:
    return _Workpaper(report).write()


class _Workpaper:
    def __init__(self, report: RunReport) -> None:
        self._report, self._book = report, sheets.Workbook()
        self._taken = {"history", *map(str.lower, _OWN_SHEETS)}  # Excel keeps the first for itself.
        self._notes: list[str] = []

    def write(self) -> bytes:
        report, front = self._report, self._book.add_sheet("Answer")
        cited = rows.with_lines(report.bare_answer(_ALL_ROWS), report.account_of(""), whole=True)
        answer = list(self._answer(cited)) if report.answer_heading else []
        files = list(self._files())
        self._add_list("Inputs", ["Input", "Item", "Detail", "Bytes", "SHA-256"], list(_inputs(report)))
        self._add_list("Checks", ["Step", "Kind", "Outcome", "Claim", "Condition"], list(_checks(report)))
        self._add_row_flow()
        self._add_list("Steps", ["Step", "Remark", "Code", "Output"], list(_steps(report)))
        if count := self._book.as_text:
            self._notes.append(
                f"{count:,} value(s) that a spreadsheet cannot hold exactly are written as text."
            )
        self._fill_front(front, list(self._front(answer, files)))
        return self._book.close()

    def _answer(self, block: Block) -> Iterator[Line]:
        for path, part in parts_of(block):
            label = " / ".join(path) or self._report.answer_heading
            if isinstance(part, Grid):
                yield label, self._add_result(" ".join(path) or "Result", part)
            elif part.is_prose:
                for at, item in enumerate(markdown.plain_parts(part.text)):
                    is_text = isinstance(item, str)
                    told = item if is_text else self._add_result("Table", Grid.of(item[0], item[1:]))
                    yield "" if at else label, str(told)
            else:
                yield label, part.column if part.column.texts[0] else part.text

    def _files(self) -> Iterator[Line]:
        layout = Layout(_ALL_ROWS, self._report.scales)
        for file in self._report.result.artifacts:
            account, places = self._report.account_of(file.name), []
            try:
                tables = tables_in(file)
            except (OSError, ValueError) as error:
                tables, places = {}, [f"It is not copied here: {error}."]
            for sheet, table in tables.items():
                grid = layout.answer(table, "")
                cited = rows.with_lines(
                    Fields([(sheet, grid)]) if len(tables) > 1 else grid, account, whole=True
                )
                name = sheet if len(tables) > 1 else Path(file.name).stem
                places += [
                    self._add_result(name, part) for _, part in parts_of(cited) if isinstance(part, Grid)
                ]
            yield "File", "\n".join([" ".join([f"{file.name}.", *places]), f"SHA-256 {file.sha256}"])

    def _add_result(self, name: str, grid: Grid) -> str:
        """Adds a table in a sheet of its own, and says where it is.

        A table too long for one sheet goes on in the next.
        """
        if not grid.columns:
            return "A table with no columns."
        if len(grid.columns) > sheets.SHEET_COLUMNS:
            raise InputError(f"{name}: {sheets.too_large(grid.total, len(grid.columns))}")
        last = len(grid.columns) - 1
        for at, column in enumerate(grid.columns):
            column.name = self._fitted(column.name, name) or ("Value" if at == last else "Label")
            column.values = [
                self._fitted(value, name) if type(value) is str else value for value in column.values
            ]
        names = []
        for start in range(0, grid.total or 1, sheets.SHEET_ROWS):
            names.append(self._free_name(name))
            self._book.add_table(names[-1], grid.columns, slice(start, start + sheets.SHEET_ROWS))
        listed = ", ".join(f"“{sheet}”" for sheet in names)
        row_word, sheet_word = "row" if grid.total == 1 else "rows", "sheets" if len(names) > 1 else "sheet"
        place = f"{grid.total:,} {row_word}, in the {sheet_word} {listed}."
        if grid.total and not any(column.name == "Source line" for column in grid.columns):
            return f"{place} Its rows could not each be traced to a line."
        return place

    def _add_list(self, name: str, headers: list[str], lines: Sequence[Sequence[Any]]) -> None:
        fitted = [
            [self._fitted(value, name) if type(value) is str else value for value in line] for line in lines
        ]
        self._book.add_table(name, Grid.of(headers, fitted).columns, widest=75)

    def _add_row_flow(self) -> None:
        lines: list[list[Any]] = []
        for flow in self._report.flows:
            fates, counts, *money = flow.shares.columns
            for at, (fate, count) in enumerate(zip(fates.values, counts.values, strict=True)):
                used = "\n".join(flow.lines) if fate == "Used" else ""
                amount = money[0].values[at] if money else None
                lines.append(
                    [
                        flow.title,
                        fate,
                        None,
                        count,
                        amount,
                        (amount is not None and money[0].name) or "",
                        used,
                    ]
                )
        for event in self._report.result.row_flow:
            place = f"Step {event.step}" if event.step else "A person's cell"
            lines.append([place, event.operation, *rows.counts_of(event), None, "", event.concern or ""])
        headers = ["Where", "What happened", "Rows in", "Rows", "Amount", "Of", "Lines used, or concern"]
        self._add_list("Row flow", headers, lines or [["No operation on rows was recorded.", *[None] * 6]])

    def _front(self, answer: list[Line], files: list[Line]) -> Iterator[Line]:
        report = self._report
        yield "Question", "\n".join([report.question, *report.instructions])
        yield from answer
        yield "Status", ": ".join(filter(None, (report.state.capitalize(), report.reason)))
        yield from (("Warning", text) for text in report.result.warnings)
        yield from (("Note", text) for text in report.unchecked)
        yield from files
        yield from (
            ("External action", f"{action.state}: {report.call_of(action)}") for action in report.actions
        )
        yield from (("Note", text) for text in (report.second_opinion, *self._notes, report.left_out) if text)
        when = [moment(report.started.time)] if report.started else []
        yield (
            "Prepared",
            ", ".join(filter(None, (*when, report.models, f"session {report.result.session_id}"))),
        )
        if report.result.answered:
            yield "To repeat it", report.verify_command

    def _fill_front(self, sheet: Any, lines: list[Line]) -> None:
        book = self._book
        sheet.hide_gridlines(2)
        label_width = min(max(len(label) for label, _ in lines) * 1.1 + 3, 40)
        sheet.set_column(0, 0, label_width)
        sheet.set_column(1, 1, _PROSE_WIDTH)
        book.add_header(sheet, [Column("Item", []), Column("Detail", [])], len(lines))
        rule = {"bottom": 1, "bottom_color": "#D5DAE1"}
        for row, (label, content) in enumerate(lines, 1):
            column = Column("", [content]) if isinstance(content, str) else content
            value = (
                self._fitted(column.texts[0], "Answer") if type(column.values[0]) is str else column.values[0]
            )
            sheets.write_text(
                sheet,
                row,
                0,
                self._fitted(label, "Answer"),
                book.format(bold=True, indent=1, valign="top", text_wrap=True, **rule),
            )
            formats = book.formats_for(
                column.style, wrap=True, align="left", indent=1, bold=column is content, **rule
            )
            book.write(sheet, row, 1, value, formats)
            needed = sheets.lines_in(column.texts[0], _PROSE_WIDTH), sheets.lines_in(label, label_width)
            sheets.set_lines(sheet, row, max(needed))
        sheets.add_pictures(sheet, len(lines) + 2, [base64.b64decode(chart) for chart in self._report.charts])

    def _fitted(self, text: str, sheet: str) -> str:
        if len(text) <= sheets.CELL_CHARS:
            return text
        if (note := f"In “{sheet}”, text too long for a cell is cut where it says so.") not in self._notes:
            self._notes.append(note)
        return text[: sheets.CELL_CHARS - len(_CUT)] + _CUT

    def _free_name(self, wanted: str) -> str:
        base = re.sub(r"[\[\]:*?/\\'\x00-\x1f]", " ", wanted)[: _NAME_CHARS - 5].strip() or "Result"
        name, number = base, 1
        while name.lower() in self._taken:
            name = f"{base} {(number := number + 1)}"
        self._taken.add(name.lower())
        return name


def _inputs(report: RunReport) -> Iterator[list[Any]]:
    loaded: list[StoredInput | FilesLoaded] = [*report.work.inputs, *report.work.loads]
    for source in loaded:
        if isinstance(source, StoredInput):
            yield [
                source.name,
                "Value",
                source.shape if source.path else f"{source.shape}, passed in memory",
                None,
                "",
            ]
            if source.content_hash:
                yield [source.name, "Hash of the values", f"XXH3 {source.content_hash}", None, ""]
        for file in source.files:
            yield [source.name, "File", file.path, file.size, file.sha256 or "Not hashed"]
        for note in source.notes:
            yield [source.name, "Warning" if note in source.warnings else "Load note", note, None, ""]
    for name, changes in report.rerun.changes.items() if report.rerun else ():
        yield from ([name, "Changed since the earlier run", change, None, ""] for change in changes)


def _checks(report: RunReport) -> Iterator[list[Any]]:
    for item in report.result.evidence:
        kind = "Observed by code" if item.observed else f"The model's claim ({item.kind})"
        yield [
            item.step,
            kind,
            item.status,
            item.text + (item.detail and f" ({item.detail})"),
            item.condition,
        ]
    if not report.result.evidence:
        yield [None, "", "", "The steps made no check.", ""]


def _steps(report: RunReport) -> Iterator[list[Any]]:
    """The rows of the sheet of steps. A long step takes several rows, since a row can be only so tall."""
    for cell in report.cells:
        told = (*report.received(cell), cell.step.output, cell.step.error or cell.refusal)
        code, output = (
            (cell.step.code or cell.step.reply).split("\n"),
            "\n".join(filter(None, told)).split("\n"),
        )
        remark = cell.remark or ("" if report.is_prominent(cell) else "the answer uses no variable from it")
        for start in range(0, max(len(code), len(output)), _STEP_LINES):
            texts = ("\n".join(lines[start : start + _STEP_LINES]) for lines in (code, output))
            yield [cell.title, "continued" if start else remark, *texts]
