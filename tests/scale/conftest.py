import pytest

from tests.scale.servers import Jupyter
from tests.support import require_module


@pytest.fixture(scope="session")
def jupyter(tmp_path_factory):
    """It cannot see the tests' own temporary files, the store among them."""
    for name in ("jupyter_server", "websockets"):
        require_module(name)
    with Jupyter(tmp_path_factory.getbasetemp()) as server:
        yield server
