"""Input past each stated limit must be refused within 3 s, and in under 1 GB.

python -m perf.limits
"""

import bz2
import gzip
import io
import lzma
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import openpyxl
import pyarrow as pa
import pypdfium2

from tests.contextfields.readers.formats.test_documents import bomb_pdf, bomb_word
from tests.contextfields.readers.test_limits import ods

SECONDS, MEGABYTES = 3, 1000
_ROWS = b"1,2,3\n" * (4 << 20)


def expanding(compress: Callable[[bytes], bytes]) -> bytes:
    """Some 5 GB, as one compressed stream after another."""
    return compress(b"a,b,c\n") + compress(_ROWS) * 200


def workbook(*cells: tuple[int, int]) -> bytes:
    book = openpyxl.Workbook()
    sheet = book.worksheets[0]
    for row in (["id", "amount"], [1, 2.5], [2, 3.5]):
        sheet.append(row)
    for row, column in cells:
        sheet.cell(row, column, "x")
    book.save(sink := io.BytesIO())
    return sink.getvalue()


def pages(count: int) -> bytes:
    document = pypdfium2.PdfDocument.new()
    for _ in range(count):
        document.new_page(10, 10)
    document.save(sink := io.BytesIO())
    return sink.getvalue()


FILES: dict[str, tuple[Callable[[], bytes], str]] = {
    "expands.csv.gz": (lambda: expanding(gzip.compress), "expands"),
    "expands.csv.xz": (lambda: expanding(lambda data: lzma.compress(data, preset=1)), "expands"),
    "expands.csv.bz2": (lambda: expanding(bz2.compress), "expands"),
    "expands.csv.zst": (lambda: expanding(lambda data: pa.compress(data, "zstd", asbytes=True)), "expands"),
    "one-line.csv": (lambda: b"x" * (129 << 20), "64 MiB"),
    "long-record.csv": (lambda: b"a,b\n1," + b"x" * (65 << 20) + b"\n", "64 MiB"),
    "open-quote.csv": (lambda: b'a,b,c\n1,2,"' + _ROWS * 6, "64 MiB"),
    "nested.json": (lambda: b"[" * 1_000_000 + b"]" * 1_000_000, "100 levels"),
    "scattered.xlsx": (lambda: workbook(*((n * 9, n) for n in range(3, 16_000))), "spans"),
    "scattered.ods": (lambda: ods({n * 9: {n: "x"} for n in range(1, 16_000)}), "spans"),
    "pages.pdf": (lambda: pages(10_001), "10,000"),
    "expands.pdf": (lambda: bomb_pdf(1), "expands"),
    "expands.docx": (bomb_word, "expands"),
    "cells.xls": (lambda: b"<table><tr><td colspan=99999999>1<tr><td>2", "spans over"),
    "last-row.xlsx": (lambda: workbook((1_048_576, 6)), "rows x"),
    "far-cell.xlsx": (lambda: workbook((1_000_000, 99)), "rows x"),
    "far-cell.ods": (lambda: ods({1: {1: "id"}, 2: {1: 5}, 1_000_000: {99: "x"}}), "rows x"),
}
"""Each with words that the reply must have. The last three are within the limits, and load."""


def inspected(path: Path) -> tuple[str, float, float]:
    """What `rlm inspect` said, with its seconds and peak megabytes. A small parent starts it."""
    launch = "import os, sys; print(os.wait4(os.spawnv(1, sys.executable, sys.argv[1:]), 0)[2].ru_maxrss)"
    command = [sys.executable, "-c", launch, sys.executable, "-m", "rlm", "inspect", os.fspath(path)]
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return done.stdout + done.stderr, time.perf_counter() - started, int(done.stdout.split()[-1]) / 1000


def main() -> int:
    missed = 0
    with tempfile.TemporaryDirectory() as folder:
        for name, (make, words) in FILES.items():
            (path := Path(folder, name)).write_bytes(make())
            said, seconds, megabytes = inspected(path)
            is_met = words in said and seconds <= SECONDS and megabytes <= MEGABYTES
            verdict = "met" if is_met else f"MISSED {said[:400]}"
            print(f"{name:<18}{seconds:5.1f} s{megabytes:7,.0f} MB  {verdict}")
            missed += not is_met
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
