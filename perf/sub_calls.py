"""200 sub-calls at 100 ms each, against the ideal for the concurrency set.

python -m perf.sub_calls
"""

import math
import statistics
import sys

from perf.measuring import judge, scratch_store
from rlm import Agent, Limits, Model
from rlm.testing import ScriptedModel, step
from tests.endpoint import Endpoint

CALLS, SECONDS, REPEATS = 200, 0.1, 5
MAP = f"""
import time
started = time.perf_counter()
replies = llm_map([str(n) for n in range({CALLS})])
assert replies == [str(n) for n in range({CALLS})]
final(time.perf_counter() - started)
"""


def measure(concurrency: int, *, use_litellm: bool) -> float:
    with Endpoint(lambda request: request.texts[-1], latency=SECONDS) as endpoint:
        sub_model = Model("openai/scripted", api_base=endpoint.url, use_litellm=use_litellm)
        agent = Agent(
            ScriptedModel(lambda _: step(MAP)), sub_model=sub_model, limits=Limits(concurrency=concurrency)
        )
        with agent.session() as session:
            return float(statistics.median(session.run("Map.").output for _ in range(REPEATS)))


def main() -> int:
    met = []
    with scratch_store():
        for use_litellm in (False, True):
            for concurrency in (8, 32):
                took, ideal = (
                    measure(concurrency, use_litellm=use_litellm),
                    math.ceil(CALLS / concurrency) * SECONDS,
                )
                route = "litellm" if use_litellm else "direct"
                met.append(
                    judge(
                        f"{route}, {concurrency} in flight, {took:.2f} s / {ideal:.1f} s", took / ideal, 1.5
                    )
                )
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
