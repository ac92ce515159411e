"""Sessions stored by earlier releases must open, whole. Never regenerate a fixture: add one."""

import pickletools
import shutil
import sys
from base64 import b64decode
from decimal import Decimal
from json import loads
from pathlib import Path

import pytest

from rlm import Agent, Limits
from rlm.events import Committed, InputsAdded
from rlm.evidence import export
from rlm.store.folder import SessionFolder
from tests.support import prompt_text, scripted

FIXTURE = Path(__file__).parent / "fixtures" / "format-1"


@pytest.fixture
def stored(home):
    shutil.copytree(FIXTURE, home / "sessions")
    return SessionFolder.all()[0]


def test_a_halted_session_of_format_1_resumes_with_its_variables_functions_and_history(stored):
    model = scripted(
        "final([total, rate, alias is rows, ledger['id'].tolist(), memo, history[0]['output'],\n"
        "       with_fee(1) if 'with_fee' in globals() else None])"
    )
    result = Agent(model).resume(stored.id, limits=Limits(steps=9))
    *variables, with_fee = result.output
    assert variables == [30.75, Decimal("1.10"), True, ["007", "008"], "Pay in 30 days.", "30.75"]
    assert "Task: Add the fee." in prompt_text(model.calls[0]) and result.usage.calls == 2
    assert [artifact.name for artifact in result.artifacts] == ["rows.csv"]
    if sys.version_info[:2] == (3, 11):  # Functions are stored as bytecode.
        assert with_fee == Decimal("1.10")
    else:
        assert with_fee is None and "compiled by Python 3.11" in " ".join(result.warnings)


def test_its_first_run_still_exports(stored, tmp_path):
    export(stored.id, tmp_path / "report.html", run=1)
    assert "What is the total?" in (tmp_path / "report.html").read_text()


def test_no_stored_pickle_names_a_module_of_ours(stored):
    journal = stored.read()
    manifest = loads((stored.kernel.state / "snapshots" / journal.last(Committed).snapshot).read_text())
    parcels = [
        *manifest["groups"],
        *(stored_input.parcel for stored_input in journal.last(InputsAdded).inputs),
    ]
    words = {
        str(word) for parcel in parcels for _, word, _ in pickletools.genops(b64decode(parcel["stream"]))
    }
    assert "pandas" in words and not [word for word in words if word.startswith(("rlm", "contextfields."))]
