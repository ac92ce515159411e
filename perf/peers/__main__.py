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


def measure(chosen: list[works.Work], names: set[str], sizes: works.Sizes, repeats: int) -> report.Samples:
    samples: report.Samples = {}
    for repeat in range(repeats):
        for work in chosen:
            if work.once and repeat:
                continue
            # The order alternates, so that no system always follows the same one.
            for system in work.systems[:: -1 if repeat % 2 else 1]:
                if system.name not in names:
                    continue
                for figure, value in work.measure(system, sizes).items():
                    samples.setdefault(figure, {}).setdefault(system.name, []).append(value)
                    print(f"{repeat + 1}/{repeats} {figure}: {system.name}: {value:.3f}", file=sys.stderr)
    return samples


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
    args.works = [works.WORKS[name] for name in args.only.split(",")]
    needed = {system for work in args.works for system in work.systems}
    parts = args.systems.split(",")
    args.systems = [one for one in systems.ALL if one in needed and any(part in one.name for part in parts)]
    if not args.systems:
        parser.error(f"--systems matches none of: {'; '.join(sorted(one.name for one in needed))}")
    return args


def main() -> int:
    args = arguments()
    sizes, load = works.QUICK if args.quick else works.Sizes(), os.getloadavg()[0]
    for environment in dict.fromkeys(system.environment for system in args.systems):
        environments.prepare(environment)
    try:
        for system in args.systems:
            if system not in systems.BY_PICKLE:
                works.start(system, sizes, guarded=True)  # This also warms the file cache.
        samples = measure(args.works, {system.name for system in args.systems}, sizes, args.repeats)
    except TrialFailed as failure:
        print(failure, file=sys.stderr)
        return 2
    pins = [pin for pins in environments.PEERS.values() for pin in pins] + environments.SHARED
    setting = f"Python {platform.python_version()}, {os.cpu_count()} cores, load {load:.1f} at the start"
    print(f"{setting}; {args.repeats} repeats; {', '.join(pins)}\n\n{report.markdown(samples, sizes)}")
    verdicts = list(report.verdicts(samples))
    if args.json:
        record = {"format": 1, "setting": setting, "pins": pins, "sizes": asdict(sizes), "samples": samples}
        args.json.write_text(json.dumps({**record, "verdicts": list(map(asdict, verdicts))}, indent=1))
    return int(not all(verdict.met for verdict in verdicts))


if __name__ == "__main__":
    sys.exit(main())
