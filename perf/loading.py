"""Loading and summarising, against pandas and against ten times the rows.

python -m perf.loading [--rows 5000000] [--no-scaling]
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from contextfields import Table, load, summarize
from perf.measuring import best, judge

BLOCK_ROWS = 1_000_000
Work = Callable[[], object]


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


def summary_of(value: object) -> str:
    summary = summarize({"ledger": load(value)})
    if "'amount'" not in summary or "summary failed" in summary:
        raise RuntimeError(summary)
    return summary


def compare(claim: str, repeats: int, ours: Work, yardstick: Work, most: float) -> bool:
    took, against = best(repeats, ours, yardstick)
    return judge(f"{claim}, {took:.2f} s / {against:.2f} s", took / against, most)


def frame_of(rows: int) -> pd.DataFrame:
    return pa.concat_tables(ledger_blocks(rows)).to_pandas(date_as_object=False)


def of_files(folder: Path, rows: int, repeats: int, *, scaling: bool) -> Iterator[bool]:
    path = write_csv(folder / "ledger.csv", rows)
    ours = partial(summary_of, path)
    yield compare("Load and summary against pd.read_csv", repeats, ours, lambda: len(pd.read_csv(path)), 1.5)
    if scaling:
        # Past 1 GiB a file goes through a Parquet copy, so the smaller file is timed by that route too.
        larger = partial(summary_of, write_csv(folder / "larger.csv", rows * 10))
        large, small, staged = best(2, larger, ours, partial(summary_of, Table(path, lazy=True)))
        yield judge(f"The same of ten times the rows, {large:.2f} s / {small:.2f} s", large / small, 12)
        print(f"  against the smaller file loaded lazily, {staged:.2f} s: {large / staged:.2f}")


def of_frames(rows: int, repeats: int, *, scaling: bool) -> Iterator[bool]:
    ours = partial(summary_of, frame := frame_of(rows))
    yield compare("Summary against describe", repeats, ours, lambda: len(frame.describe(include="all")), 1)
    if scaling:
        yield compare("Summary of ten times the rows", 2, partial(summary_of, frame_of(rows * 10)), ours, 12)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--no-scaling", action="store_true", help="skip the runs at ten times the rows")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CONTEXTFIELDS_CACHE"] = folder
        met = list(of_files(Path(folder), args.rows, args.repeats, scaling=not args.no_scaling))
    met += of_frames(args.rows, args.repeats, scaling=not args.no_scaling)
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
