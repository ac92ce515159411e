"""A run's row accounts, as tables for a reader."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from contextfields.support.shape import counted
from rlm.presentation.figures import Column
from rlm.views.report.blocks import Block, Fields, Grid
from rlm.views.row_flow import RowFlow
from rlm_kernels.reports import Flow, Lines, RowLines, ValueReport

_MOST_FILES, _BRIEF_CHARS = 8, 32


@dataclass(frozen=True)
class TableFlow:
    """How one table's rows, and their money, go into the answer or a file."""

    title: str
    shares: Grid
    lines: list[str]


def table_flows(accounts: list[ValueReport]) -> list[TableFlow]:
    """Once for all that are made of the same rows."""
    ends: dict[Flow, list[str]] = {}
    for account in accounts:
        for flow in account.flows:
            ends.setdefault(flow, []).append(account.name or "the answer")
    return [_table_flow(flow, " and ".join(names)) for flow, names in ends.items()]


def operations(row_flow: list[RowFlow]) -> Grid:
    rows = [
        (done.step or None, done.operation, *counts_of(done), "in doubt" if done.concern else "")
        for done in row_flow
    ]
    return Grid.of(["Step", "Operation", "Rows in", "Rows out", ""], rows)


def counts_of(one: RowFlow) -> tuple[int | None, int | None]:
    return (one.rows_in, one.rows_out) if one.checked else (None, None)


def with_lines(block: Block, account: ValueReport | None, part: str = "", *, whole: bool = False) -> Block:
    """Each table gains its rows' files and lines, if they are known. `whole` names more lines."""
    if isinstance(block, Fields) and not part:
        return Fields([(name, with_lines(item, account, name, whole=whole)) for name, item in block.fields])
    cited = account.row_lines.get(part, ()) if account else ()
    if not (isinstance(block, Grid) and cited and len(cited) == block.total):
        return block
    return Grid([*block.columns, *_source_columns(cited[: len(block.columns[0].values)], whole)], block.total)


def _source_columns(cited: Sequence[RowLines], whole: bool) -> list[Column]:
    files = ["; ".join(file for file, _ in row) for row in cited]
    lines = ["; ".join(lines if whole else _brief(lines) for _, lines in row) for row in cited]
    numbers = map(int, lines) if all(map(str.isdecimal, lines)) else lines
    if not whole and len(set(files)) == 1:
        return [Column(f"Lines of {files[0]}", numbers, about="line")]
    return [Column("Source file", files), Column("Source line", numbers)]


def _brief(lines: str) -> str:
    return textwrap.shorten(lines, _BRIEF_CHARS, placeholder=" and more")


def _table_flow(flow: Flow, end: str) -> TableFlow:
    money = [f"Total of {flow.column}"] if flow.column else []
    amounts = (one.amount and Decimal(one.amount.replace(",", "")) for one in flow.shares)
    shares = Grid.of(["", "Rows"], [(one.fate.capitalize(), one.rows) for one in flow.shares])
    shares = Grid([*shares.columns, *(Column(name, amounts, about="total") for name in money)], shares.total)
    lines = [_cited(one) for one in flow.lines[:_MOST_FILES]]
    if others := flow.lines[_MOST_FILES:]:
        lines.append(
            f"and {counted(sum(one.count for one in others), 'line')} of {counted(len(others), 'more file')}"
        )
    return TableFlow(f"From {flow.table} to {end}", shares, lines)


def _cited(lines: Lines) -> str:
    place = Path(lines.file).name + (f", sheet {lines.sheet}" if lines.sheet else "")
    runs = ", ".join(str(first) if first == last else f"{first}–{last}" for first, last in lines.ranges)
    more = lines.count - sum(last - first + 1 for first, last in lines.ranges)
    return f"{place}, line{'s' * (lines.count > 1)} {runs}" + f" and {more:,} more" * (more > 0)
