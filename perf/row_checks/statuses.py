"""Counts how often a sound program is called `uncertain`, in its run and in a rerun on other rows.

    python -m perf.row_checks.statuses [SET ...]

The programs are the sound ones of `perf.row_checks.catching`, written by models for that benchmark. The rerun
gets the largest table without a tenth of its rows. A program's own check may rightly fail on those, and is
counted apart. This measures false doubts, and no model's accuracy.
"""

import argparse
import runpy
import sys
from collections import Counter
from pathlib import Path

import contextfields
from perf.measuring import judge, scratch_store
from perf.row_checks.catching import HERE, programs
from rlm import Agent, Result
from rlm.evidence import rerun
from rlm.testing import ScriptedModel, step


def run_and_rerun(task: str, steps: list[str], inputs: dict[str, object]) -> tuple[Result, Result]:
    first = Agent(ScriptedModel([step(code) for code in steps])).run(task, inputs)
    tables = {name: contextfields.load(given).value for name, given in inputs.items()}
    name = max(tables, key=lambda name: len(tables[name]) * hasattr(tables[name], "sample"))
    fewer = tables[name].sample(frac=0.9, random_state=1).sort_index().reset_index(drop=True)
    return first, rerun(first.session_id, {name: fewer})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="*", default=["grants", "payables", "retail"])
    counts = Counter[tuple[str, str]]()
    for folder in (HERE / name for name in parser.parse_args().sets):
        with scratch_store() as scratch:
            tables = runpy.run_path(str(folder / "tables.py"))["make"](Path(scratch))
            for _, case, steps in (program for program in programs(folder) if program[0] == "sound"):
                inputs = {name: value for name, value in tables.items() if name in "".join(steps)}
                results = run_and_rerun(case["task"], steps, inputs)
                for kind, result in zip(("run", "rerun"), results, strict=True):
                    is_check = any(item.status in ("failed", "stale") for item in result.evidence)
                    counts[kind, "uncertain by its own check" if is_check else result.status] += 1
                    if result.status != "completed":
                        print(
                            f"{folder.name}, {case['name']}, {kind} {result.status}: {result.reason}",
                            flush=True,
                        )
    print(dict(sorted(counts.items())))
    shares = {kind: counts[kind, "uncertain"] / (counts.total() / 2) for kind in ("run", "rerun")}
    verdicts = [judge(f"Sound {kind}s in doubt", share, 0.05) for kind, share in shares.items()]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
