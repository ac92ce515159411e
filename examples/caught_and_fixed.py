"""A join counts some payments twice. The row checks catch it, and the answer is fixed.

    python examples/caught_and_fixed.py

The replies are scripted. That shows the checks, and says nothing of any model's skill.
"""

import sys
from pathlib import Path

import pandas as pd

from rlm import Agent
from rlm.events import AnswerRefused, Event
from rlm.testing import ScriptedModel, step

SUPPLIERS = pd.DataFrame(
    [
        ("Acme Foods", "Leeds", "food"),
        ("Acme Foods", "York", "food"),
        ("Bolt Couriers", "Leeds", "services"),
        ("Crane Hire", "Hull", "services"),
        ("Dune Linen", "York", "services"),
    ],
    columns=["Supplier", "Depot", "Trade"],
)
WRONG = """
    joined = payments.merge(suppliers, on="Supplier")
    final(joined.groupby("Trade")["Amount"].sum().round(2).to_dict())
"""
FIXED = """
    trades = suppliers[["Supplier", "Trade"]].drop_duplicates()
    tidy = payments.assign(Supplier=payments["Supplier"].str.strip().str.title())
    final(tidy.merge(trades, on="Supplier").groupby("Trade")["Amount"].sum().round(2).to_dict())
"""


def show(event: Event) -> None:
    if isinstance(event, AnswerRefused):
        print(event.reason, end="\n\n")


def main() -> int:
    agent = Agent(ScriptedModel([step(WRONG), step(FIXED)]), on_event=show)
    inputs = {"payments": Path(__file__).with_name("payments.csv"), "suppliers": SUPPLIERS}
    result = agent.run("What was paid to each trade?", inputs)
    print(f"{result.status}: {result.output}, with {len(result.warnings)} warnings")
    for flow in result.row_flow:
        print(f"  step {flow.step}: {flow.operation}, {flow.rows_in} rows to {flow.rows_out}")
    return int(bool(result.warnings))


if __name__ == "__main__":
    sys.exit(main())
