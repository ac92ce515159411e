"""`%%ask` when it has to wait, is interrupted, or needs the person."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from rlm import Agent, Model, tool
from rlm import events as e
from rlm.sessions import control
from rlm.store.folder import SessionFolder
from rlm.testing import step
from tests.endpoint import Endpoint
from tests.support import prompt_text, wait_until

pytestmark = pytest.mark.slow

GATE = threading.Event()
SLOW = "import time\nbefore = 1\nopen('begun', 'w').close()\ntime.sleep(600)\nafter = 1"


def hold() -> None:
    assert GATE.wait(90)


def pay(amount: int) -> str:
    return f"paid {amount}"


@pytest.fixture(params=["in a program", "after the program"])
def attached(request, open_notebook):
    """A notebook on a session that has a variable which no snapshot can hold, and the model's replies."""
    replies = [step("rows = (n for n in range(5))\nfinal(next(rows))")]
    with contextlib.ExitStack() as stack:
        endpoint = stack.enter_context(Endpoint(lambda _: replies.pop(0)))
        agent = Agent(Model("openai/m", api_base=endpoint.url))
        if request.param == "in a program":
            session = stack.enter_context(agent.session()).run("Begin.").session_id
        else:
            session = agent.run("Begin.", keep_alive=True).session_id
            stack.callback(control.cancel, session)
        notebook = stack.enter_context(contextlib.closing(open_notebook(RLM_SESSION=session)))
        yield SessionFolder.find(session), notebook, replies


@pytest.mark.parametrize("how", ["interrupt", "restart"])
def test_stopping_a_question_in_mid_step_keeps_the_agents_variables(attached, how):
    folder, notebook, replies = attached
    replies += [step(SLOW), step("final(next(rows) + before)")]
    asking = notebook.client.execute("%%ask\nTake your time.")
    wait_until((folder.kernel.workspace / "begun").exists)
    if how == "interrupt":
        notebook.manager.interrupt_kernel()
        shown = notebook.finish(asking).data
        assert "a person interrupted it" in str(shown)
        assert shown[-1]["text/plain"] == "halted: It was cancelled."
    else:
        notebook.manager.restart_kernel()
        notebook.client.wait_for_ready(timeout=60)
    assert notebook.run("next(rows), before, 'after' in globals()").value == "(1, 1, False)"
    assert notebook.run("%%ask\nAnd now?").value.startswith("3\n")
    assert not folder.read().of(e.KernelRestored)


def test_the_agents_question_is_answered_in_the_cell_or_later(attached):
    _, notebook, replies = attached
    replies += [step("year = ask_user('Which year?', ['2024', '2025'])"), step("final(year)")]
    asking = notebook.client.execute("%%ask\nWhat was spent?")
    for typed in ("1999", "2025"):
        assert "Your answer" in notebook.client.get_stdin_msg(timeout=90)["content"]["prompt"]
        notebook.client.input(typed)
    ran = notebook.finish(asking)
    assert "Which year?" in str(ran.data)
    assert "not one of the choices" in ran.text
    assert ran.value.startswith("2025\n")

    replies += [step("sign = ask_user('Which sign?')"), step("final([sign, next(rows)])")]
    assert "To resume: %answer TEXT" in notebook.run("%%ask --no-input\nAnd the sign?").value
    assert "takes an answer" in notebook.run("%approve").text
    assert notebook.run("%answer -1").value.startswith('["-1", 1]')
    assert "is not waiting" in notebook.run("%answer again").text


@pytest.fixture
def program(open_notebook, replies):
    with (
        Agent(replies.model, tools=[hold, tool(pay, approval=True)]).session() as session,
        contextlib.closing(open_notebook(RLM_SESSION=session.id)) as notebook,
    ):
        GATE.clear()
        yield session, notebook
        GATE.set()


def await_display(notebook, text):
    while text not in str(notebook.client.get_iopub_msg(timeout=90)["content"].get("data")):
        pass


def test_a_queued_question_says_so_and_shows_only_its_own_run(program, replies):
    session, notebook = program
    replies.code("hold(); theirs = 1", "final(theirs)", "mine = len('ab'); hold()", "final(mine)")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(session.run, "The program's own.")
        wait_until(lambda: SessionFolder.find(session.id).read().of(e.StepStarted))
        withdrawn = notebook.client.execute("%%ask\nNever mind.")
        await_display(notebook, "waiting its turn, behind “The program's own.”")
        notebook.manager.interrupt_kernel()
        assert "was not asked" in notebook.finish(withdrawn).text
        asking = notebook.client.execute("%%ask\nMine.")
        await_display(notebook, "waiting its turn")
        GATE.set()
        ran = notebook.finish(asking)
    assert (running.result().output, ran.value.split("\n")[0]) == (1, "2")
    assert "theirs" not in str(ran.data)
    assert "Never mind" not in prompt_text(replies.model.calls[-1])


def test_a_long_step_is_shown_while_it_runs(program, replies):
    _, notebook = program
    replies.code("hold()  # Slowly.", "final(len('ab'))")
    asking = notebook.client.execute("%%ask\nWait.")
    await_display(notebook, "Slowly")
    GATE.set()
    assert notebook.finish(asking).value.startswith("2\n")


def test_a_call_is_approved_in_the_cell(program, replies):
    _, notebook = program
    replies.code("receipt = pay(5)", "final(receipt)")
    asking = notebook.client.execute("%%ask\nPay.")
    assert "Approve?" in notebook.client.get_stdin_msg(timeout=90)["content"]["prompt"]
    notebook.client.input("y")
    assert notebook.finish(asking).value.startswith("paid 5\n")


def test_help_needs_no_question_and_a_wrong_flag_is_named(program):
    _, notebook = program
    helped = notebook.run("%%ask --help")
    assert (helped.reply["status"], "--steps" in helped.text) == ("ok", True)
    assert "is for a terminal" in notebook.run("%%ask --detach\n?").text
    assert "cannot be given --model" in notebook.run("%%ask --model openai/other\n?").text
