"""The examples against a scripted endpoint. This shows that they run, not that any model is right."""

import json
import subprocess
import sys

import pytest

from rlm.testing import step
from tests.endpoint import Endpoint
from tests.support import ROOT, require_module

pytestmark = pytest.mark.slow


def example(name, script, *args, **options):
    with Endpoint(script) as endpoint:
        model = ["--model", "openai/m", "--api-base", endpoint.url]
        command = [sys.executable, ROOT / "examples" / name, *model, *args]
        done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_map_example_drops_its_result_after_a_new_row():
    total = step("final(ledger.loc[ledger['flag'] == 'P', 'cents'].sum() / 100)")
    notes = [{"kind": "field", "text": "flag V is voided"}, {"kind": "result", "text": "paid: 1650.75"}]
    printed = example("context_map.py", [total, json.dumps({"add": notes}), total, "{}", total, "{}"])
    assert "dropped as stale ['paid: 1650.75']" in printed
    assert "text: flag V is voided" in printed


def test_the_skill_example_finds_the_planted_split():
    columns = "vendor='vendor', amount='amount', date='date'"
    script = [
        step("recall(['approval limit']); discover(skills=['split payments'])"),
        step(
            f"found = duplicate_payments.splits(ledger, {columns}, limit=5000)\nfinal(found['amount'].sum())"
        ),
    ]
    assert example("skills_and_memory.py", script).splitlines() == [
        "loaded memory: f1",
        "loaded skill: duplicate-payments",
        "8000.0 (planted: 8000.0)",
    ]


def test_the_mcp_example_acts_once_approved():
    require_module("mcp")
    script = [
        step("due = open_invoices()\nlargest = max(due, key=due.get)\nput_on_hold(largest)"),
        step("final(largest)"),
    ]
    assert "INV-2 [('put_on_hold', 'receipted')]" in example("mcp_tools.py", script, input="y\n")


def test_the_tuning_example_saves_what_it_learned(tmp_path):
    require_module("gepa")

    def reply(request):
        if len(request.texts) == 1:
            return '{"add": ["Check names."]} <instructions>Skip flag V.</instructions>'
        if "in all" in request.prompt and len(request.texts) == 2:
            return step("ledgr")
        rows = "ledger[ledger['flag'] == 'P']" if "Skip flag V." in request.texts[0] else "ledger"
        vendor = "Acme" if "was Acme" in request.prompt else "Bolt"
        return step(f"final({rows}.groupby('vendor')['amount'].sum()[{vendor!r}])")

    flags = ["--vendors", "2", "--budget", "4", "--playbook", "playbook.yaml"]
    assert "text: Check names." in example("tune_instructions.py", reply, *flags, cwd=tmp_path)
    assert "baseline: 0.0\nscore: 1.0" in (tmp_path / "tuned.md").read_text()
