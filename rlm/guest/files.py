"""`files`, `load` and `source`, and telling the host of whatever is read after an input was handed over."""

import contextlib
import dataclasses
import functools
import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import contextfields
from contextfields import InputError, Table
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
    is_one = isinstance(paths, str | os.PathLike)
    given: list[Any] = [paths] if is_one else list(paths.values() if isinstance(paths, dict) else paths)  # type: ignore[arg-type]
    if not given or not all(isinstance(path, str | os.PathLike) for path in given):
        raise InputError("load() takes a path or a list of them, such as files(x) gives.")
    found = tuple(str(Path(path).absolute()) for path in given)
    for path in (path for path in found if not Path(path).exists()):
        raise InputError(
            f"There is no file {path} here. Take an input's file from files(x), as files(x)[name]."
        )
    known = [spec.name for spec in dataclasses.fields(Table) if spec.kw_only]
    for name in options.keys() - known:
        raise InputError(f"load() has no option {name}=. It has: {', '.join(known)}.")
    root = None if is_one else os.path.commonpath([Path(path).parent for path in found])
    return deferred.read(
        deferred.Request(found, given_options(for_reading(Path(found[0]), options)), root)
    ).value


def source(rows: Any, name: str | None = None) -> Any:
    """What a step loaded is read again if it is no longer known, as after a restore."""
    forgotten = _forgotten()
    while True:
        try:
            return _cited(rows, name)
        except InputError:
            if (entry := next(forgotten, None)) is None:
                raise
            with contextlib.suppress(InputError):
                request, was = entry
                if _bytes_of(request.load()) != was:
                    row_sources.forget(repr(request))


def _cited(rows: Any, name: str | None) -> Any:
    """What the row checks saw happen to rows is surer than their labels."""
    if not watching.current:
        return contextfields.source(rows, name)
    from rlm.rowchecks import watcher
    from rlm.rowchecks.lineage import citing

    if not (trace := watcher.trace_of(rows)) or not trace.cited_rows:
        return contextfields.source(rows, name)
    try:
        by_labels = contextfields.source(rows, name)
    except InputError:
        by_labels = None
    if (cited := citing.source(rows, trace.cited_rows, name, by_labels)) is None:
        raise InputError(
            "These rows cannot be tied to their lines for certain: they came from no file, or through "
            "something that could not be followed. Call source() earlier, on rows nearer to the loaded table."
        )
    return cited


def _account_of(value: object) -> Loaded:
    namespace = service.current().namespace
    for name in namespace.inputs:
        if namespace.values.get(name) is value:
            return namespace.inputs._load(name)
    return row_sources.as_loaded(value)


def _stays_in(link: Path, root: Path) -> bool:
    return link.resolve().is_relative_to(root.resolve())


def _report(name: str, loaded: Loaded, request: deferred.Request | None) -> None:
    identity = {"name": name}
    if request:
        from contextfields.identity.fingerprint import fingerprint

        identity |= {"bytes": _bytes_of(loaded), "values": fingerprint(loaded).content}
        with _log().open("a") as log:
            log.write(json.dumps([dataclasses.asdict(request), identity["bytes"]]) + "\n")
    read = [vars(file) for file in loaded.files]
    account = {"files": read, "notes": loaded.notes, "warnings": loaded.warnings}
    if queried := [file.path for file in loaded.files if _is_queried(file.path, loaded)]:
        account["queried"] = queried
    try:
        host.call("_loaded", identity, **account)
    except HostCallError:  # A person works on, after the program has ended.
        deferred.warn(name, loaded, request)


def _is_queried(path: str, loaded: Loaded) -> bool:
    return any(Path(path).resolve().is_relative_to(place) for place in loaded.reads)


def _bytes_of(loaded: Loaded) -> str:
    stamps = [file.sha256 or (file.size, file.mtime_ns) for file in loaded.files]
    return hashlib.sha256(repr(stamps).encode()).hexdigest()


def _log() -> Path:
    return service.current().folders.state / "loads.jsonl"


def _forgotten() -> Iterator[tuple[deferred.Request, str]]:
    lines = _log().read_text().splitlines() if _log().exists() else []
    for line in dict.fromkeys(reversed(lines)):
        with contextlib.suppress(ValueError):  # Half a line, from a kernel that was killed.
            fields, was = json.loads(line)
            request = deferred.Request(**fields | {"paths": tuple(fields["paths"])})
            if not row_sources.is_tracked(repr(request)):
                yield request, was


if service.is_running():
    deferred.listener, deferred.ask_database = _report, functools.partial(host.call, "_query")
