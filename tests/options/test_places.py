import re
import subprocess
import sys

import pytest

from rlm import Agent, InputError, JupyterServer, Remote, Sandbox
from rlm.options.stored import stored_options, to_stored
from rlm_kernels.sandbox import obstacle
from tests.remote_servers import closed_port, write_kernelspec, write_odd_kernelspecs
from tests.support import ROOT, require, require_module, scripted


@pytest.mark.parametrize(
    ("given", "url"),
    [
        ("https://host?token=hush", "https://host/"),
        ("http://host:8888/lab?token=hush", "http://host:8888/"),
        ("https://hub/user/ann/lab/tree/a.ipynb?token=hush#top", "https://hub/user/ann/"),
        ("https://hub/lab/user/ann?token=hush", "https://hub/lab/user/ann/"),
    ],
)
def test_a_token_in_the_url_is_used_but_never_shown_or_stored(given, url):
    settings = Agent(scripted(), kernel=given)._settings
    assert (settings.kernel.url, settings.kernel._secret()) == (url, "hush")
    assert "hush" not in f"{settings} {to_stored(settings)}"
    assert stored_options(to_stored(settings))["kernel"] == JupyterServer(url)


@pytest.mark.parametrize(
    "options",
    [
        {"kernel": "host:8888/?token=hush"},
        {"kernel": "ftp://host/?token=hush"},
        {"kernel": "https://ann:hush@host/"},
        {"kernel": "https://host:hush/"},
        {"kernel": 8888},
        {"cluster": "http://host:8787"},
        {"cluster": "tcp://ann:hush@host:8786"},
        {"cluster": "host"},
        {"cluster": "host:99999"},
    ],
)
def test_a_malformed_address_is_refused_without_repeating_it(options):
    with pytest.raises(InputError) as caught:
        Agent(scripted(), **options)
    assert "hush" not in str(caught.value)


def test_a_required_sandbox_is_never_claimed_for_a_remote_kernel():
    require_module("websockets")
    with closed_port() as port:
        for sandbox in ("required", Sandbox()):
            with pytest.raises(InputError, match="cannot be put in one"):
                Agent(scripted(), kernel=f"http://127.0.0.1:{port}", sandbox=sandbox).run("Go.")


def test_a_cluster_does_not_open_the_sandboxs_network_by_itself():
    require_module("distributed")
    require(obstacle() is None, obstacle())
    with (
        closed_port() as port,
        pytest.raises(InputError, match=r"Sandbox\(network=True\) or --allow-network"),
    ):
        Agent(scripted(), cluster=f"127.0.0.1:{port}").run("Go.")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "websockets", None)
    with closed_port() as port, pytest.raises(InputError, match=re.escape(f"{ROOT}[remote]")):
        Agent(scripted(), kernel=f"http://127.0.0.1:{port}").run("Go.")


def test_the_extras_are_not_imported_until_they_are_used():
    code = "import sys, rlm.agent, rlm.cli.run, rlm.telemetry, rlm.sessions.batches; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"dask", "distributed", "websockets", "opentelemetry"} & set(modules.split())


class TestKernelspec:
    @pytest.fixture(autouse=True)
    def kernelspecs(self, tmp_path, monkeypatch):
        monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
        write_odd_kernelspecs(tmp_path)

    def test_the_kernel_runs_in_that_environment(self, tmp_path):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
        [packages] = (tmp_path / "env").glob("lib/*/site-packages")
        (packages / "only_there.py").write_text("ANSWER = 42")
        (packages / "ours.pth").write_text("\n".join(path for path in sys.path if path))
        write_kernelspec(tmp_path, "other", tmp_path / "env/bin/python", FLAVOUR="mint")
        model = scripted("import os, only_there\nfinal([only_there.ANSWER, os.environ['FLAVOUR']])")
        sandbox = Sandbox(read=[sys.prefix]) if obstacle() is None else "off"
        assert Agent(model, kernel="other", sandbox=sandbox).run("Go.").output == [42, "mint"]

    @pytest.mark.parametrize(
        ("name", "message"),
        [
            ("nope", "no kernelspec 'nope'.*There are: .*bare"),
            ("bare", "lacks rlm-jupyter"),
            ("old", "pandas 1.5.3"),
        ],
    )
    def test_one_that_cannot_serve_is_refused(self, name, message):
        with pytest.raises(InputError, match=message):
            Agent(scripted(), kernel=name).run("Go.")


def test_a_far_input_needs_a_remote_kernel():
    with pytest.raises(InputError, match="needs kernel="):
        Agent(scripted()).run("Go.", {"far": Remote("far.csv")})
