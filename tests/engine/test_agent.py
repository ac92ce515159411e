"""`Agent` as a script uses it."""

import asyncio
import dataclasses
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pytest
from pydantic import BaseModel

from rlm import Agent, ContextField, ContextPolicy, InputError, Limits, Model, RLMError
from rlm.store.folder import SessionFolder
from rlm.testing import ModelError, ScriptedModel, step
from tests import audit
from tests.endpoint import Endpoint, Fault
from tests.support import prompt_text, public_data, scripted


class Policy(BaseModel):
    cap: int


@dataclasses.dataclass
class Unloadable:
    def __reduce__(self):
        return int, ("not a number",)


@pytest.mark.slow
def test_the_grounded_audit_is_exact_at_any_size_with_the_same_prompt():
    sizes = []
    for rows in (250, 1_000_000):
        ledger = audit.make_ledger(rows)
        with Endpoint(audit.REPLIES) as endpoint:
            model = Model("openai/scripted", api_base=endpoint.url, use_litellm=True)
            result = Agent(model, output=audit.Audit, tools=audit.TOOLS).run(audit.TASK, {"ledger": ledger})
        assert result.output == audit.truth(ledger) and result.output.over_threshold
        assert (result.usage.input_tokens, result.warnings) == (endpoint.input_tokens, [])
        first = "".join(endpoint.requests[0].texts)
        assert ledger["id"][100] not in first
        sizes.append(len(first))
    assert abs(sizes[1] - sizes[0]) < 0.1 * min(sizes)


def test_a_real_ledger_arrives_whole():
    model = scripted(
        "final([len(ledger), round(ledger['Amount'].sum(), 2), int(source(ledger.tail(1))['line'].item())])"
    )
    result = Agent(model).run("Total?", {"ledger": public_data("ledgers/hmrc-25k-2011-01.csv")})
    assert result.output == [188, 51884636.79, 189]
    assert result.load_notes["ledger"]


def test_inputs_of_every_kind_arrive_unchanged(tmp_path):
    frame = pd.DataFrame(
        {
            "d": [Decimal("1.10")],
            "at": pd.to_datetime(["2025-06-01"]).tz_localize("Asia/Tokyo"),
            "id": ["007"],
        }
    )
    frame.to_parquet(tmp_path / "a.parquet")
    (tmp_path / "b.csv").write_text('id,amount\n007,"1,200.50"\n')
    inputs = {
        "frame": frame,
        "text": "a\r\nb" * 5000,
        "short": "b.csv",
        "nested": {"k": [1, {"z": None}]},
        "policy": Policy(cap=5),
        "parquet": tmp_path / "a.parquet",
        "csv": tmp_path / "b.csv",
    }
    model = scripted(
        "total = sql('SELECT sum(amount) FROM csv').iloc[0, 0]\n"
        "final([frame, text, short, nested, policy.cap, parquet, total])"
    )
    result = Agent(model).run("Echo.", inputs)
    assert result.steps[0].error is None
    back = result.output
    pd.testing.assert_frame_equal(back[0], frame)
    assert back[1:5] == [inputs["text"], "b.csv", inputs["nested"], 5]
    assert (back[5]["id"][0], back[6]) == ("007", 1200.5)
    assert len(prompt_text(model.calls[0])) < 8000


def test_hidden_samples_and_redacted_text_reach_no_model():
    first, second = pd.DataFrame({"a": ["plain"]}), pd.DataFrame({"a": ["MARKER"]})
    steps = [
        "print(describe(second))",
        "print('x' * 1480 + 'TOP-SECRET' * 2 + 'x' * 9000)",
        "llm_query('TOP-SECRET')",
    ]
    model = scripted(*steps, lambda _: "ok", "final(None)")
    agent = Agent(
        model,
        context_fields={"second": ContextField(samples=False)},
        redact=lambda text: text.replace("TOP-SECRET", "[redacted]"),
        instructions="TOP-SECRET",
    )
    assert (
        agent.run("TOP-SECRET?", {"first": first, "second": second, "memo": "TOP-SECRET"}).status
        == "completed"
    )
    seen = "".join(map(prompt_text, model.calls))
    assert "plain" in seen and "[redacted]" in seen
    assert "MARKER" not in seen and "TOP-" not in seen and "SECRET" not in seen


@pytest.mark.slow
def test_eight_runs_start_at_once_from_threads():
    agent = Agent(ScriptedModel(lambda _: step("final(n * n)")), output=int)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda n: agent.run("Square.", {"n": n}).output, range(8))) == [
            n * n for n in range(8)
        ]


