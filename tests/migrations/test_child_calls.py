"""A recorded call to a child agent is found again, whichever release recorded it.

`tests/store/test_release_1.py` replays the calls of commit 4c86770.
"""

import shutil

import pytest

from rlm import Agent
from rlm.evidence import rerun, verify
from tests.store.released import FIXTURES
from tests.support import prompt_text, scripted


@pytest.mark.slow
def test_a_call_of_commit_79dac95_whose_summary_had_a_tuple_of_one_replays(tmp_path):
    script = shutil.copy(FIXTURES / "release-2/files/delegating.py.txt", tmp_path / "delegating.py")
    assert (outcome := verify(script)), outcome
    again = rerun(script)  # It has no model, so only the record can answer.
    assert (again.output, again.status) == (50.0, "completed")


@pytest.mark.slow
def test_a_new_call_is_found_although_its_summary_would_now_differ(tmp_path):
    (mark := tmp_path / "wording.txt").write_text("first wording")
    code = f"""import contextfields
contextfields.register_summary(pd.Series, lambda _: open({str(mark)!r}).read())
final(rlm_query('Add.', {{'wanted': (2,), 'amounts': pd.Series([1, 2])}}))"""
    model = scripted(code, "final(amounts.sum() * wanted[0])")
    result = Agent(model, sandbox="off").run("Go.")
    told = prompt_text(model.calls[1])
    assert (result.output, "wanted = (2,)" in told, "first wording" in told) == (6, True, True)
    mark.write_text("second wording")
    assert (outcome := verify(result.session_id)), outcome
