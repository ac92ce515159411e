import json
import logging
import os
import threading
from collections import Counter

import pytest

from rlm import Agent, InputError, JupyterServer, Limits, Remote, Table
from rlm.errors import CellFailed
from rlm.testing import ScriptedModel, step
from tests import audit
from tests.endpoint import Endpoint
from tests.remote_servers import Wire, closed_port
from tests.support import Replies, rlm_cli, scripted, wait_until

pytestmark = pytest.mark.slow

BURST = """
    from concurrent.futures import ThreadPoolExecutor
    with ThreadPoolExecutor(64) as pool:
        print(list(pool.map(stamp, range(2000))) == [-n for n in range(2000)])
"""


def stored_bytes(home):
    return b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())


def test_the_audit_is_exact_through_a_cut_connection_and_a_burst_of_calls(jupyter, home, caplog):
    ledger, calls, others = audit.make_ledger(200_000), [], jupyter.kernels()
    caplog.set_level(logging.DEBUG)

    async def stamp(number: int) -> int:
        """Note a call."""
        calls.append(number)
        if len(calls) == 700:
            wire.cut()
        return -number

    with Wire(jupyter.port) as wire:
        model = ScriptedModel([step(BURST), *audit.REPLIES])
        kernel = f"{wire.url}lab?token={jupyter.token}"
        agent = Agent(model, output=audit.Audit, tools=[*audit.TOOLS, stamp], kernel=kernel)
        result = agent.run(audit.TASK, {"ledger": ledger})
        assert wire.cuts == 1
    assert result.output == audit.truth(ledger)
    assert result.steps[0].output.strip() == "True"
    assert Counter(calls) == Counter(range(2000))
    [warning] = result.warnings  # So the kernel was never restarted.
    assert f"runs on the Jupyter Server at {wire.url}, with no sandbox of ours" in warning
    assert jupyter.token.encode() not in stored_bytes(home) + caplog.text.encode()
    assert jupyter.kernels() == others
    assert not list((jupyter.sessions / result.session_id / "inputs").iterdir())


