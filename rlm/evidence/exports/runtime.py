"""What an exported notebook or script runs on: the kernel's functions, in an ordinary process."""

import argparse
import ast
import asyncio
import inspect
import linecache
import os
import shutil
import sys
import traceback
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from unittest import mock

from contextfields.values import portable
from rlm.comparing import compare
from rlm.errors import InputError, RLMError
from rlm.events import StoredInput
from rlm.evidence.exports.environment import ExportEnvironment
from rlm.evidence.record.call_log import RecordedCalls
from rlm.evidence.record.export_format import FORMAT
from rlm.evidence.record.inputs import NOT_GIVEN, reload
from rlm.guest.row_checks import KernelWatcher
from rlm.support.files import require_format
from rlm_kernels import codec, pickles
from rlm_kernels.errors import HostCallError, StopStep
from rlm_kernels.guest import service, stopping, watching
from rlm_kernels.kernel import HostCall

_NO_ANSWER = object()
_SET_ORDER = (
    "If the steps depend on the order of a set, the cause is that the run had PYTHONHASHSEED=0 and this "
    "process has not. Start it as `PYTHONHASHSEED=0 jupyter lab` or `PYTHONHASHSEED=0 python FILE`, "
    "or use `rlm verify FILE`."
)


class NotReproduced(RLMError):
    """An export was run, and the inputs or the answer are not those of the recorded run."""


