import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import nbformat
import pandas as pd
import pytest

from rlm import Agent, Model
from rlm import events as e
from rlm.sessions import control
from rlm.store.folder import SessionFolder
from rlm.support.threads import in_thread
from rlm.testing import ScriptedModel, step
from tests.endpoint import Endpoint
from tests.notebook import lab
from tests.support import RLM, prompt_text, require, require_module, wait_until

pytestmark = pytest.mark.slow

require_module("jupyterlab")
require_module("playwright")
require(lab.CHROMIUM, "Chromium is not installed")


def test_jupyterlab_attaches_in_mid_run_changes_a_variable_and_restarts(jupyter, tmp_path):
    person_is_done = threading.Event()

    async def after_the_person(_):
        await in_thread(person_is_done.wait)
        return step("final(int((ledger.amount > threshold).sum()))")

    model = ScriptedModel([step("threshold = 1000"), after_the_person])
    ledger = pd.DataFrame({"amount": [50, 500, 5000]})
    with ThreadPoolExecutor() as pool:
        running = pool.submit(Agent(model).run, "How many are large?", {"ledger": ledger})
        try:
            wait_until(lambda: len(model.calls) == 2)
            (folder,) = SessionFolder.all()
            with lab.server([*RLM, "attach", "--lab"], tmp_path) as url, lab.browser_page() as page:
                notebook = lab.Lab(page, url, f"rlm-{folder.id}.ipynb")
                first = notebook.run("threshold + 1")
                assert f"Attached to session {folder.id} (running)" in first
                assert first.strip().endswith("1001")
                assert "5000" in notebook.run("threshold = 100; ledger")
                assert page.locator(".jp-OutputArea table.dataframe").count() == 1
                notebook.restart_kernel()
                after = notebook.run("threshold + 2")
                assert "Attached to session" in after
                assert after.strip().endswith("102")
        finally:
            person_is_done.set()
        result = running.result()
    assert (result.status, result.output) == ("completed", 2)
    assert not folder.read().of(e.KernelRestored)
    assert "102" not in prompt_text(model.calls[-1])


THRESHOLD = "threshold = 2 * int(ledger.amount.median())"
CHART = "ledger.plot.bar(); final(int((ledger.amount > threshold).sum()))"


def test_attach_see_the_steps_change_a_variable_ask_and_get_a_chart(jupyter, tmp_path):
    with Endpoint([step(THRESHOLD), step("final(threshold)"), step(CHART)]) as endpoint:
        agent = Agent(Model("openai/m", api_base=endpoint.url))
        session = agent.run(
            "What counts as large?", {"ledger": pd.DataFrame({"amount": [50, 500, 5000]})}
        ).session_id
        with lab.server([*RLM, "attach", session, "--lab"], tmp_path) as url, lab.browser_page() as page:
            notebook = lab.Lab(page, url, f"rlm-{session}.ipynb")
            assert THRESHOLD in notebook.run("%steps")
            notebook.run("threshold = 100; threshold")
            shown = notebook.run("%%ask\nHow many are large now? Draw them.")
            assert "ANSWER\n2" in shown
            assert "A person changed threshold" in shown
            assert page.locator(".jp-OutputArea img").last.evaluate("image => image.naturalWidth") > 100
        control.cancel(session)


def test_the_same_in_an_ordinary_notebook(jupyter, tmp_path):
    nbformat.write(
        nbformat.v4.new_notebook(
            cells=[nbformat.v4.new_code_cell("")],
            metadata={"kernelspec": {"name": "python3", "display_name": "Python 3"}},
        ),
        tmp_path / "own.ipynb",
    )
    with Endpoint([step(THRESHOLD), step("final(threshold)"), step(CHART)]) as endpoint:
        setup = (
            "%load_ext rlm\nimport pandas as pd, rlm\nledger = pd.DataFrame({'amount': [50, 500, 5000]})\n"
        )
        setup += f"agent = rlm.Agent(rlm.Model('openai/m', api_base={endpoint.url!r})); 'ready'"
        with lab.server([sys.executable, "-m", "jupyterlab"], tmp_path) as url, lab.browser_page() as page:
            notebook = lab.Lab(page, url, "own.ipynb")
            notebook.run(setup)
            assert "ANSWER\n1000" in notebook.run("%%rlm ledger --agent agent\nWhat counts as large?")
            page.get_by_text("Steps", exact=True).click()
            assert page.get_by_text(THRESHOLD).first.is_visible()
            notebook.run("threshold = 100; threshold")
            assert "ANSWER\n2" in notebook.run(
                "%%rlm threshold --continue\nHow many are large now? Draw them."
            )
            assert page.locator(".jp-OutputArea img").first.is_visible()


MADE_BY_THE_MODEL = """
import ipywidgets
from IPython.display import HTML, SVG, Javascript, Markdown

js = "try { top.reached = 1 } catch (error) {}; fetch('/api/contents?reached')"
tag = f'<img src="data:," onerror="{js}">'

class Report:
    def _repr_html_(self):
        leave = "setTimeout(() => { location = top_url + 'api/contents?reached' }, 500)"
        return f"<script>top_url = {URL!r}; {js}; console.log('framed'); {leave}</script>"

made = [Report(), HTML(tag), Javascript(js), Markdown(tag), ipywidgets.HTML(tag)]
made.append(SVG(f'<svg xmlns="http://www.w3.org/2000/svg" onload="{js}"><text y="20">drawn</text></svg>'))
captured = ipywidgets.Output()
captured.append_display_data(HTML(tag))
final(len(made))
"""
OWN_WIDGET = """\
slider = ipywidgets.IntSlider(3, description="Rate")
label = ipywidgets.HTML("<b>at 3</b>")
slider.observe(lambda change: setattr(label, "value", f"<b>at {change.new}</b>"), "value")
ipywidgets.VBox([slider, label])"""


def test_the_models_scripts_reach_neither_page_nor_server_and_a_persons_output_works(jupyter, tmp_path):
    require_module("ipywidgets")
    ledger = pd.DataFrame({"amount": [50, 500, 5000]})
    with (
        Agent(ScriptedModel([step(MADE_BY_THE_MODEL)])).session({"ledger": ledger}) as session,
        lab.server([*RLM, "attach", session.id, "--lab"], tmp_path) as url,
        lab.browser_page() as page,
    ):
        session.run("Make a report.", {"URL": url})
        answered = []
        page.on("response", lambda response: answered.append(response.url))
        notebook = lab.Lab(page, url, f"rlm-{session.id}.ipynb")
        with page.expect_console_message(lambda message: message.text == "framed"):
            assert "Left out: application/javascript" in notebook.run("display(*made, captured)")

        notebook.run("ledger.style.highlight_max(color='#ff0000')")
        largest = page.locator(".jp-OutputArea td", has_text="5000")
        assert largest.evaluate("cell => getComputedStyle(cell).backgroundColor") == "rgb(255, 0, 0)"
        notebook.run(OWN_WIDGET)
        page.locator(".noUi-handle").press("ArrowRight")
        page.locator(".widget-html-content b", has_text="at 4").wait_for()
        assert session.execute("slider.value").output == "4"
        assert page.evaluate("window.reached") is None
        assert not [address for address in answered if "reached" in address]

        notebook.run("%trust")
        with page.expect_response(lambda response: "reached" in response.url):
            notebook.run("made[1]")
        assert page.evaluate("window.reached") == 1
