"""What became of each table's rows on their way into a value."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pandas.api import types

from contextfields.column_names import is_amount
from contextfields.provenance.citations import Citation
from contextfields.provenance.runs import citation_of
from rlm.rowchecks.lineage import row_links
from rlm.rowchecks.lineage.tables import SourceTable, table_of
from rlm.rowchecks.traces import RowLink, Rows, Used

if TYPE_CHECKING:
    from rlm.rowchecks.traces import Mask

USED, UNKNOWN = "used", "not followed further"


def flows_of(uses: Sequence[Used]) -> list[dict[str, Any]]:
    """The fates of each table's rows, as plain data. A row is used if any of `uses` has it."""
    fates: list[str] = [USED]
    reached: dict[Rows, Any] = {use.rows: np.zeros(use.rows.count, np.uint8) for use in uses}
    flows = []
    for rows in row_links.ancestry(reached):
        own = reached.pop(rows)
        if table := table_of(rows):
            flows.append(_flow(table, own, fates, [use for use in uses if use.added]))
        for link in rows.links:
            fate = UNKNOWN if rows.lost else link.fate
            if fate not in fates:
                fates.append(fate)
            theirs = _passed_back(link, None if rows.lost else own, fates.index(fate))
            known = reached.setdefault(link.parent, theirs)
            if known is not theirs:
                np.minimum(known, theirs, out=known)
    return flows[::-1]


def _passed_back(link: RowLink, codes: Any, otherwise: int) -> Any:
    """The fate of each of the parent's rows. Code 0, used, wins over any other."""
    if codes is not None and link.theirs is None:  # Each of them is in one row, or in none.
        return codes.copy() if link.own is None else np.append(codes, np.uint8(otherwise))[link.own]
    fates = np.full(link.parent.count + 1, otherwise, np.uint8)  # The last is for position -1.
    if codes is not None and link.theirs is not None:
        codes = codes if link.own is None else codes[link.own]
        if link.theirs.dtype == bool:
            fates[:-1][link.theirs] = codes
        else:
            fates[link.theirs] = codes
            fates[link.theirs[codes == 0]] = 0
    return fates[:-1]


def _flow(table: SourceTable, codes: Any, fates: list[str], sums: list[Used]) -> dict[str, Any]:
    numeric = [
        name for name, kind in table.frame.dtypes.items() if types.is_numeric_dtype(kind) and kind.kind != "b"
    ]
    added = [use.column for use in sums]
    column = next((name for name in numeric if name in added), None) or next(filter(is_amount, numeric), None)
    amounts = table.frame[column] if column is not None and table.frame.columns.is_unique else None

    def share(fate: str, which: Any) -> dict[str, Any]:
        count = int(np.count_nonzero(which))
        return {
            "fate": fate,
            "rows": count,
            "amount": None if amounts is None else _total(amounts, which, count),
        }

    aside: dict[str, int] = {}
    for kind, count in (item for span in table.spans for item in span.set_aside.items()):
        aside[kind] = aside.get(kind, 0) + count
    shares = [{"fate": "read", "rows": len(codes) + sum(aside.values())}] if aside else []
    shares += [{"fate": f"set aside: {kind}", "rows": count} for kind, count in aside.items()]
    shares.append(share("loaded" if aside else "read", np.ones(len(codes), bool)))
    others = (share(fate, codes == code) for code, fate in reversed(list(enumerate(fates))) if code)
    shares += [*(entry for entry in others if entry["rows"]), share(USED, used := codes == 0)]
    if any(entry["fate"] == UNKNOWN for entry in shares) and not used.any():
        shares.pop()
    totals = {use.total for use in sums if use.column == column and use.total is not None}
    if (
        amounts is not None
        and len(totals) == 1
        and (total := _worded(amounts, totals.pop())) != shares[-1]["amount"]
    ):
        shares.append({"fate": "the steps' own sum, with their repeats and conditions", "amount": total})
    return {
        "table": table.name,
        "column": None if amounts is None else str(column),
        "shares": shares,
        "citations": list(map(asdict, _citations(table, used))),
    }


def _total(amounts: Any, which: Mask, count: int) -> str:
    return _worded(
        amounts, (amounts if count == len(which) else pd.Series(amounts.array[which])).sum() if count else 0
    )


def _worded(amounts: Any, total: Any) -> str:
    return f"{int(total):,}" if amounts.dtype.kind in "iu" and total == int(total) else f"{total:,.2f}"


def _citations(table: SourceTable, used: Mask) -> Iterator[Citation]:
    """Cite the rows that were used, for each file or sheet that has any."""
    start = 0
    for span in table.spans:
        here, start = used[start : start + len(span)], start + len(span)
        if here.any():
            yield citation_of(span, here)
