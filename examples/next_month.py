"""Takes May's approved audit to June's file, which is laid out otherwise, with no model call.

    python examples/next_month.py

May's replies are scripted. July's file has a renamed column, so its rerun fails and says why.
"""

import sys
import tempfile
from pathlib import Path

from rlm import Agent, Result
from rlm.evidence import export, rerun
from rlm.testing import ScriptedModel, step

MAY = """\
Date,Supplier,Invoice,Amount
2025-05-02,Acme Foods,A-17,1200.50
2025-05-12,Bolt Couriers,B-93,86.00
2025-05-21,Acme Foods,A-17,1200.50
2025-05-28,Crane Hire,C-12,3450.00
"""
JUNE = """\
Harbour Lane Catering: payments in June

Date;Supplier;Invoice;Amount
03.06.2025;Acme Foods;A-31;940,25 €
17.06.2025;Dune Linen;D-56;1.310,75 €
24.06.2025;Dune Linen;D-56;1.310,75 €
25.06.2025;Bolt Couriers;B-98;12,00 €
30.06.2025;Acme Foods;A-40;100,00 €
Total;;;3.673,75 €
"""
JULY = JUNE.replace(".06.", ".07.").replace("Amount", "Gross")
AUDIT = """
    again = payments[payments.duplicated(["Supplier", "Invoice", "Amount"])]
    check("Every payment has an invoice", payments["Invoice"].notna().all())
    save(again, "paid_twice.csv")
    final(again["Amount"].sum())
"""


def show(month: str, result: Result) -> None:
    outcome = result.output if result.answered else result.reason
    print(f"{month}: {result.status}, after {result.usage.calls} model calls: {outcome}")
    changes = (note for note in result.load_notes["payments"] if note.startswith("Against"))
    for line in (*changes, *result.warnings):
        print(f"  {line}")


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        may, june, july = (Path(scratch, f"{month}.csv") for month in ("may", "june", "july"))
        for path, text in ((may, MAY), (june, JUNE), (july, JULY)):
            path.write_text(text, encoding="utf-8")
        approved = Agent(ScriptedModel([step(AUDIT)])).run("How much was paid twice?", {"payments": may})
        notebook = export(approved.session_id, Path(scratch, "audit.ipynb"))
        show("May", approved)
        show("June", second := rerun(notebook, {"payments": june}, out=Path(scratch, "june")))
        print(Path(scratch, "june", "paid_twice.csv").read_text(encoding="utf-8-sig"))
        show("July", third := rerun(approved.session_id, {"payments": july}))
    return 0 if (second.status, third.status) == ("completed", "failed") else 1


if __name__ == "__main__":
    sys.exit(main())
