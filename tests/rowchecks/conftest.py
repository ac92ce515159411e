import functools

import pytest

from tests import payments
from tests.rowchecks import steps


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    with steps.tracked(payments.tables(tmp_path_factory.mktemp("tables"))) as loaded:
        yield loaded


@pytest.fixture
def run(tables, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return functools.partial(steps.run, tables)
