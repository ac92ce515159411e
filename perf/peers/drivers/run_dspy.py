"""dspy's RLM with its subprocess interpreter. A frame crosses as Parquet bytes, or as a pickle file."""

import base64
from pathlib import Path
from typing import Any

import dspy
from dspy.primitives.local_interpreter import LocalInterpreter
from dspy.primitives.sandbox_serializable import SandboxSerializable
from job import KEY, TASK, Job


class Frame(SandboxSerializable):
    def __init__(self, frame: Any) -> None:
        self.frame = frame

    def sandbox_setup(self) -> str:
        return "import base64, io, pandas as pd"

    def to_sandbox(self) -> bytes:
        if job.route == "parquet":
            return base64.b64encode(self.frame.to_parquet(index=False))
        self.frame.to_pickle(path := Path("frame").absolute())
        return bytes(path)

    def sandbox_assignment(self, var_name: str, data_expr: str) -> str:
        if job.route == "parquet":
            return f"{var_name} = pd.read_parquet(io.BytesIO(base64.b64decode({data_expr})))"
        return f"{var_name} = pd.read_pickle({data_expr})"

    def rlm_preview(self, max_chars: int = 500) -> str:
        return f"DataFrame of {len(self.frame)} rows: {', '.join(self.frame)}"


job = Job()
inputs = {name: Frame(frame) for name, frame in job.begin().items()}
dspy.configure(lm=dspy.LM("openai/scripted", "chat", api_base=job.url, api_key=KEY, cache=False))
signature = ", ".join(["task", *inputs]) + " -> answer"
agent = dspy.RLM(signature, max_iters=job.steps, max_llm_calls=10_000, interpreter_factory=LocalInterpreter)
job.finish(agent(task=TASK, **inputs).answer)
