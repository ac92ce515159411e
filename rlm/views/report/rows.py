"""A run's row accounts, as tables for a reader."""

from dataclasses import dataclass, replace
from pathlib import Path

from contextfields.shape import counted
from rlm.views.report.blocks import Block, Grid
from rlm.views.row_flow import RowFlow
from rlm_kernels.reports import Account, Flow, Lines

_MOST_FILES = 8


@dataclass(frozen=True)
class TableFlow:
    """How one table's rows, and their money, go into the answer or a file."""

    title: str
    shares: Grid
    lines: list[str]


def table_flows(accounts: list[Account]) -> list[TableFlow]:
    return [_table_flow(account, flow) for account in accounts for flow in account.flows]


def operations(row_flow: list[RowFlow]) -> Grid:
    rows = [
        [
            str(one.step),
            one.operation,
            *(f"{count:,}" * one.checked for count in (one.rows_in, one.rows_out)),
            "in doubt" * bool(one.concern),
        ]
        for one in row_flow
    ]
    return Grid(["Step", "Operation", "Rows in", "Rows out", ""], rows, len(rows))


def with_lines(answer: Block, accounts: list[Account]) -> Block:
    """A table gains a column with each row's lines."""
    cited = next((one.row_lines for one in accounts if one.to == "final"), ())
    if not cited or not isinstance(answer, Grid) or len(cited) < len(answer.rows):
        return answer
    rows = [[*row, lines] for row, lines in zip(answer.rows, cited, strict=False)]
    return replace(answer, headers=answer.headers and [*answer.headers, "From lines"], rows=rows)


def _table_flow(account: Account, flow: Flow) -> TableFlow:
    money = [f"Total of {flow.column}"] if flow.column else []
    rows = [
        [one.fate.capitalize(), "" if one.rows is None else f"{one.rows:,}", *[one.amount or ""] * len(money)]
        for one in flow.shares
    ]
    shares = Grid(["", "Rows", *money], rows, len(rows))
    lines = [_cited(one) for one in flow.lines[:_MOST_FILES]]
    if others := flow.lines[_MOST_FILES:]:
        lines.append(
            f"and {counted(sum(one.count for one in others), 'line')} of {counted(len(others), 'more file')}"
        )
    return TableFlow(f"From {flow.table} to {account.name or 'the answer'}", shares, lines)


def _cited(lines: Lines) -> str:
    place = Path(lines.file).name + (f", sheet {lines.sheet}" if lines.sheet else "")
    runs = ", ".join(str(first) if first == last else f"{first}–{last}" for first, last in lines.ranges)
    more = lines.count - sum(last - first + 1 for first, last in lines.ranges)
    return f"{place}, line{'s' * (lines.count > 1)} {runs}" + f" and {more:,} more" * (more > 0)
