"""Real servers on loopback, with a model too small for its answers to mean anything.

`make test-servers` runs these tests. It needs `llama-server` and `ollama` on the PATH.
"""

import contextlib
import os
import shutil
import socket
import subprocess
from dataclasses import dataclass

import httpx
import pytest

from tests.support import require, require_module, wait_until

SOURCE = "HuggingFaceTB/SmolLM2-135M-Instruct"


@dataclass
class Server:
    url: str
    process: subprocess.Popen


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        return f"127.0.0.1:{reserved.getsockname()[1]}"


@contextlib.contextmanager
def serving(command, address, health, **options):
    require(shutil.which(command[0]), f"{command[0]} is not on the PATH")

    def is_up():
        assert process.poll() is None, f"{command[0]} ended"
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"http://{address}{health}", trust_env=False).is_success

    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
    ) as process:
        try:
            wait_until(is_up)
            yield Server(f"http://{address}", process)
        finally:
            process.terminate()


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture(scope="session")
def _ollama_home(tmp_path_factory):
    return tmp_path_factory.mktemp("ollama")


@pytest.fixture(scope="session")
def ollama(_ollama_home):
    """It has the model `tiny`, which it converts to GGUF itself."""
    require_module("huggingface_hub")
    from huggingface_hub import snapshot_download

    shutil.copytree(
        snapshot_download(SOURCE, allow_patterns=["*.json", "model.safetensors"]), _ollama_home / "source"
    )
    (_ollama_home / "Modelfile").write_text("FROM ./source")
    address = free_address()
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(_ollama_home),
        "OLLAMA_HOST": address,
        "OLLAMA_NO_CLOUD": "1",
    }
    with serving(["ollama", "serve"], address, "/api/version", env=env) as server:
        subprocess.run(
            ["ollama", "create", "tiny"], cwd=_ollama_home, env=env, capture_output=True, check=True
        )
        yield server


@pytest.fixture
def llama_server(ollama, _ollama_home):
    """Starts one with a window of 2,048 tokens, and with these further arguments."""
    weights = max(_ollama_home.glob(".ollama/models/blobs/*"), key=lambda blob: blob.stat().st_size)

    def start(*arguments):
        address = free_address()
        place = ["--host", "127.0.0.1", "--port", address.partition(":")[2]]
        sizes = ["--ctx-size", "2048", "--parallel", "1", "--threads", "1", "--temp", "0"]
        return running.enter_context(
            serving(["llama-server", "-m", weights, *place, *sizes, *arguments], address, "/health")
        )

    with contextlib.ExitStack() as running:
        yield start
