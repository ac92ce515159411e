"""What a workpaper costs beside a bare write of its table with the same library.

    python -m perf.workpaper [--rows N] [--repeats N]

The bare write has the same cells, sources included, and no format but that of dates.
Each figure is the best of its runs.
"""

import argparse
import sys
from pathlib import Path

import pandas as pd
import xlsxwriter

from examples.grounded_audit import make_ledger
from perf.measuring import best, judge, scratch_store
from rlm import Agent
from rlm.evidence import export
from rlm.testing import ScriptedModel, step


def write_bare(table: pd.DataFrame, path: Path) -> bool:
    with xlsxwriter.Workbook(path, {"in_memory": True, "default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        for at, (name, cells) in enumerate(table.items()):
            sheet.write_column(0, at, [name, *cells.tolist()])
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    with scratch_store() as scratch:
        ledger, paper = Path(scratch, "ledger.csv"), Path(scratch, "audit.xlsx")
        make_ledger(args.rows).to_csv(ledger, index=False)
        result = Agent(ScriptedModel([step("final(ledger.sort_values('amount'))")])).run(
            "?", {"ledger": ledger}
        )
        table = pd.read_excel(export(result.session_id, paper), "Result", engine="calamine")
        if table["Source line"].tolist() != (result.output.index + 2).tolist():
            raise RuntimeError("The workpaper cites other lines than the rows came from.")
        ours, bare = best(
            args.repeats,
            lambda: export(result.session_id, paper),
            lambda: write_bare(table, Path(scratch, "bare.xlsx")),
        )
    print(f"{len(table):,} rows by {table.shape[1]} columns: the workpaper {ours:.2f} s, bare {bare:.2f} s")
    return 0 if judge("A workpaper against a bare write", ours / bare, 1.5) else 1


if __name__ == "__main__":
    sys.exit(main())
