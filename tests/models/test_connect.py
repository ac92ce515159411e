import subprocess
import sys

import pytest

from rlm.errors import InputError
from rlm.models.connect import connect
from rlm.models.local import local_model
from rlm.models.served.served_model import ServedModel
from rlm.testing import ScriptedModel
from tests.models.calls import describe


@pytest.fixture
def installed(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "a-key-that-chooses-nothing")
    return lambda answer: monkeypatch.setattr(local_model, "installed", lambda: answer)


def test_rlm_model_comes_before_the_local_model(installed, monkeypatch):
    installed(True)
    monkeypatch.setenv("RLM_MODEL", "openai/m")
    assert isinstance(connect(None), ServedModel)


def test_the_local_model_is_the_default_where_installed(installed):
    installed(True)
    assert isinstance(connect(None), local_model.LocalModel)


def test_with_no_model_the_error_shows_both_ways(installed):
    installed(False)
    with pytest.raises(InputError) as caught:
        connect(None)
    assert "RLM_MODEL=" in str(caught.value) and "[local]" in str(caught.value)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r"needs torch.*pip install .*\[local\]"):
        describe("local")


def test_a_ready_model_is_returned_as_it_is():
    scripted = ScriptedModel([])
    assert connect(scripted) is scripted


@pytest.mark.parametrize("model", [7, {"name": "local"}, ScriptedModel])
def test_anything_else_is_refused(model):
    with pytest.raises(InputError, match="a name or a Model"):
        connect(model)


def test_connecting_imports_nothing_slow():
    program = """
import sys
from rlm.models.connect import Model, connect
for model in ("local", "anthropic/m", Model("openai/m", api_base="http://127.0.0.1")):
    connect(model)
print(*{"litellm", "httpx", "torch", "transformers"} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == []
