"""Random programs must give the same values plainly, in a kernel, restored between any steps, and exported.

Three runs share the restores, so that each follows snapshots that left variables alone.

python -m perf.restores [--programs 2000] [--seed 0]
"""

import argparse
import sys

from perf.measuring import scratch_store
from perf.restores.comparing import differences
from perf.restores.programs import batch

AT_ONCE, STEPS = 100, 6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    args, found = parser.parse_args(), 0
    for seed, done in enumerate(range(0, args.programs, AT_ONCE), args.seed):
        steps = batch(seed, count := min(AT_ONCE, args.programs - done), STEPS)
        with scratch_store():
            for difference in differences(steps, [range(first, len(steps), 3) for first in (2, 3, 4)]):
                print(f"Seed {seed}. {difference}")
                found += 1
        print(f"{done + count} programs, {found} differences", flush=True)
    return int(found > 0)


if __name__ == "__main__":
    sys.exit(main())
