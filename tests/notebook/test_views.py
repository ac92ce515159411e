"""The agent inside a user's own notebook."""

import contextlib
import time

import nbformat
import pytest

from rlm import Agent, ContextPolicy
from rlm.testing import step
from tests.endpoint import Endpoint, Reply
from tests.notebook.conftest import Notebook
from tests.support import ROOT, require_module, scripted

pytestmark = pytest.mark.slow

require_module("nbclient")

SETUP = """
%load_ext rlm
import pandas as pd
from rlm import Agent
from rlm.testing import ScriptedModel, step

ledger = pd.DataFrame({"amount": [1.5, 2.25]})
slow = "import time; time.sleep(0.6); total = ledger.amount.sum()"
agent = Agent(ScriptedModel([step(slow), step("final({'total': total})"), step("final(len(ledger))")]))
"""


def execute(notebook, folder, **options):
    from nbclient import NotebookClient

    class Watching(NotebookClient):
        updates = []

        def process_message(self, message, cell, index):
            if message["msg_type"] == "update_display_data":
                self.updates.append(message["content"]["data"])
            return super().process_message(message, cell, index)

    client = Watching(
        notebook, timeout=120, kernel_name="python3", resources={"metadata": {"path": folder}}, **options
    )
    client.execute()
    return client.updates


@pytest.fixture(scope="module")
def ran(jupyter):
    sources = {
        "setup": SETUP,
        "magic": "%%rlm ledger --agent agent --to result\nWhat is the total of {amount} in $?",
        "kept": "print(result.output)",
        "unknown": "%%rlm ledgr --agent agent\nWhat?",
        "session": "session = agent.session({'ledger': ledger})",
        "later": "with session:\n    session.run('How many?')",
    }
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code) for code in sources.values()])
    updates = execute(notebook, jupyter, allow_errors=True)
    return {name: cell.outputs for name, cell in zip(sources, notebook.cells, strict=True)}, updates


def test_the_magic_runs_an_agent_over_variables_and_renders_its_result(ran):
    outputs, _ = ran
    progress, result = outputs["magic"]
    assert progress.data["text/plain"].startswith("completed: 2 model calls")
    assert "3.75" in result.data["text/html"]
    assert "{'total': 3.75}" in outputs["kept"][0].text


def test_progress_is_shown_while_a_step_runs(ran):
    _, updates = ran
    assert any("running: step 1" in one["text/plain"] and "sleep" in one["text/html"] for one in updates)


def test_a_sessions_progress_goes_to_the_cell_that_asked(ran):
    outputs, _ = ran
    assert not outputs["session"]
    assert outputs["later"][0].data["text/plain"].startswith("completed")


def test_an_unknown_variable_is_named(ran):
    outputs, _ = ran
    assert "no variable `ledgr`" in str(outputs["unknown"])


@pytest.mark.parametrize(("asked", "takes_images"), [(True, True), (True, False), (False, True)])
def test_a_plot_is_kept_and_reaches_only_a_model_that_takes_it_when_asked(asked, takes_images):
    code = "from IPython.display import display\ndisplay({'image/png': 'iVBORw0KGgo='}, raw=True)"
    model = scripted(code, "final('drawn')", takes_images=takes_images)
    result = Agent(model, context_policy=ContextPolicy(show_plots=asked)).run("Draw.")
    assert result.steps[0].plots == ("iVBORw0KGgo=",)
    assert any(message.images for message in model.calls[-1]) is (asked and takes_images)


@pytest.mark.slow
def test_the_example_notebook_runs_and_its_plot_reaches_the_report(jupyter, tmp_path):
    require_module("matplotlib")
    notebook = nbformat.read(ROOT / "examples" / "notebook.ipynb", 4)
    execute(notebook, tmp_path)
    assert "Verified" in str(notebook.cells)
    report = (tmp_path / "report.html").read_text()
    for expected in ("data:image/png;base64,iVBOR", "Observed by code", "duplicates.csv"):
        assert expected in report


def test_the_view_says_that_the_model_is_thinking_and_then_writing(jupyter):
    reply = Reply(step("final(len('ab'))"), thinking="Let me count.", between=lambda _: time.sleep(0.3))
    with Endpoint([reply]) as endpoint:
        code = f"from rlm import *; Agent(Model('openai/m', api_base='{endpoint.url}')).run('Go.').output"
        updates = execute(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)]), jupyter)
    doings = [one["text/plain"].partition(" · ")[0] for one in updates]
    assert doings.index("running: the model is thinking") < doings.index("running: the model is writing")


def test_continue_asks_the_interrupted_cells_session_and_takes_an_answer_in_the_cell(jupyter):
    setup = """
%load_ext rlm
import os, signal
from rlm import Agent
from rlm.testing import ScriptedModel, step

def interrupt() -> None:
    os.kill(os.getpid(), signal.SIGINT)

may, june = [1, 2], [10, 20]
codes = ["final(sum(may))", "interrupt(); import time; time.sleep(600)"]
codes += ["k = ask_user('Times?')", "final(sum(june) * int(k))"]
agent = Agent(ScriptedModel([step(code) for code in codes]), tools=[interrupt])
"""
    with contextlib.closing(Notebook(kernel_name="python3")) as notebook:
        notebook.run(setup)
        assert notebook.run("%%rlm may --agent agent\nTotal?").reply["status"] == "ok"
        assert notebook.run("%%rlm june --agent agent\nTotal?").reply["ename"] == "KeyboardInterrupt"
        asking = notebook.client.execute("%%rlm --continue --to result\nGo on.")
        notebook.client.get_stdin_msg(timeout=90)
        notebook.client.input("2")
        assert "Times?" in notebook.finish(asking).text
        assert notebook.run("result.output").value == "60"
        assert "no variable `july`" in notebook.run("%%rlm july --agent agent\nTotal?").text
        assert "there is none" in notebook.run("%%rlm --continue\nAnd?").text
