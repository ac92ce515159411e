"""Teach an agent a convention that no task states: voided payments do not count. Needs the `optimize` extra.

    python examples/tune_instructions.py --model anthropic/claude-haiku-4-5 --budget 30

With --playbook FILE, a last real run also turns any failure of its own into rules for later runs.
"""

import argparse
from pathlib import Path

import pandas as pd

from rlm import Agent, Model, Result, Task

VENDORS = ["Acme", "Bolt", "Crane", "Dune", "Elm", "Fir"]
LEDGER = pd.DataFrame(
    {"vendor": VENDORS * 3, "amount": range(100, 1900, 100), "flag": list("P" * 12 + "V" * 6)}
)


def task_about(vendor: str) -> Task:
    paid = LEDGER.loc[(LEDGER["vendor"] == vendor) & (LEDGER["flag"] == "P"), "amount"].sum()
    return Task(f"What was {vendor} paid?", {"ledger": LEDGER}, expected=float(paid))


def metric(task: Task, result: Result) -> tuple[bool, str]:
    right = abs(result.output - task.expected) < 0.005
    return right, "" if right else "Rows with flag V are voided, and do not count."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", required=True)
    parser.add_argument("--api-base", help="where --model is served")
    parser.add_argument("--vendors", type=int, default=len(VENDORS), help="one task each; at least 2")
    parser.add_argument("--budget", type=int, default=30, help="agent runs")
    parser.add_argument("--save", type=Path, default=Path("tuned.md"))
    parser.add_argument("--playbook", type=Path)
    args = parser.parse_args()

    model, tasks = Model(args.model, api_base=args.api_base), list(map(task_about, VENDORS[: args.vendors]))
    train, validation = tasks[::2], tasks[1::2]
    tuned = Agent(model, output=float).optimize(train, metric, validation=validation, budget=args.budget)
    print(tuned.save(args.save).read_text())

    agent = Agent(model, output=float, instructions=args.save, playbook=args.playbook)
    print(agent.evaluate(validation, metric)[["task", "score", "output", "expected", "steps"]])
    if args.playbook:
        print(agent.run("What was paid in all?", inputs={"ledger": LEDGER}).output)
        print(
            args.playbook.read_text() if args.playbook.exists() else "Nothing failed, so no rule was written."
        )


if __name__ == "__main__":
    main()
