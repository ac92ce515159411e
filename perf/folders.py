"""A folder of many small files, and a search of PDFs, against the bare work. It needs the extra `documents`.

python -m perf.folders [--files 2000] [--pages 1000]
"""

import argparse
import json
import multiprocessing
import tempfile
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pypdfium2
from reportlab.pdfgen.canvas import Canvas

from contextfields import load
from rlm import Agent
from rlm.testing import ScriptedModel, step


def write_pdf(path: Path, pages: int) -> None:
    canvas = Canvas(str(path))
    for page in range(pages):
        for line in range(50):
            canvas.drawString(
                60, 790 - 15 * line, f"Clause {page}.{line}: the supplier is paid {line * 7:,}.50 in 30 days"
            )
        canvas.showPage()
    canvas.save()


def write_folder(folder: Path, count: int, tables: int) -> Path:
    """Of every ten files, `tables` are CSVs of three kinds. The others are text, JSON, HTML and PDF."""
    folder.mkdir()
    write_pdf(sample := folder.parent / "sample.pdf", 1)
    for n in range(count):
        rows = "".join(f"2025-03-{day},V{n},{n + day}.25\n" for day in range(13, 28))
        kind = ("sales", "refunds", "stock")[n % 3]
        others = {
            f"memo-{n}.txt": f"Memo {n}: pay within 30 days.\n".encode() * 20,
            f"event-{n}.json": json.dumps({"id": n, "detail": {"ok": True}}).encode(),
            f"page-{n}.html": f"<html><body><p>Notice {n}</p></body></html>".encode(),
            f"invoice-{n}.pdf": sample.read_bytes(),
        }
        table = f"{kind}-{n}.csv", f"{kind} day,{kind} party,amount\n{rows}".encode()
        name, data = table if n % 10 < tables else list(others.items())[n % 4]
        (folder / name).write_bytes(data)
    return folder


def best(*works: Callable[[], object]) -> list[float]:
    """They take turns, so that a slow spell of the machine meets them all."""
    rounds = [[timeit.timeit(work, number=1) for work in works] for _ in range(3)]
    return [min(times) for times in zip(*rounds, strict=True)]


def to_first_prompt(folder: Path) -> float:
    """In a new process, so that loading pandas and the readers counts. The best of three."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        return min(pool.map(run_once, [folder] * 3))


def run_once(folder: Path) -> float:
    asked = []

    def reply(_: object) -> str:
        asked.append(time.perf_counter())
        return step("final(len(x))")

    started = time.perf_counter()
    assert Agent(ScriptedModel(reply), persist=False).run("How many?", {"x": folder}).answered
    return asked[0] - started


def reading(folder: Path) -> float:
    return best(lambda: [path.read_bytes() for path in folder.iterdir()])[0]


def extract(folder: Path) -> None:
    for path in folder.iterdir():
        pdf = pypdfium2.PdfDocument(path)
        for page in pdf:
            page.get_textpage().get_text_range()
        pdf.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--files", type=int, default=2000)
    parser.add_argument("--pages", type=int, default=1000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for label, tables in (("mostly tables", 7), ("mostly documents", 3)):
            few, many = (
                write_folder(Path(scratch, f"{tables}-{n}"), n, tables) for n in (args.files, args.files * 10)
            )
            bare, small, large = reading(few), to_first_prompt(few), to_first_prompt(many)
            print(f"{args.files:,} files, {label}: {small:.2f} s, where the aim is 3 x {bare:.2f} + 2 s")
            print(f"Ten times the files: {large:.2f} s, ratio {large / small:.1f}, aim 12")
        (papers := Path(scratch, "papers")).mkdir()
        for n in range(args.pages // 10):
            write_pdf(papers / f"paper-{n}.pdf", 10)
        corpus = load(papers).value
        assert len(corpus.search(r"paid 343\.50")) == args.pages
        bare, ours = best(lambda: extract(papers), lambda: corpus.search(r"paid 343\.50"))
        print(f"Searching {args.pages:,} pages: {ours:.2f} s, ratio {ours / bare:.2f}, aim 1.5")


if __name__ == "__main__":
    main()
