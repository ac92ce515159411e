"""The private parts of pandas that the row checks rely on."""

import pandas as pd
import pytest
from pandas.core.reshape import merge

from rlm.rowchecks.backends.pandas import internals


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