class Replay:
    """Stands in for the agent's kernel in an exported notebook or script, which makes it for itself.

    `variables` is the export's `globals()`, and `record` has the hashes, the answer and the results of tools
    and sub-calls. The methods and their arguments are part of the exports' format.

    Attributes:
        out: The folder to which `save` writes. It is None, or what a script was given as `--out DIR`.
    """

    def __init__(self, variables: dict[str, Any], record: Mapping[str, Any]) -> None:
        try:
            require_format(record["format"], FORMAT)
        except ValueError as error:
            raise InputError(f"This export cannot be run: {error}.") from None
        self._record, self._variables = record, variables
        self._recording = RecordedCalls(record["calls"])
        self.out: str | os.PathLike[str] | None = None
        self._answer: Any = _NO_ANSWER
        self._changes: dict[int, str] = {}
        self._environment = ExportEnvironment(variables)
        service.stand_in(self._environment, self._serve)
        self._environment.namespace.define(record["functions"])
        if record["dask"]:
            from rlm.guest import cluster

            cluster.prepare()
        self._watcher = KernelWatcher(self._environment.namespace) if record.get("watched") else None
        watching.current = self._watcher
        self._recording.begin(None)
        self._adapt_to_front_end()

    def load(self, name: str, source: object = NOT_GIVEN, *, number: int | None = None) -> None:
        """Bind an input from a `Path` or a value, and check it against the run's hash.

        Without `source`, the session's own copy is used. `number` tells apart inputs of one name.
        """
        inputs = self._record["inputs"]
        at = number - 1 if number else [stored["name"] for stored in inputs].index(name)
        stored = StoredInput(parcel={"stream": None, "blobs": []}, **inputs[at])
        reloaded = reload(stored, self._record["session"], source, for_dask=self._record["dask"])
        self._changes[at] = reloaded.change
        if remark := reloaded.change or reloaded.note:
            print(remark, file=sys.stderr)
        parcel = pickles.send(portable.pack(reloaded.loaded), self._environment.blobs)
        self._environment.namespace.add_input(name, parcel)

    def value(self, number: int) -> Any:
        """Give a value that the host bound, such as the result of a call that waited for approval."""
        return codec.decode(self._record["values"][number - 1])

    def run(self, code: str, *, step: int = 0, ends: str = "ok", line: int | None = None) -> None:
        """Run a cell that needs the kernel's rules, because it fails, stops halfway or awaits.

        `line` is where it ended then, which `rerun` reads from the file.
        """
        self._recording.begin(step, stops=ends == "stopped")
        stopping.begin_step()
        if self._watcher:
            self._watcher.begin(step)
        try:
            with mock.patch("builtins.input", side_effect=EOFError("Nobody is at the keyboard.")):
                self._execute(code, f"<step {step}>")
        except StopStep:
            pass
        except (Exception, SystemExit) as error:
            if ends != "error":
                raise
            print(f"It failed in the recorded run too: {traceback.format_exception_only(error)[-1].strip()}")
        finally:
            stopping.end_step()
            if self._watcher:
                self._watcher.end()
            self._environment.namespace.reinstate()
            self._recording.begin(None)

    def confirm(self) -> Any:
        """Give the answer if it and the inputs are those of the recorded run, and raise otherwise."""
        problems = list(filter(None, self._changes.values()))
        problems += self._recording.findings() if self._recording.changed_files else []
        if self._answer is _NO_ANSWER:
            raise NotReproduced(" ".join([*problems, "No step has called final()."]))
        order = [_SET_ORDER] if sys.flags.hash_randomization and not problems else []
        problems += [] if self._recording.same_files else self._recording.file_findings()
        same, said = compare(self._record["answer"], self._answer)
        if problems or not same:
            verdict = "The answer is the same." if same else f"The answer differs: {said}."
            raise NotReproduced(" ".join([*problems, verdict, *order]))
        print(f"The same inputs gave the same answer as in session {self._record['session']}. {said}".strip())
        return codec.decode(self._answer)

    def _serve(self, request: dict[str, Any]) -> dict[str, Any]:
        if "notice" in request:
            return {"value": None}
        try:
            call = HostCall(request["name"], request["args"], request["kwargs"], by_person=False)
            value = self._recording.serve(call)
            return {"value": self._write(*call.args[:2]) if call.name == "save" else value}
        except StopStep:
            return {"stop": ""}
        except HostCallError as error:
            is_unknown = sys.flags.hash_randomization and request["name"] in self._recording.strays
            return {"error": f"{error} {_SET_ORDER}" if is_unknown else str(error)}
        finally:
            if self._recording.answers:
                self._answer = self._recording.answers.pop()

    def _write(self, name: str, sha256: str) -> str:
        if self.out is None:
            how = 'set `replay.out = "DIR"` first' if self._is_notebook else "run this with --out DIR"
            return f"{name} was not written. To write it, {how}."
        target = Path(self.out, name)
        inputs = {
            Path(file["path"]).resolve() for stored in self._record["inputs"] for file in stored["files"]
        }
        if target.resolve() in inputs:
            return f"{name} was not written, because {target} is an input."
        verb = "Replaced" if target.exists() else "Wrote"
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(self._environment.folders.state / "outbox" / sha256, target)
        return f"{verb} {target}."

    def _execute(self, code: str, label: str) -> None:
        linecache.cache[label] = (len(code), None, code.splitlines(keepends=True), label)
        tree = self._environment.parse(code, label)
        tree = self._watcher.rewrite(tree, label) if self._watcher else tree
        guarded = ast.fix_missing_locations(stopping.Guards().visit(tree))
        block = compile(guarded, label, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        outcome = eval(block, self._variables)
        if block.co_flags & inspect.CO_COROUTINE:
            with ThreadPoolExecutor(1) as thread:  # A notebook's own loop is running in this one.
                thread.submit(asyncio.run, outcome).result()

    def _adapt_to_front_end(self) -> None:
        self._is_notebook = "get_ipython" in self._variables
        if self._is_notebook:
            self._environment.shell().register_magic_function(self._magic, "cell", "replay")
        else:
            flags = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
            flags.add_argument("--out")
            self.out = flags.parse_known_args()[0].out
            os.environ.setdefault("MPLBACKEND", "agg")  # Or `plt.show()` would wait for a window to close.
            self._variables.update(display=print, get_ipython=self._environment.shell)

    def _magic(self, line: str, code: str) -> None:
        """Runs the body of a cell under the kernel's rules, as in `%%replay step=3 ends=error`."""
        options = dict(word.split("=") for word in line.split())
        self.run(code, step=int(options.get("step", 0)), ends=options.get("ends", "ok"))
