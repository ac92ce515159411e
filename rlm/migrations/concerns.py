"""Gives fields to the concerns that commit 79dac95 stored only as sentences."""

import re
from typing import Any

from rlm_kernels.blobs import digest


def upgrade_concerns(report: dict[str, Any]) -> None:
    """Adds `findings` to a stored `StepReport`, and `finding` to each operation that has a concern."""
    if "findings" in report:
        return
    report["findings"] = [_finding(concern, "") for concern in report.get("concerns", ())]
    for value_report in report.get("accounts", ()):
        for operation in value_report["operations"]:
            if concern := operation["concern"]:
                operation["finding"] = _finding(concern, operation.get("kind", ""))


def _finding(concern: str, kind: str) -> dict[str, Any]:
    return {"kind": kind, "digest": digest(re.sub(r" in step \d+", "", concern, count=1).encode())}
