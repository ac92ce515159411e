"""The examples against a scripted endpoint. This shows that they run, not that any model is right."""

import subprocess
import sys

import pytest

from examples.classify_memos import PURPOSES
from rlm.testing import step
from tests import audit
from tests.endpoint import Endpoint
from tests.support import ROOT

pytestmark = pytest.mark.slow


def example(name, script, *args):
    with Endpoint(script) as endpoint:
        command = [
            sys.executable,
            ROOT / "examples" / name,
            "--model",
            "openai/m",
            "--api-base",
            endpoint.url,
            *args,
        ]
        return subprocess.run(command, capture_output=True, text=True), endpoint


@pytest.mark.parametrize(("slip", "code", "verdict"), [("", 0, "exact"), (" + 0.01", 1, "MISS in total")])
def test_the_grounded_audit_fails_on_one_cent(slip, code, verdict):
    done, _ = example(
        "grounded_audit.py", [reply.replace(".sum()", f".sum(){slip}") for reply in audit.REPLIES]
    )
    assert (done.returncode, verdict in done.stdout) == (code, True), done.stderr


def test_thousands_of_memos_are_classified_and_totalled():
    code = """
        kinds = llm_map([f"Classify: {memo}" for memo in expenses["memo"]])
        final(expenses["amount"].groupby(kinds).sum().round(2))
    """

    def reply(request):
        memo = request.texts[0].partition(": ")[2].partition(": ")[2]
        return next((kind for kind, memos in PURPOSES.items() if memo in memos), step(code))

    done, endpoint = example("classify_memos.py", reply)
    rows = [line.split() for line in done.stdout.splitlines()[1:5]]
    assert len(endpoint.requests) == 2001 and sorted(row[0] for row in rows) == sorted(PURPOSES)
    assert all(row[1] == row[2] for row in rows)


def test_a_mistake_is_caught_and_fixed():
    done = subprocess.run(
        [sys.executable, ROOT / "examples/caught_and_fixed.py"], capture_output=True, text=True
    )
    assert "the sum of `Amount` rose by 2,140.75" in done.stdout
    assert "{'food': 3341.25, 'services': 3834.75}, with 0 warnings" in done.stdout


def test_next_months_file_needs_no_model_and_a_renamed_column_is_named():
    done = subprocess.run([sys.executable, ROOT / "examples/next_month.py"], capture_output=True, text=True)
    assert "June: completed, after 0 model calls: 1310.75" in done.stdout, done.stderr
    assert (done.returncode, "the column 'Amount' is gone" in done.stdout) == (0, True)
