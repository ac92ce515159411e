"""Loading and summarising, against pandas and against ten times the rows.

python -m perf.loading [--rows 5000000] [--no-scaling]
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from contextfields import Table, load, summarize
from contextfields.fingerprint import fingerprint

BLOCK_ROWS = 1_000_000


def ledger_blocks(rows: int) -> Iterator[pa.Table]:
    """Eight columns: a text id, a date, three of categories, an amount and two of integers."""
    random = np.random.default_rng(0)

    def among(word: str, kinds: int, count: int) -> pa.Array:
        return pa.array([f"{word} {n}" for n in range(kinds)]).take(random.integers(0, kinds, count))

    for start in range(0, rows, BLOCK_ROWS):
        count = min(BLOCK_ROWS, rows - start)
        numbers = pa.array(np.arange(start, start + count) + 10**9).cast(pa.string())
        yield pa.table(
            {
                "id": pc.binary_join_element_wise("T", numbers, ""),
                "date": np.datetime64("2024-01-01") + random.integers(0, 366, count),
                "vendor": among("Vendor", 2000, count),
                "project": among("Project", 12, count),
                "status": among("Status", 3, count),
                "amount": random.integers(-50_000, 900_000, count) / 100,
                "quantity": random.integers(1, 100, count),
                "account": random.integers(1000, 9999, count),
            }
        )


def write_csv(path: Path, rows: int) -> Path:
    with path.open("wb") as file:
        for number, block in enumerate(ledger_blocks(rows)):
            csv.write_csv(block, file, csv.WriteOptions(include_header=not number, quoting_style="none"))
    return path


def timed(label: str, work: Callable[[], object], repeats: int) -> float:
    """The best wall time. Processor time is printed too, since a busy machine distorts it less."""
    runs = []
    for _ in range(repeats):
        wall, processor = time.perf_counter(), time.process_time()
        work()
        runs.append((time.perf_counter() - wall, time.process_time() - processor))
    wall, processor = min(runs)
    print(f"  {label:<44}{wall:8.2f} s  ({processor:.2f} s of processor)", flush=True)
    return wall


def summary_of(value: object) -> str:
    summary = summarize({"ledger": load(value)})
    if "'amount'" not in summary or "summary failed" in summary:
        raise RuntimeError(summary)
    return summary


def compare(claim: str, ratio: float, target: float) -> None:
    print(f"{claim}: {ratio:.2f}x (target: at most {target}x){'' if ratio <= target else '  MISSED'}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--no-scaling", action="store_true", help="skip the runs at ten times the rows")
    args = parser.parse_args()
    rows, repeats = args.rows, args.repeats
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CONTEXTFIELDS_CACHE"] = folder
        path = write_csv(Path(folder, "ledger.csv"), rows)
        baseline = timed(f"pd.read_csv, {rows:,} rows", lambda: pd.read_csv(path), repeats)
        from_file = timed("load and summary", lambda: summary_of(path), repeats)
        compare("Load and summary against pd.read_csv", from_file / baseline, 1.5)

        frame = pa.concat_tables(ledger_blocks(rows)).to_pandas(date_as_object=False)
        baseline = timed('df.describe(include="all")', lambda: frame.describe(include="all"), repeats)
        from_frame = timed("summary", lambda: summary_of(frame), repeats)
        timed("fingerprint", lambda: fingerprint(load(frame)), repeats)
        compare("Summary against describe", from_frame / baseline, 1)
        if args.no_scaling:
            return

        frame = pa.concat_tables(ledger_blocks(rows * 10)).to_pandas(date_as_object=False)
        larger = timed(f"summary, {rows * 10:,} rows", lambda: summary_of(frame), repeats)
        compare("Summary of ten times the rows", larger / from_frame, 12)
        frame = pd.DataFrame()
        # Past 1 GiB a file goes through a Parquet copy, so the smaller file is timed by that route too.
        staged = timed("load and summary, lazy", lambda: summary_of(Table(path, lazy=True)), repeats)
        write_csv(path, rows * 10)
        larger = timed(f"load and summary, {rows * 10:,} rows", lambda: summary_of(path), 1)
        compare("Load and summary of ten times the rows", larger / from_file, 12)
        print(f"The same, against the smaller file loaded lazily: {larger / staged:.2f}x")


if __name__ == "__main__":
    main()
