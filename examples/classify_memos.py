"""Classify thousands of free-text memos with `llm_map`, and total the spending per category in pandas.

    python examples/classify_memos.py --model anthropic/claude-haiku-4-5 --memos 2000

Each memo is one sub-call, so a hosted model costs money; --dollars caps it.
"""

import argparse
import sys

import numpy as np
import pandas as pd

from rlm import Agent, Limits, Model, RLMError
from rlm.events import Event, Progress

PURPOSES = {
    "travel": ["two nights near the station", "return flight to Lisbon", "cab back from the airport"],
    "meals": ["sandwiches for the workshop", "dinner with the auditors", "coffee and pastries"],
    "software": ["another seat on the design tool", "yearly antivirus renewal", "cloud storage top-up"],
    "office": ["toner and paper", "a chair for the new desk", "whiteboard pens"],
}
TASK = (
    f"Use llm_map to put each memo in one of these categories: {', '.join(PURPOSES)}. "
    "Then give the total amount of each category, rounded to the cent."
)


def make_expenses(count: int) -> tuple[pd.DataFrame, pd.Series]:
    """The expenses, and the category that each was generated from."""
    random = np.random.default_rng(11)
    categories = pd.Series(random.choice(list(PURPOSES), count))
    memos = [f"claim {at}: {random.choice(PURPOSES[category])}" for at, category in enumerate(categories)]
    return pd.DataFrame({"memo": memos, "amount": random.integers(300, 60_000, count) / 100}), categories


def show_progress(event: Event) -> None:
    if isinstance(event, Progress):
        print(f"{event.done:,} of {event.total:,} memos", file=sys.stderr)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--memos", type=int, default=2000)
    parser.add_argument("--model", required=True)
    parser.add_argument("--api-base", help="where --model is served")
    parser.add_argument("--dollars", type=float, default=2.0)
    args = parser.parse_args()

    expenses, categories = make_expenses(args.memos)
    try:
        agent = Agent(
            Model(args.model, api_base=args.api_base),
            output=dict[str, float],
            limits=Limits(sub_calls=2 * args.memos, dollars=args.dollars),
            on_event=show_progress,
        )
        result = agent.run(TASK, inputs={"expenses": expenses})
        totals = {"model": result.output, "generated": expenses["amount"].groupby(categories).sum().round(2)}
    except RLMError as error:
        print(error, file=sys.stderr)
        return 1
    print(pd.DataFrame(totals), result.usage, *result.warnings, sep="\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
