"""Runs us and the peers in turn against one scripted endpoint, and prints medians and ratios.

Exits with 1 if a ratio is missed, and with 2 if a system crashed or computed a wrong value.
"""

import argparse
import json
import os
import platform
import sys
from dataclasses import asdict
from pathlib import Path

from perf.peers import environments, report, systems, works
from perf.peers.trial import TrialFailed


def measure(work: works.Work, names: set[str], sizes: works.Sizes, repeats: int) -> report.Samples:
    samples: report.Samples = {}
    chosen = [system for system in work.systems if system.name in names]
    for repeat in range(1 if work.once else repeats):
        for system in chosen[:: -1 if repeat % 2 else 1]:  # So that none always follows the same one.
            for figure, value in work.measure(system, sizes).items():
                samples.setdefault(figure, {}).setdefault(system.name, []).append(value)
                print(f"{figure}: {system.name}: {value:.3f}", file=sys.stderr)
    return samples


def prepare(chosen: list[systems.System]) -> None:
    """Install each system, warm the file cache, and check that it talks only to the endpoint."""
    for environment in dict.fromkeys(system.environment for system in chosen):
        environments.prepare(environment)
    for system in chosen:
        if system not in systems.BY_PICKLE:
            works.start(system, works.QUICK, guarded=True)


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m perf.peers", description=__doc__)
    parser.add_argument("--only", metavar="WORK,...", default=",".join(works.WORKS), help="%(default)s")
    parser.add_argument(
        "--systems", metavar="TEXT,...", default="", help="those with such text in their names"
    )
    parser.add_argument("--repeats", type=int, help="3, or 1 with --quick")
    parser.add_argument("--quick", action="store_true", help="small sizes, to try the benchmark itself")
    parser.add_argument("--json", metavar="FILE", type=Path, help="write every sample there")
    args = parser.parse_args()
    if unknown := set(args.only.split(",")) - works.WORKS.keys():
        parser.error(f"there is no work {min(unknown)!r}; choose from {', '.join(works.WORKS)}")
    if args.repeats is None:
        args.repeats = 1 if args.quick else 3
    if args.repeats < 1:
        parser.error("--repeats must be at least 1")
    args.works = args.only.split(",")
    needed = {system for name in args.works for system in works.WORKS[name].systems}
    parts = args.systems.split(",")
    args.systems = [
        system for system in systems.ALL if system in needed and any(part in system.name for part in parts)
    ]
    if not args.systems:
        parser.error(f"--systems matches none of: {'; '.join(sorted(system.name for system in needed))}")
    return args


def main() -> int:
    args = arguments()
    sizes, load = works.QUICK if args.quick else works.Sizes(), os.getloadavg()[0]
    try:
        prepare(args.systems)
    except TrialFailed as failure:
        print(failure, file=sys.stderr)
        return 2
    samples: report.Samples = {}
    failures = []
    for name in args.works:
        try:
            samples |= measure(
                works.WORKS[name], {system.name for system in args.systems}, sizes, args.repeats
            )
        except TrialFailed as failure:  # The whole work goes: without its best peer, a ratio would flatter.
            failures.append(f"No figures for `{name}`: {failure}")
    pins = [pin for pins in environments.PEERS.values() for pin in pins] + environments.SHARED
    setting = f"Python {platform.python_version()}, {os.cpu_count()} cores, load {load:.1f} at the start"
    method = f"{setting}; {', '.join(pins)}. Runs of each: {args.repeats} for times, 1 for sizes."
    print(method, report.markdown(samples, sizes), *failures, sep="\n\n")
    verdicts = list(report.verdicts(samples))
    if args.json:
        record = {"format": 1, "setting": setting, "pins": pins, "sizes": asdict(sizes), "samples": samples}
        outcome = {"verdicts": list(map(asdict, verdicts)), "failures": failures}
        args.json.write_text(json.dumps({**record, **outcome}, indent=1))
    return 2 if failures else int(not all(verdict.met for verdict in verdicts))


if __name__ == "__main__":
    sys.exit(main())
