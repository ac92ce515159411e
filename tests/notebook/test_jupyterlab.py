import threading
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from rlm import Agent
from rlm import events as e
from rlm.store.folder import SessionFolder
from rlm.support.threads import in_thread
from rlm.testing import ScriptedModel, step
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
