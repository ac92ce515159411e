"""The files of an input: where they are, and whether they are still as the journal has them."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from contextfields.query.sqlite_wal import changed_at, committed_sha256
from rlm import events as e
from rlm.views.artifacts import digest
from rlm_kernels.containment.input_files import InputFiles


def changed_files(stored: e.StoredInput, unchanged_until: float = 0) -> Iterator[str]:
    """Files of an input that are no longer as they were when it was loaded."""
    for file in stored.files:
        try:
            now = Path(file.path).stat()
            same = (now.st_size, changed_at(Path(file.path))) == (file.size, file.mtime_ns)
            # A time that was set back shows in ctime.
            settled = now.st_ctime_ns == file.mtime_ns or now.st_ctime <= unchanged_until
            if file.sha256 is not None and not (same and settled):
                same = digest(Path(file.path)) == file.sha256 or committed_sha256(file.path) == file.sha256
        except OSError:
            same = False
        if not same:
            yield file.path


def readable(inputs: Iterable[e.StoredInput]) -> InputFiles:
    """What a sandbox must hold for `files` and for queries."""
    return InputFiles.union(
        InputFiles.as_loaded(
            stored.path, (file.path for file in (*stored.files, *stored.others)), stored.reads
        )
        for stored in inputs
    )
