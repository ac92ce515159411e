import contextlib
import json
import os
import queue
from dataclasses import dataclass, field

import pytest
from jupyter_client.manager import KernelManager

from rlm.cli import main


@pytest.fixture(scope="module")
def jupyter(tmp_path_factory):
    """A store and a Jupyter of the module's own, with the kernel `rlm` installed."""
    root = tmp_path_factory.mktemp("jupyter")
    with pytest.MonkeyPatch.context() as patch:
        for name in (
            "RLM_HOME",
            "JUPYTER_DATA_DIR",
            "JUPYTER_CONFIG_DIR",
            "JUPYTER_RUNTIME_DIR",
            "IPYTHONDIR",
        ):
            patch.setenv(name, str(root / name.lower()))
        patch.delenv("JUPYTER_PATH", raising=False)
        assert main(["install-kernel"]) == 0
        yield root


@dataclass
class Ran:
    reply: dict
    text: str = ""
    data: list = field(default_factory=list)

    @property
    def value(self):
        return self.data[-1]["text/plain"]


class Notebook:
    """Speaks to the kernel `rlm` as a front end does."""

    def __init__(self, kernel_name="rlm", **env):
        self.manager = KernelManager(kernel_name=kernel_name)
        self.manager.start_kernel(env={**os.environ, **env})
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(timeout=60)

    def run(self, code):
        return self.finish(self.client.execute(code))

    def finish(self, request):
        ran, shown = Ran({}), {}
        while True:
            message = self.client.get_iopub_msg(timeout=90)
            content = message["content"]
            if message["parent_header"].get("msg_id") != request:
                continue
            if content.get("execution_state") == "idle":
                break
            ran.text += content.get("text", "") + "\n".join(content.get("traceback", ()))
            if "data" in content:  # An update takes the place of its display.
                shown[content.get("transient", {}).get("display_id", len(shown))] = content["data"]
        while (reply := self.client.get_shell_msg(timeout=90))["parent_header"]["msg_id"] != request:
            pass
        ran.reply, ran.data = reply["content"], list(shown.values())
        return ran

    def await_output(self, text):
        while text not in json.dumps(self.client.get_iopub_msg(timeout=90)["content"].get("text", "")):
            pass

    def heard(self):
        """Everything that has been broadcast and not yet read."""
        messages = []
        with contextlib.suppress(queue.Empty):
            while True:
                messages.append(self.client.get_iopub_msg(timeout=0.2)["content"])
        return json.dumps(messages)

    def close(self):
        self.client.stop_channels()
        if self.manager.has_kernel:
            self.manager.shutdown_kernel()


@pytest.fixture(scope="module")
def open_notebook(jupyter):
    with contextlib.ExitStack() as opened:
        yield lambda **env: opened.enter_context(contextlib.closing(Notebook(**env)))
