"""What an exported notebook or script runs on: the kernel's functions, in an ordinary process."""

import argparse
import ast
import asyncio
import inspect
import linecache
import os
import shutil
import sys
import tempfile
import traceback
import types
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from unittest import mock

from contextfields.values import portable
from rlm.comparing import compare
from rlm.errors import InputError, RLMError
from rlm.events import InputsAdded, StoredInput
from rlm.evidence.record import inputs as sources
from rlm.evidence.record.call_log import RecordedCalls
from rlm.guest.row_checks import KernelWatcher
from rlm.store.folder import SessionFolder
from rlm.support.files import require_format
from rlm_kernels import codec, pickles
from rlm_kernels.blobs import Blobs
from rlm_kernels.errors import HostCallError, StopStep
from rlm_kernels.guest import service, stopping, watching
from rlm_kernels.guest.namespace import Namespace
from rlm_kernels.kernel import HostCall
from rlm_kernels.link import Folders

FORMAT = 1
"""Of the record that an export carries."""

_FROM_SESSION: Any = object()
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
        self._scratch = tempfile.TemporaryDirectory(prefix="rlm-replay-")
        folders = Folders(Path(self._scratch.name, "inputs"), Path.cwd(), Path(self._scratch.name, "state"))
        folders.create()
        self._blobs, self._outbox = Blobs(folders.inputs), folders.state / "outbox"
        steps = types.SimpleNamespace(parse=self._parse)
        guest = types.SimpleNamespace(folders=folders, blobs=self._blobs, steps=steps)
        service.stand_in(guest, self._serve)
        shell = types.SimpleNamespace(user_ns=variables, user_ns_hidden={})
        self._namespace = guest.namespace = Namespace(shell, self._blobs)
        self._namespace.define(record["functions"])
        if record["dask"]:
            from rlm.guest import cluster

            cluster.prepare()
        self._watcher = KernelWatcher(self._namespace) if record.get("watched") else None
        watching.current = self._watcher
        self._recording.begin(None)
        self._adapt_to_front_end()

    def load(self, name: str, source: object = _FROM_SESSION, *, number: int | None = None) -> None:
        """Bind an input from a `Path` or a value, and check it against the run's hash.

        Without `source`, the session's own copy is used. `number` tells apart inputs of one name.
        """
        inputs = self._record["inputs"]
        at = number - 1 if number else [one["name"] for one in inputs].index(name)
        stored = StoredInput(parcel={"stream": None, "blobs": []}, **inputs[at])
        if stored.database:
            reloaded = sources.recorded_database(stored)
        elif source is _FROM_SESSION:
            reloaded = self._stored_copy(stored)
        else:
            reloaded = sources.reload(stored, source, for_dask=self._record["dask"])
        self._changes[at] = reloaded.change
        if remark := reloaded.change or reloaded.note:
            print(remark, file=sys.stderr)
        self._namespace.add_input(name, pickles.send(portable.pack(reloaded.loaded), self._blobs))

    def value(self, number: int) -> Any:
        """One that the host bound, such as the result of a call that waited for approval."""
        return codec.decode(self._record["values"][number - 1])

    def run(self, code: str, *, step: int = 0, ends: str = "ok", line: int | None = None) -> None:
        """A cell that needs the kernel's rules: it fails, stops halfway or awaits.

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
            self._namespace.reinstate()
            self._recording.begin(None)

    def confirm(self) -> Any:
        """The answer, if it and the inputs are those of the recorded run. Otherwise it raises."""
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

    def _stored_copy(self, stored: StoredInput) -> sources.Reloaded:
        session = self._record["session"]
        try:
            added = SessionFolder.find(session).read().of(InputsAdded)
        except InputError:
            raise InputError(
                f"The input {stored.name!r} was passed in memory, and session {session} is not stored here. "
                f"Supply it: load({stored.name!r}, VALUE_OR_PATH)."
            ) from None
        identity = (stored.name, stored.content_hash)
        own = next(one for event in added for one in event.inputs if (one.name, one.content_hash) == identity)
        return sources.stored_copy(session, own)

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
        inputs = {Path(file["path"]).resolve() for one in self._record["inputs"] for file in one["files"]}
        if target.resolve() in inputs:
            return f"{name} was not written, because {target} is an input."
        verb = "Replaced" if target.exists() else "Wrote"
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(self._outbox / sha256, target)
        return f"{verb} {target}."

    def _execute(self, code: str, label: str) -> None:
        linecache.cache[label] = (len(code), None, code.splitlines(keepends=True), label)
        tree = self._parse(code, label)
        tree = self._watcher.rewrite(tree, label) if self._watcher else tree
        guarded = ast.fix_missing_locations(stopping.Guards().visit(tree))
        block = compile(guarded, label, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        outcome = eval(block, self._variables)
        if block.co_flags & inspect.CO_COROUTINE:
            with ThreadPoolExecutor(1) as thread:  # A notebook's own loop is running in this one.
                thread.submit(asyncio.run, outcome).result()

    def _parse(self, code: str, label: str) -> ast.Module:
        try:
            return ast.parse(code, label)
        except SyntaxError:
            return ast.parse(str(self._shell().transform_cell(code)), label)

    def _shell(self) -> Any:
        from IPython.core.interactiveshell import InteractiveShell

        if InteractiveShell.initialized():
            return InteractiveShell.instance()
        return InteractiveShell.instance(user_ns=self._variables)

    def _adapt_to_front_end(self) -> None:
        self._is_notebook = "get_ipython" in self._variables
        if self._is_notebook:
            self._shell().register_magic_function(self._magic, "cell", "replay")
        else:
            flags = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
            flags.add_argument("--out")
            self.out = flags.parse_known_args()[0].out
            os.environ.setdefault("MPLBACKEND", "agg")  # Or `plt.show()` would wait for a window to close.
            self._variables.update(display=print, get_ipython=self._shell)

    def _magic(self, line: str, code: str) -> None:
        """`%%replay step=3 ends=error`: the cell's body under the kernel's rules."""
        options = dict(word.split("=") for word in line.split())
        self.run(code, step=int(options.get("step", 0)), ends=options.get("ends", "ok"))
