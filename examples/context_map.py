"""Ask twice about one ledger with a context map, then add a row and see the cached results go.

python examples/context_map.py --model anthropic/claude-haiku-4-5
"""

import argparse
import tempfile
from pathlib import Path

from rlm import Agent, Model
from rlm.events import Event, KnowledgeLoaded, NotesUpdated

LEDGER = "vendor,cents,flag\nAcme,125050,P\nBolt,9900,V\nAcme,40025,P\n"
QUESTIONS = (
    "What was paid in all, in euros? Flag V marks a voided payment.",
    "What was Acme paid, in euros?",
)


def report(event: Event) -> None:
    if isinstance(event, KnowledgeLoaded):
        print("  starts with:", *event.texts.values(), sep="\n    ")
    elif isinstance(event, NotesUpdated):
        print(f"  learned {list(event.added)}, dropped as stale {list(event.stale)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", required=True)
    parser.add_argument("--api-base", help="where --model is served")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        ledger, notes = Path(folder, "ledger.csv"), Path(folder, "map.yaml")
        agent = Agent(Model(args.model, api_base=args.api_base), context_map=notes, on_event=report)
        for question, new_rows in zip((*QUESTIONS, QUESTIONS[0]), ("", "", "Crane,500,P\n"), strict=True):
            ledger.write_text(LEDGER + new_rows)
            print(question, "(with a new row)" if new_rows else "")
            print("  answer:", agent.run(question, inputs={"ledger": ledger}).output)
        print(notes.read_text())


if __name__ == "__main__":
    main()
