"""The private parts of pandas that the row checks rely on."""

import pandas as pd
import pytest
from pandas.core.reshape import merge

from rlm import Agent
from rlm.rowchecks.backends.pandas import internals
from tests.support import scripted


@pytest.fixture(autouse=True)
def _unprobed():
    internals._probed.cache_clear()
    yield
    internals._probed.cache_clear()


def test_the_installed_pandas_has_them_all():
    assert internals.missing() == ()


def test_each_one_that_is_gone_is_named(monkeypatch):
    monkeypatch.delattr(merge._MergeOperation, "_get_join_info")
    monkeypatch.delattr(pd._libs.internals, "BlockValuesRefs")
    monkeypatch.setattr(pd.Series, "groupby", lambda *_: object())
    missing = " ".join(internals.missing())
    assert all(name in missing for name in ("_get_join_info", "BlockValuesRefs", "_grouper"))


def test_a_run_warns_once_if_one_is_gone():
    hiding = "from pandas.core.reshape import merge\ndel merge._MergeOperation._get_join_info"
    result = Agent(scripted(hiding, "total = 1 + 1", "final(total)")).run("Add them.")
    assert sum("_get_join_info" in warning for warning in result.warnings) == 1
