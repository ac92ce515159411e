import pandas as pd
import pytest

from rlm import Limits
from rlm.guest.checking_drafts import differences
from rlm.views.evidence import evidence_of
from tests.abilities.longtask.scripts import LONG, checks

TIES = 'total = sum(amounts)\ncheck("ties", total == sum(amounts[::-1]))'


def test_a_check_is_bound_to_its_step_its_candidate_and_what_it_read(run):
    result = run(f"other = 1\n{TIES}\ndraft(total)", "other = 2", "final(total)")
    check, draft = result.evidence
    assert (result.status, check.observed, draft.observed) == ("completed", True, False)
    assert (check.step, check.candidate, check.reads) == (
        result.steps[0].number,
        "draft 1",
        ("amounts", "total"),
    )
    assert check.condition == "total == sum(amounts[::-1])"


@pytest.mark.parametrize(
    "steps",
    [
        [TIES, "amounts.append(1)"],
        [TIES, "del amounts"],
        [f"{TIES}\namounts[0] = 0"],
        ['total = 1\ncheck("ties", total == 1)', "total = 2"],
        ["total = 1", 'total = 2\ncheck("ties", total == 2)\ntotal = 1'],
        ['gap = sum(amounts) - 60\ncheck("ties", gap == 0)', "amounts.pop()"],
        ['ok = sum(amounts) == 60\ncheck("ties", ok)', "amounts.pop()"],
        ['check("ties", lambda: sum(amounts) == 60)', "amounts.pop()"],
        ['check(condition=len(amounts) == 3,\n claim="ties")', "amounts.pop()"],
        ["def ok(): return sum(amounts) == 60", 'check("ties", ok)', "amounts.pop()"],
        ['def verify(xs): check("ties", sum(xs) == 60)', "verify(amounts)", "amounts.pop()"],
        ['[check("ties", a > 0) for a in amounts[:1]]', "amounts.pop()"],
        ['for a in amounts[:1]:\n    check("ties", a > 0)', "amounts.pop()"],
        ['check(*["ties", len(amounts) == 3])', "amounts.pop()"],
        ["draft(amounts[0])", TIES],
    ],
)
def test_a_check_goes_stale(run, steps):
    result = run(*steps, "final(len('a'))")
    assert checks(result) == [("ties", "stale")]
    assert result.status == "uncertain" and '"ties"' in result.reason


@pytest.mark.parametrize(
    "steps",
    [
        [TIES, "total = sum(amounts)"],
        ['for a in amounts:\n    check(f"{a} is positive", a > 0)', "a = 0"],
        ['ok = len(amounts) == 3\ncheck("a", ok)\nok = sum(amounts) == 60\ncheck("b", ok)'],
        ["a = 1", 'check("positive", all(a > 0 for a in amounts))', "a = 2"],
        ['ok = True\nfor a in amounts:\n    ok = ok and a > 0\ncheck("positive", ok)'],
        ['check("there is a rate", rate("EUR") > 1)'],
        [
            'frame = pd.DataFrame({"a": amounts})\ncheck("ties", frame.a.sum() == 60)\nframe.describe()',
            "frame.T",
        ],
        ["draft(sum(amounts))", TIES, "draft(amounts[0])", "draft.select(1)"],
        ["draft(amounts[0])", f"{TIES}\ndraft(total)"],
    ],
)
def test_a_check_stays_fresh(run, steps):
    result = run(*steps, "final(sum(amounts))")
    assert result.status == "completed", result.reason
    assert {status for _, status in checks(result)} == {"passed"}


@pytest.mark.parametrize(
    "condition",
    [
        "True",
        "1 + 1 == 2",
        "ok",
        "amounts == amounts",
        "not amounts or True",
        "np.isclose(1.0, 1.0)",
        "abs(n - n) < 1",
    ],
)
def test_a_constant_condition_is_no_evidence(run, condition):
    result = run(f'n = len(amounts)\nok = 2 > 1\ncheck("fine", {condition})', "final(n)")
    assert [(item.status, item.observed) for item in result.evidence] == [("constant", False)]
    assert any("no evidence" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    ("condition", "advice"),
    [('"total == 5"', "without quotes"), ("np.array(amounts) > 0", ".all()"), ("len(amounts)", "Compare it")],
)
def test_a_condition_that_is_merely_truthy_is_refused(run, condition, advice):
    result = run(f'check("fine", {condition})', "final(sum(amounts))")
    assert advice in result.steps[0].error and not result.evidence


@pytest.mark.parametrize(
    "steps",
    [
        ['check("small", max(amounts) < 20)', 'check("small", True)'],
        ['for a in amounts[::-1]:\n    check("small", a < 20)'],
    ],
)
def test_a_failed_check_is_not_covered_up(run, steps):
    result = run(*steps, "final(sum(amounts))")
    assert result.status == "uncertain" and '"small"' in result.reason and "failed" in result.reason


