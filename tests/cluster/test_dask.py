import json
import socket
import subprocess
import sys
from decimal import Decimal

import pandas as pd
import pytest

from contextfields import load
from rlm import Agent, ContextField, InputError, Limits, Remote, RLMError, Sandbox, Table
from rlm.errors import CellFailed
from rlm.evidence import export, verify
from rlm.testing import ScriptedModel, step
from rlm_kernels.sandbox import obstacle
from tests import audit
from tests.endpoint import Endpoint
from tests.remote_servers import Dask, closed_port
from tests.support import Replies, prompt_text, require_module, rlm_cli, scripted, wait_until

require_module("distributed")

import dask.dataframe as dd  # noqa: E402

from rlm.cluster import summary  # noqa: E402
from rlm.cluster.frames import load_for_dask  # noqa: E402
from rlm.guest.cluster import allow_decimals, require_alike  # noqa: E402

pytestmark = pytest.mark.slow

SANDBOX = Sandbox(network=True) if obstacle() is None else "off"
LEDGER = audit.make_ledger(240_000)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Dask(tmp_path_factory.mktemp("dask")) as started:
        yield started


@pytest.fixture(scope="module")
def months(tmp_path_factory):
    folder = tmp_path_factory.mktemp("months")
    for month, rows in LEDGER.groupby(LEDGER["date"].dt.month):
        rows.to_parquet(folder / f"{month:02}.parquet", index=False)
    return folder


@pytest.fixture(autouse=True)
def _private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CONTEXTFIELDS_CACHE", str(tmp_path / "cache"))


def lazily(path):
    return load_for_dask(Table(path, lazy=True)).value


class TestFrames:
    def test_a_messy_text_table_has_the_values_of_one_machine(self, tmp_path):
        rows = ["007,9007199254740993,a,1.10", "008,,,(600.00)", '009,3,b,"1,000.25"']
        (tmp_path / "t.csv").write_text("\n".join(["id,big,kind,amount", *rows]))
        frame = lazily(tmp_path / "t.csv")
        pd.testing.assert_frame_equal(frame.compute(), load(tmp_path / "t.csv").value)
        assert len(frame[frame["kind"] != "a"]) == 2

    def test_folders_give_columns_and_files_may_differ(self, tmp_path):
        files = {
            "year=2024": {"a": [1], "b": [Decimal("1.10")], "c": ["x"], "d": [True]},
            "year=2025": {"A": [2.5], "b": [Decimal("2.20")], "c": ["y"]},
        }
        for folder, columns in files.items():
            (tmp_path / "t [1]" / folder).mkdir(parents=True)
            pd.DataFrame(columns).to_parquet(tmp_path / "t [1]" / folder / "part.parquet")
        frame = lazily(tmp_path / "t [1]")
        assert frame.compute().to_dict("list") == {
            "a": [1.0, 2.5],
            "b": [Decimal("1.10"), Decimal("2.20")],
            "c": ["x", "y"],
            "d": [True, None],
            "year": [2024, 2025],
        }
        allow_decimals()
        assert frame["b"].sum().compute() == Decimal("3.30")

    def test_a_file_that_changed_is_refused(self, tmp_path):
        LEDGER[:5].to_parquet(tmp_path / "t.parquet")
        frame = lazily(tmp_path / "t.parquet")
        LEDGER[:500].to_parquet(tmp_path / "t.parquet")
        with pytest.raises(OSError, match="has changed since it was loaded"):
            frame["amount"].sum().compute()


class TestSummary:
    def test_it_reads_few_partitions_and_says_that_it_is_a_sample(self, tmp_path):
        def part(number):
            (tmp_path / str(number)).touch()
            return LEDGER[number * 100 : number * 100 + 100]

        text = summary.summarise(dd.from_map(part, range(200), meta=LEDGER[:0]))
        assert len(list(tmp_path.iterdir())) == summary.PARTITIONS
        assert "sample of 800 rows" in text and all(f"'{name}'" in text for name in LEDGER["vendor"].unique())
        assert ".compute()" in text

    def test_a_slow_graph_is_given_up(self, monkeypatch):
        monkeypatch.setattr(summary, "PASS_SECONDS", 0)
        text = summary.summarise(dd.from_pandas(LEDGER[:9], npartitions=3))
        assert "No sample could be read: it took over 0 s" in text and "- 'amount': float64" in text


def test_a_dask_input_stays_lazy_without_a_cluster(tmp_path, months):
    LEDGER[:50].to_csv(tmp_path / "a.csv", index=False)
    inputs = {"ledger": dd.read_parquet(months), "few": dd.read_csv(tmp_path / "*.csv")}
    model = scripted("final([ledger.npartitions, len(ledger), len(few)])")
    hidden = dict.fromkeys(inputs, ContextField(samples=False))
    assert Agent(model, context_fields=hidden).run("Go.", inputs).output == [12, len(LEDGER), 50]
    assert "lazy Dask DataFrame" in (told := prompt_text(model.calls[0])) and "Atlas" not in told


