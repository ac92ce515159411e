"""The systems compared, and how a model must word a step for each."""

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True)
class System:
    name: str
    kind: Literal["ours", "isolated", "in-process", "floor"]
    """An isolated peer runs the model's code in another process."""
    environment: str
    driver: str
    route: str = ""
    step: str = "```python\n{}\n```"
    final: str = "final({})"
    batch: str | None = None
    """Its function for many sub-calls, if it has one."""


DIRECT = System("ours, direct", "ours", "ours", "run_ours", "direct", batch="llm_map")
LITELLM = replace(DIRECT, name="ours, litellm", route="litellm")
BARE_LITELLM = System("litellm alone", "floor", "ours", "run_litellm", step="{}", final="{}")
RLMS_KERNEL = System(
    "rlms, kernel",
    "isolated",
    "rlms",
    "run_rlms",
    "parquet",
    step="```repl\n{}\n```",
    final='answer["content"] = {}\nanswer["ready"] = True',
    batch="llm_query_batched",
)
DSPY = System(
    "dspy, subprocess",
    "isolated",
    "dspy",
    "run_dspy",
    "parquet",
    step="<plan>\nNext.\n</plan>\n\n<code>\n```python\n{}\n```\n</code>",
    final="SUBMIT(answer=str({}))",
    batch="llm_query_batched",
)
RLMS = replace(RLMS_KERNEL, name="rlms, in-process", kind="in-process", route="in-process")
SMOLAGENTS = System(
    "smolagents, in-process",
    "in-process",
    "smolagents",
    "run_smolagents",
    step="<code>\n{}\n</code>",
    final="final_answer({})",
)

AGENTS = (DIRECT, LITELLM, RLMS_KERNEL, DSPY, RLMS, SMOLAGENTS)
BY_PICKLE = tuple(
    replace(peer, name=f"{peer.name}, pickle file", route="pickle") for peer in (RLMS_KERNEL, DSPY)
)
"""Parquet is the usual way to get a frame to these two, but a user who cares for speed can do better."""
ALL = (*AGENTS, *BY_PICKLE, BARE_LITELLM)
