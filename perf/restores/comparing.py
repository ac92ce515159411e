"""Runs the same steps in a plain interpreter, in a kernel, with a restore, and as an exported script."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from rlm import Agent, ContextPolicy, Result
from rlm.evidence import export
from rlm.testing import ScriptedModel, step

_CRASH = "import os; os._exit(1)"
_PRINT = "\nimport json; print(json.dumps(outcome))"


def differences(steps: list[str], cuts: Iterable[Sequence[int]]) -> Iterator[str]:
    """Each item of `cuts` is a run of its own, whose kernel is replaced before those steps."""
    expected = _printed("\n".join(steps))
    for way, outcome in _outcomes(steps, cuts):
        for number, (plain, other) in enumerate(zip(expected, outcome, strict=True)):
            if plain != other:
                yield f"Program {number}, {way}:\n  plain: {plain}\n  here:  {other}"


def _outcomes(steps: list[str], cuts: Iterable[Sequence[int]]) -> Iterator[tuple[str, list[str]]]:
    unbroken = _run(steps)
    yield "unbroken", unbroken.output
    with tempfile.TemporaryDirectory() as folder:
        yield "exported", _printed(export(unbroken.session_id, Path(folder, "run.py")).read_text())
    for places in cuts:
        with_crashes = [[_CRASH, code] if at in places else [code] for at, code in enumerate(steps)]
        restored = _run([code for codes in with_crashes for code in codes])
        if sum(step.status == "undone" for step in restored.steps) != len(places):
            raise RuntimeError(f"The kernel was not replaced {len(places)} times: {restored.warnings}")
        yield f"restored before steps {list(places)}", restored.output


def _run(steps: list[str]) -> Result[list[str]]:
    """The last answer serves if the row checks send the first back."""
    model = ScriptedModel([step(code) for code in (*steps, *["final(outcome)"] * 2)])
    return Agent(model, context_policy=ContextPolicy(checkpoint=False)).run("Go.", output=list[str])


def _printed(script: str) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "script.py")).write_text(script + _PRINT)
        done = subprocess.run([sys.executable, path], capture_output=True, text=True, cwd=folder, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr[-2000:])
    return list(json.loads(done.stdout.splitlines()[-1]))
