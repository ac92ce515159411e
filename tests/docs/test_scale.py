"""The snippets of docs/guides/scale.md and batches.md, against real servers on loopback."""

from pathlib import Path

import pytest

from rlm_kernels.sandbox import obstacle
from tests import manual
from tests.remote_servers import Dask
from tests.support import require, require_module

pytestmark = pytest.mark.slow

CLUSTER, REMOTE = manual.snippets("docs/guides/scale.md")
(BATCH,) = manual.snippets("docs/guides/batches.md")


@pytest.fixture(autouse=True)
def _with_a_model_that_adds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manual.use_model(monkeypatch, manual.always("final(ledger['amount'].sum())"))


def write_ledgers(folder, *names):
    folder.mkdir()
    for name in names:
        (folder / name).write_text(manual.LEDGER)
    return folder


def test_on_a_cluster(tmp_path):
    require_module("distributed")
    require(obstacle() is None, "there is no sandbox")
    with Dask(tmp_path) as cluster:
        folder = write_ledgers(tmp_path / "ledger", "a.csv")
        swaps = {"tcp://scheduler:8786": cluster.address, "/shared/ledger": folder}
        assert manual.run([CLUSTER], swaps)["result"].output == 6020.5


def test_on_a_jupyter_server(jupyter, monkeypatch):
    monkeypatch.setenv("RLM_KERNEL_TOKEN", jupyter.token)
    write_ledgers(jupyter.root / "finance", "ledger.csv")
    Path("policy.md").write_text("Pay once.")
    swaps = {"https://data.example.com/user/ann/": f"http://127.0.0.1:{jupyter.port}/"}
    assert manual.run([REMOTE], swaps)["result"].output == 6020.5


def test_as_a_batch(capsys):
    write_ledgers(Path("branches"), "a.csv", "b.csv")
    manual.run([BATCH])
    assert capsys.readouterr().out.startswith("completed 6020.5\n" * 2)