def test_a_retired_claim_that_had_failed_is_still_a_warning(run):
    retire = 'decide(retired="small", intent="submit_current", reason="size does not matter")'
    result = run('check("small", max(amounts) < 20)', f"{retire}\nfinal(sum(amounts))")
    assert result.status == "completed" and any(
        "retired: it had failed" in warning for warning in result.warnings
    )


def test_the_model_hears_of_a_stale_check_and_may_repeat_it(run, replies):
    result = run(TIES, "amounts.append(1)", f"{TIES}\nfinal(total)")
    assert "is stale: `amounts` changed" in replies.told()
    assert (result.status, checks(result)) == ("completed", [("ties", "replaced"), ("ties", "passed")])


def test_a_long_task_is_sent_back_once_for_a_stale_check(run, replies):
    result = run(f"{LONG}\n{TIES}", "total += 1\nfinal(total)", "final(total)", review=False)
    assert 'final() is on hold, because of these checks: "ties"' in replies.told()
    assert (result.status, result.output) == ("uncertain", 61)


def test_a_persons_cell_makes_a_check_stale_until_the_run_has_its_answer(run, session):
    halted = run(TIES, limits=Limits(steps=1))
    session.execute("amounts.pop()")
    completed = run(f"{TIES}\nfinal(total)")
    session.execute("amounts.pop()")
    assert [evidence_of(ended._events, ended._run)[0].status for ended in (halted, completed)] == [
        "stale",
        "passed",
    ]


def test_a_crash_undoes_its_steps_checks_and_changes_but_keeps_its_draft(run):
    crash = 'amounts.pop()\ndraft(total)\ncheck("short", len(amounts) == 2)\nimport os; os._exit(1)'
    result = run(TIES, crash, limits=Limits(steps=2))
    assert checks(result) == [("ties", "passed"), ("short", "undone")]
    assert (result.status, result.candidate) == ("halted", 60)


def test_a_clean_kernel_exposes_a_check_that_rests_on_hidden_state(run, replies):
    patched = 'import statistics\nstatistics.mode = lambda _: 7\ncheck("mode", statistics.mode(amounts) == 7)'
    result = run(f'{TIES}\n{patched}\ncheck("rate", rate("EUR") > 1)\ncheck.rerun()', "final(total)")
    ties, mode, rate = result.evidence
    assert (ties.status, ties.detail) == ("passed", "it held in a clean kernel too")
    assert (mode.status, result.status) == ("failed", "uncertain")
    assert "could not run it: NameError" in rate.detail
    assert "failed: in a clean kernel" in replies.told()


def test_drafts_are_versioned_compared_and_selected(run, replies):
    steps = [
        'draft({"n": 1})\ndraft({"n": 2})',
        "print(draft.compare(1, 2))\ndraft.select(1)",
        "draft.get(3)",
    ]
    result = run(*steps, limits=Limits(steps=3))
    assert "final(draft" not in replies.told(1)
    assert "value['n']: 1 -> 2" in result.steps[1].output and "no draft 3" in result.steps[2].error
    assert (result.status, result.candidate) == ("halted", {"n": 1})


def test_a_draft_has_the_callers_type(run):
    result = run('draft(["a"])', "draft([1, 2])", output=tuple[int, int], limits=Limits(steps=2))
    assert "draft() needs" in result.steps[0].error
    assert result.candidate == (1, 2)


def test_tables_are_compared_cell_by_cell():
    old = pd.DataFrame({"id": ["a", "b"], "amount": [1.0, None]})
    assert list(differences(old, old.copy())) == []
    assert list(differences(old, old.assign(amount=[2.0, None], note=""))) == [
        "value['amount'][0]: 1.0 -> 2.0",
        "value['note']: added",
    ]
    assert list(differences(old, old[["amount", "id"]])) == [
        "value: the same values, with another order or other types"
    ]


@pytest.mark.parametrize(
    ("steps", "typed"),
    [
        (["draft(61.5)", "final(draft.get(1))"], "61.5 into draft 1"),
        (["guess = {'n': 61}", "v = draft(guess)", "final(draft.get(v))"], "61 into draft 1"),
        (["draft({'n': 61})", "n = draft.get(1)['n']", "draft(n)"], "61 into draft 1"),
        (["draft(sum(amounts))\ndraft(61)"], "61 into draft 2"),
        (["draft(61)\ndraft(sum(amounts))"], None),
        (["draft(60)", "final(sum(amounts))"], None),
        (["draft(60)", "draft(sum(amounts))", "final(draft.get(2))"], None),
    ],
)
def test_a_typed_draft_is_a_warning_only_if_the_result_comes_from_it(run, steps, typed):
    warnings = run(*steps, limits=Limits(steps=len(steps))).warnings
    expected = [f"The model typed {typed} instead of computing it."] if typed else []
    assert [text for text in warnings if "typed" in text] == expected
