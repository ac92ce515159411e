"""The real gepa loop, on a scripted model whose answers depend on its instructions.

This shows the mechanism. It is no evidence of a gain in accuracy.
"""

import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from rlm import Agent, ContextField, InputError, RLMError, Task
from rlm.context.prompt import NoRoom
from rlm.store.journal import Events
from rlm.testing import ModelError, ScriptedModel, step
from rlm.tuning import trials
from rlm.tuning.evaluation import Scored
from rlm.tuning.log import TuningLog
from rlm.views.usage import Usage
from tests.support import prompt_text, require_module

require_module("gepa")

FIXTURES = Path(__file__).parent / "fixtures"
RULE = "Amounts are in cents."
TRAIN = [Task(f"train {n}", expected=n) for n in range(6)]
HELD = [Task(f"held {n}", expected=n) for n in range(2)]


def proposes(text):
    return f"Here you are.\n<instructions>{text}</instructions>"


@pytest.mark.slow
def test_instructions_are_learned_from_real_traces_saved_and_loaded(tmp_path, capsys):
    def reply(messages):
        if messages[0].role == "user":
            return proposes(RULE if "Expected: 1.5" in messages[0].content else "Guess.")
        if len(messages) == 2:
            return step("print('card', 4110 + 1)\ncents.missing")
        return step("final(cents / 100)" if RULE in messages[0].content else "final(cents)")

    model = ScriptedModel(reply)
    agent = Agent(model, instructions="Be brief.", redact=lambda text: text.replace("4111", "[card]"))
    held = [Task("Held-out euros?", {"cents": 990}, 9.9)]
    tuned = agent.optimize([Task("Euros?", {"cents": 150}, 1.5)], validation=held, budget=5)
    assert (tuned.instructions, tuned.baseline, tuned.score, tuned.runs) == (RULE, 0, 1, 4)
    assert "rose from 0 to 1" in capsys.readouterr().err
    (reflection,) = (call[0].content for call in model.calls if call[0].role == "user")
    assert all(text in reflection for text in ("Be brief.", "AttributeError", "card [card]", "Answered: 150"))
    assert "4111" not in reflection
    assert "Held-out" not in reflection
    loaded = Agent(model, instructions=tuned.save(tmp_path / "tuned.md"))
    assert loaded.evaluate(held)["score"].tolist() == [tuned.score]


@pytest.fixture
def runs(monkeypatch):
    """Replaces the kernel alone: a run scores 1 where its instructions name the task or its first word."""
    made = []

    async def attempt(settings, task, metric):
        made.append((settings.instructions, task.task))
        named = settings.instructions.split(",")
        if "verbose" in named:
            raise NoRoom("The prompt cannot fit.")
        status = "failed" if "outage" in named else "completed"
        trial = SimpleNamespace(
            status=status, reason="503", usage=Usage(dollars=1.0), _events=Events("s"), _run=1
        )
        return Scored(trial, float(task.task in named or task.task.split()[0] in named), f"on {task.task}", 0)

    monkeypatch.setattr(trials, "attempt", attempt)
    return made


def optimize(reflect, train=TRAIN, *, agent=None, **options):
    model = ScriptedModel(lambda messages: reflect(prompt_text(messages)), dollars_per_call=0)
    return Agent(model, **agent or {}).optimize(
        train, **{"validation": HELD, "progress": False, **options}
    ), model


def one_more_task(prompt):
    """A reflection that always gains on the training tasks, and at its third step on a held-out one."""
    known = re.search(r"<instructions>\n(.*)\n</instructions>", prompt)[1].split(",")
    new = [task for task in re.findall(r"Feedback: on (.*)", prompt) if task not in known][:1]
    return proposes(",".join([*filter(None, known), *new, *(["held 0"] if len(known) == 2 else [])]))


def test_a_change_that_helps_only_the_training_tasks_is_not_kept(runs):
    tuned, _ = optimize(lambda prompt: proposes("train"))
    assert tuned.candidates == {"": 0, "train": 0}
    assert (tuned.instructions, tuned.improved, tuned.reason) == ("", False, "It had nothing new to try.")
    assert len(runs) == len(set(runs)) == tuned.runs


@pytest.mark.parametrize("budget", range(10, 32, 3))
def test_it_never_passes_its_budget(runs, budget):
    tuned, _ = optimize(one_more_task, budget=budget)
    assert budget - 5 < len(runs) == tuned.runs <= budget


def test_it_stops_at_a_dollar_limit_with_the_best_so_far(runs):
    tuned, _ = optimize(lambda prompt: proposes("train,held"), dollars=11, concurrency=1)
    assert (tuned.dollars, tuned.score, tuned.reason) == (11, 1, "It used its budget of $11.")
    with pytest.raises(InputError, match="price of scripted is unknown"):
        Agent(ScriptedModel([])).optimize(TRAIN, dollars=1, progress=False)


