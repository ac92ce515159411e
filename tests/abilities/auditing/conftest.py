import pytest

from tests import payments


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    with payments.bench(tmp_path_factory.mktemp("tables")) as made:
        yield made


@pytest.fixture
def inputs(tmp_path):
    return payments.tables(tmp_path)