def test_a_cluster_with_other_versions_is_named():
    ours = {"packages": {"python": "3.11.7.final.0", "dask": "2026.1.0", "pandas": "3.0.1"}}
    patched = {"packages": ours["packages"] | {"python": "3.11.9.final.0", "pandas": "3.0.2"}}
    older = {"packages": ours["packages"] | {"pandas": "2.2.0"}}
    with pytest.raises(RLMError, match=r"second has pandas 2\.2 \(here 3\.0\)\.$"):
        require_alike(
            {"client": ours, "scheduler": patched, "workers": {"first": ours, "second": older}}, "it"
        )


def test_an_unreachable_scheduler_is_reported_before_any_model_call():
    model = scripted("final(1)")
    with closed_port() as port, pytest.raises(InputError, match=f"tcp://127.0.0.1:{port} cannot be reached"):
        Agent(model, cluster=f"127.0.0.1:{port}", sandbox=SANDBOX).run("Go.")
    assert not model.calls


def test_a_port_that_never_answers_as_a_scheduler_is_given_up():
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        pytest.raises(InputError, match="cannot be reached"),
    ):
        Agent(scripted(), cluster=f"127.0.0.1:{silent.getsockname()[1]}", sandbox="off").run("Go.")


def test_the_command_line_uses_the_cluster(cluster, tmp_path):
    (tmp_path / "pay.csv").write_text("amount\n1.50\n(0.25)\n")
    code = """
        import os
        final(pay.map_partitions(lambda part: part.assign(pid=os.getpid())).compute().sum().to_dict())
    """
    with Endpoint([step(code)]) as endpoint:
        model = ("--model", "openai/m", "--api-base", endpoint.url, "--json")
        flags = ("--lazy", "--cluster", cluster.address, "--allow-network")
        done = rlm_cli("run", "Total?", tmp_path / "pay.csv", *model, *flags)
    output = json.loads(done.stdout)["output"]
    assert output["amount"] == 1.25
    assert output["pid"] / 2 in [worker.pid for worker in cluster.workers]


def test_a_clusters_answer_can_be_verified_without_it(cluster, tmp_path):
    (tmp_path / "pay.csv").write_text("amount\n1.10\n2.20\n")
    agent = Agent(scripted("final(pay.amount.sum().compute())"), cluster=cluster.address, sandbox="off")
    result = agent.run("Total?", {"pay": Table(tmp_path / "pay.csv", lazy=True, exact_decimals=True)})
    assert result.output == Decimal("3.30")
    assert (verdict := verify(result.session_id)), str(verdict)
    export(result.session_id, tmp_path / "steps.py")
    assert "3.30" in subprocess.check_output([sys.executable, tmp_path / "steps.py"], text=True)


def test_decimals_give_the_same_figures_on_workers_that_lack_our_package(cluster, tmp_path):
    rows = "".join(
        f"{kind},{amount}\n" for kind, amount in zip("aabbb", (0.01, 0.02, 1, 2, 2.5), strict=True)
    )
    (tmp_path / "pay.csv").write_text(f"kind,amount\n{rows}")
    (tmp_path / "rates.csv").write_text("kind,rate\na,0.175\nb,0.2\n")
    inputs = {
        name: Table(tmp_path / f"{name}.csv", lazy=name == "pay", exact_decimals=True, decimal=".")
        for name in ("pay", "rates")
    }
    code = """
        import dask
        pay = pay.repartition(npartitions=2)
        taxed, by_kind = pay.merge(rates), pay.groupby("kind").amount
        found = dask.compute(
            pay.amount.mean(), by_kind.mean().min(), by_kind.sum().max(), (taxed.amount * taxed.rate).sum(),
            (pay.amount / pay.amount.sum()).max(), (pay.amount > rates.rate.max()).sum(),
            pay.amount.nlargest(1).sum(), pay.amount.std(), pay.amount.cumsum().max(),
            pay.amount.nunique(), pay.sort_values("amount").amount.min(), pay.amount.describe().max(),
        )
        final([float(figure) for figure in found])"""
    result = Agent(scripted(code), cluster=cluster.address, sandbox="off").run("?", inputs)
    assert result.steps[0].error is None, result.steps[0].error
    wanted = [1.106, 0.015, 5.5, 1.10525, 2.5 / 5.53, 3, 2.5, 1.28358**0.5, 5.53, 5, 0.01, 5]
    assert result.output == pytest.approx(wanted)


