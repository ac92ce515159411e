"""One run of one system through a script, seen from the endpoint and checked for the right values."""

import contextlib
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from perf.peers import environments
from perf.peers.systems import System
from tests.endpoint import Endpoint, Reply, Request

SUB_CALL, SUB_CALL_SECONDS = "Square ", 0.1
_TIMEOUT_SECONDS = 300
_CHECKPOINT = json.dumps(
    {"goal": "Work through the ledger.", "facts": [f"step {n}: " + "a finding. " * 8 for n in range(20)]}
)


class TrialFailed(Exception):
    """A system crashed or computed something else, so its figures would mean nothing."""


@dataclass(frozen=True)
class Step:
    code: str
    prints: str
    """The next request must show this."""
    delay: float = 0
    """How long the model takes to write the step."""


@dataclass(frozen=True)
class Script:
    steps: Sequence[Step]
    final: str
    answer: object
    rows: int = 0


@dataclass(frozen=True)
class Trial:
    """Times are by `time.monotonic`, which all processes share."""

    launched: float
    began: float
    """When the driver had made its imports and its frame."""
    turns: list[Request]
    """The requests for a step."""
    others: list[Request]
    peak_bytes: int


def run(system: System, script: Script, *, watch_memory: bool = False, guarded: bool = False) -> Trial:
    """With `guarded`, a connection that leaves the machine fails the trial. The check costs time."""
    model = _Model(system, script)
    # Beside the environments, since the temporary folder may be in memory, where a sync costs nothing.
    with Endpoint(model) as endpoint, tempfile.TemporaryDirectory(dir=environments.CACHE) as name:
        scratch = Path(name)
        job = {"url": endpoint.url, "route": system.route, "rows": script.rows, "guarded": guarded}
        driver = Path(__file__).parent / "drivers" / f"{system.driver}.py"
        order = json.dumps({**job, "steps": len(script.steps) + 1})
        command = [str(environments.python(system.environment)), str(driver), order]
        with (scratch / "out").open("w") as out, (scratch / "errors").open("w") as errors:
            env, launched = variables(system.environment, scratch), time.monotonic()
            with subprocess.Popen(command, cwd=scratch, env=env, stdout=out, stderr=errors) as process:
                peak = _wait(process, scratch / "out" if watch_memory else None)
        said = _said(scratch / "out")
        if problem := _problem(script, model.turns, said, process.returncode):
            raise TrialFailed(f"{system.name} {problem}\n{(scratch / 'errors').read_text()[-3000:]}")
    return Trial(launched, said["began"], model.turns, model.others, peak)


def variables(environment: str, scratch: Path) -> dict[str, str]:
    """None of the user's keys or settings, and no telemetry or downloads."""
    home = environments.CACHE / environment / "home"
    home.mkdir(exist_ok=True)
    return {
        "PATH": f"{environments.python(environment).parent}:{os.environ['PATH']}",
        "HOME": str(home),
        "LANG": "C.UTF-8",
        "RLM_HOME": str(scratch / "sessions"),
        "DO_NOT_TRACK": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "HF_HUB_OFFLINE": "1",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_MODE": "PRODUCTION",
        "LITELLM_OFFLINE_MODE": "true",
        "PYTHON_DOTENV_DISABLED": "1",
    }


class _Model:
    def __init__(self, system: System, script: Script) -> None:
        self.turns: list[Request] = []
        self.others: list[Request] = []
        self._replies = [Reply(system.step.format(step.code), delay=step.delay) for step in script.steps]
        self._replies.append(Reply(system.step.format(system.final.format(script.final))))

    def __call__(self, request: Request) -> Reply:
        first = request.texts[0]
        if first.startswith(SUB_CALL):
            self.others.append(request)
            return Reply(str(int(first.removeprefix(SUB_CALL)) ** 2), delay=SUB_CALL_SECONDS)
        if '{"goal": str' in first:
            self.others.append(request)
            return Reply(_CHECKPOINT)
        self.turns.append(request)
        return self._replies[len(self.turns) - 1]


def _wait(process: subprocess.Popen[bytes], out: Path | None) -> int:
    """With `out`, the peak memory from the driver's first line there to its end."""
    peak, deadline, root = 0, time.monotonic() + _TIMEOUT_SECONDS, psutil.Process(process.pid)
    while process.poll() is None:
        if time.monotonic() > deadline:
            for member in _tree(root):
                with contextlib.suppress(psutil.Error):
                    member.kill()
        elif out and out.stat().st_size:
            peak = max(peak, sum(map(_pss, _tree(root))))
        time.sleep(0.005 if out else 0.05)
    return peak


def _tree(root: psutil.Process) -> list[psutil.Process]:
    try:
        return [root, *root.children(recursive=True)]
    except psutil.Error:
        return []


def _pss(process: psutil.Process) -> int:
    """Resident memory, mapped files included, with each shared page divided among those who map it."""
    try:
        return int(process.memory_full_info().pss)
    except (psutil.NoSuchProcess, ProcessLookupError):
        return 0


def _said(out: Path) -> dict[str, Any]:
    lines = (json.loads(line) for line in out.read_text().splitlines() if line.startswith('{"'))
    return {name: value for line in lines for name, value in line.items()}


def _problem(script: Script, turns: list[Request], said: dict[str, Any], code: int) -> str | None:
    if "stray" in said:
        return f"tried to reach {said['stray']}."
    for number, (step, after) in enumerate(zip(script.steps, turns[1:], strict=False), 1):
        if step.prints not in after.prompt:
            return f"did not show {step.prints[:80]!r} after step {number}, but:\n{after.prompt[-1000:]}"
    if code:
        return f"ended with exit code {code}."
    if len(turns) != len(script.steps) + 1:
        return f"asked for {len(turns)} steps, not {len(script.steps) + 1}."
    if said.get("answer") != str(script.answer):
        return f"answered {said.get('answer')!r}, not {script.answer}."
    return None