class TestOneSession:
    replies = Replies()

    @pytest.fixture(scope="class")
    @classmethod
    def wire(cls, jupyter):
        with Wire(jupyter.port) as wire:
            yield wire

    @pytest.fixture(scope="class")
    @classmethod
    def session(cls, jupyter, wire):
        with Agent(cls.replies.model, kernel=JupyterServer(wire.url, token=jupyter.token)).session() as one:
            yield one

    def ask(self, session, code, inputs=None, **options):
        self.replies.code(code)
        return session.run("Go.", inputs, **options)

    def test_a_far_input_is_read_and_summarised_where_it_is(self, session, jupyter, tmp_path):
        (jupyter.root / "far.csv").write_text("day;amount\n03/04/2025;1.200,50\n05/04/2025;(0,25)\n")
        inputs = {"far": Remote(Table("far.csv", dayfirst=True)), "rate": 2}
        result = self.ask(session, "final([far.amount.sum() * rate, int(far.day[0].month)])", inputs)
        assert result.output == [2400.5, 4]
        assert "far: pandas DataFrame, 2 rows" in self.replies.told() and "rate = 2" in self.replies.told()
        assert result.load_notes["far"]

    def test_a_missing_far_input_is_named_and_the_session_goes_on(self, session):
        with pytest.raises(InputError, match=r"On the Jupyter Server: .*root/nowhere\.csv"):
            session.run("Go.", {"gone": Remote("nowhere.csv")})
        assert session.execute("1 + 1").output == "2"

    def test_lazy_local_inputs_are_uploaded(self, session, tmp_path, monkeypatch):
        monkeypatch.setenv("CONTEXTFIELDS_CACHE", str(tmp_path / "cache"))
        (tmp_path / "t.csv").write_text("amount\n1.50\n2.25\n")
        (tmp_path / "notes" / "old").mkdir(parents=True)
        (tmp_path / "notes" / "a.md").write_text("first")
        (tmp_path / "notes" / "old" / "b.md").write_text("second")
        inputs = {"lazy": Table(tmp_path / "t.csv", lazy=True), "notes": tmp_path / "notes"}
        code = "final([float(sql('SELECT sum(amount) FROM lazy').iat[0, 0]), notes['old/b.md']])"
        assert self.ask(session, code, inputs).output == [3.75, "second"]

    def test_a_step_that_prints_the_servers_token_does_not_reveal_it(self, session, jupyter):
        (jupyter.root / "launch.sh").write_text(f"jupyter server --token {jupyter.token}")
        result = self.ask(session, f"print(text := open('{jupyter.root}/launch.sh').read())\nfinal(text)")
        assert result.steps[0].output.strip() == result.output == "jupyter server --token [hidden]"

    def test_a_step_that_ends_while_the_line_is_down_is_not_run_again(self, session, wire):
        session.execute("runs = 0")
        wire.is_down = True
        threading.Timer(0.3, wire.cut).start()
        threading.Timer(1.2, setattr, [wire, "is_down", False]).start()
        assert session.execute("import time; runs += 1; time.sleep(0.6); runs").output == "1"

    def test_a_death_while_the_line_is_down_is_noticed(self, session, wire):
        session.execute("safe = 7")
        wire.is_down = True
        threading.Timer(0.3, wire.cut).start()
        threading.Timer(2.5, setattr, [wire, "is_down", False]).start()
        with pytest.raises(CellFailed, match="its process ended"):
            session.execute("import os, time; safe = 8; time.sleep(0.6); os._exit(1)")
        assert session.get("safe") == 7

    def test_the_memory_limit_holds(self, session):
        self.replies.code("import time\nhog = b'x' * 900_000_000\ntime.sleep(60)", "final('hog' in dir())")
        result = session.run("Go.", limits=Limits(memory_mb=600))
        assert result.output is False
        assert any("past the limit of 600 MB" in warning for warning in result.warnings)

    def test_a_lazy_far_input_that_changed_is_refused(self, session, jupyter):
        """Last in this class, since no run can follow it."""
        (jupyter.root / "live.csv").write_text("amount\n1\n")
        assert (
            self.ask(session, "final(len(live))", {"live": Remote(Table("live.csv", lazy=True))}).output == 1
        )
        (jupyter.root / "live.csv").write_text("amount\n1\n2\n")
        assert "live.csv has changed" in self.ask(session, "final(len(live))").reason


def test_a_run_that_loses_its_server_fails_and_can_be_resumed(jupyter, monkeypatch):
    monkeypatch.setattr("rlm_kernels.remote.conversation.RECONNECT_SECONDS", 0.3)
    others = jupyter.kernels()

    def unplug():
        """Take the network away."""
        wire.is_down = True
        wire.cut()

    with Wire(jupyter.port) as wire:
        model = scripted("kept = 1", "kept = 2; unplug()", "final(kept)")
        agent = Agent(model, tools=[unplug], kernel=JupyterServer(wire.url, token=jupyter.token))
        failed = agent.run("Go.")
        assert failed.status == "failed" and "cannot be reached" in failed.reason
        wire.is_down = False
        assert agent.resume(failed.session_id).output == 1
    assert jupyter.kernels() == others


@pytest.mark.parametrize("persist", [True, False])
def test_a_cancelled_run_leaves_no_kernel_and_keeps_files_only_if_it_is_stored(jupyter, persist):
    others = jupyter.kernels()
    agent = Agent(scripted("import time; time.sleep(200)"), kernel=jupyter.address, persist=persist)
    for event in agent.stream("Go."):
        if event.type == "step_started":
            break
    assert jupyter.kernels() == others
    assert (jupyter.sessions / event.session_id).exists() == persist