class TestOneSession:
    replies = Replies()

    @pytest.fixture(scope="class")
    @classmethod
    def session(cls, cluster, months):
        agent = Agent(cls.replies.model, cluster=cluster.address, sandbox="off")
        with agent.session({"ledger": Table(months, lazy=True)}) as opened:
            yield opened

    def test_computing_does_not_pass_for_a_change_and_rows_can_be_cited(self, session):
        self.replies.code("top = ledger.nlargest(1, 'amount').compute()", "final(source(top).file.iloc[0])")
        result = session.run("Go.")
        assert result.output.endswith(f"{LEDGER.date[LEDGER.amount.idxmax()].month:02}.parquet")
        assert "`ledger`" not in self.replies.told()

    @pytest.mark.parametrize("call", ["slow.compute()", "held = slow.persist(); time.sleep(60)"])
    def test_a_timeout_frees_the_workers(self, session, call):
        endless = """
            import time
            def spin(part):
                while True:
                    with open('/dev/null'):
                        time.sleep(0.05)
            slow = ledger.map_partitions(spin, meta=ledger._meta)
        """
        self.replies.code(endless, call, "final(int(ledger.amount.count().compute()))")
        result = session.run("Go.", limits=Limits(step_seconds=3))
        assert [one.status for one in result.steps] == ["ok", "timeout", "stopped"]
        assert result.output == len(LEDGER)

    def test_a_file_that_workers_cannot_read_is_named(self, session, tmp_path):
        missing = (
            f"from rlm.guest.cluster import require_readable; require_readable(['{tmp_path}/no.parquet'])"
        )
        with pytest.raises(
            CellFailed, match=r"The Dask worker tcp://127\.0\.0\.1:\d+ cannot read .*no\.parquet"
        ):
            session.execute(missing)

    def test_snapshots_keep_the_graph_and_not_the_data(self, session):
        session.execute("atlas = ledger[ledger.project == 'Atlas']; warm = atlas.persist()")
        with pytest.raises(CellFailed):
            session.execute("import os; os._exit(1)")
        assert (
            session.execute("len(atlas), 'warm' in dir()").output == f"({audit.truth(LEDGER).count}, False)"
        )
        folder = session._session.folder.kernel
        stored = [path for part in (folder.inputs, folder.state / "snapshots") for path in part.iterdir()]
        assert sum(path.stat().st_size for path in stored) < 200_000


def test_a_remote_kernel_uses_the_cluster_for_a_far_input(jupyter, cluster):
    LEDGER[:1000].to_parquet(jupyter.root / "far.parquet")
    model = scripted("final([type(far).__module__.partition('.')[0], len(far)])")
    agent = Agent(model, kernel=jupyter.address, cluster=cluster.address)
    assert agent.run("Go.", {"far": Remote(Table("far.parquet", lazy=True))}).output == ["dask", 1000]


def test_decimals_reach_a_remote_kernel_and_come_back(jupyter, tmp_path):
    (tmp_path / "pay.csv").write_text("kind,amount\na,0.01\na,0.02\n")
    agent = Agent(scripted("final(pay.groupby('kind').amount.mean() * 1.5)"), kernel=jupyter.address)
    means = agent.run("Go.", {"pay": Table(tmp_path / "pay.csv", exact_decimals=True)}).output
    assert (means.dtype, means["a"]) == ("decimal", Decimal("0.0225"))


def test_the_audit_is_exact_with_a_worker_killed_in_mid_step(cluster, months, tmp_path):
    """Last in this file, since the cluster has one worker afterwards."""
    victim = cluster.workers[0]
    audit_on_the_cluster = f"""
        import os, time
        def gate(part):
            if os.getpid() == {victim.pid}:
                open({str(tmp_path / "busy")!r}, "w").close()
                time.sleep(200)
            return part
        atlas = ledger.map_partitions(gate, meta=ledger._meta)
        atlas = atlas[atlas["project"] == "Atlas"]
        vendors = ledger["vendor"].unique().compute()
        limits = pd.Series({{vendor: approval_threshold(risk_tier(vendor)) for vendor in vendors}})
        over = atlas[atlas["amount"] > atlas["vendor"].map(limits, meta=("vendor", "int64"))]
        import dask
        total, count, ids = dask.compute(atlas["amount"].sum(), atlas["id"].count(), over["id"])
        final({{"total": round(total, 2), "count": count, "over_threshold": sorted(ids)}})
    """
    model = ScriptedModel([step(audit_on_the_cluster)])
    agent = Agent(model, output=audit.Audit, tools=audit.TOOLS, cluster=cluster.address, sandbox=SANDBOX)
    stream = agent.stream(audit.TASK, {"ledger": Table(months, lazy=True)})
    for event in stream:
        if event.type == "step_started":
            wait_until((tmp_path / "busy").exists)
            victim.kill()
    assert stream.result.output == audit.truth(LEDGER)
    assert victim.wait() == -9
    assert f"{len(LEDGER):,} rows" in prompt_text(model.calls[0])
    [warning] = stream.result.warnings
    assert f"the Dask workers of {cluster.address}, with no sandbox" in warning
