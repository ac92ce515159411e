"""Large buffers as files named by their content: written once, then mapped copy-on-write."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import mmap
import os
import re
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import xxhash

from rlm_kernels import linux
from rlm_kernels.errors import KernelError

NAME = re.compile(r"[0-9a-f]{32}")
_COPIED_BYTES = 1 << 20

_reports_writes = functools.cache(linux.reports_writes)


def digest(data: bytes | memoryview) -> str:
    return xxhash.xxh3_128_hexdigest(data)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def sync_soon(folder: Path) -> None:
    """Flush a folder's files in the background. One that a power cut tears first fails its hash later."""

    def flush() -> None:
        with contextlib.suppress(OSError):
            for path in (*folder.iterdir(), folder):
                sync(path)

    threading.Thread(target=flush, name="rlm-sync", daemon=True).start()


def write_once(path: Path, data: bytes | memoryview, *, durable: bool) -> None:
    _write(path.parent, [data], lambda: path.name, durable=durable)


def _write(
    folder: Path, parts: Iterable[bytes | memoryview], name: Callable[[], str], *, durable: bool
) -> None:
    """Put a whole file in place or none: truncating a file that someone has mapped gives SIGBUS."""
    descriptor, draft = tempfile.mkstemp(dir=folder, prefix=".")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.writelines(parts)
            if durable:
                file.flush()
                os.fsync(descriptor)
        Path(draft).replace(folder / name())
    except BaseException:
        Path(draft).unlink(missing_ok=True)
        raise


@dataclass
class _Mapping:
    size: int
    digests: dict[tuple[int, int], str] = field(default_factory=dict)
    """The digests of the whole mapping and of any part of it that was hashed, by address and size."""


class Blobs:
    """A folder of blobs, which also finds those of other folders that it only reads."""

    def __init__(self, folder: Path, *read_only: Path) -> None:
        self.folder = folder
        self._folders = (*read_only, folder)
        self._mappings: dict[int, _Mapping] = {}
        self._lasting: dict[str, Path] = {}
        self._views: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()

    def find(self, name: str) -> Path | None:
        if not NAME.fullmatch(name):
            raise KernelError(f"{name!r} is not the name of a blob")
        path = self._lasting.get(name) or next(
            filter(Path.exists, (folder / name for folder in self._folders)), None
        )
        if path and path.parent != self.folder:
            self._lasting[name] = path
        return path

    def put(self, name: str, data: bytes | memoryview, *, durable: bool = False) -> None:
        if self.find(name) is None:
            write_once(self.folder / name, data, durable=durable)

    def put_as_is(self, name: str, data: bytes | memoryview) -> str:
        """Stores data durably, under the digest of the bytes that reach the disk."""
        if self.find(name) is not None:
            return name
        hasher = xxhash.xxh3_128()

        def copies() -> Iterator[bytes]:
            for start in range(0, len(data), _COPIED_BYTES):
                hasher.update(copy := bytes(data[start : start + _COPIED_BYTES]))
                yield copy

        _write(self.folder, copies(), hasher.hexdigest, durable=True)
        return hasher.hexdigest()

    def has_mapped(self, view: mmap.mmap) -> bool:
        return view in self._views

    def map(self, name: str, *, verify: bool = False) -> mmap.mmap:
        """Maps a blob as a private view.

        Two values never share one, or a write to the first would reach the second.
        """
        self._lasting.pop(name, None)
        if (path := self.find(name)) is None:
            raise KernelError(f"its stored data ({name}) is missing")
        with path.open("rb") as file:
            empty = os.fstat(file.fileno()).st_size == 0
            view = None if empty else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        if view is None or (verify and digest(memoryview(view)) != name):
            if path.parent == self.folder:
                path.unlink()  # Or an equal value, computed again, would count as already stored.
            raise KernelError(f"its stored data ({name}) is corrupt")
        start = ctypes.addressof(ctypes.c_char.from_buffer(view))
        self._mappings[start] = _Mapping(len(view), {(start, len(view)): name})
        self._views.add(view)
        weakref.finalize(view, self._mappings.pop, start, None)
        return view

    def namer(self) -> Namer:
        return Namer(dict(self._mappings) if self._mappings and _reports_writes() else {})


class Namer:
    """Digests for one look at memory. A buffer is hashed unless it lies in an unwritten mapping."""

    def __init__(self, mappings: dict[int, _Mapping]) -> None:
        self._mappings = mappings
        self._unwritten: dict[int, bool] = {}
        self._digests: dict[tuple[int, int], str] = {}
        self._held: list[memoryview] = []  # So that no address is reused while this object lives.

    def __call__(self, view: memoryview) -> str:
        if "numpy" not in sys.modules:
            return digest(view)
        import numpy as np

        self._held.append(view)
        place = (np.frombuffer(view, np.uint8).__array_interface__["data"][0], view.nbytes)
        known = self._known_at(*place)
        if place not in known:
            known[place] = digest(view)
        return known[place]

    def _known_at(self, address: int, size: int) -> dict[tuple[int, int], str]:
        for start, mapping in self._mappings.items():
            if start <= address and address + size <= start + mapping.size:
                if start not in self._unwritten:
                    self._unwritten[start] = linux.is_unwritten(start, mapping.size)
                return mapping.digests if self._unwritten[start] else self._digests
        return self._digests
