"""What the row checks recorded for a run, as tables for a reader."""

from dataclasses import dataclass
from decimal import Decimal
from itertools import islice

from rlm.presentation.figures import Column
from rlm.views.report import citations
from rlm.views.report.blocks import Block, Fields, Grid
from rlm.views.row_flow import RowFlow
from rlm_kernels.reports import Flow, ValueReport


@dataclass(frozen=True)
class TableFlow:
    """How one table's rows, and their money, go into the answer or a file."""

    title: str
    shares: Grid
    lines: list[str]


def table_flows(accounts: list[ValueReport]) -> list[TableFlow]:
    """The flow of each table. An answer and files that are made of the same rows share one."""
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


def counts_of(operation: RowFlow) -> tuple[int | None, int | None]:
    """The rows that went in and came out, which are unknown for work that was not checked."""
    return (operation.rows_in, operation.rows_out) if operation.checked else (None, None)


def with_lines(block: Block, account: ValueReport | None, part: str = "", *, whole: bool = False) -> Block:
    """Add to each table its rows' files, lines and pages, if they are known. `whole` names more lines."""
    if isinstance(block, Fields) and not part:
        return Fields([(name, with_lines(item, account, name, whole=whole)) for name, item in block.fields])
    cited = account.row_citations.get(part) if account else None
    if not (isinstance(block, Grid) and cited and len(cited) == block.total):
        return block
    shown = list(islice(cited, len(block.columns[0].values)))
    return Grid([*block.columns, *citations.source_columns(shown, whole=whole)], block.total)


def _table_flow(flow: Flow, end: str) -> TableFlow:
    shares = Grid.of(["", "Rows"], [(share.fate.capitalize(), share.rows) for share in flow.shares])
    if flow.column:
        amounts = (share.amount and Decimal(share.amount.replace(",", "")) for share in flow.shares)
        money = Column(f"Total of {flow.column}", amounts, about="total")
        shares = Grid([*shares.columns, money], shares.total)
    return TableFlow(f"From {flow.table} to {end}", shares, citations.sentences(flow.citations))
