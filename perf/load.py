"""Many sessions at once, and many runs in a row, must leak no process, descriptor, thread or memory.

python -m perf.load [--sessions 16] [--runs 500]
"""

import argparse
import gc
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from perf.measuring import judge, scratch_store
from rlm import Agent, Model
from rlm.testing import step
from tests.endpoint import Endpoint


def holdings() -> dict[str, float]:
    time.sleep(0.5)  # The endpoint's own threads end just after their connections do.
    gc.collect()
    process = psutil.Process()
    memory = process.memory_info()
    return {
        "processes": len(process.children(recursive=True)),
        "descriptors": process.num_fds(),
        "threads": process.num_threads(),
        # Anonymous memory. USS would move by megabytes as other programs map the same libraries.
        "MB": round((memory.rss - memory.shared) / 2**20, 1),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=16)
    parser.add_argument("--runs", type=int, default=500)
    args = parser.parse_args()
    everyone = threading.Barrier(args.sessions)

    def double(number: int) -> int:
        return 2 * number

    with scratch_store(), Endpoint(lambda _: step("final(double(n))")) as endpoint:
        agent = Agent(Model("openai/scripted", api_base=endpoint.url), tools=[double], output=int)

        def in_a_row(count: int) -> dict[str, float]:
            for number in range(count):
                assert agent.run("Double.", {"n": number}).output == 2 * number
                endpoint.requests.clear()
            return holdings()

        def beside_the_others(number: int) -> None:
            with agent.session({"n": number}) as session:
                everyone.wait(timeout=300)
                assert session.run("Double.").output == 2 * number

        warm = in_a_row(20)
        after_runs = in_a_row(args.runs)
        with ThreadPoolExecutor(args.sessions) as pool:
            list(pool.map(beside_the_others, range(args.sessions)))
        after_sessions = holdings()
    print(
        f"after 20 runs: {warm}\nafter {args.runs} more: {after_runs}\n"
        f"after {args.sessions} at once: {after_sessions}"
    )
    leaked = [
        name for name in warm if name != "MB" and max(after_runs[name], after_sessions[name]) > warm[name]
    ]
    print(f"LEAKED: {', '.join(leaked)}" if leaked else "No process, descriptor or thread leaked.")
    return int(
        not judge("memory after the runs / before", after_runs["MB"] / warm["MB"], 1.1) or bool(leaked)
    )


if __name__ == "__main__":
    sys.exit(main())
