"""`recall` against a bare FTS5 query, and what a large library adds to the first prompt.

python -m perf.knowledge [--memories 100000] [--skills 1000] [--tools 500]
"""

import argparse
import contextlib
import os
import sqlite3
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from rlm import Agent, Memory, Session, tool
from rlm.store.search import match_expression
from rlm.testing import ScriptedModel, step

TARGET_RATIO, TARGET_CHARS = 10, 2000
VOCABULARY, QUERIES = 20_000, 200
BARE = "SELECT text FROM search WHERE search MATCH ? ORDER BY rank LIMIT 5"
IN_KERNEL = """
import time
seconds = []
for query in queries:
    started = time.perf_counter()
    recall([query])
    seconds.append(time.perf_counter() - started)
"""


def sentences(count: int, length: int, seed: int) -> list[str]:
    """Words with Zipf's frequencies, less the hundred commonest, which a query drops as stop words."""
    weights = 1 / np.arange(100, 100 + VOCABULARY)
    drawn = np.random.default_rng(seed).choice(VOCABULARY, (count, length), p=weights / weights.sum())
    return [" ".join(f"w{word}" for word in row) for row in drawn]


def median_ms(work: Callable[[str], object], queries: list[str]) -> float:
    seconds = []
    for query in queries:
        started = time.perf_counter()
        work(query)
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds) * 1000


def compare(label: str, memory: Memory, session: Session, queries: list[str]) -> float:
    """The ratio for `recall` as a step calls it: through the host, the search and the journal."""
    expressions = [match_expression(query) for query in queries]
    with contextlib.closing(sqlite3.connect(memory.path)) as db:
        bare = min(
            median_ms(lambda match: db.execute(BARE, [match]).fetchall(), expressions) for _ in range(2)
        )
    store = median_ms(memory.search, queries)
    session.run("Recall", inputs={"queries": queries})
    whole = statistics.median(session.get("seconds")) * 1000
    print(
        f"{label}: bare {bare:.2f} ms; Memory.search {store:.2f} ms ({store / bare:.1f}x); "
        f"recall from a step {whole:.2f} ms ({whole / bare:.1f}x)"
    )
    return float(whole / bare)


def library(folder: Path, skills: int, tools: int) -> dict[str, Any]:
    def look_up(key: str) -> str:
        return key

    for number, about in enumerate(sentences(skills, 60, seed=2)):
        (folder / f"guide-{number}").mkdir(parents=True)
        text = f"---\nname: guide-{number}\ndescription: Vendor payments. {about}\n---\n{about}\n"
        (folder / f"guide-{number}" / "SKILL.md").write_text(text)
    abouts = enumerate(sentences(tools, 30, seed=3))
    return {
        "skills": folder,
        "tools": [tool(look_up, name=f"vendor_{n}", description=text) for n, text in abouts],
    }


def first_prompt(**options: Any) -> tuple[int, float]:
    """Its characters, and the seconds of the whole run."""
    model, started = ScriptedModel([step("final(None)")]), time.perf_counter()
    Agent(model, **options).run("Which vendor payments break policy?")
    return sum(len(message.content) for message in model.calls[0]), time.perf_counter() - started


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in (("memories", 100_000), ("skills", 1000), ("tools", 500)):
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["RLM_HOME"] = f"{folder}/home"
        memory = Memory(Path(folder, "memory.sqlite"))
        memory.add_many(sentences(args.memories, 15, seed=0))
        model = ScriptedModel(lambda _: step(f"{IN_KERNEL}final(None)"))
        with Agent(model, memory=memory, context_policy="full").session() as session:
            ratio = compare("three words", memory, session, sentences(QUERIES, 3, seed=1))
            # The search costs next to nothing here, so this shows the fixed cost of a host call.
            compare("one rare word", memory, session, [f"w{VOCABULARY - 1 - n}" for n in range(QUERIES)])
        full = first_prompt(memory=memory, **library(Path(folder, "skills"), args.skills, args.tools))
        bare = first_prompt()
    print(f"first prompt: {full[0]:,} characters against {bare[0]:,} (+{full[0] - bare[0]:,})")
    print(f"one-step run: {full[1]:.2f} s against {bare[1]:.2f} s")
    met = ratio < TARGET_RATIO and full[0] - bare[0] <= TARGET_CHARS
    verdict = "met" if met else "MISSED"
    print(f"targets ({TARGET_RATIO}x for three words, +{TARGET_CHARS:,} characters): {verdict}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
