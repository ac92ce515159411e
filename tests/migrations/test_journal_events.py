"""The prose here is commit 4c86770's."""

import pytest

from rlm.migrations.journal_events import upgrade


def upgraded(kind, **fields):
    upgrade(kind, fields)
    return fields


@pytest.mark.parametrize(
    ("shape", "tabular", "length"),
    [
        ("DataFrame, 1,200 rows x 2 columns: 'a', 'b'", True, 1200),
        ("ndarray, shape (30, 4), float64", True, 30),
        ("DuckDB relation, 12 columns: 'a'", True, None),
        ("str, 9 characters", False, 9),
        ("Decimal", False, None),
    ],
)
def test_an_inputs_kind_and_length_come_from_its_shape(shape, tabular, length):
    (stored,) = upgraded("inputs_added", inputs=[{"shape": shape}])["inputs"]
    assert (stored["tabular"], stored["length"]) == (tabular, length)


def test_a_step_gains_its_cause_its_changed_inputs_and_its_functions():
    note = "The input `ledger` was changed or rebound. The original is `inputs.ledger`."
    old = {
        "error": "line 2: ledger['Amount']\nKeyError: 'Amount'\nIts columns are: amount",
        "notes": ["`final` was put back.", note],
        "changes": {"bound": {"f": "function", "n": "int"}},
    }
    report = upgraded("step_finished", report=old)["report"]
    assert (report["cause"], report["error_type"]) == ("KeyError: 'Amount'", "KeyError")
    assert (report["changed_inputs"], report["changes"]["functions"]) == ({"ledger": note}, ["f"])


def test_only_an_event_without_the_field_is_judged_by_its_prose():
    cell, reason = (
        {"code": "# A helper from the context map\n"},
        "final() is on hold, because of these checks:",
    )
    assert upgraded("person_ran", cell=cell)["helper"]
    assert not upgraded("person_ran", cell=cell, helper=False)["helper"]
    assert upgraded("answer_refused", reason=reason)["cause"] == "checks"
    assert upgraded("answer_refused", reason=reason, cause="")["cause"] == ""
