"""Look for split payments with a shipped skill, taking the approval limit from memory.

python examples/skills_and_memory.py --model anthropic/claude-haiku-4-5
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd

from rlm import Agent, Memory, Model
from rlm.events import Event, KnowledgeLoaded, KnowledgeUsed, Remembered

LEDGER = pd.DataFrame(
    {
        "vendor": ["Acme", "Acme Ltd", "Bolt", "Bolt", "Crane"],
        "amount": [4900.0, 3100.0, 4000.0, 4000.0, 7200.0],
        "date": pd.to_datetime(["2025-03-03", "2025-03-04", "2025-03-03", "2025-04-03", "2025-03-05"]),
    }
)


def report(event: Event) -> None:
    if isinstance(event, KnowledgeLoaded):
        print(f"loaded {event.kind}: {', '.join(event.texts)}")
    elif isinstance(event, KnowledgeUsed):
        print(f"says it used {event.id}: {event.why}")
    elif isinstance(event, Remembered):
        print(f"remembered: {event.fact}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", required=True)
    parser.add_argument("--api-base", help="where --model is served")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        memory = Memory(Path(folder, "memory.sqlite"))
        memory.add("The approval limit is 5,000 for payments within 3 days.", origin="purchasing policy")
        model = Model(args.model, api_base=args.api_base)
        agent = Agent(model, output=float, skills="builtin", memory=memory, on_event=report)
        task = "How much was paid in split payments that avoid the approval limit?"
        print(agent.run(task, inputs={"ledger": LEDGER}).output, "(planted: 8000.0)")


if __name__ == "__main__":
    main()
