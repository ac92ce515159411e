"""Audit a generated ledger that the model never sees, and compare its answer with the truth.

    python examples/grounded_audit.py --rows 1000000 --model anthropic/claude-sonnet-5-5

Exits with 1 unless the total, the count and the ids all match exactly.
"""

import argparse
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from rlm import Agent, Model, RLMError

PROJECTS = ["Atlas", "Borealis", "Cascade", "Delta", "Ember"]
TIERS = {f"V-{number:02}": ("low", "medium", "high")[number * 7 % 3] for number in range(1, 13)}
THRESHOLDS = {"low": 20_000, "medium": 10_000, "high": 5_000}
TASK = (
    "For project Atlas, give the total amount, the number of payments, and the sorted ids of the "
    "payments whose amount is over the approval threshold of their vendor's risk tier."
)


class Audit(BaseModel):
    total: Decimal = Field(decimal_places=2, description="rounded to the cent")
    count: int
    over_threshold: list[str]


def risk_tier(vendor: str) -> str:
    """The risk tier of a vendor."""
    return TIERS[vendor]


def approval_threshold(tier: str) -> int:
    """The largest amount that a vendor of this tier may be paid without approval."""
    return THRESHOLDS[tier]


def make_ledger(rows: int, seed: int = 7) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": "P-" + pd.Series(np.arange(1, rows + 1)).astype("str").str.zfill(8),
            "date": pd.Timestamp("2025-01-01") + pd.to_timedelta(random.integers(0, 365, rows), unit="D"),
            "project": pd.array(PROJECTS, dtype="str").take(random.integers(0, len(PROJECTS), rows)),
            "vendor": pd.array(list(TIERS), dtype="str").take(random.integers(0, len(TIERS), rows)),
            "amount": np.ceil(random.lognormal(12, 1.2, rows)) / 100,
        }
    )


def truth(ledger: pd.DataFrame) -> Audit:
    """In plain Python and whole cents, sharing nothing with the model's code."""
    cents, count, over = 0, 0, []
    columns = (ledger[name].tolist() for name in ("id", "project", "vendor", "amount"))
    for payment, project, vendor, amount in zip(*columns, strict=True):
        if project == "Atlas":
            cents += round(amount * 100)
            count += 1
            if amount > THRESHOLDS[TIERS[vendor]]:
                over.append(payment)
    return Audit(total=Decimal(cents).scaleb(-2), count=count, over_threshold=sorted(over))


def describe(audit: Audit) -> str:
    return f"total {audit.total:,}, {audit.count:,} payments, {len(audit.over_threshold):,} over threshold"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=250)
    parser.add_argument("--model", help="default: RLM_MODEL, else the local model")
    parser.add_argument("--api-base", help="where --model is served")
    args = parser.parse_args()
    if args.rows < 1 or (args.api_base and not args.model):
        parser.error("--rows must be at least 1, and --api-base needs --model")

    ledger = make_ledger(args.rows)
    try:
        model = Model(args.model, api_base=args.api_base) if args.model else None
        agent = Agent(model, output=Audit, tools=[risk_tier, approval_threshold])
        result = agent.run(TASK, inputs={"ledger": ledger})
        for warning in result.warnings:
            print(f"warning: {warning}", file=sys.stderr)
        answer = result.output
    except RLMError as error:
        print(error, file=sys.stderr)
        return 1

    expected = truth(ledger)
    print(f"model: {describe(answer)}\ntruth: {describe(expected)}")
    wrong = [name for name in Audit.model_fields if getattr(answer, name) != getattr(expected, name)]
    print(f"MISS in {', '.join(wrong)}" if wrong else "exact", f"({result.usage})")
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main())
