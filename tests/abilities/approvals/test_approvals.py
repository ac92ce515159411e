import asyncio
import queue
from concurrent.futures import ThreadPoolExecutor

import pytest

from rlm import Agent, InputError, RunIncomplete, tool
from rlm.errors import CellFailed
from rlm.events import RequestDecided
from rlm.testing import step
from tests.support import scripted


def test_an_approval_given_at_once_lets_the_cell_go_on(office):
    office.person = lambda pending: True
    result = office.run("final(send('ann').upper())")
    assert (result.output, office.sent) == ("RECEIPT FOR ANN", ["ann"])
    assert [(request.kind, request.tool, request.arguments) for request in office.asked] == [
        ("tool", "send", {"to": "ann"})
    ]


def test_a_wait_stops_the_cell_past_any_except_and_only_the_approved_call_is_made(office):
    code = """
        before = post('opening')
        for name in ('bob', 'cy'):
            try:
                send(name)
            except BaseException:
                went_on = True
    """
    waiting = office.run(code, "final([before, send_result, 'went_on' in globals()])")
    assert (waiting.status, waiting.pending.arguments, office.sent) == ("waiting", {"to": "bob"}, ["opening"])
    with pytest.raises(RunIncomplete, match="needs approval"):
        _ = waiting.output
    done = office.session.resume(approve=True)
    assert done.output == ["receipt for opening", "receipt for bob", False]
    assert (office.sent, done.pending) == (["opening", "bob"], None)
    assert "stopped at line 4" in office.told()
    assert "already made these: action" in office.told()


def test_a_late_result_goes_to_the_variable_that_the_line_was_assigning(office):
    office.run("slip = send('dee')", "final(slip)", output=str)
    assert office.session.resume(approve=True).output == "receipt for dee"


@pytest.mark.parametrize("reply", ["no", "yes", 1, RuntimeError("down")])
def test_nothing_but_true_approves(office, reply):
    def person(pending):
        if isinstance(reply, Exception):
            raise reply
        return reply

    office.person = person
    result = office.run("send('eve')")
    assert (result.status, office.sent) == ("waiting", [])
    assert "on_request did not decide" in result.warnings[0]


def test_a_rejection_and_its_reason_reach_the_model(office):
    office.run("send('fay')", "final('not sent')")
    assert office.session.resume(approve=False, answer="Wrong address.").output == "not sent"
    assert office.sent == []
    assert "rejected send(to='fay')" in office.told() and "Wrong address." in office.told()


def test_an_approval_whose_host_died_before_the_call_is_used_once(office):
    pending = office.run("fox = send('fox')", "final(bool(fox))").pending
    office.session._session.journal.append(RequestDecided(request=pending.id, approved=True))
    assert office.session.resume().output is True
    assert office.session.resume().output is True
    assert office.sent == ["fox"]


def test_resuming_without_a_decision_is_no_approval(office):
    first = office.run("send('gus')")
    assert (office.session.resume().pending.id, office.sent) == (first.pending.id, [])


def test_a_decision_that_does_not_fit_changes_nothing(office):
    waiting = office.run("send('hal')", "send('ida')", "final('ok')")

    def refused(message, **decision):
        length = office.journal_length()
        with pytest.raises(InputError, match=message):
            office.agent.resume(waiting.pending.id, **decision)
        assert office.journal_length() == length

    refused("takes an approval or a rejection", answer="yes")
    refused("must be True or False", approve="no")
    office.session.resume(approve=True)
    refused("already approved.*now waits for request", approve=True)
    office.session.resume(approve=False)
    refused("already approved.*completed, not waiting", approve=True)
    assert office.sent == ["hal"]


def test_a_request_lapses_when_the_session_takes_another_task(office):
    old = office.run("send('jo')").pending
    office.run("send('jo')")
    with pytest.raises(InputError, match="has lapsed"):
        office.agent.resume(old.id, approve=True)


def test_threads_that_ask_together_leave_one_request(office):
    code = "import concurrent.futures as f\nlist(f.ThreadPoolExecutor(4).map(send, 'wxyz'))"
    waiting = office.run(code, "final('ok')")
    assert office.session.resume(approve=True).output == "ok"
    assert office.sent == [waiting.pending.arguments["to"]]


def test_an_identical_call_needs_its_own_approval_and_is_flagged(office):
    office.run("send('kit')", "send('kit')", "final('ok')")
    again = office.session.resume(approve=True)
    assert again.pending.repeats == again.actions[0].number and "repeats action" in again.reason
    assert any("repeats action" in text for text in office.session.resume(approve=True).warnings)
    assert len(set(office.keys)) == 2


def test_an_approval_outlives_a_kernel_that_dies_while_asking(office):
    office.person = lambda pending: office.kill_kernel()
    code = f"{office.MORTAL}send('lee')"
    office.on_event = lambda event: event.type == "kernel_restored" and setattr(office, "person", bool)
    assert office.run(code, "final('ok')").output == "ok"
    assert office.sent == ["lee"] and "rolled back" in office.told()


def test_a_persons_cell_needs_the_approval_too(office):
    with pytest.raises(CellFailed, match="cannot wait"):
        office.session.execute("send('max')")
    assert office.sent == []
    office.person = lambda pending: True
    office.session.execute("send('max')")
    assert office.sent == ["max"]


