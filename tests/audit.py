"""The grounded audit of `examples/`, with the steps that a scripted model takes through it."""

from examples.grounded_audit import TASK, Audit, approval_threshold, make_ledger, risk_tier, truth
from rlm.testing import step

__all__ = ["REPLIES", "TASK", "TOOLS", "Audit", "make_ledger", "truth"]

TOOLS = [risk_tier, approval_threshold]
REPLIES = [
    step("""
        atlas = ledger[ledger["project"] == "Atlas"]
        limits = {vendor: approval_threshold(risk_tier(vendor)) for vendor in atlas["vendor"].unique()}
        print(len(atlas), limits)
    """),
    step("""
        over = atlas[atlas["amount"] > atlas["vendor"].map(limits)]
        total = round(atlas["amount"].sum(), 2)
        final({"total": total, "count": len(atlas), "over_threshold": sorted(over["id"])})
    """),
]