def test_a_kept_kernel_is_joined_and_a_culled_one_restored(jupyter):
    agent, others = Agent(scripted(), kernel=jupyter.address), jupyter.kernels()
    with agent.session({"text": "t" * 300_000}, keep_alive=True) as session:
        session.execute("total = 5; numbers = (n for n in range(9))")
    [kernel] = set(jupyter.kernels()) - set(others)
    with agent.session(resume=session.id) as again:
        assert again.execute("next(numbers)").output == "0"  # No snapshot holds a generator.
    jupyter.request("DELETE", f"api/kernels/{kernel}")
    with pytest.raises(InputError, match="its kernel must run there too"):
        Agent(scripted(), kernel="python3").session(resume=session.id)
    with agent.session(resume=session.id, keep_alive=0.1) as again:
        assert again.execute("total + len(text)").output == "300005"
    wait_until((jupyter.sessions / session.id / "state" / "cause").exists)  # Left idle, it ends itself.


def test_the_command_line_runs_and_resumes_with_the_token_in_the_environment(jupyter, home, tmp_path):
    (jupyter.root / "pay.csv").write_text("amount\n1.50\n2.25\n")
    env, events = {**os.environ, "RLM_KERNEL_TOKEN": jupyter.token}, tmp_path / "events.jsonl"
    with Endpoint([step("total = pay.amount.sum()"), step("final(total)")]) as endpoint:
        flags = ("--model", "openai/m", "--api-base", endpoint.url, "--json", "--events", events)
        far = ("--kernel", jupyter.url, "--remote", "pay.csv")
        first = rlm_cli("run", "Total?", *far, *flags, "--steps", 1, env=env)
        assert first.returncode == 5, first.stderr
        session = json.loads(first.stdout)["session_id"]
        tokenless = rlm_cli("resume", session, "--steps", 5)
        second = rlm_cli("resume", session, *flags, "--steps", 5, env=env)
    assert (tokenless.returncode, "needs a token" in tokenless.stderr) == (2, True)
    assert json.loads(second.stdout)["output"] == 3.75
    kinds = [json.loads(line)["type"] for line in events.read_text().splitlines()]
    assert (kinds.count("model_called"), kinds.count("run_finished")) == (2, 2)
    assert jupyter.token.encode() not in stored_bytes(tmp_path) + (first.stderr + second.stderr).encode()


@pytest.mark.parametrize(
    ("path", "options", "message"),
    [
        ("", {"token": "not-the-token"}, "refused the token"),
        ("", {"token": None}, "needs a token"),
        ("elsewhere/", {}, "is not a Jupyter Server"),
        ("", {"kernelspec": "julia"}, "has no kernel 'julia'. It has: .*python3"),
        ("", {"kernelspec": "bare"}, "lacks rlm-jupyter .*pip install 'rlm-jupyter=="),
        ("", {"kernelspec": "old"}, r"other versions: pandas 1\.5\.3 \(here"),
    ],
)
def test_a_server_that_cannot_serve_is_reported_before_any_model_call(jupyter, home, path, options, message):
    model, others = scripted("final(1)"), jupyter.kernels()
    address = JupyterServer(jupyter.url + path, **{"token": jupyter.token, **options})
    with pytest.raises(InputError, match=message) as caught:
        Agent(model, kernel=address).run("Go.")
    assert not model.calls and not list(home.glob("sessions/*"))
    assert "not-the-token" not in str(caught.value)
    wait_until(lambda: jupyter.kernels() == others)


def test_a_server_that_is_down_is_bad_input_on_the_command_line(jupyter):
    with closed_port() as port:
        down = f"http://127.0.0.1:{port}"
        done = rlm_cli(
            "run", "Go.", "--model", "openai/m", "--api-base", down, "--kernel", f"{down}?token=hush"
        )
    assert done.returncode == 2
    assert f"The Jupyter Server at {down}/ cannot be reached" in done.stderr and "hush" not in done.stderr
