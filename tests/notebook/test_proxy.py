"""The kernel `rlm`, spoken to over the Jupyter protocol, with a real session behind it."""

import json
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from jupyter_client.manager import KernelManager

from rlm import Agent
from rlm import events as e
from rlm.store.folder import SessionFolder
from rlm_kernels.sandbox import obstacle
from tests.support import Replies, prompt_text, rlm_cli, scripted, wait_until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def replies():
    return Replies()


@pytest.fixture(scope="module")
def gate():
    return {"entered": threading.Event(), "open": threading.Event()}


@pytest.fixture(scope="module")
def session(jupyter, replies, gate):
    def hold() -> int:
        """Blocks until the test lets it go."""
        gate["entered"].set()
        assert gate["open"].wait(90)
        return 7

    def double(number: int) -> int:
        """Twice the number."""
        return 2 * number

    with Agent(replies.model, tools=[hold, double]).session({"amounts": [1, 2, 3]}) as session:
        yield session


@pytest.fixture(scope="module")
def notebook(session, open_notebook):
    notebook = open_notebook()
    notebook.greeting = notebook.run("pass").text
    return notebook


def end_kept_kernel(session_id):
    """As its idle timeout would."""
    folder = SessionFolder.find(session_id)
    if connection_file := folder.live_kernel():
        for process in psutil.process_iter(["cmdline"]):
            line = process.info["cmdline"] or []
            if "rlm_kernels.local.supervisor" in line and str(connection_file.parent) in line:
                process.terminate()
        wait_until(lambda: not connection_file.exists())


def test_the_kernelspec_names_this_interpreter_and_store(jupyter):
    spec = json.loads((jupyter / "jupyter_data_dir/kernels/rlm/kernel.json").read_text())
    assert spec["argv"][0] == sys.executable
    assert spec["env"] == {"RLM_HOME": str(jupyter / "rlm_home")}


def test_joining_names_the_session_its_variables_and_its_folder(notebook, session):
    workspace = SessionFolder.find(session.id).kernel.workspace
    assert f"Attached to session {session.id}" in notebook.greeting
    assert "amounts  list" in notebook.greeting
    assert str(workspace) in notebook.greeting
    assert notebook.run("open('mine.txt', 'w').write('x')").reply["status"] == "ok"
    assert (workspace / "mine.txt").read_text() == "x"


def test_an_attached_cell_is_inside_the_sandbox(notebook, tmp_path):
    (tmp_path / "outside.txt").write_text("private")
    status = notebook.run(f"open({str(tmp_path / 'outside.txt')!r}).close()").reply["status"]
    assert status == ("ok" if obstacle() else "error")


def test_the_model_hears_what_changed_but_not_what_was_shown(notebook, session, replies):
    assert "secret-1234" in notebook.run("rate = 5\nprint('secret-' + '1234')").text
    replies.code("print('for the ' + 'model')", "final(sum(amounts) * rate)")
    assert session.run("Scale them.").output == 30
    prompt = prompt_text(replies.model.calls[-1])
    assert "A person ran a cell" in prompt
    assert "rate" in prompt
    assert "secret-" not in prompt
    assert "for the model" not in notebook.heard()
    cells = SessionFolder.find(session.id).read().of(e.PersonRan)
    assert any(one.cell.code.startswith("rate = 5") for one in cells)


def test_completion_rich_output_input_and_tools_work(notebook):
    assert "amounts" in notebook.client.complete("amou", reply=True, timeout=60)["content"]["matches"]
    assert "<table" in notebook.run("pd.DataFrame({'a': amounts})").data[-1]["text/html"]
    assert notebook.run("double(21)").value == "42"
    request = notebook.client.execute("input('Name? ')", allow_stdin=True)
    assert notebook.client.get_stdin_msg(timeout=60)["content"]["prompt"] == "Name? "
    notebook.client.input("Ada")
    assert notebook.finish(request).value == "'Ada'"


def test_a_person_cannot_give_the_answer(notebook):
    assert "Only a step of the agent" in notebook.run("final(1)").text


def test_a_failing_cell_aborts_only_the_cells_queued_behind_it(notebook, session, replies):
    failing = notebook.client.execute("import time; time.sleep(0.3); 1 / 0")
    behind = notebook.client.execute("reached = True")
    replies.code("final('reached' in globals())")
    assert session.run("Was it?").output is False
    assert notebook.finish(failing).reply["ename"] == "ZeroDivisionError"
    assert notebook.finish(behind).reply["status"] == "aborted"
    assert notebook.run("1 + 1").value == "2"