def test_run_works_inside_a_running_loop_and_arun_uses_the_callers():
    loops = []

    async def where() -> int:
        loops.append(asyncio.get_running_loop())
        return len(loops)

    agent = Agent(ScriptedModel(lambda _: step("final(where())")), tools=[where])

    async def notebook():
        return agent.run("Go.").output, (await agent.arun("Go.")).output, asyncio.get_running_loop()

    blocking, awaited, loop = asyncio.run(notebook())
    assert (blocking, awaited) == (1, 2) and loops[0] is not loop and loops[1] is loop


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"ledger": Path("missing.csv")}, "missing.csv"),
        ({"my ledger": 1}, "not a Python identifier"),
        ({"class": 1}, "not a Python identifier"),
        ({"final": 1}, "would hide"),
        ({"risk_tier": 1}, "name of a tool"),
        ({"lock": threading.Lock()}, "'lock' cannot be sent"),
        ({"rows": (n for n in range(3))}, "'rows' cannot be sent"),
        ({"odd": Unloadable()}, "'odd' cannot be loaded"),
        ([1], "maps names to values"),
    ],
)
def test_bad_input_is_refused_before_any_model_call_and_leaves_nothing(home, inputs, message):
    model = scripted()
    with pytest.raises(InputError, match=message):
        Agent(model, tools=audit.TOOLS).run("Go.", inputs)
    assert model.calls == [] and SessionFolder.all() == []


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Agent("local", sandbox="yes"), "sandbox must be 'auto' or"),
        (lambda: Agent("local", context_policy="small"), "context_policy must be"),
        (lambda: Agent("local", keepalive=True), "Did you mean 'keep_alive'"),
        (lambda: Agent("local", limits={"steps": 3}), "limits must be Limits"),
        (lambda: Agent("local", keep_alive=True, persist=False), "persist=False"),
        (lambda: Limits(steps=0), "positive whole number"),
        (lambda: Limits(dollars=float("nan")), "positive number"),
        (lambda: Agent(scripted()).run(" "), "must be a question"),
        (lambda: Agent(scripted(), context_fields=["ledgr"]).run("Go.", {"ledger": 1}), "'ledgr'"),
        (lambda: Agent("local").resume("../x"), "not a session id"),
        (lambda: Agent("local").resume("abcdef"), "no session"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises(InputError, match=message):
        make()


@pytest.mark.parametrize("name", ["openai/scripted", "anthropic/claude-sonnet-5-5"])
def test_a_run_survives_429_500_and_an_overflow(name):
    busy = Fault(429, headers={"Retry-After": "0"})
    overflow = Fault(400, "prompt is too long: 9000 tokens > 8000 maximum")
    script = iter([busy, *[step("print('word ' * 500)")] * 4, Fault(500, headers={"Retry-After": "0"})])

    def reply(request):
        return next(script, overflow if len("".join(request.texts)) > 10_000 else step("final(len('ab'))"))

    with Endpoint(reply) as endpoint:
        model = Model(name, api_base=endpoint.url, api_key="test-key", use_litellm=True)
        result = Agent(model, context_policy=ContextPolicy(checkpoint=False)).run("Go.")
    refused, retried = ("".join(request.texts) for request in endpoint.requests[-2:])
    assert result.output == 2 and len(retried) < 0.75 * len(refused)


def test_limits_failures_and_costs_are_reported():
    def reply(messages):
        return ModelError("the provider is down") if "Fail" in messages[-1].content else step("pass")

    def explode(event):
        raise ValueError("listener bug")

    with Agent(ScriptedModel(reply, dollars_per_call=0.4), on_event=explode).session() as session:
        spent = session.run("Go.", limits=Limits(dollars=1))
        assert (spent.status, spent.usage.dollars) == ("halted", pytest.approx(1.2))
        assert spent.reason == "It reached the limit dollars=1." and "listener bug" in spent.warnings[0]
        assert "tokens=10" in session.run("Go.", limits=Limits(tokens=10)).reason
        failed = session.run("Fail.")
        assert (failed.status, failed.reason, failed.to_dict()["output"]) == (
            "failed",
            "the provider is down",
            None,
        )
    with pytest.raises(RLMError, match="closed"):
        session.run("Again.")


def test_an_unknown_price_is_unknown_and_the_dollar_limit_says_it_cannot_apply():
    result = Agent(scripted("final([])"), limits=Limits(dollars=1)).run("Go.")
    assert result.usage.dollars is None and "cost unknown" in str(result.usage)
    assert "dollar limit cannot apply" in result.warnings[0]


def test_importing_and_help_load_nothing_heavy():
    code = """
import contextlib, sys
import rlm, rlm.cli
with contextlib.suppress(SystemExit):
    rlm.cli.main(["--help"])
light = set(sys.modules)
rlm.Agent("anthropic/claude-sonnet-5-5")
heavy = {"pandas", "litellm", "numpy"}
print(sorted(light & {*heavy, "pydantic"}), sorted(set(sys.modules) & heavy))
"""
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert shown.splitlines()[-1] == "[] []"
