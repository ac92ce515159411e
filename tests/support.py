"""Small tools that many tests share."""

import importlib.util
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from rlm.testing import ModelError, ScriptedModel, step

ROOT = Path(__file__).parent.parent
RLM = [sys.executable, "-m", "rlm"]


def require(available, reason):
    """Skip for a user who lacks an optional part, but fail in CI, which installs them all."""
    if not available:
        if os.environ.get("CI"):
            pytest.fail(f"CI must run this test, but {reason}")
        pytest.skip(reason, allow_module_level=True)


def require_module(name):
    require(importlib.util.find_spec(name), f"{name} is not installed")


def public_data(name):
    """A public test file, which is kept beside the checkout and not in it."""
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"{path} is absent")
    return path


def scripted(*codes, **options):
    """A model whose replies run these pieces of code."""
    return ScriptedModel([step(code) if isinstance(code, str) else code for code in codes], **options)


class Replies:
    """A model for a long-lived session, which each test loads with its own replies."""

    def __init__(self, **options):
        self._queue = []
        self.model = ScriptedModel(self._next, **options)

    def _next(self, messages):
        return self._queue.pop(0) if self._queue else ModelError("The script has ended.")

    def raw(self, *replies):
        self._queue[:] = replies
        self.model.calls.clear()

    def code(self, *codes):
        self.raw(*map(step, codes))

    def told(self, call=-1):
        """The last message of one call's prompt."""
        return self.model.calls[call][-1].content


def prompt_text(messages):
    return "\n".join(message.content for message in messages)


def rlm_cli(*args, **options):
    return subprocess.run([*RLM, *map(str, args)], capture_output=True, text=True, timeout=200, **options)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value
