"""Finds a recorded run's inputs again, and says whether they are what the run had.

`verify`, `rerun` and an export's `Replay.load` all find an input through `find`.
"""

from dataclasses import dataclass, replace
from pathlib import Path

from contextfields.identity.fingerprint import fingerprint
from contextfields.loaded import Loaded
from contextfields.options import Table
from contextfields.values import portable
from rlm.cluster.sources import load_input
from rlm.errors import InputError
from rlm.events import InputsAdded, StoredInput
from rlm.migrations import input_readings
from rlm.store.folder import SessionFolder
from rlm.support.files import identity_of
from rlm_kernels import pickles
from rlm_kernels.blobs import Blobs

NOT_GIVEN = object()
"""Stands for an input that the caller has not supplied, since None is a value."""


@dataclass(frozen=True)
class Reloaded:
    """An input that was loaded again, and compared with the run's.

    Attributes:
        change: How its values differ from the run's. It is empty if they do not.
        note: What else a reader should know of it.
        source: What it was read from, if that is on disk.
    """

    loaded: Loaded
    change: str = ""
    note: str = ""
    source: Path | Table | None = None


def find(stored: StoredInput, session_id: str | None) -> Path | Table | Loaded:
    """Finds an input that the caller has not supplied: its file, or else the session's copy of its value.

    `session_id` is None for an export that is being checked, which may use only the files beside it.
    """
    name = stored.name
    if stored.path and Path(stored.path).exists():
        return Table(**stored.table) if stored.table else Path(stored.path)
    if session_id is None:
        raise InputError(f"The input {name!r} is not in the export's folder. Give {name}=PATH.")
    if stored.path:
        raise InputError(f"{stored.path} is gone. If it has moved, give {name}=PATH.")
    return session_copy(stored, session_id, verify=True)


def reload(
    stored: StoredInput, session_id: str | None, given: object = NOT_GIVEN, *, for_dask: bool = False
) -> Reloaded:
    """Loads an input again, from `given` or from where `find` finds it, and compares it with the run's.

    A live database is not asked again, since the results of its queries are on record.
    """
    if stored.database:
        return Reloaded(recorded_database(stored))
    if given is not NOT_GIVEN:
        return _read(stored, given, for_dask=for_dask)
    found = find(stored, session_id)
    return _compared(stored, found) if isinstance(found, Loaded) else _read(stored, found, for_dask=for_dask)


def session_copy(stored: StoredInput, session_id: str, *, verify: bool) -> Loaded:
    """The value that the host sent to the kernel, which is kept as long as the session's variables are.

    With `verify`, the stored bytes are checked against their hashes.
    """
    require_hash(stored)
    try:
        folder = SessionFolder.find(session_id)
        own = stored if stored.parcel["stream"] else _in_journal(stored, folder)
        if not own.by_kernel:
            packed = pickles.unpack(own.parcel, Blobs(folder.kernel.inputs), verify=verify)
            return portable.unpack(own.name, packed)
    except Exception as error:
        raise InputError(
            f"The input {stored.name!r} was passed in memory, and session {session_id} has no copy of it "
            f"here ({error}). Supply it again."
        ) from error
    raise InputError(f"The input {stored.name!r} was loaded on a Jupyter Server. Supply a copy of it.")


def recorded_database(stored: StoredInput) -> Loaded:
    """A live database with the catalogue that the run saw."""
    from contextfields.values.live_database import LiveDatabase

    assert stored.database
    return Loaded(LiveDatabase(stored.name, stored.database["dialect"], stored.database["catalogue"]))


def require_hash(stored: StoredInput) -> None:
    """Refuses an input that has no hash. A kernel pickled it, so no host has seen it or may open it."""
    if not stored.content_hash:
        raise InputError(
            f"The input {stored.name!r} has no hash to check: it came from a parent agent, or was read "
            "on another machine."
        )


def _in_journal(exported: StoredInput, folder: SessionFolder) -> StoredInput:
    """The session's own record of an export's input, which says where its copy lies."""
    for event in folder.read().of(InputsAdded):
        for stored in event.inputs:
            if (stored.name, stored.content_hash) == (exported.name, exported.content_hash):
                return stored
    raise LookupError("it had no input of that name and hash")


def _read(stored: StoredInput, source: object, *, for_dask: bool) -> Reloaded:
    """Loads `source` and compares it with the run's input. A bare path gets the options that the run had."""
    if isinstance(source, Path) and stored.table:
        source = Table(**{**stored.table, "path": source})
    loaded = load_input(stored.name, source, for_dask=for_dask)
    reloaded = _compared(stored, loaded if for_dask else input_readings.named_as_then(stored, source, loaded))
    if reloaded.change:
        reloaded = _allowing_for_release(stored, source, reloaded, for_dask=for_dask)
    return replace(reloaded, source=source if isinstance(source, Path | Table) else None)


def _allowing_for_release(stored: StoredInput, source: object, now: Reloaded, *, for_dask: bool) -> Reloaded:
    """Turns a change into a note where its only cause is that an earlier release read the input."""
    if not for_dask and (joined := input_readings.joined_as_then(stored, source, now.loaded)):
        note = (
            f"The input {stored.name!r} is joined as it was in the run. This release keeps files apart that "
            "state different units, or that are no series unless a column names each row's file."
        )
        now = replace(_compared(stored, joined), note=note)
    if now.change and input_readings.differs_by_release_alone(stored, source, now.loaded):
        note = f"The input {stored.name!r} has the same bytes, and this release has corrected how it is read."
        return replace(now, change="", note=note)
    return now


def _compared(stored: StoredInput, loaded: Loaded) -> Reloaded:
    now, files = fingerprint(loaded), _file_changes(stored, loaded)
    if now.content == stored.content_hash:
        note = f"The input {stored.name!r} has the same values, though {files}." if files else ""
        return Reloaded(loaded, note=note)
    what = "its values differ" if now.schema == stored.schema_hash else "its columns or types differ"
    because = files and f" {files[0].upper()}{files[1:]}."
    return Reloaded(loaded, f"The input {stored.name!r} has changed: {what}.{because}")


def _file_changes(stored: StoredInput, loaded: Loaded) -> str:
    if not (stored.files and loaded.files):
        return ""
    was = {identity_of(file): file.path for file in (*stored.files, *stored.others)}
    now = {identity_of(file): file.path for file in input_readings.comparable_files(stored, loaded)}
    if new := [path for identity, path in now.items() if identity not in was]:
        is_added = was.keys() <= now.keys()
        return (
            f"{'the run did not have' if is_added else 'the run read other bytes than those of'} {_some(new)}"
        )
    gone = [path for identity, path in was.items() if identity not in now]
    return f"it lacks {_some(gone)}" if gone else ""


def _some(paths: list[str]) -> str:
    return paths[0] + (f" and {len(paths) - 1:,} more" if len(paths) > 1 else "")
