"""The manual's links lead somewhere, and its core snippets run. Other pages are run by their own tests."""

import re

import pytest

from rlm.engine import models
from tests.support import ROOT, scripted

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
STEPS = {
    "README.md": (["final(ledger.groupby('vendor')['amount'].sum())"], "'Acme': Decimal('6000.5')"),
    "docs/agents.md": (
        [
            "over = ledger[ledger['amount'] > ledger['vendor'].map(approval_limit)]\n"
            "final({'total': ledger['amount'].sum(), 'over_limit': over['id']})",
            "final(len(ledger))",
            "final(len(large))",
        ],
        "\n2\n1\n(1, 3)",
    ),
}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"


@pytest.mark.parametrize("name", [*STEPS, "docs/context.md", "docs/security.md"])
def test_the_python_snippets_run(name, tmp_path, monkeypatch, capsys):
    steps, printed = STEPS.get(name, ([], ""))
    model = scripted(*steps)
    monkeypatch.setattr(models, "connect", lambda _: model)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ledger.csv").write_text("id,vendor,amount\nA1,Acme,6000.50\nA2,Bolt,20.00\n")
    snippets = re.findall(r"^```python\n(.*?)^```", (ROOT / name).read_text(), re.MULTILINE | re.DOTALL)
    for snippet in snippets:
        exec(snippet, {"__name__": "__main__"})
    assert snippets and printed in capsys.readouterr().out and len(model.calls) == len(steps)
