"""The tables of `perf.accuracy`: a generated ledger, and DABench's if they are beside the checkout."""

from pathlib import Path

from examples.grounded_audit import make_ledger

PUBLISHED = Path(__file__).parents[4] / "shared" / "data" / "questions"


def make(folder: Path) -> dict[str, object]:
    make_ledger(300, seed=300).to_csv(ledger := folder / "ledger.csv", index=False)
    return {path.name: path for path in (ledger, *PUBLISHED.rglob("*.csv"))}
