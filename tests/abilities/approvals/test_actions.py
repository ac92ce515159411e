import httpx
import pytest

from rlm import InputError


def failing(error):
    def outcome(entry):
        raise error

    return outcome


def test_an_action_is_journalled_before_it_is_made(office):
    types = []
    office.on_event = lambda event: types.append(event.type)
    office.outcome = lambda entry: types[-1]
    result = office.run("final(post('a1'))")
    assert result.output == "action_submitted"
    assert [(action.state, action.key, action.step) for action in result.actions] == [
        ("receipted", office.keys[0], result.steps[0].number)
    ]


def test_the_model_cannot_choose_the_key(office):
    result = office.run("post('a2', idempotency_key='mine')", "final('ok')")
    assert "was not called" in result.steps[0].error and office.sent == []


def test_a_retry_after_a_failure_keeps_its_key_and_is_flagged(office):
    office.outcome = failing(ValueError("mailbox full"))
    result = office.run("post('a3')", "post('a3')", "final('ok')")
    assert [action.state for action in result.actions] == ["failed", "failed"]
    assert office.keys[0] == office.keys[1]
    assert "repeats action" in result.warnings[0] and "You have repeated" in office.told()


@pytest.mark.parametrize(
    ("found", "state", "receipt"), [("slip 7", "receipted", "slip 7"), (False, "not_done", None)]
)
def test_reconcile_settles_a_call_that_was_cut_off(office, found, state, receipt):
    office.outcome = failing(httpx.ReadTimeout("no reply"))
    office.reconcile = lambda action: found if action.key == office.keys[0] else None
    result = office.run(f"post('a4 {state}')", "final('ok')")
    assert [(action.state, action.receipt) for action in result.actions] == [(state, receipt)]
    assert (result.status, len(office.sent), office.asked) == ("completed", 1, [])


def test_an_unknown_action_is_not_repeated_without_the_user_and_leaves_the_answer_uncertain(office):
    office.outcome = failing(ConnectionResetError())
    office.reconcile = lambda action: []
    retrying = "for attempt in range(3):\n    try:\n        post('a5')\n    except Exception:\n        pass"
    waiting = office.run(retrying, "final('ok')")
    assert (waiting.pending.kind, waiting.pending.repeats) == ("tool", waiting.actions[0].number)
    waiting = office.session.resume(approve=False)
    assert waiting.pending.choices == ("done", "not-done", "unknown")
    assert "could mean either" in waiting.warnings[0]
    with pytest.raises(InputError, match="takes an answer"):
        office.session.resume(approve=True)
    result = office.session.resume(answer="unknown")
    assert (result.status, office.sent) == ("uncertain", ["a5"])


def test_a_receipt_that_comes_after_the_kernel_died_is_kept(office):
    office.outcome = lambda entry: office.kill_kernel() or "late slip"
    result = office.run(f"{office.MORTAL}post('a6')", "final('ok')")
    assert ([action.receipt for action in result.actions], office.sent) == (["late slip"], ["a6"])
    assert "post(entry='a6'): done" in office.told()
