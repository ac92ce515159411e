"""Reconcile a generated ledger against a bank statement, through milestones, checks and a review.

    python examples/reconcile.py --model anthropic/claude-sonnet-5-5
    python examples/reconcile.py

Without --model the replies are scripted. That shows the protocol, and says nothing of any model's skill:
the script drops a payment that the bank made twice, its own checks pass, and the review finds it.
Exits with 1 unless the answer equals what was planted in the data.
"""

import argparse
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from rlm import Agent, Limits, Model, RLMError
from rlm.testing import ScriptedModel, step

TASK = (
    "Reconcile the payments in `ledger` with the debits on the statement in `bank`. Name every payment "
    "that the two do not agree on by its reference, and give the bank's total less the ledger's."
)


class Reconciliation(BaseModel):
    not_at_bank: list[str]
    not_in_ledger: list[str]
    amount_differs: list[str] = Field(description="on both sides, but the bank paid another total")
    difference: Decimal = Field(decimal_places=2)


def make_books(rows: int) -> tuple[pd.DataFrame, pd.DataFrame, Reconciliation]:
    """The ledger, the statement, and the differences that were planted."""
    random = np.random.default_rng(3)
    booked = {f"P-{at:06}": int(cents) for at, cents in enumerate(random.integers(500, 900_000, rows))}
    *uncleared, mistyped, doubled = (f"P-{at:06}" for at in random.choice(rows, 5, replace=False))
    fees = {"FEE-01": 1250, "FEE-02": 3500}
    paid = {ref: cents for ref, cents in booked.items() if ref not in uncleared} | fees
    paid[mistyped] += 900
    lines = [*paid.items(), (doubled, paid[doubled])]
    ledger = pd.DataFrame({"reference": list(booked), "amount": [cents / 100 for cents in booked.values()]})
    bank = pd.DataFrame(
        [(f"PAYMENT {ref}", -cents / 100) for ref, cents in lines], columns=["text", "amount"]
    )
    planted = Reconciliation(
        not_at_bank=sorted(uncleared),
        not_in_ledger=sorted(fees),
        amount_differs=sorted([mistyped, doubled]),
        difference=Decimal(sum(cents for _, cents in lines) - sum(booked.values())).scaleb(-2),
    )
    return ledger, bank.sample(frac=1, random_state=3, ignore_index=True), planted


def accept(answer: Reconciliation) -> list[str]:
    """The caller's gate: what an answer lacks, judged without knowing the truth."""
    lists = {name: refs for name, refs in answer if isinstance(refs, list)}
    named = [ref for refs in lists.values() for ref in refs]
    missing = [f"{name} must be sorted" for name, refs in lists.items() if refs != sorted(refs)]
    return missing + ["each reference must be named once only"] * (len(named) != len(set(named)))


SCRIPT = [
    """
    decide(horizon="long", confidence=0.8, expected_steps=4, expected_milestones=3,
           objective="Explain every difference between the ledger and the statement",
           constraints=["work in whole cents"], milestone="Both sides in cents, by reference",
           assumptions=["a repeated statement line is an export fault"],
           done_when="the named payments add up to the difference",
           next=["take the references from the statement's text"],
           intent="continue_exploration", reason="the statement has no reference column")
    booked = (ledger.set_index("reference")["amount"] * 100).round().astype(int)
    def by_reference(lines):
        cents = (lines["amount"] * -100).round().astype(int)
        return cents.groupby(lines["text"].str.removeprefix("PAYMENT ")).sum()
    paid = by_reference(bank.drop_duplicates())
    check("The ledger has each reference once", booked.index.is_unique)
    """,
    """
    decide(milestone="A first reconciliation", next=["compare the two sides"],
           intent="produce_candidate", reason="both sides are comparable now")
    from decimal import Decimal
    def reconcile(booked, paid):
        both = booked.index.intersection(paid.index)
        return {"not_at_bank": sorted(booked.index.difference(both)),
                "not_in_ledger": sorted(paid.index.difference(both)),
                "amount_differs": sorted(both[booked[both] != paid[both]]),
                "difference": Decimal(int(paid.sum() - booked.sum())) / 100}
    def explained(answer):
        named = answer["not_at_bank"] + answer["not_in_ledger"] + answer["amount_differs"]
        return sum(int(paid.get(ref, 0) - booked.get(ref, 0)) for ref in named)
    answer = reconcile(booked, paid)
    draft(answer, note="by reference, without repeated lines")
    check("The named payments add up to the difference", explained(answer) == answer["difference"] * 100)
    """,
    """
    decide(milestone="Deliver", intent="submit_current", reason="both checks pass")
    final(answer)
    """,
    # The reviewer, on a copy of the variables.
    """
    whole = -inputs.bank["amount"].sum() - inputs.ledger["amount"].sum()
    gap = round(whole - float(candidate["difference"]), 2)
    twice = inputs.bank.loc[inputs.bank.duplicated(), "text"].tolist()
    final({"verdict": "repairable" if gap else "ready",
           "findings": f"The statement's own total leaves {gap} unexplained. It repeats {twice}."})
    """,
    """
    decide(plan="replan", retired=["dropping repeated statement lines"], assumptions=[],
           milestone="Count every line", next=["reconcile again"],
           intent="validate_candidate", reason="a repeated line is money that left twice")
    paid = by_reference(bank)
    answer = reconcile(booked, paid)
    draft(answer, note="with every line")
    print(draft.compare(1, 2))
    check("The named payments add up to the difference", explained(answer) == answer["difference"] * 100)
    check("Every cent of the statement is counted", paid.sum() == round(bank["amount"].sum() * -100))
    check.rerun()
    """,
    "final(answer)",
    # A second reviewer.
    """
    sides = sql('''
        SELECT ref FROM (SELECT reference AS ref, amount FROM ledger
                         UNION ALL SELECT replace(text, 'PAYMENT ', ''), amount FROM bank)
        GROUP BY ref HAVING round(sum(amount), 2) <> 0''')
    named = candidate["not_at_bank"] + candidate["not_in_ledger"] + candidate["amount_differs"]
    final({"verdict": "ready" if set(sides["ref"]) == set(named) else "repairable",
           "findings": f"Netting both sides in SQL leaves {len(sides)} references; it names {len(named)}."})
    """,
]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--model", help="default: scripted replies")
    parser.add_argument("--api-base", help="where --model is served")
    args = parser.parse_args()
    if args.rows < 5:
        parser.error("--rows must be at least 5")

    ledger, bank, planted = make_books(args.rows)
    if not args.model:
        print("The replies are scripted. Pass --model to try a real one.\n")
    try:
        model = (
            Model(args.model, api_base=args.api_base) if args.model else ScriptedModel([*map(step, SCRIPT)])
        )
        agent = Agent(model, output=Reconciliation, limits=Limits(steps=20), horizon="long", accept=accept)
        result = agent.run(TASK, inputs={"ledger": ledger, "bank": bank})
    except RLMError as error:
        print(error, file=sys.stderr)
        return 1
    print(*result.evidence, *(f"warning: {warning}" for warning in result.warnings), sep="\n")
    print(f"\n{result.status} {result.reason}\nanswer:  {result.candidate}\nplanted: {planted}")
    return int(not result.answered or result.output != planted)


if __name__ == "__main__":
    sys.exit(main())
