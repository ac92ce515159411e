"""What a user's type checker makes of a result."""

import pytest
from mypy import api

from tests.support import ROOT

PROGRAM = """
from typing import Any, Literal, assert_type
from rlm import Agent

agent = Agent(output=list[int])
assert_type(agent.run("?").output, list[int])
assert_type(agent.resume("id").output, list[int])
assert_type(agent.run("?", output=str).output, str)
assert_type(agent.run("?", output=Literal["a"]).output, Literal["a"])
assert_type(Agent().run("?").output, Any)
assert_type(Agent(output=int | None).run("?").output, int | None)
with agent.session() as session:
    assert_type(session.run("?").output, list[int])
    assert_type(session.run("?", output=bool).output, bool)

async def later() -> None:
    assert_type((await agent.arun("?")).output, list[int])
"""


@pytest.mark.slow
def test_the_output_has_the_declared_type(tmp_path):
    (program := tmp_path / "program.py").write_text(PROGRAM)
    ours = [
        ROOT / "rlm" / f"{name}.py"
        for name in ("__init__", "agent", "session", "views/result", "options/declared")
    ]
    quickly = ["--config-file=", "--follow-imports=skip", "--ignore-missing-imports", "--cache-dir", tmp_path]
    report, errors, code = api.run(list(map(str, [*quickly, program, *ours])))
    assert code == 0, report + errors
