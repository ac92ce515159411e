import functools
import itertools

import pytest
from hypothesis import Phase, given, reject, settings
from hypothesis import strategies as st

from rlm import ContextPolicy, InputError
from rlm import events as e
from rlm.context import transcript
from rlm.models.protocol import ModelError
from rlm.models.tokens import estimate_tokens
from rlm.support.text import clip
from rlm.views.code.cell_graph import CellGraph
from tests.context.simulation import SYSTEM, Simulation

PAGE = "a line of ordinary output\n" * 77


def chars(messages):
    return sum(len(message.content) for message in messages)


def long_run(policy, steps=60, **options):
    run = Simulation(policy, **options)
    run.ask("Find the duplicate payments.", "ledger: 9 rows")
    run.step("first = 1", binds=["first"])
    for number in range(steps):
        run.step(f"print(page({number}))", PAGE)
    return run


TEXT = st.builds(
    lambda unit, count: unit * count,
    st.sampled_from(["word ", "1,234.56|", "数据", "\n", "</output>", "🙂"]),
    st.sampled_from([0, 1, 30, 400, 3000]),
)
ACTION = st.tuples(
    st.sampled_from(["step", "step", "error", "notice", "instruction", "question"]),
    TEXT,
    TEXT,
    st.integers(0, 150),
)


@pytest.fixture(scope="module", autouse=True)
def _each_reply_parsed_once():
    """The generated runs repeat a few dozen huge replies."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(transcript, "as_replayed", functools.cache(transcript.as_replayed))
        yield


@settings(max_examples=120, derandomize=True, deadline=None, phases=[Phase.generate])
@given(
    preset=st.sampled_from(["full", "checkpointed", "adaptive", "lean"]),
    budget=st.none() | st.integers(1000, 20_000),
    window=st.none() | st.integers(700, 12_000),
    actions=st.lists(ACTION, min_size=4, max_size=20),
    notes=TEXT,
    briefing=TEXT,
)
def test_no_prompt_passes_the_bound_and_the_users_words_stay_whole(
    preset, budget, window, actions, notes, briefing
):
    policy = ContextPolicy(preset, budget_chars=budget)
    run = Simulation(policy, window, lambda _: f'{{"facts": [{notes!r}]}}'.replace("'", '"'), briefing)
    try:
        run.ask("The first task.", "ledger: 9 rows")
    except InputError:
        reject()
    words = ["The first task."]
    for kind, code, text, names in actions:
        try:
            if kind == "question":
                run.ask(f"Next: {code[:300]}", text[:2000])
                words = [f"Next: {code[:300]}"]
            elif kind == "instruction":
                run.prompt.require_room(SYSTEM, f"The user adds: {text}")
                words.append(run.journal.append(e.Told(text=text, by_user=True)).text)
        except InputError:
            continue
        if kind == "notice":
            run.journal.append(e.Told(text=text))
        run.step(code, text, text if kind == "error" else None, [f"name_{n}" for n in range(names)])
        shown = run.build()
        assert all(said in shown for said in words)
    for messages in (*run.prompts, *run.summaries):
        assert chars(messages) <= run.bound.chars
        assert sum(estimate_tokens(message.content) + 4 for message in messages) <= run.bound.tokens
        assert [m.role for m in messages[1:]] == ["user", "assistant"] * (len(messages) // 2 - 1) + ["user"]


def test_each_preset_compacts_sooner_and_keeps_less_than_the_last():
    runs = [long_run(ContextPolicy(preset)) for preset in ("full", "checkpointed", "adaptive", "lean")]
    largest = [max(map(chars, run.prompts)) for run in runs]
    compactions = [len(run.journal.of(e.Compacted)) for run in runs]
    assert largest[0] > 120_000 and 40_000 >= largest[1] > 1.4 * largest[2] > 2 * largest[3]
    assert compactions[0] == 0 and compactions == sorted(set(compactions))


def test_with_a_small_window_the_task_and_the_variables_survive_200_steps():
    run = long_run(ContextPolicy("full"), 200, window=8000)
    assert max(event.tokens for event in run.journal.of(e.BudgetChecked)) <= 0.9 * 6000
    last = run.build()
    assert "Find the duplicate payments." in last and "ledger: 9 rows" in last and "first (int)" in last


def test_between_compactions_each_prompt_extends_the_one_before():
    run = long_run(ContextPolicy())
    texts = [[message.content for message in messages] for messages in run.prompts]
    breaks = sum(after[: len(before)] != before for before, after in itertools.pairwise(texts))
    assert breaks == len(run.journal.of(e.Compacted)) == 3
    assert [message.cache for message in run.prompts[1]] == [True, False, False, True]


def test_the_checkpoint_is_written_incrementally():
    run = long_run(ContextPolicy())
    second = run.summaries[1][1].content
    assert "the model's own note" in second and "page(0)" not in second
    assert "step 1: the model's own note" in run.build()


def fail(messages):
    raise ModelError("the summariser is down")


@pytest.mark.parametrize("summariser", [fail, lambda _: "Sure!", lambda _: '{"goal": "%s"}' % ("x" * 9000)])
def test_a_summariser_that_fails_or_overruns_is_replaced_by_rule(summariser):
    run = long_run(ContextPolicy(), 22, summariser=summariser)
    assert run.journal.last(e.CheckpointWritten).fallback
    assert "step 1 set first" in run.build() and "step 15 showed: a line of" in run.build()


def test_a_policy_of_ones_own_writes_the_checkpoint():
    policy = ContextPolicy(
        budget_chars=9000, keep_steps=1, checkpoint=lambda before, steps: f"{len(steps)} folded"
    )
    run = long_run(policy, 10)
    assert run.summaries == [] and " folded" in run.build()


def test_hindsight_tells_live_steps_from_superseded_ones_and_dead_ends():
    run = Simulation(ContextPolicy(checkpoint=False, budget_chars=6000))
    run.ask("Go.")
    run.step("a = 1", binds=["a"])
    run.step("b = a", binds=["b"], reads=["a"])
    run.step("c = 1", binds=["c"])
    run.step("a = c = 2", binds=["a", "c"])
    run.step("print(b)", "1", reads=["b"])
    run.step("long_mistake()", error="line 1: long_mistake()\nKeyError: 'Amount'")
    verdicts = CellGraph(run.journal.events).verdicts(run.journal.of(e.StepFinished))
    assert list(verdicts.values()) == ["live", "live", "superseded", "live", "looked", "dead end"]
    for _ in range(3):
        run.step("print(page)", PAGE)
    shown = run.build()
    assert [event.line for event in run.journal.of(e.Tombstoned)] == ["step 6 failed: KeyError: 'Amount'"]
    assert "step 6 failed: KeyError: 'Amount'" in shown and "long_mistake" not in shown


def test_the_policy_spans_the_questions_of_a_session():
    run = long_run(ContextPolicy(checkpoint=False), 15)
    run.ask("Now the second question.")
    for _ in range(10):
        run.step("print(page)", PAGE)
    shown = run.build()
    assert "Task: Now the second question." in shown and "Earlier: Task: Find the duplicate" in shown


def test_a_reopened_journal_gives_the_same_prompt():
    run = long_run(ContextPolicy(), 30)
    assert run.build() == Simulation(ContextPolicy(), journal=run.journal).build()


@given(st.text(max_size=300), st.integers(0, 300))
@settings(derandomize=True, max_examples=50)
def test_a_clip_is_never_too_long_or_silent(text, most):
    clipped = clip(text, most, "see history")
    assert len(clipped) <= most and (clipped == text or "…" in clipped or most == 0)
