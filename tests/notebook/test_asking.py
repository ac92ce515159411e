"""`%%ask`, `%steps`, and what the answer says of a person's cells."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from rlm import Agent, Model
from rlm import events as e
from rlm.evidence import export, verify
from rlm.sessions import control
from rlm.store.folder import SessionFolder
from rlm.testing import step
from tests.endpoint import Endpoint
from tests.support import prompt_text, require_module, scripted, wait_until

pytestmark = pytest.mark.slow

require_module("matplotlib")
require_module("ipywidgets")
GATE = threading.Event()


def hold() -> None:
    assert GATE.wait(90)


@pytest.fixture
def attached(open_notebook, replies, tmp_path):
    (tmp_path / "ledger.csv").write_text("gross\n100\n20\n")
    with Agent(replies.model, tools=[hold]).session({"ledger": tmp_path / "ledger.csv"}) as session:
        notebook = open_notebook(RLM_SESSION=session.id)
        notebook.run("pass")
        yield session, notebook
        notebook.close()


def test_ask_while_the_program_runs(attached, replies):
    session, notebook = attached
    replies.code("ledger.plot.bar()", "final(ledger.gross.sum() * rate)")
    notebook.run("rate = 2")
    ran = notebook.run("%%ask\nTotal, and a chart?")
    assert ran.value.startswith("240\n")
    assert "data:image/png" in ran.data[0]["text/html"]
    assert "ledger.plot.bar()" in notebook.run("%steps").data[0]["text/plain"]
    assert "below the %%ask line" in notebook.run("%%ask").text
    replies.code("get_ipython().run_cell_magic('ask', '', 'Again?')", "final(len(ledger))")
    assert "not found" in session.run("Ask yourself.").steps[0].error


def test_ask_after_the_program_has_ended_keeps_the_key_out_of_the_kernel(open_notebook):
    codes = ["total = 5\nfinal(total)", "import os\nfinal([total + 1, 'sk-only-here' in str(os.environ)])"]
    with Endpoint([step(code) for code in codes]) as endpoint:
        session = Agent(Model("openai/m", api_base=endpoint.url)).run("?").session_id
        notebook = open_notebook(RLM_SESSION=session, OPENAI_API_KEY="sk-only-here")
        assert notebook.run("%%ask --steps 2\n- and one more?").value.startswith("[6, false]")
        assert notebook.run("total").value == "5"
        assert "unrecognized arguments" in notebook.run("%%ask --nothing\n?").text
        notebook.close()
        control.cancel(session)


def test_steps_follows_a_run_and_tab_works_meanwhile(attached, replies):
    session, notebook = attached
    GATE.clear()
    replies.code("first = 1", "hold()", "final(first)")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(session.run, "?")
        wait_until(lambda: len(SessionFolder.find(session.id).read().of(e.StepStarted)) == 2)
        notebook.client.complete("print(led")
        assert notebook.client.get_shell_msg(timeout=60)["content"]["matches"] == ["ledger"]
        following = notebook.client.execute("%steps --follow")
        GATE.set()
        shown = [one["text/plain"].partition("\n")[0] for one in notebook.finish(following).data]
    assert (shown, running.result().output) == (["Step 1:", "Step 2:", "Step 3:", "1"], 1)


def test_a_change_to_the_data_is_said_everywhere(attached, replies, tmp_path):
    session, notebook = attached
    notebook.run("mine = 1\nledger.loc[0, 'gross'] = 999")
    replies.code("final(ledger.gross.sum())")
    said = "A person changed ledger, which the answer uses. The cell: mine = 1; ledger.loc[0, 'gross'] = 999"
    assert session.run("Total?").warnings == [said]
    assert said in str(verify(session.id))
    assert "A person changed ledger" in export(session.id, tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    "why", ["it was interrupted", "it read from the keyboard", "it was a widget's callback"]
)
def test_what_cannot_be_replayed_is_said_so(attached, replies, why):
    session, notebook = attached
    if "interrupted" in why:
        request = notebook.client.execute(
            "import time\nrate = 7\nprint('now', flush=True)\ntime.sleep(600)\nrate = 8"
        )
        notebook.await_output("now")
        notebook.manager.interrupt_kernel()
        notebook.finish(request)
    elif "keyboard" in why:
        request = notebook.client.execute("rate = int(input())", allow_stdin=True)
        notebook.client.get_stdin_msg(timeout=60)
        notebook.client.input("7")
        notebook.finish(request)
    else:
        made = "import ipywidgets\nrate, box = 1, ipywidgets.IntText(1)\n"
        made += "box.observe(lambda change: globals().update(rate=change.new), 'value')\nprint(box.model_id)"
        content = {
            "comm_id": notebook.run(made).text.strip(),
            "data": {"method": "update", "state": {"value": 7}},
        }
        notebook.client.shell_channel.send(notebook.client.session.msg("comm_msg", content))
        assert notebook.run("rate").value == "7"
    replies.code("final(rate * 100)")
    result = session.run("?")
    assert (result.output, f"That cannot be replayed, since {why}" in result.warnings[0]) == (700, True)
    assert "Set: rate" in prompt_text(replies.model.calls[0])
    outcome = verify(session.id)
    assert (bool(outcome), why in str(outcome)) == (False, True)


def test_a_live_figure_is_no_change_and_history_says_why_it_is_empty(attached, replies):
    session, notebook = attached
    replies.code(
        "import matplotlib.pyplot as plt\nfigure, axes = plt.subplots()\naxes.plot([1, 2])\nfinal(1)"
    )
    session.run("Draw.")
    texts = [notebook.run(code).text for code in ("x = 1", "_", "Out[1]", "%debug", "for _ in 'a': pass")]
    cells = SessionFolder.find(session.id).read().of(e.PersonRan)
    assert {name for one in cells for name in one.cell.changes.bound} == {"x"}
    assert ["are empty here" in one or "no traceback" in one for one in texts] == [
        False,
        True,
        True,
        True,
        False,
    ]
    notebook.run("axes.set_title('mine')")
    assert "figure" in SessionFolder.find(session.id).read().last(e.PersonRan).cell.changes.bound


def test_a_result_as_an_input_arrives_as_its_answer():
    first = Agent(scripted("final(pd.DataFrame({'a': [1, 2]}))")).run("?")
    assert Agent(scripted("final(result.a.sum())")).run("?", {"result": first}).output == 3
