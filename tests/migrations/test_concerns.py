"""Concerns that an earlier release stored only as sentences."""

from rlm.guest.row_checks import finding_fields
from rlm.migrations.concerns import upgrade_concerns
from rlm.rowchecks import wording
from rlm.rowchecks.traces import Concern, Operation
from rlm_kernels.reports import StepReport

SENTENCE = "the groupby in step 2 left out 1 row with no `team`"


def test_an_old_sentence_is_known_as_the_same_concern_in_a_later_step():
    stored = {"step": 2, "operation": "groupby", "concern": SENTENCE, "kind": "null key"}
    fields = {"status": "ok", "concerns": [SENTENCE], "accounts": [{"to": "final", "operations": [stored]}]}
    upgrade_concerns(fields)
    report = StepReport(**fields)
    [operation] = report.accounts[0].operations
    same, other = (
        finding_fields(Concern(Operation("groupby", step=7), wording.null_keys_left_out(rows, "team", False)))
        for rows in (1, 2)
    )
    assert (operation.concern, operation.finding.kind) == (SENTENCE, "null key")
    assert report.findings[0].digest == operation.finding.digest == same["digest"] != other["digest"]
