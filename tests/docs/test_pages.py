"""The manual's links lead somewhere, and its snippets run.

Those that need a server, a notebook or the long-task protocol run in the tests of their own folders.
"""

import re
from pathlib import Path

import pytest

from rlm import Agent
from tests import manual
from tests.support import ROOT, prompt_text, require_module, scripted

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
STEPS = {
    "README.md": (["final(ledger.groupby('vendor')['amount'].sum())"], "'Acme': Decimal('6000.5')"),
    "docs/guides/agents.md": (
        [
            "final(ledger['amount'].sum())",
            "over = ledger[ledger['amount'] > ledger['vendor'].map(approval_limit)]\n"
            "final({'total': ledger['amount'].sum(), 'over_limit': over['id']})",
            "final(len(ledger))",
            "final(len(large))",
        ],
        "completed Decimal('6020.5')\ntotal=Decimal('6020.5') over_limit=['A1']\n2\n1\n(1, 3)",
    ),
}


@pytest.fixture(autouse=True)
def _beside_a_ledger(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("ledger.csv").write_text(manual.LEDGER)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"


@pytest.mark.parametrize("page", STEPS)
@pytest.mark.slow
def test_the_snippets_on_agents_run(page, monkeypatch, capsys):
    steps, printed = STEPS[page]
    manual.use_model(monkeypatch, model := scripted(*steps))
    assert manual.run(manual.snippets(page))["Agent"] is Agent
    assert printed in capsys.readouterr().out and len(model.calls) == len(steps)


def test_the_snippets_on_long_runs_print_what_the_page_says(capsys):
    manual.run(manual.snippets("docs/guides/long-runs.md"))
    assert f"```text\n{capsys.readouterr().out}```" in (ROOT / "docs/guides/long-runs.md").read_text()


def test_the_snippet_on_redacting_hides_an_account_number(monkeypatch):
    manual.use_model(monkeypatch, model := scripted("print(account)", "final(len(account))"))
    agent = manual.run(manual.snippets("docs/guides/security.md"))["agent"]
    assert agent.run("How long is it?", {"account": "12345678"}).output == 8
    sent = prompt_text(model.calls[-1])
    assert "[account]" in sent and "12345678" not in sent


def test_the_snippets_on_models_run():
    assert manual.run(manual.snippets("docs/guides/models.md"))["result"].output == 42


@pytest.mark.slow
def test_the_snippet_on_evidence_runs():
    result = Agent(scripted("final(len(policy))")).run("How long is it?", {"policy": "Pay once."})
    assert manual.run(manual.snippets("docs/guides/verify.md"), result=result, policy="Pay once.")["outcome"]
    assert "How long is it?" in Path("report.html").read_text()


@pytest.mark.slow
def test_the_snippets_on_memory_run(monkeypatch, capsys):
    manual.use_model(monkeypatch, manual.always("final(ledger['amount'].sum())"))
    manual.run(manual.snippets("docs/guides/memory.md"))["memory"].close()
    assert f"```text\n{capsys.readouterr().out}```" in (ROOT / "docs/guides/memory.md").read_text()
    assert Path("ledger.map.yaml").exists()


def test_the_snippet_on_mcp_servers_runs():
    assert isinstance(manual.run(manual.snippets("docs/guides/mcp.md"))["agent"], Agent)


@pytest.mark.slow
def test_the_snippets_on_tuning_run(monkeypatch, capsys):
    require_module("gepa")
    model = manual.always("final(ledger['cents'].iloc[2] / 100)", "<instructions>Be exact.</instructions>")
    manual.use_model(monkeypatch, model)
    assert manual.run(manual.snippets("docs/guides/tuning.md"))["tuned"].baseline == 0.5
    shown = re.findall(r"```text\n(.*?)```", (ROOT / "docs/guides/tuning.md").read_text(), re.DOTALL)[0]
    assert capsys.readouterr().out.startswith(shown) and Path("tuned.md").exists()


@pytest.mark.slow
def test_the_snippet_on_reruns_runs(capsys):
    Path("june.csv").write_text(manual.LEDGER + "A3,Acme,1.00\n")
    result = Agent(scripted("final(len(ledger))")).run("How many?", {"ledger": Path("ledger.csv")})
    assert manual.run(manual.snippets("docs/guides/reruns.md"), result=result, Path=Path)["june"].output == 3