@pytest.mark.slow
def test_a_childs_call_waits_and_is_recorded_in_the_parents_run():
    sent = []

    def wire(amount: int):
        sent.append(amount)
        return "wired"

    clerk = Agent(scripted("wire(5)"), tools=[tool(wire, approval=True)])
    parent = scripted(
        "try:\n    ask_agent('Pay.')\nexcept Exception:\n    final('caught')", "final(wire_result)"
    )
    with Agent(parent, tools=[clerk], on_request=lambda pending: None).session() as session:
        waiting = session.run("Pay.")
        assert (waiting.status, waiting.pending.tool, sent) == ("waiting", "wire", [])
        done = session.resume(approve=True)
    assert (done.output, sent, [action.state for action in done.actions]) == ("wired", [5], ["receipted"])
    assert "came from a child agent" in parent.calls[-1][-1].content


@pytest.mark.slow
def test_an_agent_that_is_approved_late_can_wait_for_its_own_approvals():
    sent, asked = [], []

    def wire(amount: int):
        sent.append(amount)
        return "wired"

    clerk = tool(Agent(scripted("wire(5)"), tools=[tool(wire, approval=True)]), approval=True)
    parent = scripted("ask_agent('Pay.')", "final(wire_result)")
    with Agent(parent, tools=[clerk], on_request=asked.append).session() as session:
        session.run("Pay.")
        waiting = session.resume(approve=True)
        assert (waiting.status, waiting.pending.arguments, sent) == ("waiting", {"amount": 5}, [])
        done = session.resume(approve=True)
    assert (done.output, sent, [request.tool for request in asked]) == ("wired", [5], ["ask_agent", "wire"])


def test_a_stopped_steps_odd_code_raises_no_warning_on_the_host(office, recwarn):
    office.run("odd = send('\\d')", "final(odd)")
    assert office.session.resume(approve=True).output == "receipt for \\d"
    assert not [warning for warning in recwarn if warning.filename == "<unknown>"]


def test_no_cell_runs_unseen_not_even_a_childs(office):
    office.person = lambda pending: "rlm_query" in pending.text or None
    waiting = office.run("rlm_query('Help.')", "post('by the child')", "seen = 1", approve_steps=True)
    assert [request.text for request in office.asked] == [
        "rlm_query('Help.')",
        "post('by the child')",
        "seen = 1",
    ]
    assert (waiting.status, waiting.pending.kind, office.sent) == ("waiting", "step", [])
    assert "cannot wait" in waiting.steps[0].error
    office.replies.code("final(seen)")
    assert office.session.resume(approve=True).pending.text == "final(seen)"
    assert office.session.resume(approve=True).output == 1


def test_rejected_cells_do_not_run_and_are_not_taken_for_crashes(office):
    office.person = lambda pending: False
    result = office.run(*["post('never')"] * 4, approve_steps=True)
    assert (result.status, office.sent) == ("halted", [])
    assert "refused each time" in result.reason


def test_nothing_runs_before_the_plan_is_confirmed(office):
    office.replies.raw("1. Add it all up.", "1. Add up March only.", step("final(post('march'))"))
    first = office.session.run("Add.", plan_first=True)
    assert (first.pending.kind, first.pending.text) == ("plan", "1. Add it all up.")
    second = office.session.resume(approve=False, answer="March only.")
    assert (second.pending.text, office.sent) == ("1. Add up March only.", [])
    assert "March only." in office.told()
    assert office.session.resume(approve=True).output == "receipt for march"


def test_code_given_for_a_plan_runs_only_once_confirmed(office):
    assert "post('early')" in office.run("final(post('early'))", plan_first=True).pending.text
    assert office.sent == []
    assert office.session.resume(approve=True).output == "receipt for early"


def test_a_plan_rejected_without_a_reason_halts_the_run(office):
    office.person = lambda pending: False
    result = office.run("post('never')", plan_first=True)
    assert (result.status, result.reason, office.sent) == ("halted", "The user rejected the plan.", [])


def test_a_question_is_answered_at_once_or_later(office):
    office.person = lambda pending: "EUR"
    assert office.run("final(ask_user('Which currency?'))").output == "EUR"
    office.person = lambda pending: None
    waiting = office.run("year = ask_user('Which year?', ['Last', 'This'])", "final(year)")
    assert (waiting.pending.text, waiting.pending.choices) == ("Which year?", ("Last", "This"))
    length = office.journal_length()
    for decision in ({"answer": "Next"}, {"approve": True}, {"answer": " "}):
        with pytest.raises(InputError, match="'Last', 'This'"):
            office.session.resume(**decision)
    assert office.journal_length() == length
    assert office.session.resume(answer="this").output == "This"


def test_choices_that_are_not_text_are_refused_rather_than_converted(office):
    result = office.run("ask_user('Year?', [2024, 2025])", "final('ok')")
    assert "list of texts" in result.steps[0].error and office.asked == []


@pytest.mark.slow
def test_an_answer_from_elsewhere_takes_over_from_a_host_that_is_still_asking():
    asked = queue.Queue()

    async def nobody_answers(pending):
        asked.put(pending)
        await asyncio.Event().wait()

    agent = Agent(
        scripted("kept = 'Paid: '\nnews = ask_user('Paid?')", "final(kept + news)"), on_request=nobody_answers
    )
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(agent.run, "Wait for the bank.")
        assert agent.resume(asked.get(timeout=100).id, answer="yes").output == "Paid: yes"
    assert first.result().status == "waiting"
