"""Gets a run's inputs again, and says whether they are what the run had."""

from dataclasses import dataclass, replace
from pathlib import Path

from contextfields import migrations
from contextfields.identity.fingerprint import fingerprint
from contextfields.loaded import Loaded, SourceFile
from contextfields.loading import READING
from contextfields.options import Table, given_options
from contextfields.values import portable
from rlm.cluster.sources import load_input
from rlm.errors import InputError
from rlm.events import InputFile, StoredInput
from rlm.store.folder import SessionFolder
from rlm_kernels import pickles
from rlm_kernels.blobs import Blobs


@dataclass(frozen=True)
class Reloaded:
    loaded: Loaded
    change: str = ""
    """How its values differ from the run's."""
    note: str = ""
    source: Path | Table | None = None


def source_of(stored: StoredInput) -> Path | Table | None:
    """None for a value that was passed in memory."""
    if stored.table:
        return Table(**stored.table)
    return Path(stored.path) if stored.path else None


def reload(stored: StoredInput, given: object, *, for_dask: bool = False) -> Reloaded:
    """A bare path is read with the options that the run had."""
    if isinstance(given, Path) and stored.table:
        given = Table(**{**stored.table, "path": given})
    loaded = load_input(stored.name, given, for_dask=for_dask)
    is_released = stored.reading <= migrations.RELEASED_READING and not for_dask
    if is_released:
        loaded = migrations.with_released_names(given, loaded)
    reloaded = _judged(stored, loaded)
    if reloaded.change and is_released and (joined := migrations.joined_as_released(given, loaded)):
        note = (
            f"The input {stored.name!r} is joined as it was in the run. This release keeps files apart that "
            "state different units, or that are no series unless a column names each row's file."
        )
        loaded, reloaded = joined, replace(_judged(stored, joined), note=note)
    reloaded = replace(reloaded, source=given if isinstance(given, Path | Table) else None)
    if reloaded.change and stored.reading < READING and _is_as_then(stored, given, loaded):
        note = f"The input {stored.name!r} has the same bytes, and this release has corrected how it is read."
        return replace(reloaded, change="", note=note)
    return reloaded


def _is_as_then(stored: StoredInput, given: object, loaded: Loaded) -> bool:
    """The same options and files. The first release kept no record of a folder's files but its tables."""
    then = given_options(Table(**stored.table)) if stored.table else None
    if then != (given_options(given) if isinstance(given, Table) else None) or not stored.files:
        return False
    was = {_identity(file) for file in stored.files}
    added = [file for file in loaded.files if _identity(file) not in was]
    now = {_identity(file) for file in (*loaded.files, *loaded.others)}
    kinds = {Path(file.path).suffix for file in stored.files}
    return was <= now and all(_was_left_out(Path(file.path), kinds) for file in added)


def _was_left_out(file: Path, kinds: set[str]) -> bool:
    return file.suffix not in kinds and not migrations.was_listed_as_table(file)


def _identity(file: InputFile | SourceFile) -> tuple[object, int]:
    return file.sha256 or file.mtime_ns, file.size


def stored_copy(session_id: str, stored: StoredInput) -> Reloaded:
    """The value as the host handed it over, while the session keeps its variables."""
    require_hash(stored)
    if stored.by_kernel:
        raise InputError(f"The input {stored.name!r} was loaded on a Jupyter Server. Supply a copy of it.")
    try:
        blobs = Blobs(SessionFolder.find(session_id).kernel.inputs)
        packed = pickles.unpack(stored.parcel, blobs, verify=True)
        return _judged(stored, portable.unpack(stored.name, packed))
    except Exception as error:
        raise InputError(
            f"The input {stored.name!r} was passed in memory, and session {session_id} has no copy of it "
            f"here ({error}). Supply it again."
        ) from error


def recorded_database(stored: StoredInput) -> Reloaded:
    """It is not asked again: the results of its queries are recorded."""
    from contextfields.values.live_database import LiveDatabase

    assert stored.database
    return Reloaded(
        Loaded(LiveDatabase(stored.name, stored.database["dialect"], stored.database["catalogue"]))
    )


def require_hash(stored: StoredInput) -> None:
    """One without was pickled by a kernel, so no host has seen it or may open it."""
    if not stored.content_hash:
        raise InputError(
            f"The input {stored.name!r} has no hash to check: it came from a parent agent, or was read "
            "on another machine."
        )


def _judged(stored: StoredInput, loaded: Loaded) -> Reloaded:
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
    was = {_identity(file): file.path for file in (*stored.files, *stored.others)}
    now = {_identity(file): file.path for file in (*loaded.files, *loaded.others * (stored.reading > 1))}
    if new := [path for identity, path in now.items() if identity not in was]:
        is_added = was.keys() <= now.keys()
        return (
            f"{'the run did not have' if is_added else 'the run read other bytes than those of'} {_some(new)}"
        )
    gone = [path for identity, path in was.items() if identity not in now]
    return f"it lacks {_some(gone)}" if gone else ""


def _some(paths: list[str]) -> str:
    return paths[0] + (f" and {len(paths) - 1:,} more" if len(paths) > 1 else "")
