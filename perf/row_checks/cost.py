"""The time and memory of an audit with the row checks, as a ratio to the same audit without them.

    python -m perf.row_checks.cost [--rows N] [--repeats N]

The time is that of a whole run, from the call to the answer. The part that the steps and their snapshots
take is printed too. The memory is the kernel's peak. Each figure is the best of its runs.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from perf.measuring import judge, scratch_store
from rlm import Agent
from rlm.events import StepStarted
from rlm.testing import ScriptedModel, step

AUDITS = {
    "pandas": [
        "joined = payments.merge(vendors, on='vendor', how='left')",
        "paid = joined[(joined.status == 'paid') & (joined.amount > 0)]",
        "final(paid.groupby('region').amount.sum().round(2).to_dict())",
    ],
    "sql": [
        """totals = sql("SELECT region, sum(amount) AS amount FROM payments LEFT JOIN vendors USING (vendor) \
WHERE status = 'paid' AND amount > 0 GROUP BY region")""",
        "final(totals.set_index('region').amount.round(2).to_dict())",
    ],
}
PEAK = "import resource\nfinal(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"


def tables(rows: int, folder: Path) -> dict[str, object]:
    rng = np.random.default_rng(0)
    names = pd.Series([f"V-{number:05}" for number in range(5000)])
    payments = {
        "id": np.arange(rows),
        "vendor": names.array.take(rng.integers(0, len(names), rows)),
        "status": pd.array(["paid", "open", "void"]).take(rng.choice(3, rows, p=[0.8, 0.15, 0.05])),
        "amount": rng.normal(500, 300, rows).round(2),
    }
    pd.DataFrame(payments).to_parquet(folder / "payments.parquet")
    vendors = pd.DataFrame({"vendor": names, "region": rng.choice(list("NESW"), len(names))})
    return {"payments": folder / "payments.parquet", "vendors": vendors}


def measure(steps: list[str], inputs: dict[str, object], *, row_checks: bool) -> dict[str, float]:
    model = ScriptedModel([step(code) for code in (*steps, PEAK)])
    times: list[float] = []
    agent = Agent(
        model,
        row_checks=row_checks,
        on_event=lambda e: times.append(e.time) if isinstance(e, StepStarted) else None,
    )
    started = time.time()
    with agent.session(inputs=inputs) as session:
        result = session.run("What was paid in each region?")
        ended = time.time()
        if len(result.output) != 4 or result.warnings or not all(flow.checked for flow in result.row_flow):
            raise RuntimeError(f"The audit was not checked in full: {result.warnings} {result.row_flow}")
        return {"time": ended - started, "steps": ended - times[0], "memory": session.run("Peak?").output}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    met = []
    with scratch_store() as scratch:
        inputs = tables(args.rows, Path(scratch))
        for name, steps in AUDITS.items():
            runs = [
                measure(steps, inputs, row_checks=on) for _ in range(args.repeats) for on in (True, False)
            ]
            on, off = (pd.DataFrame(runs[side::2]).min() for side in (0, 1))
            print(
                f"{name}: {on.time:.2f} s to {off.time:.2f} s; the steps, {on.steps:.2f} to {off.steps:.2f}"
            )
            met += [judge(f"{name}, {what}", on[what] / off[what], 1.25) for what in ("time", "memory")]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
