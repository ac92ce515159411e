import json

import pytest

from rlm import Agent
from rlm.cli import main
from rlm.store.folder import SessionFolder
from rlm.testing import step
from tests.endpoint import Endpoint, Fault
from tests.support import require_module, rlm_cli, scripted

pytestmark = pytest.mark.slow

AGENT = """
from rlm import Agent

def rate() -> int:
    print("a tool's own chatter")
    return 3

agent = Agent(tools=[rate], output=int)
"""


def run(script, *args, **options):
    with Endpoint(script) as endpoint:
        return rlm_cli("run", "Total?", "--model", "openai/m", "--api-base", endpoint.url, *args, **options)


def test_the_answer_goes_to_stdout_and_the_steps_and_its_code_to_stderr(tmp_path):
    (tmp_path / "My ledger.csv").write_text('Amount\n"1,000.25"\n(0.25)\n')
    steps = ["print('\\x1b]0;title\\x07[bold]a look')", "total = my_ledger['Amount'].sum()", "final(total)"]
    done = run(list(map(step, steps)), tmp_path / "My ledger.csv")
    assert (done.returncode, done.stdout) == (0, "1000.0\n")
    live, ending = done.stderr.split("The answer comes from:")
    assert "Step 2" in live and "tokens" in live and "[bold]a look" in live and "\x1b" not in live
    assert "total = my_ledger" in ending and "a look" not in ending and "cost unknown" in ending


@pytest.mark.parametrize(
    ("script", "code", "status"),
    [([step("final([], uncertain='a gap')")], 3, "uncertain"), ([Fault(401)], 1, "failed")],
)
def test_json_is_one_object_and_the_exit_code_follows_the_status(script, code, status):
    done = run(script, "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["status"]) == (code, status)
    fields = {
        "reason",
        "output",
        "candidate",
        "steps",
        "usage",
        "warnings",
        "artifacts",
        "pending",
        "session_id",
    }
    assert fields < result.keys()


def test_a_halted_run_resumes_elsewhere_with_its_agents_tools(tmp_path):
    (tmp_path / "my_agent.py").write_text(AGENT)
    with Endpoint([step("x = rate()"), step("final(x * rate())")]) as endpoint:
        model = ["--model", "openai/m", "--api-base", endpoint.url]
        halted = rlm_cli(
            "run", "Go.", *model, "--agent", "my_agent:agent", "--steps", 1, "--json", cwd=tmp_path
        )
        resumed = rlm_cli("resume", json.loads(halted.stdout)["session_id"], "--steps", 5, "-q", cwd="/")
    assert (halted.returncode, resumed.returncode, resumed.stdout) == (5, 0, "9\n")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (
            ["run", "Go.", "missing.csv", "--model", "openai/m", "--api-base", "http://127.0.0.1:9"],
            "missing.csv",
        ),
        (["run", "Go.", "final=README.md"], "'final'"),
        (
            ["run", "Go.", "--model", "anthropic/claude-sonnet-5-5", "--api-base", "http://127.0.0.1:9"],
            "ANTHROPIC_API_KEY",
        ),
        (["run", "Go.", "--api-base", "http://127.0.0.1:9"], "needs a model"),
        (["run", "Go.", "--steps", "0"], "positive"),
        (["run", "Go.", "--agent", "no_such:agent"], "cannot be loaded"),
        (["resume"], "session id or --all"),
        (["gc", "abc"], "no session"),
    ],
)
def test_bad_input_exits_with_2_and_one_clear_message(args, message, capsys, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    if message == "needs a model":  # Without the local model, the message is about installing it.
        require_module("torch")
    assert main(args) == 2
    shown = capsys.readouterr()
    assert message in shown.err and "Traceback" not in shown.err and shown.out == ""


def test_gc_deletes_only_what_it_is_asked_to_and_never_a_session_in_use(home, capsys):
    finished = Agent(scripted("final([])")).run("An old question.").session_id
    with Agent(scripted()).session() as session:
        for harmless in (
            ["gc"],
            ["gc", "--older-than", "1"],
            ["gc", "--all", "--dry-run"],
            ["gc", finished, "--variables"],
        ):
            assert main(harmless) == 0
        capsys.readouterr()
        assert main(["ls"]) == 0 and "An old question." in capsys.readouterr().out
        assert (main(["gc", session.id]), main(["gc", "--all"])) == (2, 0)
        assert [folder.id for folder in SessionFolder.all()] == [session.id]


def test_doctor_checks_each_part_and_notices_the_other_rlm_package(tmp_path, monkeypatch, capsys):
    with Endpoint(["ready"]) as endpoint:
        assert main(["doctor", "--model", "openai/m", "--api-base", endpoint.url, "--call"]) == 0
        parts = [line.split()[1] for line in capsys.readouterr().out.splitlines() if line[0] != " "]
        assert parts == ["install", "kernel", "sandbox", "model", "store"]
        (tmp_path / "rlms-0.1.dist-info").mkdir()
        (tmp_path / "rlms-0.1.dist-info" / "METADATA").write_text("Name: rlms\nVersion: 0.1\n")
        monkeypatch.syspath_prepend(tmp_path)
        assert main(["doctor", "--model", "openai/m", "--api-base", endpoint.url, "--call"]) == 1
    shown = capsys.readouterr().out
    assert "FAIL  install  `rlms` is installed too" in shown and "FAIL  model" in shown
