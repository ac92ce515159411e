import re
import subprocess
import sys

import pytest

from rlm import Agent, ContextPolicy, Limits
from rlm import events as e
from tests.abilities.longtask.scripts import LONG, events
from tests.support import ROOT, prompt_text, scripted

FINAL = "final(sum(amounts))"


def test_a_long_horizon_asks_for_a_decision_before_the_first_action(run, replies, tool_calls):
    result = run(
        "rate('EUR')", f"rate('GBP')\n{LONG}", f"{LONG}\nrate('USD')", FINAL, horizon="long", review=False
    )
    assert "call decide(...) before any other action" in replies.told(0)
    assert [taken.status for taken in result.steps] == ["not_run", "error", "ok", "stopped"]
    assert (result.status, tool_calls) == ("completed", ["USD"])


def test_work_goes_on_as_unknown_when_no_decision_comes(run, replies):
    result = run("x = 1", "x = 2", "x = 3", FINAL, horizon="long", review=False)
    assert [taken.status for taken in result.steps] == ["not_run", "not_run", "ok", "stopped"]
    assert "goes on with the horizon unknown" in replies.told()
    assert any("horizon unknown" in warning for warning in result.warnings)


def test_a_malformed_decision_is_asked_for_again_twice(run):
    result = run('decide("huge")', "decide(1, 2)", 'decide(intent="go")\nx = 1', "decide()", FINAL)
    assert [taken.status for taken in result.steps] == ["error", "error", "ok", "ok", "stopped"]
    assert "horizon: Input should be 'short', 'long' or 'unknown'" in result.steps[0].error
    assert result.status == "completed" and not events(result, e.PlanDecided)


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ("next=list('abcd')", "next: "),
        ("next=[]", "next: name one to three"),
        ("next='a', horizon='long'", "objective: "),
        ("next='a', candidate=1", "no draft 1"),
        ("next='a', confidence=80", "confidence: "),
        ("next='a', milestones=2", "milestones: Extra"),
        ("next='a', next_call=('nothing', {})", "no tool 'nothing'"),
        ("next='a', next_call=('rate', {'year': 1})", "do not fit rate("),
    ],
)
def test_a_malformed_decision_names_its_fault(run, arguments, problem):
    result = run(f"decide(intent='produce_candidate', reason='r', {arguments})", FINAL)
    assert problem in result.steps[0].error


def test_the_charter_keeps_what_a_later_decision_leaves_out(run):
    later = 'decide(milestone="m2", retired="{}", next="go", intent="continue_exploration", reason="r")'
    result = run(LONG, later.format("floats"), later.format("guessing"), FINAL, review=False)
    last = events(result, e.PlanDecided)[-1]
    assert (last.horizon, last.retired) == ("long", ("floats", "guessing"))
    assert last.charter == e.Charter(objective="Add up", milestone="m2")


@pytest.mark.parametrize(("call", "matches"), [("rate('Z' + 'AR', 2024)", True), ("rate('EUR')", False)])
def test_a_declared_call_is_kept_as_a_hash_and_a_mismatch_is_only_reported(
    run, replies, tool_calls, call, matches
):
    declare = LONG[:-1] + ", next_call=('rate', {'year': 2024, 'currency': 'ZAR'}))"
    result = run(declare, f"{call}\nrate('JPY')", FINAL, review=False)
    ((decided,), (compared,)) = events(result, e.PlanDecided), events(result, e.NextCallCompared)
    assert re.fullmatch("[0-9a-f]{64}", decided.next_call) and "ZAR" not in decided.model_dump_json()
    assert (compared.made == compared.declared) is matches
    assert ("not the one that you declared" in replies.told()) is not matches
    assert (result.status, len(tool_calls)) == ("completed", 2)


def test_submitting_switches_tools_off_until_the_answer_is_sent_back(run, tool_calls):
    submit = 'decide(intent="submit_current", reason="done")'
    result = run(
        f"{submit}\nrate('EUR')",
        "final(amounts[0])",
        f"rate('USD')\n{FINAL}",
        accept=lambda total: total > 10,
    )
    assert "Tools are off" in result.steps[0].error
    assert (result.output, tool_calls) == (60, ["USD"])


def test_submit_uncertain_discloses_its_reason(run):
    result = run(f'decide(intent="submit_uncertain", reason="March is missing.")\n{FINAL}')
    assert (result.status, result.reason, result.output) == ("uncertain", "March is missing.", 60)


@pytest.mark.slow
def test_the_charter_survives_compaction_and_restart():
    plan = LONG[:-1] + ", constraints='whole ' + 'cents', retired='summing ' + 'floats')\ndraft(len('a'))"
    filler = [f"x = {at}\nprint('{at}' * 1500)" for at in range(1, 8)]
    model = scripted(plan, *filler, "final(draft.get(1))")
    policy = ContextPolicy(budget_chars=9000, checkpoint=False)
    agent = Agent(model, context_policy=policy, limits=Limits(steps=8), review=False)
    halted = agent.run("Go.")
    assert (halted.status, halted.candidate) == ("halted", 1) and events(halted, e.Compacted)
    compacted = prompt_text(model.calls[-1])
    assert "constraints: whole cents" in compacted and "Your candidate is draft 1" in compacted
    assert agent.resume(halted.session_id, limits=Limits(steps=50)).output == 1
    assert "not to be repeated: summing floats" in model.calls[-1][-1].content


@pytest.mark.slow
def test_observe_records_signals_and_changes_no_prompt():
    prompts, results = {}, {}
    for protocol in ("observe", "off", "guide"):
        model = scripted(*["print(1)"] * 4, "final(len('a'))")
        ignored = {} if protocol == "guide" else {"review": True, "horizon": "long"}
        agent = Agent(model, protocol=protocol, limits=Limits(steps=5), **ignored)
        results[protocol], prompts[protocol] = agent.run("Go."), model.calls
    assert prompts["observe"] == prompts["off"]
    signals = [(event.signal, event.told) for event in events(results["observe"], e.Signalled)]
    assert signals == [("repeats", False), ("finalisation", False)]
    assert not events(results["off"], e.LongTaskEvent)
    assert "review=True has no effect with protocol='off'." in results["off"].warnings
    lines = {protocol: prompt_text(calls[0]).splitlines() for protocol, calls in prompts.items()}
    assert len(lines["guide"]) - len(lines["off"]) == 1 and set(lines["off"]) < set(lines["guide"])


@pytest.mark.slow
def test_off_imports_nothing_of_the_protocol_and_accept_still_gates():
    script = """
import sys
from rlm import Agent
from tests.support import scripted
model = scripted("final(len(''))", "final(len(''))", "final(len('a'))")
with Agent(model, protocol="off").session() as session:
    session.run("Go.")
    print(any(name.startswith("rlm.abilities.longtask") for name in sys.modules))
    print(session.run("Go.", accept=bool).output)
"""
    finished = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert finished.stdout.split() == ["False", "1"], finished.stderr
