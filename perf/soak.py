"""Kills the host or the kernel at random points, and checks that every run still ends exactly right.

python -m perf.soak [--kills 200] [--seed 1]

The scripted model is told nothing but the prompt. Each step adds one batch to a list, and never asks
whether it is there already, so a step that is lost or applied twice changes the answer.
"""

import argparse
import contextlib
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

from perf.measuring import scratch_store
from rlm import events as e
from rlm.store.folder import SessionFolder
from rlm.testing import step
from rlm.views import session_state
from tests.endpoint import Endpoint, Request

BATCHES, ROWS, KILLS_PER_RUN = 12, 60_000, 5
WORK = """
# batch {batch}
import time
ledger["amount"].array[{batch}] += 1000
time.sleep(0.01)
done = [*globals().get("done", []), {batch}]
padding = np.full(200_000, {batch})
"""
FINISH = f"# batch {BATCHES}\nfinal([done, int(ledger['amount'].sum()), int(padding[0])])"
TRUTH = [list(range(BATCHES)), sum(range(ROWS)) + 1000 * BATCHES, BATCHES - 1]


def reply(request: Request) -> str:
    """The batch after the last one that ran and was not said to be undone."""
    batches: dict[int, int] = {}
    batch = -1
    for found in re.finditer(
        r"# batch (\d+)|Step (\d+) ran|Step ([\d, ]+) did not complete", "\n".join(request.texts)
    ):
        if found[1]:
            batch = int(found[1])
        elif found[2]:
            batches[int(found[2])] = batch
        else:
            for number in found[3].split(", "):
                batches.pop(int(number), None)
    batch = max(batches.values(), default=-1) + 1
    return step(FINISH if batch == BATCHES else WORK.format(batch=batch))


class Soak:
    def __init__(self, seed: int, endpoint: Endpoint, ledger: Path) -> None:
        self._random, self._endpoint, self._ledger = random.Random(seed), endpoint, ledger
        self._seen: set[psutil.Process] = set()
        self.tally: Counter[str] = Counter()

    def one_run(self, kills: int) -> None:
        model = ["--model", "openai/scripted", "--api-base", self._endpoint.url]
        host = self._start(
            "run",
            "Add the batches.",
            f"ledger={self._ledger}",
            *model,
            "--steps",
            "99",
            "--context-policy",
            "full",
        )
        self._await_requests(host, 1)
        folder = SessionFolder.all()[0]
        for _ in range(kills):
            # Mostly among the steps; sometimes during start-up and recovery.
            if self._random.random() < 0.8:
                self._await_requests(host, self._random.randint(1, 2))
                time.sleep(self._random.uniform(0, 0.04))
            else:
                time.sleep(self._random.uniform(0, 1.5))
            if self._kill(host) == "host":
                host.communicate()
                host = self._start("resume", folder.id)
        printed, errors = host.communicate(timeout=300)
        if json.loads(printed or "{}").get("output") != TRUTH:
            sys.exit(f"Session {folder.id} went wrong:\n{printed[:2000]}\n{errors}")
        self._audit(folder)

    def _start(self, *args: str) -> subprocess.Popen[str]:
        command = [sys.executable, "-m", "rlm", *args, "--json", "-q"]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    def _await_requests(self, host: subprocess.Popen[str], count: int) -> None:
        wanted = len(self._endpoint.requests) + count
        while len(self._endpoint.requests) < wanted and host.poll() is None:
            time.sleep(0.001)

    def _kill(self, host: subprocess.Popen[str]) -> str | None:
        target = self._random.choice(["host", "kernel"])
        with contextlib.suppress(psutil.Error):
            if host.poll() is None:
                family = psutil.Process(host.pid).children(recursive=True)
                self._seen.update(family)
                kernels = [process for process in family if "rlm_kernels.guest" in process.cmdline()[:4]]
                target = target if kernels else "host"
                (kernels[0] if target == "kernel" else host).kill()
                self.tally[f"{target} kills"] += 1
                return target
        return None

    def _audit(self, folder: SessionFolder) -> None:
        journal = folder.read()
        undone = session_state.undone_steps(journal)
        if lost := undone & {event.step for event in journal.of(e.Committed)}:
            sys.exit(f"Session {folder.id} lost the committed steps {lost}.")
        _, left = psutil.wait_procs(self._seen, timeout=10)
        if left := [process for process in left if process.status() != psutil.STATUS_ZOMBIE]:
            sys.exit(f"Session {folder.id} left processes behind: {left}")
        self._seen.clear()
        self.tally.update({"exact runs": 1, "steps rolled back": len(undone)})


def soak(kills: int, seed: int) -> Counter[str]:
    with tempfile.TemporaryDirectory() as folder, Endpoint(reply) as endpoint:
        ledger = Path(folder, "ledger.csv")
        ledger.write_text("\n".join(["amount", *map(str, range(ROWS))]))
        runs = Soak(seed, endpoint, ledger)
        while (left := kills - runs.tally["host kills"] - runs.tally["kernel kills"]) > 0:
            runs.one_run(min(left, KILLS_PER_RUN))
    return runs.tally


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    with scratch_store():
        print(", ".join(f"{count} {what}" for what, count in sorted(soak(args.kills, args.seed).items())))
