"""200 sub-calls at 100 ms each, against the ideal for the concurrency set.

The floor of the route through litellm is the same calls made with litellm alone, streamed as ours are.

python -m perf.sub_calls
"""

import asyncio
import itertools
import math
import statistics
import sys
import time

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


async def bare_litellm(concurrency: int) -> float:
    import litellm

    slots = asyncio.Semaphore(concurrency)

    async def call(url: str, text: str) -> str:
        async with slots:
            stream = await litellm.acompletion(
                "openai/scripted",
                [{"role": "user", "content": text}],
                api_base=url,
                api_key="none",
                stream=True,
                stream_options={"include_usage": True},
            )
            return "".join([choice.delta.content or "" async for chunk in stream for choice in chunk.choices])

    texts, times = [str(n) for n in range(CALLS)], []
    with Endpoint(lambda request: request.texts[-1], latency=SECONDS) as endpoint:
        for _ in range(REPEATS):
            started = time.perf_counter()
            if await asyncio.gather(*(call(endpoint.url, text) for text in texts)) != texts:
                raise RuntimeError("It gave the wrong result.")
            times.append(time.perf_counter() - started)
    return statistics.median(times)


def main() -> int:
    met = []
    with scratch_store():
        for route, concurrency in itertools.product(("direct", "litellm"), (8, 32)):
            took = measure(concurrency, use_litellm=route == "litellm")
            ideal = math.ceil(CALLS / concurrency) * SECONDS
            met.append(
                judge(f"{route}, {concurrency} in flight, {took:.2f} s / {ideal:.1f} s", took / ideal, 1.5)
            )
            if route == "litellm":
                floor = asyncio.run(bare_litellm(concurrency))
                print(f"  against litellm alone, {floor:.2f} s: {took / floor:.2f}")
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
