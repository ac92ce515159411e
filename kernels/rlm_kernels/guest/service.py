"""Answers the host's requests."""

from __future__ import annotations

import ast
import contextlib
import functools
import json
import pkgutil
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol

from rlm_kernels import activity, codec, pickles, wire
from rlm_kernels.blobs import Blobs
from rlm_kernels.errors import CodecError, KernelError
from rlm_kernels.guest import host, turn, upstream, watching
from rlm_kernels.guest.namespace import Namespace
from rlm_kernels.guest.output import fonts
from rlm_kernels.guest.people import People
from rlm_kernels.guest.snapshots.scanning import QUICK_SECONDS
from rlm_kernels.guest.state import GuestState
from rlm_kernels.link import REPLY, REQUEST, Folders
from rlm_kernels.pickles import Parcel


class Environment(Protocol):
    """What a kernel function may use of the process that it runs in: a kernel, or an exported script."""

    folders: Folders
    blobs: Blobs
    namespace: Namespace

    def parse(self, code: str, label: str) -> ast.Module:
        """Parses a cell, which may use IPython's syntax."""


_guest: Environment


def install(kernel: Any, folders: Folders, transport: host.Transport) -> None:
    """Make a running ipykernel serve the host."""
    global _guest
    host.use(transport)
    turn.follow_threads()
    fonts.add_fallback_on_import()
    _guest = Guest(kernel, folders)


def stand_in(environment: Environment, transport: host.Transport) -> None:
    """Let kernel functions run in an ordinary process."""
    global _guest
    if isinstance(globals().get("_guest"), Guest):
        raise KernelError("This is an agent's own kernel. Run this in an ordinary Python kernel.")
    host.use(transport)
    _guest = environment


def is_running() -> bool:
    """Whether this process is a kernel, and not a host that has only imported the kernel's modules."""
    return "_guest" in globals()


def current() -> Environment:
    return _guest


class Guest(GuestState):
    def __init__(self, kernel: Any, folders: Folders) -> None:
        super().__init__(kernel.shell, folders)
        self._session = kernel.session
        self._people = People(self, kernel)
        upstream.serve(kernel, REQUEST, self._handle)

    async def _handle(self, stream: Any, ident: Any, message: dict[str, Any]) -> None:
        request = json.loads(message["content"]["body"])
        self.served = request["id"]

        def reply(**answer: object) -> None:
            body = wire.dumps({"id": request["id"], **answer})
            self._session.send(stream, REPLY, {"body": body}, message, ident)

        try:
            function = self._resolve(request["function"], reply)
            reply(value=await upstream.outside_loop(lambda: function(**request["arguments"])))
        except Exception as error:
            ours = isinstance(error, KernelError | CodecError)
            reply(error=str(error) if ours else f"{type(error).__name__}: {error}")

    def _resolve(self, name: str, reply: Callable[..., None]) -> Callable[..., object]:
        built_in: dict[str, Callable[..., object]] = {
            "ping": lambda: None,
            "import_pandas": _import_pandas,
            "define": self.namespace.define,
            "step": functools.partial(self._step, reply),
            "add_inputs": self._add_inputs,
            "try_inputs": self._try_inputs,
            "assign": self._assign,
            "restore": self._restore,
            "snapshot_files": self._snapshot_files,
            "missed_cells": self._people.missed,
            "get": self._get,
        }
        if name not in built_in:
            self.scanner.doubt()
        return built_in.get(name) or pkgutil.resolve_name(name)

    def _step(
        self, reply: Callable[..., None], code: str, label: str, by_person: bool, keep: str | None
    ) -> str:
        """Runs a step, and replies twice: with the report, and then with the snapshot."""
        self.snapshots.pinned = keep
        self._people.forget_missed()
        shutil.rmtree(self.folders.state / "outbox", ignore_errors=True)  # The host has fetched it by now.
        self.begin(person=False)
        earlier = self.output.take()[0] if by_person else ""  # The agent's threads printed this.
        report = self.steps.run(code, label, watched=not by_person)
        self.output.write(earlier)
        notes = self.namespace.reinstate()
        with self._saving(is_slow=report["seconds"] > QUICK_SECONDS) as announce:
            scan = self.scanner.scan(announce)
            if by_person and watching.current:
                watching.current.forget(scan.changes["bound"])
            inputs = self._changed_inputs(scan.changes)
            notes += inputs.values()
            reply(value={**report, "changes": scan.changes, "notes": notes, "changed_inputs": inputs})
            name = self.save(scan, code)
            del scan
        return name

    @contextlib.contextmanager
    def _saving(self, *, is_slow: bool) -> Iterator[Callable[[], None]]:
        """Marks the kernel as saving, so that a slow look at large variables counts against no limit of the
        step.
        """
        with contextlib.ExitStack() as afterwards:

            @functools.cache
            def announce() -> None:
                activity.mark(self.folders.state, activity.SAVING)
                afterwards.callback(activity.mark, self.folders.state, activity.IDLE)
                host.notify("saving")

            if is_slow:
                announce()
            yield announce

    def _changed_inputs(self, changes: Mapping[str, Any]) -> dict[str, str]:
        touched = (name for name in self.namespace.inputs if name in {*changes["bound"], *changes["deleted"]})
        return {
            name: f"The input `{name}` was {'changed or rebound' if name in changes['bound'] else 'deleted'}."
            f" The original is `inputs.{name}`."
            for name in touched
            if not self.namespace.is_original(name)
        }

    def _scan_and_save(self) -> dict[str, object]:
        self.scanner.doubt()
        scan = self.scanner.scan()
        return {"changes": scan.changes, "snapshot": self.save(scan)}

    def _snapshot_files(self) -> dict[str, object]:
        name = self.snapshots.latest or self.save(self.scanner.scan())
        return {"snapshot": name, "files": sorted(self.snapshots.files(name))}

    def _add_inputs(self, inputs: Mapping[str, Parcel]) -> dict[str, object]:
        self._load_inputs(inputs, verify=False)
        return self._scan_and_save()

    def _load_inputs(self, inputs: Mapping[str, Parcel], *, verify: bool) -> None:
        for name, parcel in inputs.items():
            with _loading(name):
                self.namespace.add_input(name, parcel, verify=verify)

    def _try_inputs(self, inputs: Mapping[str, Parcel]) -> None:
        for name, parcel in inputs.items():
            with _loading(name):
                pickles.unpack(parcel, self.blobs)

    def _assign(self, values: Mapping[str, Any]) -> dict[str, object]:
        self.namespace.values.update({name: codec.decode(value) for name, value in values.items()})
        return self._scan_and_save()

    def _restore(self, inputs: Mapping[str, Parcel], snapshots: Sequence[str]) -> dict[str, object]:
        for name in self.namespace.variables():
            del self.namespace.values[name]
        self._load_inputs(inputs, verify=True)
        used, lost, notes = self.snapshots.restore(snapshots, self.namespace, self.steps.submodules)
        self.namespace.reinstate()
        self.scanner.reset()
        variables = self.scanner.scan().changes["bound"]
        return {"variables": variables, "lost": lost, "snapshot": used, "notes": notes}

    def _get(self, name: str) -> object:
        variables = self.namespace.variables()
        if name not in variables:
            raise KernelError(f"There is no variable {name!r}. There are: {', '.join(variables) or 'none'}.")
        return codec.encode(variables[name])


def _import_pandas() -> None:
    with contextlib.suppress(ImportError):  # Loading the frame will fail too, and name it.
        pkgutil.resolve_name("pandas")


@contextlib.contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise KernelError(f"The input {name!r} cannot be loaded in the kernel: {error}") from error
