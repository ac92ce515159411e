"""Loads the caller's inputs, writes them for the kernel, and summarises them."""

import asyncio
import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from contextfields import large_tables, migrations
from contextfields.identity import profiles
from contextfields.identity.fingerprint import fingerprint
from contextfields.loading import READING, Loaded
from contextfields.options import Table
from contextfields.summary.inputs import summarize
from contextfields.support.shape import is_tabular, length, shape
from contextfields.values import portable
from rlm import events as e
from rlm.cluster.sources import load_input
from rlm.context.prompt import INPUT_CHARS
from rlm.databases.address import Database
from rlm.errors import InputError, StoreError
from rlm.options.inputs import path_of
from rlm.options.settings import Settings
from rlm.presentation.amounts import scales_in
from rlm.presentation.jsonable import as_json
from rlm.support.threads import in_thread
from rlm_kernels import pickles
from rlm_kernels.blobs import Blobs


class InputLoader:
    """Loads one batch of inputs.

    It summarises them and writes them for the kernel side by side, in threads.
    """

    def __init__(self, inputs: Mapping[str, object], settings: Settings, folder: Path) -> None:
        self._settings, self._blobs = settings, Blobs(folder)
        self._for_released_steps = {
            name: given.source for name, given in inputs.items() if type(given) is migrations.ForReleasedSteps
        }
        self._given = {**inputs, **self._for_released_steps}
        self._readings: dict[str, int] = {}
        self._loaded: dict[str, Loaded] = {}

    async def take(self) -> e.InputsAdded:
        self._loaded = await in_thread(self._load_all)
        storing = in_thread(lambda: tuple(map(self._store, self._loaded)))
        stored, summary = await asyncio.gather(storing, self.summary(INPUT_CHARS), return_exceptions=True)
        if isinstance(stored, BaseException):
            raise stored
        if isinstance(summary, BaseException):
            raise summary
        return e.InputsAdded(inputs=stored, summary=summary)

    def _load_all(self) -> dict[str, Loaded]:
        large_tables.owners_folder.set(self._blobs.folder)  # Only for this thread.
        loaded = {name: load_input(name, value) for name, value in self._given.items()}
        for name, source in self._for_released_steps.items():
            if (renamed := migrations.with_released_names(source, loaded[name])) is not loaded[name]:
                loaded[name], self._readings[name] = renamed, migrations.RELEASED_READING
        return loaded

    async def summary(self, chars: int) -> str:
        fields = {
            name: policy for name, policy in self._settings.context_fields.items() if name in self._loaded
        }
        return await in_thread(
            summarize, self._loaded, fields, auto_upgrade=self._settings.auto_upgrade, budget=chars
        )

    @property
    def surely_loads(self) -> bool:
        """Whether the kernel is sure to load these inputs. Unpickling the caller's own classes may fail."""
        plain = ("str", "int", "float", "bool", "bytes", "NoneType", "DataFrame", "Database")
        return all(path_of(value) or type(value).__name__ in plain for value in self._given.values())

    def _profile(self, loaded: Loaded) -> profiles.Profile:
        shows = all(policy.samples for policy in self._settings.context_fields.values())
        return profiles.profile_of(loaded) if shows else profiles.without_values(profiles.profile_of(loaded))

    def _store(self, name: str) -> e.StoredInput:
        given, loaded = self._given[name], self._loaded[name]
        try:
            parcel = pickles.send(portable.pack(loaded), self._blobs)
        except OSError as error:
            raise StoreError(
                f"The input {name!r} cannot be stored in {self._blobs.folder}: {error}"
            ) from error
        except Exception as error:
            raise InputError(f"The input {name!r} cannot be sent to the kernel: {error}") from error
        hashes, path = fingerprint(loaded), path_of(given)
        return e.StoredInput(
            name=name,
            parcel=parcel,
            shape=shape(loaded.value),
            tabular=is_tabular(loaded.value),
            length=length(loaded.value),
            path=str(path) if path else None,
            table=as_json(dataclasses.replace(given, path=path or "")) if isinstance(given, Table) else None,
            files=tuple(e.InputFile(**vars(file)) for file in loaded.files),
            others=tuple(e.InputFile(**vars(file)) for file in loaded.others),
            reads=loaded.reads,
            reading=self._readings.get(name, READING),
            notes=loaded.notes,
            warnings=loaded.warnings,
            schema_hash=hashes.schema,
            content_hash=hashes.content,
            profile=self._profile(loaded)
            if profiles.is_quick(loaded) and not isinstance(given, Database)
            else None,
            scales=tuple(scales_in(loaded.value)),
            database=_catalogue(loaded.value) if isinstance(given, Database) else None,
        )


def _catalogue(database: Any) -> dict[str, Any]:
    return {"dialect": database.dialect, "catalogue": database.catalogue}