def test_it_resumes_after_a_failure_without_paying_twice(runs, tmp_path):
    whole, model = optimize(one_more_task, budget=60)
    uninterrupted, path = list(runs), tmp_path / "checkpoint.jsonl"
    runs.clear()
    with pytest.raises(ModelError, match="overloaded"):
        optimize(
            lambda p: ModelError("overloaded") if len(runs) > 12 else one_more_task(p),
            budget=60,
            checkpoint=path,
        )
    path.write_bytes(path.read_bytes() + b'{"type": "ru')
    resumed, second = optimize(one_more_task, budget=60, checkpoint=path)
    assert whole.improved
    assert (resumed, runs) == (whole, uninterrupted)
    assert len(second.calls) < len(model.calls)
    with pytest.raises(InputError, match="made with other tasks"):
        optimize(one_more_task, TRAIN[1:], checkpoint=path)


def test_an_outage_is_an_error_and_not_a_score(runs):
    with pytest.raises(RLMError, match="failed: 503"):
        optimize(lambda prompt: proposes("outage"))


@pytest.mark.parametrize(
    "reply", ["No tags.", "<instructions>cut off", proposes("verbose"), proposes(" "), proposes("x" * 4000)]
)
def test_useless_reflections_end_the_search(runs, reply):
    tuned, model = optimize(lambda prompt: reply)
    assert (tuned.candidates, tuned.reason) == ({"": 0}, "It had nothing new to try.")
    assert len(model.calls) < 10


def test_without_validation_a_third_is_held_out_from_every_reflection(runs):
    tuned, model = optimize(one_more_task, validation=None, budget=30)
    held = [task for _, task in runs[:2]]
    assert tuned.held_out == 2
    assert model.calls
    assert not any(task in prompt_text(call) for task in held for call in model.calls)


def test_without_samples_the_reflection_gets_no_expected_value(runs):
    _, model = optimize(
        one_more_task, budget=10, agent={"context_fields": {"x": ContextField(samples=False)}}
    )
    assert "Expected" not in prompt_text(model.calls[0])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"budget": 9}, "It takes 10"),
        ({"budget": 2.5}, "whole number"),
        ({"validation": [Task("train 1", expected=1)]}, r"train\[1\] is in validation"),
        ({"train": TRAIN[:1] * 3, "validation": None}, "two different tasks"),
        ({"train": [Task("t", {"x": Path("gone.csv")}, 1)]}, "gone.csv"),
        ({"checkpoint": FIXTURES}, "cannot be used"),
    ],
)
def test_a_bad_request_is_refused_before_any_run(runs, options, cause):
    with pytest.raises(InputError, match=cause):
        optimize(one_more_task, **options)
    assert not runs


def test_format_1_still_loads(tmp_path):
    settings = Agent(instructions=FIXTURES / "instructions-1.md")._settings
    assert settings.instructions == "Amounts are in cents.\n\nAnswer in euros."
    ledger = TuningLog(Path(shutil.copy(FIXTURES / "checkpoint-1.jsonl", tmp_path)), "abc")
    ledger.close()
    assert (ledger.attempts["", 0].score, ledger.prices) == (0.5, [0.25, None])


def test_instructions_from_a_later_release_or_a_missing_file_are_refused(tmp_path):
    (tmp_path / "later.md").write_text("---\nformat: rlm-instructions/2\n---\nText")
    for name, cause in (("later.md", "upgrade"), ("gone.md", "No such file")):
        with pytest.raises(InputError, match=f"{name}.*{cause}"):
            Agent(instructions=tmp_path / name)


def test_scores_below_that_of_a_run_with_no_answer_are_refused():
    agent = Agent(ScriptedModel(lambda _: step("final(len('ab'))")))
    with pytest.raises(InputError, match="gave -2"):
        agent.optimize(TRAIN[:1], lambda task, result: -abs(result.output), validation=HELD[:1], budget=4)


def test_a_checkpoint_is_refused_once_the_metric_does_something_else(runs, tmp_path):
    agent = Agent(ScriptedModel(lambda _: proposes("train")))
    strict, same = (lambda task, result: result.output < 0.005), (lambda task, result: result.output < 0.005)
    options = {"validation": HELD, "budget": 10, "checkpoint": tmp_path / "log", "progress": False}
    assert agent.optimize(TRAIN, strict, **options).runs == agent.optimize(TRAIN, same, **options).runs
    with pytest.raises(InputError, match="metric's code has changed"):
        agent.optimize(TRAIN, lambda task, result: result.output < 0.5, **options)