@pytest.mark.parametrize(
    "wait", ["while True: pass", "await asyncio.sleep(600)", "await asyncio.sleep(0)\nwhile True: pass"]
)
def test_an_interrupt_stops_the_notebooks_own_cell_and_no_process_of_the_agents(notebook, session, wait):
    session.execute("import subprocess; helper = subprocess.Popen(['sleep', '600'])")
    request = notebook.client.execute(
        f"import asyncio\nkept = {len(wait)}\nprint('begun', flush=True)\n{wait}"
    )
    notebook.await_output("begun")
    notebook.manager.interrupt_kernel()
    assert notebook.finish(request).reply["status"] == "error"
    assert session.get("kept") == len(wait)
    assert session.execute("helper.poll() is None").output == "True"
    session.execute("helper.kill(); del helper")


def test_an_interrupt_during_a_step_withdraws_the_waiting_cell_and_spares_the_step(
    notebook, session, replies, gate
):
    replies.code("held = hold()", "final(held)")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(session.run, "Wait.")
        try:
            assert gate["entered"].wait(60)
            notebook.manager.interrupt_kernel()
            assert notebook.client.kernel_info(reply=True, timeout=60)["content"]["implementation"] == "rlm"
            request = notebook.client.execute("sneaked = True")
            time.sleep(0.5)
            notebook.manager.interrupt_kernel()
            assert "did not run" in notebook.finish(request).text
        finally:
            gate["open"].set()
        assert [step.status for step in running.result().steps] == ["ok", "stopped"]
    assert notebook.run("'sneaked' in globals()").value == "False"


def test_exit_only_detaches(notebook, session):
    assert "Detached" in notebook.run("exit").text
    assert f"Attached to session {session.id}" in notebook.run("if amounts:\n    exit()").text
    assert session.get("amounts") == [1, 2, 3]


def test_the_notebook_follows_a_restored_kernel_and_its_cell_is_not_run_again(notebook, session):
    notebook.run("saved = 41")
    lost = notebook.run("saved = 0\nopen('tally', 'a').write('x')\nimport os; os._exit(1)")
    assert lost.reply["ename"] == "KernelGone"
    assert notebook.run("saved + 1, open('tally').read()").value == "(42, 'x')"
    assert session.get("saved") == 41


def test_a_finished_session_is_revived_and_a_restart_returns_to_it(notebook, session):
    finished = Agent(scripted("total = 12\nfinal(total)")).run("Twelve?").session_id
    wait_until(lambda: SessionFolder.find(finished).live_kernel() is None)
    try:
        listing = notebook.run("%session").text
        assert f"* {session.id}" in listing
        assert f"  {finished}  completed" in listing
        assert "There is no session" in notebook.run("%session 000000").text
        assert notebook.run(f"%session {finished[:8]}\nextra = total + 1\nextra").value == "13"
        assert "alive" in next(line for line in rlm_cli("ls").stdout.splitlines() if finished in line)

        end_kept_kernel(finished)
        notebook.manager.restart_kernel()
        notebook.client.wait_for_ready(timeout=60)
        again = notebook.run("extra")
        assert f"Attached to session {finished}" in again.text
        assert again.value == "13"

        console = rlm_cli("attach", finished, input="print(extra * 1000)\nexit\n")
        assert console.returncode == 0, console.stderr
        assert console.stdout.count("Attached to session") == 1
        assert "13000" in console.stdout
        assert notebook.run("extra").value == "13"
    finally:
        end_kept_kernel(finished)
        notebook.run(f"%session {session.id}")


def test_shutting_down_stops_the_notebooks_cell_and_leaves_the_session(session, open_notebook):
    leaving = open_notebook(RLM_SESSION=session.id)
    leaving.client.execute("print('begun', flush=True)\nwhile True: pass")
    leaving.await_output("begun")
    leaving.close()
    assert session.execute("len(amounts)").output == "3"


def test_with_no_live_session_it_says_how_to_start_one(home):
    attached = rlm_cli("attach")
    assert attached.returncode == 2
    assert "rlm run TASK FILE --keep-alive" in attached.stderr


def test_a_client_that_listens_late_still_gets_its_first_cells_output(jupyter):
    manager = KernelManager(kernel_name="rlm")
    manager.start_kernel(env={**os.environ, "RLM_SESSION": "not an id"})
    client = manager.client()
    try:
        client.kernel_info(reply=True, timeout=60)
        client.execute("1")
        time.sleep(0.5)  # Only the next line connects to the output channel.
        heard = iter(lambda: client.get_iopub_msg(timeout=10), None)
        error = next(message["content"] for message in heard if message["msg_type"] == "error")
        assert "is not a session id" in error["evalue"]
    finally:
        client.stop_channels()
        manager.shutdown_kernel()
