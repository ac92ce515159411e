"""Writes and restores snapshots.

A snapshot is a JSON manifest, named by its own digest, that lists parcels. Its blobs are shared
with other snapshots and with the inputs, so an unchanged large value is never written again.
"""

import contextlib
import functools
import importlib
import itertools
import json
import platform
import sys
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from contextfields.notes import listed
from rlm_kernels import blobs as blob_files
from rlm_kernels import pickles
from rlm_kernels.blobs import Blobs
from rlm_kernels.errors import KernelError
from rlm_kernels.guest import context_settings, watching
from rlm_kernels.guest.namespace import Namespace
from rlm_kernels.guest.snapshots import module_settings
from rlm_kernels.guest.snapshots.grouping import Group
from rlm_kernels.guest.snapshots.identities import Loader
from rlm_kernels.guest.snapshots.pickling import REORDERED
from rlm_kernels.guest.snapshots.scanning import Scan
from rlm_kernels.pickles import Parcel

FORMAT = 3
_INLINE_TRACES = 128 * 1024
"""The most bytes of row traces that go in the manifest itself.

They change with most steps, and a file of their own would cost a wait for the disk.
"""
_PAGE, _MOST_NAMED = 250, 30
_LIBRARIES = ("numpy", "pandas", "pyarrow", "pydantic", "cloudpickle", "duckdb")


class _Page(NamedTuple):
    """Part of a long list of groups, as a blob of its own. Most are the same from step to step."""

    groups: list[Group]
    name: str
    blobs: list[str]


