"""Runs the manual's Python snippets, with a scripted model in place of any that they name."""

import re

from rlm.engine import models
from rlm.testing import ScriptedModel, step
from tests.support import ROOT

LEDGER = "id,vendor,amount\nA1,Acme,6000.50\nA2,Bolt,20.00\n"


def snippets(page):
    return re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def run(codes, swaps=None, /, **variables):
    """The variables that they leave. `swaps` puts the test's own servers and paths in place of the page's."""
    text = "\n".join(codes)
    for theirs, ours in (swaps or {}).items():
        assert theirs in text
        text = text.replace(theirs, str(ours))
    variables["__name__"] = "__main__"
    exec(text, variables)
    return variables


def use_model(monkeypatch, model):
    monkeypatch.setenv("RLM_MODEL", "scripted")
    monkeypatch.setattr(models, "connect", lambda _: model)


def always(code, otherwise="{}"):
    """A model whose every step is `code`. Calls that are no step have no system prompt."""
    return ScriptedModel(lambda messages: step(code) if messages[0].role == "system" else otherwise)
