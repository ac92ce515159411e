"""`files`, `load` and `source`, and telling the host of whatever is read after an input was handed over."""

import contextlib
import dataclasses
import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import contextfields
from contextfields import InputError, Table
from contextfields.fetching import LocalFetcher
from contextfields.loaded import Loaded
from contextfields.options import for_reading, given_options
from contextfields.provenance import row_sources
from contextfields.values import deferred
from rlm_kernels.errors import HostCallError
from rlm_kernels.guest import host, service, watching
from rlm_kernels.guest.namespace import KernelFunction

StrPath = str | os.PathLike[str]

files = KernelFunction("files", "files(x) maps each file of an input to its Path.", f"{__name__}:files_of")
load = KernelFunction(
    "load", "load(path or paths, **options) reads files as an input is read.", f"{__name__}:load_paths"
)


def files_of(value: object) -> dict[str, Path]:
    """Each file of an input, by its path within the input's folder."""
    loaded = _account_of(value)
    paths = [Path(file.path) for file in (*loaded.files, *loaded.others)]
    if not paths:
        raise InputError("files() takes an input that was read from disk, or a value that load() gave.")
    root = Path(loaded.root or os.path.commonpath(paths))
    if not root.exists():
        raise InputError(
            f"{root} is out of this kernel's reach. For a kernel on a server, pass Remote(path)."
        )
    if not root.is_dir():
        return {root.name: root}
    inside = (path for path in sorted(paths) if not path.is_symlink() or _stays_in(path, root))
    return {path.relative_to(root).as_posix(): path for path in inside}


def load_paths(paths: StrPath | Iterable[StrPath], /, **options: Any) -> Any:
    """Read a file as an input is read, or several as if they were one folder."""
    is_one = isinstance(paths, str | os.PathLike)
    given: list[Any] = [paths] if is_one else list(paths.values() if isinstance(paths, dict) else paths)  # type: ignore[arg-type]
    if not given or not all(isinstance(path, str | os.PathLike) for path in given):
        raise InputError("load() takes a path or a list of them, such as files(x) gives.")
    found = tuple(str(Path(path).absolute()) for path in given)
    if missing := [path for path in found if not Path(path).exists()]:
        raise InputError(
            f"There is no file {missing[0]} here. Take an input's file from files(x), as files(x)[name]."
        )
    known = [spec.name for spec in dataclasses.fields(Table) if spec.kw_only]
    if unknown := [name for name in options if name not in known]:
        raise InputError(f"load() has no option {unknown[0]}=. It has: {', '.join(known)}.")
    root = None if is_one else os.path.commonpath([Path(path).parent for path in found])
    request = deferred.Request(found, given_options(for_reading(Path(found[0]), options)), root)
    return deferred.fetcher.read(request).value


def source(rows: Any, name: str | None = None) -> Any:
    """The file and line of each row. What a step loaded is read again if a restore has lost it."""
    forgotten = _fetcher.forgotten()
    while True:
        try:
            return _cited(rows, name)
        except InputError:
            if (entry := next(forgotten, None)) is None:
                raise
            _fetcher.read_again(*entry)


def _cited(rows: Any, name: str | None) -> Any:
    """Cite rows by what the row checks saw happen to them, which is surer, or else by their labels."""
    return watching.current.source(rows, name) if watching.current else contextfields.source(rows, name)


def _account_of(value: object) -> Loaded:
    """How a value was read: as an input of the session, or by a step."""
    namespace = service.current().namespace
    for name in namespace.inputs:
        if namespace.values.get(name) is value:
            return namespace.inputs._load(name)
    return row_sources.as_loaded(value)


def _stays_in(link: Path, root: Path) -> bool:
    return link.resolve().is_relative_to(root.resolve())


class KernelFetcher(LocalFetcher):
    """Reads for a session's steps. It tells the host of each reading, and asks the host to run queries.

    The host journals the reading. This keeps its own log of the requests as well, because the journal is
    out of a kernel's reach, and `source` must repeat them in a kernel that has been restored.
    """

    def query(self, database: str, text: str) -> Any:
        return host.call("_query", database, text)

    def report(self, name: str, loaded: Loaded, request: deferred.Request | None) -> None:
        identity = {"name": name}
        if request:
            from contextfields.identity.fingerprint import fingerprint

            identity |= {"bytes": _bytes_of(loaded), "values": fingerprint(loaded).content}
            with self._log.open("a") as log:
                log.write(json.dumps([dataclasses.asdict(request), identity["bytes"]]) + "\n")
        read = [vars(file) for file in loaded.files]
        account = {"files": read, "notes": loaded.notes, "warnings": loaded.warnings}
        if queried := [file.path for file in loaded.files if _is_queried(file.path, loaded)]:
            account["queried"] = queried
        try:
            host.call("_loaded", identity, **account)
        except HostCallError:  # A person works on, after the program has ended.
            super().report(name, loaded, request)

    def forgotten(self) -> Iterator[tuple[deferred.Request, str]]:
        """The requests whose rows `source` no longer knows, newest first, each with its files' hash."""
        lines = self._log.read_text().splitlines() if self._log.exists() else []
        for line in dict.fromkeys(reversed(lines)):
            with contextlib.suppress(ValueError):  # Half a line, from a kernel that was killed.
                fields, bytes_then = json.loads(line)
                request = deferred.Request(**fields | {"paths": tuple(fields["paths"])})
                if not row_sources.is_tracked(repr(request)):
                    yield request, bytes_then

    def read_again(self, request: deferred.Request, bytes_then: str) -> None:
        """Make a request's rows known to `source` again, unless its files have changed."""
        with contextlib.suppress(InputError):
            if _bytes_of(self.load(request)) != bytes_then:
                row_sources.forget(repr(request))

    @property
    def _log(self) -> Path:
        return service.current().folders.state / "loads.jsonl"


def _is_queried(path: str, loaded: Loaded) -> bool:
    """Whether a lazy value opens this file each time that it is queried."""
    return any(Path(path).resolve().is_relative_to(place) for place in loaded.reads)


def _bytes_of(loaded: Loaded) -> str:
    """One hash for all the files that were read."""
    stamps = [file.sha256 or (file.size, file.mtime_ns) for file in loaded.files]
    return hashlib.sha256(repr(stamps).encode()).hexdigest()


_fetcher = KernelFetcher()
if service.is_running():
    deferred.use(_fetcher)