class Snapshots:
    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._recent: deque[str] = deque(maxlen=2)  # The older one stands in if the newer is damaged.
        self._files: dict[str, set[str]] = {}
        self._pages: list[_Page] = []
        module_settings.begin()
        self._traces: tuple[object, Parcel] | None = None
        self.pinned: str | None = None
        """The last snapshot that the host has recorded."""

    @property
    def latest(self) -> str | None:
        return self._recent[-1] if self._recent else None

    def files(self, name: str) -> set[str]:
        return self._files[name]

    def write(self, scan: Scan, submodules: Iterable[str], notes: Sequence[str] = ()) -> str:
        """Writes a snapshot, and gives its name.

        `notes` are for a restore to give: what else the kernel has that no snapshot can hold.
        """
        head = {
            "format": FORMAT,
            "versions": _versions(),
            "imports": sorted(submodules),
            "unsaved": scan.unsaved,
            "notes": notes,
        }
        if settings := context_settings.stored():
            head["settings"] = settings
        head["modules"] = module_settings.stored()
        written = {group: packed.write_durably(self._blobs) for group, packed in scan.fresh.items()}
        if traces := self._stored_traces():
            head["traces"] = traces
        entries = {group: _entry(group, parcel) for group, parcel in written.items()}
        *full, last = (scan.groups[at : at + _PAGE] for at in range(0, len(scan.groups) or 1, _PAGE))
        known, self._pages = self._pages, []
        for at, groups in enumerate(full):
            is_same = at < len(known) and known[at].groups == groups
            self._pages.append(known[at] if is_same else self._write_page(groups, written, entries))
        head["pages"] = [page.name for page in self._pages]
        data = f'{json.dumps(head)[:-1]}, "groups": {_listed(last, entries)}}}'.encode()
        name = blob_files.digest(data)
        if is_new := name != self.latest:
            self._blobs.put(name, data, durable=True)
            blob_files.sync(self._blobs.folder)
        for group, parcel in written.items():
            group.entry, group.blobs = entries[group], parcel["blobs"]
        if is_new:
            self._remember(
                name,
                [
                    *(page.blobs for page in self._pages),
                    *(group.blobs for group in last),
                    traces["blobs"] if traces else [],
                ],
            )
            self._sweep()
        return name

    def _write_page(
        self, groups: list[Group], written: dict[Group, Parcel], entries: dict[Group, str]
    ) -> _Page:
        data = _listed(groups, entries).encode()
        self._blobs.put(name := blob_files.digest(data), data, durable=True)
        blobs = (written[group]["blobs"] if group in written else group.blobs for group in groups)
        return _Page(groups, name, [name, *itertools.chain.from_iterable(blobs)])

    def _stored_traces(self) -> Parcel | None:
        """What the watcher knows of the variables. A reader that has none passes over it."""
        stored = watching.current.stored() if watching.current else None
        if stored is None:
            self._traces = None
        elif self._traces is None or self._traces[0] is not stored:
            packed = pickles.pack(stored, self._blobs.namer(), pickles.Pickler, inline_bytes=_INLINE_TRACES)
            self._traces = stored, packed.write_durably(self._blobs)
        return self._traces[1] if self._traces else None

    def _remember(self, name: str, blobs: Iterable[list[str]]) -> None:
        self._recent.append(name)
        self._files[name] = {name, *itertools.chain.from_iterable(blobs)}

    def _sweep(self) -> None:
        self._files = {name: self._files[name] for name in self._files.keys() & {*self._recent, self.pinned}}
        needed = set().union(*self._files.values())
        for path in self._blobs.folder.iterdir():
            if path.name not in needed:
                path.unlink()

    def restore(
        self, names: Sequence[str], namespace: Namespace, submodules: set[str]
    ) -> tuple[str | None, dict[str, str], list[str]]:
        """Restores the first whole snapshot of `names`.

        Returns the snapshot that was used, the variables that were lost, and notes.
        """
        name, manifest = self._read(names)
        if manifest is None:
            return None, {}, []
        notes = module_settings.restore(manifest.get("modules", {}))  # First, since imports depend on them.
        values, lost, losses = self._load(manifest)
        for unlisted in namespace.variables().keys() - values.keys() - lost.keys():
            del namespace.values[unlisted]  # An input that had been deleted.
        for original in lost.keys() & set(namespace.inputs):
            lost[original] += "; it is the original input again"
        namespace.values.update(values)
        submodules.update(manifest["imports"])
        notes += context_settings.restore(manifest.get("settings", {}))
        notes += manifest.get("notes", ())
        notes += (f"{_named(names)} {loss}." for loss, names in losses.items())
        if watching.current and "traces" in manifest:
            try:
                watching.current.restore(pickles.unpack(manifest["traces"], self._blobs, verify=True))
            except Exception:  # The variables are whole, and count as not checked.
                watching.current.forget(values)
        if detached := ", ".join(name for group in manifest["groups"] for name in group.get("detached", ())):
            notes.append(f"Arrays in these no longer share their memory with others: {detached}.")
        if changed := "; ".join(_version_changes(manifest)):
            notes.append(f"The environment has changed: {changed}.")
        return name, lost, notes

    def _read(self, names: Sequence[str]) -> tuple[str | None, dict[str, Any] | None]:
        """Reads the first snapshot of `names` that is whole."""
        for name in names:
            try:
                manifest = self._json(name)
                pages = [self._json(page) for page in manifest.get("pages", ())]
            except KernelError:
                continue
            if manifest["format"] > FORMAT:
                raise KernelError(
                    f"The snapshot has format {manifest['format']}. Upgrade rlm-jupyter to open it."
                )
            manifest["groups"] = [*itertools.chain.from_iterable(pages), *manifest["groups"]]
            parcels = filter(None, (*manifest["groups"], manifest.get("traces")))
            self._remember(name, [manifest.get("pages", []), *(parcel["blobs"] for parcel in parcels)])
            self.pinned = name
            return name, manifest
        return None, None

    def _json(self, name: str) -> Any:
        return json.loads(self._blobs.map(name, verify=True)[:])

    def _load(self, manifest: dict[str, Any]) -> tuple[dict[str, Any], dict[str, str], dict[str, list[str]]]:
        """The variables that came back, why each of the others did not, and how some came back otherwise."""
        for module in manifest["imports"]:
            with contextlib.suppress(Exception):  # It may have failed in its step too.
                importlib.import_module(module)
        values: dict[str, Any] = {}
        lost: dict[str, str] = dict(manifest["unsaved"])
        loader, losses = Loader(self._blobs), defaultdict[str, list[str]](list)
        for group in manifest["groups"]:
            names = group["names"]
            try:
                _require_same_bytecode(group, manifest["versions"]["python"], self._blobs)
                value = loader.load(group)
                values.update(zip(names, value if len(names) > 1 else [value], strict=True))
                for loss, holders in (
                    group.get("losses", {}) | ({REORDERED: names} if loader.has_reordered else {})
                ).items():
                    losses[loss] += holders
            except Exception as error:
                reason = str(error) if isinstance(error, KernelError) else f"{type(error).__name__}: {error}"
                lost.update(dict.fromkeys(names, reason[:300]))
        return values, lost, losses


def _listed(groups: list[Group], entries: dict[Group, str]) -> str:
    return f"[{', '.join(group.entry or entries[group] for group in groups)}]"


def _entry(group: Group, parcel: Parcel) -> str:
    losses = {"detached": group.detached, "losses": group.losses}
    return json.dumps({"names": group.names, **parcel, **{key: some for key, some in losses.items() if some}})


def _named(names: list[str]) -> str:
    shown = listed([f"`{name}`" for name in names], _MOST_NAMED)
    return f"Each of {shown}" if len(names) > 1 else shown


def _version_changes(manifest: dict[str, Any]) -> list[str]:
    then, now = manifest["versions"], _versions()
    return [
        f"{name} {then[name]} is now {now[name]}" for name in then if now.get(name, then[name]) != then[name]
    ]


def _require_same_bytecode(group: pickles.Parcel, python: str, blobs: Blobs) -> None:
    """Refuses functions that were pickled by another Python.

    Its bytecode may load without complaint, and then crash or compute nonsense.
    """
    is_other = python.split(".")[:2] != _python().split(".")[:2]
    if is_other and pickles.stream_of(group, blobs).find(b"CodeType") >= 0:
        raise KernelError(f"it holds code compiled by Python {python}")


_python = functools.cache(platform.python_version)


def _versions() -> dict[str, str]:
    loaded = {name: getattr(sys.modules.get(name), "__version__", None) for name in _LIBRARIES}
    return {"python": _python(), **{name: version for name, version in loaded.items() if version}}
