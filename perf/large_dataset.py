"""Audit a Parquet dataset far larger than the kernel's memory, through a real agent.

The model is scripted, so this shows memory and exactness, not a model's skill.

    python -m perf.large_dataset [--rows 100000000]
"""

import argparse
import os
import sys
import tempfile
import time
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pydantic import BaseModel

from perf.loading import ledger_blocks
from rlm import Agent, Limits, Table
from rlm.testing import ScriptedModel, step

TARGET_MB = 2000
AUDIT = """
    total, count = sql("SELECT sum(amount), count(*) FROM ledger WHERE project = 'Project 3'").iloc[0]
    large = sql("SELECT * FROM ledger WHERE project = 'Project 3' AND amount >= 8999.99 ORDER BY id")
    repeats = sql("SELECT count(*) FROM (SELECT id FROM ledger GROUP BY id HAVING count(*) > 1)").iloc[0, 0]
    cited = len(source(large))
    final(dict(total=total, count=count, large=large["id"].tolist(), repeats=repeats, cited=cited))
"""
# Linux's own high-water mark, which no sampling can miss.
PEAK = "peak_mb = int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) // 1024"


class Audit(BaseModel):
    total: Decimal
    count: int
    large: list[str]
    repeats: int
    cited: int


def write_dataset(folder: Path, rows: int) -> Audit:
    """Write the files, and work out the truth in whole cents."""
    cents, count, large = 0, 0, []
    for number, block in enumerate(ledger_blocks(rows)):
        pq.write_table(block, folder / f"part-{number:04}.parquet", row_group_size=250_000)
        project = block.filter(pc.equal(block["project"], "Project 3"))
        amounts = np.rint(project["amount"].to_numpy() * 100).astype(np.int64)
        cents, count = cents + int(amounts.sum()), count + len(project)
        large += project["id"].filter(amounts >= 899_999).to_pylist()
    return Audit(total=Decimal(cents).scaleb(-2), count=count, large=large, repeats=0, cited=len(large))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["RLM_HOME"] = str(Path(scratch, "home"))
        (folder := Path(scratch, "ledger")).mkdir()
        truth = write_dataset(folder, rows)
        agent = Agent(ScriptedModel([step(AUDIT)]), output=Audit, limits=Limits(steps=1, step_seconds=3600))
        started = time.perf_counter()
        with agent.session(
            inputs={"ledger": Table(folder, lazy=True) if rows < 20_000_000 else folder}
        ) as session:
            result = session.run("Audit Project 3.")
            if result.status != "completed":
                sys.exit(f"The audit failed: {result.steps}")
            answer = result.output
            seconds = time.perf_counter() - started
            session.execute(PEAK)
            peak = session.get("peak_mb")
    print(
        f"{rows:,} rows in {seconds:.0f} s: total {answer.total:,}, {'exact' if answer == truth else 'WRONG'}"
    )
    print(f"Kernel's peak memory: {peak:,} MB (target: under {TARGET_MB:,})")
    return int(answer != truth or peak >= TARGET_MB)


if __name__ == "__main__":
    sys.exit(main())
