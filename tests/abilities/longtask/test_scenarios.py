"""Whole runs against a loopback model server, each from a script and from the command line."""

import json
import subprocess
import sys

import pytest

from rlm import Agent, Limits, Model
from rlm.testing import step
from rlm.views.result import EXIT_CODES
from tests.abilities.longtask.scripts import READY, REPAIRABLE
from tests.endpoint import Endpoint, Fault, Reply
from tests.support import ROOT, rlm_cli

pytestmark = pytest.mark.slow

TASK = "Add up the amounts."
AMOUNTS = "amounts = [10, 20, 30]\n"


def from_a_script(url, seconds=None, **options):
    agent = Agent(
        Model("openai/scripted", api_base=url), limits=Limits(seconds=seconds, steps=1000), **options
    )
    return agent.run(TASK).to_dict()


def from_the_command_line(url, **options):
    flags = [f"--{name}" if value is True else f"--{name}={value}" for name, value in options.items()]
    finished = rlm_cli(
        "run", TASK, "--model=openai/scripted", f"--api-base={url}", "--steps=1000", "--json", *flags
    )
    result = json.loads(finished.stdout)
    assert finished.returncode == EXIT_CODES[result["status"]]
    return result


@pytest.fixture(params=[from_a_script, from_the_command_line])
def ask(request):
    def ask(script, **options):
        with Endpoint(script) as endpoint:
            return request.param(endpoint.url, **options), endpoint.requests

    return ask


def test_a_one_step_task_makes_one_model_call(ask):
    result, requests = ask([step("final(sum(range(4)))")])
    assert (result["status"], result["output"], result["evidence"]) == ("completed", 6, [])
    assert len(requests) == 1


def test_a_stuck_run_replans(ask):
    def model(request):
        if "Reminder: the same step ran 3 times" not in request.texts[-1]:
            return step("print(totl)")
        return step(
            'decide(plan="replan", retired="guessing names", next="add up", intent="produce_candidate", '
            'reason="there is no such variable")\nfinal(sum(range(4)))'
        )

    result, requests = ask(model)
    assert (result["status"], result["output"], len(requests)) == ("completed", 6, 4)
    assert [item["detail"] for item in result["evidence"]] == ["a new plan: there is no such variable"]


def test_a_deadline_gives_a_candidate_in_time(clock):
    replies = iter([(65, step("n = 4")), (0, step("draft(sum(range(n)))")), (35, Reply("late", delay=60))])

    def slow(request):
        seconds, reply = next(replies)
        clock.advance(seconds)
        return reply

    with Endpoint(slow) as endpoint:
        result = from_a_script(endpoint.url, seconds=100)
    assert "s of the limit is left. You have no candidate." in endpoint.requests[1].texts[-1]
    assert (result["status"], result["output"], result["candidate"]) == ("halted", None, 6)
    assert "seconds=100" in result["reason"]


def test_a_deadline_ends_a_call_that_hangs(ask):
    result, _ = ask([Reply("late", delay=60)], seconds=0.5)
    assert (result["status"], result["reason"]) == ("halted", "It reached the limit seconds=0.5.")


def test_a_stale_check_is_named_at_final(ask):
    first = AMOUNTS + 'total = sum(amounts)\ncheck("The total ties out", total == sum(reversed(amounts)))'
    result, _ = ask([step(first), step("total -= amounts[0]\nfinal(total)")])
    assert (result["status"], result["output"]) == ("uncertain", 50)
    assert result["reason"] == 'The check "The total ties out" (step 1) is stale: `total` changed.'
    assert [(item["status"], item["observed"]) for item in result["evidence"]] == [("stale", False)]


def test_a_review_leads_to_a_repaired_answer(ask):
    codes = [
        AMOUNTS + "final(sum(amounts[1:]))  # a private thought",
        REPAIRABLE,
        "final(sum(amounts))",
        READY,
    ]
    result, requests = ask(list(map(step, codes)), review=True)
    assert (result["status"], result["output"]) == ("completed", 60)
    assert TASK in requests[1].prompt and "private thought" not in requests[1].prompt
    assert "It leaves out 10." in requests[2].texts[-1]
    assert [(item["status"], item["observed"]) for item in result["evidence"]] == [
        ("repairable", False),
        ("ready", False),
    ]


def test_a_reviewers_500s_lose_nothing(ask):
    def model(request):
        if "Review another agent's answer" in request.prompt:
            return Fault(500, headers={"Retry-After": "0"})
        return step("final(sum(range(4)))")

    result, _ = ask(model, review=True)
    assert (result["status"], result["output"]) == ("uncertain", 6)
    assert "not reviewed" in result["reason"] and "500" in result["reason"]


def test_the_example_reconciles_through_milestones_checks_and_review():
    command = [sys.executable, ROOT / "examples" / "reconcile.py", "--rows=200"]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    shown = [
        "plan produce_candidate",
        "review repairable",
        "held in a clean kernel",
        "review ready",
        "\ncompleted",
    ]
    assert all(part in finished.stdout for part in shown)
