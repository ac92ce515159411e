"""Further questions from the terminal."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from rlm import Agent, Model
from rlm.testing import step
from tests.endpoint import Endpoint
from tests.support import RLM, rlm_cli, scripted

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ledger.csv").write_text("amount\n5\n7\n")
    (tmp_path / "more.csv").write_text("amount\n100\n")


def served(endpoint):
    return ["--model", "openai/m", "--api-base", endpoint.url]


def test_a_further_question_has_the_variables_the_history_and_the_settings():
    codes = ["total = ledger.amount.sum()\nfinal(total)", "final(total + more.amount.sum())", "x = 1"]
    with Endpoint([step(code) for code in codes]) as endpoint:
        first = rlm_cli(
            "run", "Total?", "ledger.csv", *served(endpoint), "--instructions", "Be brief.", "--json"
        )
        session = json.loads(first.stdout)["session_id"]
        assert rlm_cli("ask", session[:6], "And with these?", "more.csv").stdout == "112\n"
        assert all(text in endpoint.requests[1].prompt for text in ("Total?", "Be brief.", "And with these?"))
        assert rlm_cli("ask", session, "Once more?", "--steps", "1").returncode == 5
    assert rlm_cli("verify", session, "--run", "2").returncode == 0
    assert "cannot change" in rlm_cli("ask", session, "?", "--sandbox", "off").stderr


def test_the_program_that_has_the_session_open_answers():
    model = scripted("final(rate - 1)", "final(f'{rate * more.amount.sum()} in all')", "final(rate)")
    with Agent(model, output=int).session({"rate": 3}) as session:
        session.run("First?")
        assert rlm_cli("ask", session.id, "Times these?", "more.csv").stdout == "300 in all\n"
        assert "cannot be given --model" in rlm_cli("ask", session.id, "?", "--model", "openai/m").stderr
        assert "absent.csv" in rlm_cli("ask", session.id, "?", "absent.csv").stderr
        assert session.run("Still mine?").output == 3


def test_it_goes_on_without_tools_and_says_so_but_not_without_redaction():
    def rate() -> int:
        return 3

    with_tool = Agent(scripted("x = rate()\nfinal(x)"), tools=[rate]).run("?").session_id
    hiding = Agent(scripted("final(1)"), redact=str.upper).run("?").session_id
    with Endpoint([step("final(x * 2)")]) as endpoint:
        done = rlm_cli("ask", with_tool, "Twice?", *served(endpoint))
        assert (done.stdout, "tools are not here" in done.stderr) == ("6\n", True)
        assert "started with redact" in rlm_cli("ask", hiding, "?", *served(endpoint)).stderr


def test_interactive_keeps_asking_on_a_terminal():
    import pexpect

    with Endpoint(
        [step("total = ledger.amount.sum()\nfinal(total)"), step("final(total + more.amount[0])")]
    ) as endpoint:
        arguments = [*RLM[1:], "run", "Total?", "ledger.csv", "--interactive", *served(endpoint)]
        terminal = pexpect.spawn(RLM[0], arguments, env=os.environ, encoding="utf-8", timeout=90)
        for line, shown in (("/add absent.csv", "12"), ("/add more.csv", "rlm: "), ("And these?", "more: ")):
            terminal.expect(shown)
            terminal.expect("ask> ")
            terminal.sendline(line)
        terminal.expect("112")
        terminal.expect("ask> ")
        terminal.sendeof()
        terminal.expect(pexpect.EOF)
        assert terminal.wait() == 0


def test_steps_that_needed_approval_need_it_in_a_further_question_too():
    with Endpoint([step("final(len(ledger))")]) as endpoint:
        with Agent(scripted("final(len(ledger))"), on_request=lambda _: True).session(
            {"ledger": [1]}
        ) as session:
            assert session.run("How many?", approve_steps=True).output == 1
        asked = rlm_cli("ask", session.id, "Again?", *served(endpoint), "--json")
    assert json.loads(asked.stdout)["status"] == "waiting"


@pytest.mark.parametrize("flags", [(), ("--instructions", "Be brief.")])
def test_questions_that_come_at_once_all_wait_their_turn_and_get_their_own_answers(flags):
    def reply(request):
        return step(f"asked.append({request.prompt.rpartition('Task: ')[2][0]!r})\nfinal(asked[-1])")

    with Endpoint(reply) as endpoint, ThreadPoolExecutor() as pool:
        session = Agent(Model("openai/m", api_base=endpoint.url)).run("?", {"asked": []}).session_id
        done = list(pool.map(lambda task: rlm_cli("ask", session, task, *flags), "abc"))
    assert [(run.returncode, run.stdout) for run in done] == [(0, "a\n"), (0, "b\n"), (0, "c\n")]
    assert [run.stderr.count("\nStep ") for run in done] == [1, 1, 1]
