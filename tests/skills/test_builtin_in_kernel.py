"""The shipped skills as a model meets them: in the prompt, and in a kernel with the row checks on."""

import re

import pytest

from tests.skills.builtin_code import LIBRARY
from tests.support import prompt_text

LEDGER = """supplier,number,date,amount
Acme Ltd,A-1,2025-01-02,100.10
ACME LIMITED,A-2,2025-01-03,200.20
Bolt,B-1,2025-01-04,50.00
acme ltd,A-3,2025-01-05,-20.00
Crane,C-1,2025-01-06,9000.00
"""
BANK = "supplier,text,date,paid\nBolt,B-1,2025-02-01,50.00\nAcme Ltd,A-1,2025-02-01,80.10\n"
CRASH = "import os; os._exit(1)"


@pytest.fixture
def run(agent_with, replies, tmp_path):
    """With `crash`, the second step runs in a kernel that was restored from a snapshot."""

    def run(skill, *steps, crash):
        inputs = {"ledger": tmp_path / "ledger.csv", "bank": tmp_path / "bank.csv"}
        inputs["ledger"].write_text(LEDGER)
        inputs["bank"].write_text(BANK)
        between = [CRASH] if crash else []
        replies.code(f"discover(skills=[{skill!r}])", steps[0], *between, *steps[1:])
        result = agent_with(skills="builtin").run("Go", inputs)
        assert result.status == "completed"
        assert ["was restarted" in warning for warning in result.warnings] == ([True] if crash else [])
        assert not any(event.concern for event in result.row_flow)
        return result.output

    return run


@pytest.mark.parametrize(
    ("task", "skill"),
    [
        ("Select a monetary-unit sample of the invoices with seed 7.", "audit-sampling"),
        ("Pick 25 payments at random for testing.", "audit-sampling"),
        ("Who are our ten largest suppliers? Some names are spelt in several ways.", "supplier-names"),
        ("Total the spend by vendor.", "supplier-names"),
        ("Which invoices does each payment settle?", "payment-matching"),
        ("Allocate the receipts to the open invoices.", "payment-matching"),
        ("Which invoices were paid twice?", "duplicate-payments"),
        ("Were payments split to stay under the approval limit?", "duplicate-payments"),
        ("Reconcile the ledger to the bank statement.", "reconciliation"),
        ("Do the amounts follow Benford's law?", "data-quality"),
    ],
)
@pytest.mark.slow
def test_the_prompt_names_the_fitting_skill_first(agent_with, replies, task, skill):
    replies.code("final(None)")
    agent_with(skills="builtin").run(task)
    listed = re.search(r"Likely:\n- ([\w-]+): (.*)", prompt_text(replies.model.calls[0]))
    assert listed.groups() == (skill, LIBRARY.skills[skill].description)


@pytest.mark.parametrize("crash", [False, True])
@pytest.mark.slow
def test_a_sample_is_cited_and_projected(run, crash):
    draw = 'audit_sampling.monetary_sample(ledger, amount="amount", size=100, seed=7)'
    lines, labels, error = run(
        "audit-sampling",
        f"sample = {draw}",
        f"""
        assert {draw}["rows"].equals(sample["rows"])
        rows = sample["rows"]
        audited = rows["amount"].where(rows["number"] != "C-1", 8000)
        error = audit_sampling.project(sample, audited)["most_likely_error"]
        final([source(rows)["line"].tolist(), rows.index.tolist(), error])
        """,
        crash=crash,
    )
    assert {0, 1, 4} <= set(labels)
    assert (lines, error) == ([label + 2 for label in labels], 1000)


@pytest.mark.parametrize("crash", [False, True])
@pytest.mark.slow
def test_merged_names_are_totalled(run, crash):
    totals = run(
        "supplier-names",
        'first = supplier_names.merge(ledger, name="supplier")',
        """
        report = supplier_names.merge(ledger, name="supplier", amount="amount")
        assert report["names"].equals(first["names"])
        totals = ledger.assign(supplier=report["names"]).groupby("supplier", dropna=False)["amount"].sum()
        final(totals.round(2).tolist())
        """,
        crash=crash,
    )
    assert totals == [280.3, 50, 9000]


@pytest.mark.parametrize("crash", [False, True])
@pytest.mark.slow
def test_unmatched_invoices_are_totalled_and_cited(run, crash):
    call = (
        'payment_matching.match(bank, ledger, amount=("paid", "amount"), counterparty="supplier", '
        'date="date", days=60, reference=("text", "number"))'
    )
    total, lines = run(
        "payment-matching",
        f"first = {call}",
        f"""
        report = {call}
        assert report["summary"] == first["summary"]
        lines = source(report["unmatched_invoices"])["line"].tolist()
        final([report["summary"]["unmatched_invoices"], lines])
        """,
        crash=crash,
    )
    assert (float(total), lines) == (9200.2, [3, 6])
