"""Runs programs with and without mistakes as scripted steps, and counts the concerns.

    python -m perf.row_checks.catching [SET ...] [--verbose]

A set is a folder here, or a path to one like them. `tables.py` makes its inputs, `sound.yaml` has right
programs, and `mistakes.yaml` has wrong ones, each with a fixed version. Models wrote them all, without sight
of the checks. `local_model` has the steps by which the local model got questions of `perf.accuracy` right.
This measures the checks, and says nothing of any model's accuracy.
"""

import argparse
import runpy
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from perf.measuring import judge, scratch_store
from rlm import Agent, Result
from rlm.testing import ScriptedModel, step

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Outcome:
    name: str
    group: str
    """mistake, sound or fixed."""
    kind: str
    concerns: list[str]
    unchecked: list[str]


def programs(folder: Path) -> Iterator[tuple[str, dict[str, Any], list[str]]]:
    for case in yaml.safe_load((folder / "sound.yaml").read_text()):
        yield "sound", case, case["steps"]
    for case in (
        yaml.safe_load((folder / "mistakes.yaml").read_text()) if (folder / "mistakes.yaml").exists() else ()
    ):
        yield "mistake", case, case["steps"]
        yield "fixed", case, case["fixed"]


def solve(steps: list[str], inputs: Mapping[str, object]) -> Result:
    """An answer that is sent back stands, since the script has no further reply."""
    return Agent(ScriptedModel([step(code) for code in steps])).run("Audit.", inputs=inputs)


def outcomes(folder: Path, scratch: Path, only: str) -> Iterator[Outcome]:
    tables = runpy.run_path(str(folder / "tables.py"))["make"](scratch)
    for group, case, steps in programs(folder):
        if "table" in case and case["table"] not in tables:
            print(f"{case['name']} is left out, for want of {case['table']}.")
        elif only in case["name"]:
            named = {name: value for name, value in tables.items() if name in "".join(steps)}
            result = solve(steps, {"table": tables[case["table"]]} if "table" in case else named)
            if not result.answered:
                raise RuntimeError(
                    f"{case['name']}: {result.reason} {[taken.error for taken in result.steps]}"
                )
            concerns = [flow.concern for flow in result.row_flow if flow.concern]
            unchecked = [flow.operation for flow in result.row_flow if not flow.checked]
            yield Outcome(case["name"], group, case.get("kind", ""), concerns, unchecked)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "sets", nargs="*", default=sorted(path.parent.name for path in HERE.glob("*/sound.yaml"))
    )
    parser.add_argument("--only", default="", help="programs whose name has this in it")
    parser.add_argument("--verbose", action="store_true", help="print every concern")
    args = parser.parse_args()
    ran, flagged = Counter[str](), Counter[str]()
    for name in args.sets:
        with scratch_store() as scratch:
            found = list(outcomes(HERE / name, Path(scratch), args.only))
        for outcome in found:
            if args.verbose or bool(outcome.concerns) != (outcome.group == "mistake"):
                print(
                    f"{name}, {outcome.group} {outcome.name} {outcome.kind}:",
                    *outcome.concerns or ["no concern"],
                    sep="\n  ",
                )
        for group in sorted({outcome.group for outcome in found}):
            members = [outcome for outcome in found if outcome.group == group]
            ran[group] += len(members)
            flagged[group] += (count := sum(bool(outcome.concerns) for outcome in members))
            partly = sum(bool(outcome.unchecked) for outcome in members)
            print(
                f"{name}, {group}: {count} of {len(members)} have a concern; {partly} are partly not checked"
            )
    missed = judge("Mistakes missed", 1 - flagged["mistake"] / max(ran["mistake"], 1), 0.1)
    alarms = judge("False alarms", flagged["sound"] / max(ran["sound"], 1), 0.05)
    return 0 if missed and alarms else 1


if __name__ == "__main__":
    sys.exit(main())
