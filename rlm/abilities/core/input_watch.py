"""Warns when an input that is read at query time changes on disk, since its figures may then mix versions."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from rlm.abilities.ability import Ability
from rlm.events import Doubt, FilesLoaded, InputsAdded, Status, StepFinished, StoredInput, Warned
from rlm.support.threads import in_thread
from rlm.views.input_files import changed_files

_LOG_SUFFIXES = ("-wal", ".wal")
"""A commit to a database may reach only its write-ahead log."""


class InputWatch(Ability):
    async def after_step(self, step: StepFinished) -> None:
        for warning in await self._new_warnings() if step.report.reads else ():
            self.run.prompt.tell(warning)
            self.run.warn(warning, Doubt())

    async def finish(self, status: Status) -> None:
        for warning in await self._new_warnings():
            self.run.warn(warning)

    async def _new_warnings(self) -> list[str]:
        latest = {
            stored.name: (stored, added.time)
            for added in self.run.journal.of(InputsAdded)
            for stored in added.inputs
        }
        queried = {path for read in self.run.journal.of(FilesLoaded) for path in read.queried}
        lazy = [
            (part, loaded)
            for stored, loaded in latest.values()
            if not stored.by_kernel
            for part in _read_at_query_time(stored, queried)
        ]
        if not lazy:
            return []
        changed = await in_thread(
            lambda: [(part.name, next(_changes(part, time), None)) for part, time in lazy]
        )
        warnings = dict.fromkeys(
            f"{path} has changed or gone since it was loaded as `{name}`. It is read at query time, so "
            "figures from before and after may be mixed. Run again on a copy that stays as it is."
            for name, path in changed
            if path
        )
        known = {warned.text for warned in self.run.of(Warned)}
        return [warning for warning in warnings if warning not in known]


def _read_at_query_time(stored: StoredInput, queried: set[str]) -> Iterator[StoredInput]:
    """The input itself, and each of its files that a step has loaded lazily."""
    if stored.reads:
        yield stored
    for file in (*stored.files, *stored.others) if queried else ():
        if file.path in queried:
            yield stored.model_copy(update={"files": (file,), "reads": (file.path,)})


def _changes(stored: StoredInput, loaded: float) -> Iterator[str]:
    yield from changed_files(stored, unchanged_until=loaded)
    for suffix in _LOG_SUFFIXES:
        with contextlib.suppress(OSError):
            log = Path(stored.reads[0] + suffix).stat()
            if log.st_size and log.st_mtime > loaded:
                yield stored.reads[0]
