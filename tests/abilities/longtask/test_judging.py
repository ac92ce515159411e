"""The reviewer, which advises, and `accept=`, which decides."""

import asyncio

import pytest

from rlm import Agent, Limits, Sandbox
from rlm import events as e
from rlm_kernels.sandbox import obstacle
from tests.abilities.longtask.scripts import LONG, READY, REPAIRABLE, events
from tests.support import prompt_text, require, scripted

PARTIAL, WHOLE = "final(sum(amounts[1:]))", "final(sum(amounts))"


def test_a_declared_long_task_is_reviewed_on_a_copy_and_without_tools(run, replies, session, tool_calls):
    first = f'{LONG}\ncandidate = "mine"\ncheck("three", len(amounts) == 3)\n{WHOLE}'
    result = run(first, "print(candidate, candidate_2, amounts.pop())\nrate('EUR')", READY)
    assert "check passed: three" in prompt_text(replies.model.calls[1])
    assert "mine 60 30" in replies.told() and "NameError" in replies.told()
    assert (result.status, tool_calls, session.get("amounts")) == ("completed", [], [10, 20, 30])
    assert result.usage.calls == 3


@pytest.mark.slow
def test_there_are_at_most_two_reviews_and_one_repair(run):
    result = run(PARTIAL, REPAIRABLE, PARTIAL, REPAIRABLE, review=True)
    assert (result.status, result.output) == ("uncertain", 50)
    assert result.reason == "The reviewer found a fault, which stands: It leaves out 10."


def test_a_repair_that_runs_out_of_steps_is_halted_with_the_answer_as_its_candidate(run):
    result = run(PARTIAL, REPAIRABLE, "x = 1", review=True, limits=Limits(steps=2))
    assert (result.status, result.candidate) == ("halted", 50)
    assert any("It leaves out 10." in warning for warning in result.warnings)


def test_no_repair_is_asked_for_without_a_step_to_make_it_in(run):
    result = run(PARTIAL, REPAIRABLE, review=True, limits=Limits(steps=1))
    assert (result.status, result.output) == ("uncertain", 50)


@pytest.mark.slow
def test_a_reviewer_that_hangs_is_stopped_before_the_deadline(clock):
    model = scripted("final(len('a') * 60)", lambda _: asyncio.sleep(60))
    with Agent(model).session() as session:
        result = session.run("Add up.", review=True, limits=Limits(seconds=1))
    assert (result.status, result.output) == ("uncertain", 60)
    assert "not reviewed" in result.reason


@pytest.mark.slow
def test_a_reviewer_cannot_write_where_the_run_can(tmp_path):
    require(obstacle() is None, "there is no sandbox")
    note = tmp_path / "note.txt"
    write = f"open({str(note)!r}, 'w').write"
    model = scripted(
        f"final({write}('by the run'))", f"{write}('by the reviewer')", 'final({"verdict": "uncertain"})'
    )
    result = Agent(model, sandbox=Sandbox(write=[tmp_path]), review=True).run("Write a note.")
    assert note.read_text() == "by the run" and "[Errno" in model.calls[-1][-1].content
    assert (result.status, result.reason) == ("uncertain", "The reviewer is uncertain: It gave no reason.")


def by_assertion(total):
    assert total == 60, "the first amount"


async def awaited(total):
    return None if total == 60 else "the first amount"


@pytest.mark.parametrize(
    "accept", [by_assertion, awaited, lambda total: [] if total == 60 else ["the first amount"]]
)
def test_a_refusal_names_what_is_missing(run, replies, accept):
    result = run(PARTIAL, WHOLE, accept=accept)
    assert "Missing: the first amount" in replies.told()
    assert (result.status, result.output) == ("completed", 60)
    assert [(item.status, item.observed) for item in result.evidence] == [("failed", True), ("passed", True)]


def test_a_refusal_reaches_a_later_attempt_and_is_not_the_best_draft(run, replies):
    halted = run("draft(amounts[0])", PARTIAL, accept=awaited, limits=Limits(steps=2))
    assert (halted.status, halted.candidate) == ("halted", 10)
    assert run(WHOLE, accept=awaited).status == "completed"
    assert "From an earlier attempt" in replies.told()


def test_the_same_refused_answer_does_not_go_on_for_ever(run):
    result = run(*[PARTIAL] * 3, accept=lambda total: False, limits=Limits(steps=None), review=True)
    assert (result.status, result.candidate) == ("halted", 50)
    assert "refused the same answer 3 times" in result.reason and not events(result, e.Reviewed)


@pytest.mark.parametrize(("accept", "reason"), [(lambda _: 1 / 0, "ZeroDivisionError"), (abs, "returned a")])
def test_a_broken_gate_lets_nothing_through_and_loses_nothing(run, accept, reason):
    result = run(WHOLE, accept=accept)
    assert (result.status, result.candidate) == ("failed", 60) and reason in result.reason


@pytest.mark.slow
def test_a_mended_gate_judges_the_kept_answer_without_another_model_call():
    model = scripted("final(len('ab'))")
    failed = Agent(model, accept=lambda _: 1 / 0).run("Go.")
    assert Agent(model, accept=bool).resume(failed.session_id).output == 2
    assert len(model.calls) == 1
