"""Finds what the model read in the old data's output and then wrote into a step, such as a winner's name."""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import Literal

from rlm import events as e
from rlm.evidence import literals
from rlm.evidence.recorded import Recorded
from rlm.evidence.rerun_steps import RerunSteps
from rlm.support.printed import FIGURE, is_named, number, place_in, shows_figure, shows_text
from rlm.views.cells import Cell
from rlm.views.statements import Statement

_GROUPS = re.compile(r"groupby|pivot|crosstab|GROUP BY|\b(?:max|min)\(|duplicated|merge|[<>]", re.IGNORECASE)
_OF_PANDAS = {"count", "sum", "mean", "min", "max", "std", "size", "index", "first", "last", "proportion"}
_TAKES_NO_DATA = {
    "round",
    "head",
    "tail",
    "nlargest",
    "nsmallest",
    "range",
    "quantile",
    "astype",
    "agg",
    "replace",
}
_EVERYDAY = {0, 1, 100}
_DISTINCT_DIGITS = 3
"""A figure with this many digits that count is in a table by no accident."""


def copied_literals(work: Recorded, steps: RerunSteps, before: literals.Data) -> list[e.CopiedLiteral]:
    """An export has no outputs to look in, so it carries what was found when it was written."""
    if work.events is None:
        return list(work.copied)
    found: dict[str, e.CopiedLiteral] = {}
    for executed in steps.needed_in_order():
        step = steps.cell_of(executed).step.number
        earlier = [cell for cell in work.cells if 0 < cell.step.number < step and cell.step.output]
        for literal in _in_statement(executed.statement, step, earlier, before, work.asked):
            if not is_named(literal.text, work.asked):
                found.setdefault(literal.text, literal)
    return list(found.values())


def _in_statement(
    statement: Statement, step: int, earlier: Sequence[Cell], before: literals.Data, task: str
) -> Iterator[e.CopiedLiteral]:
    for figure, is_distinct in _figures(statement):
        showing = (cell for cell in earlier if shows_figure(_searched(cell, is_distinct), figure))
        if (cell := next(showing, None)) and not shows_figure(cell.step.code, figure):
            place = place_in(cell.step.output, figure, "figure")
            yield e.CopiedLiteral(
                step=step, text=figure, shown_by=cell.step.number, role="figure", place=place
            )
    is_plain = not literals.SUPERLATIVE.search(task)
    for text in literals.texts_in(_data_in(statement)):
        if len(text) < 2 or text in _OF_PANDAS or text in before.names or before.is_fixed_word(text):
            continue
        for cell in reversed([cell for cell in earlier if shows_text(cell.step.output, text)]):
            # Counts are mostly printed to see how values are spelt.
            code = cell.step.code.replace("value_counts", "") if is_plain else cell.step.code
            ranks = literals.RANKS.search(code)
            if (ranks or _GROUPS.search(cell.step.code)) and not _is_own_word(text, cell, earlier):
                role: Literal["rank", "text"] = "rank" if ranks else "text"
                place = place_in(cell.step.output, text, role)
                yield e.CopiedLiteral(step=step, text=text, shown_by=cell.step.number, role=role, place=place)
                break


def _is_own_word(text: str, showing: Cell, earlier: Sequence[Cell]) -> bool:
    """Whether the model wrote it before any output had it, as it does the name of a new column."""
    first = next(cell for cell in earlier if shows_text(f"{cell.step.code}\n{cell.step.output}", text))
    return shows_text(first.step.code, text) or shows_text(showing.step.code, text)


def _searched(cell: Cell, is_distinct: bool) -> str:
    """A table is full of small numbers, so those count only outside one. pandas pads a table's rows."""
    lines = cell.step.output.split("\n")
    return "\n".join(line for line in lines if is_distinct or "  " not in line)


def _figures(statement: Statement) -> Iterator[tuple[str, bool]]:
    """Each with whether it is distinct enough to be sought in a table."""
    matched = {
        id(side)
        for node in statement.walk()
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq | ast.NotEq | ast.In | ast.NotIn)
        for side in ast.walk(node)
    }
    for node in _data_in(statement):
        match node:
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as value)):
                written = [repr(-value)]
            case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
                written = [repr(value)]
            case ast.Constant(value=str(text)):
                written = [figure for figure in FIGURE.findall(text) if _is_distinct(figure)]
            case _:
                continue
        for figure in filter(FIGURE.fullmatch, written):
            size = abs(number(figure))
            if size not in _EVERYDAY and not (size == int(size) and 1900 <= size <= 2100):
                yield figure, _is_distinct(figure) or (id(node) in matched and size >= 10)


def _is_distinct(figure: str) -> bool:
    return len(number(figure).normalize().as_tuple().digits) >= _DISTINCT_DIGITS


def _data_in(statement: Statement) -> Iterator[ast.AST]:
    """Its nodes, less those that say how to compute: options, positions and decimal places."""
    pending: list[ast.AST] = list(statement.nodes)
    while pending:
        yield (node := pending.pop())
        match node:
            case ast.Call(func=ast.Name(id="round"), args=arguments):
                pending += arguments[:1]
            case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name)) if name in _TAKES_NO_DATA:
                pending.append(node.func)
            case ast.keyword(arg=name, value=ast.Constant()) if name not in ("value", "other", "index"):
                pass
            case ast.Subscript(value=whole, slice=ast.Slice() | ast.Constant(value=int())):
                pending.append(whole)
            case ast.FormattedValue(value=value):
                pending.append(value)
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant()):
                pass
            case _:
                pending += ast.iter_child_nodes(node)
