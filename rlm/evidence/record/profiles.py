"""The profiles of a run's inputs."""

import contextlib

from contextfields.identity.profiles import Profile, profile_of, without_values
from contextfields.loaded import Loaded
from contextfields.values import portable
from rlm import events as e
from rlm.errors import InputError
from rlm.evidence.record import inputs
from rlm.store.folder import SessionFolder
from rlm.views.code.cells import RunCells
from rlm.views.input_files import changed_files
from rlm_kernels import pickles
from rlm_kernels.blobs import Blobs


def of_input(stored: e.StoredInput, session_id: str | None) -> Profile | None:
    """A large one's is made now: from the session's copy, or else from its file if that has not changed."""
    if stored.profile is not None:
        return stored.profile
    loaded = inputs.recorded_database(stored).loaded if stored.database else _copy(stored, session_id)
    return profile_of(loaded) if loaded else of_its_file(stored)


def in_full(stored: e.StoredInput, session_id: str | None) -> Profile | None:
    """As `of_input`, but a lazy table is read through, if its files are still as they were."""
    if stored.reads and not any(changed_files(stored)) and (loaded := _copy(stored, session_id)):
        return profile_of(loaded, scan=True)
    return of_input(stored, session_id)


def of_its_file(stored: e.StoredInput) -> Profile | None:
    """None if that has changed or gone."""
    with contextlib.suppress(InputError):
        if stored.path and not (again := inputs.reload(stored, inputs.source_of(stored))).change:
            return profile_of(again.loaded)
    return None


def for_export(work: RunCells) -> dict[str, Profile]:
    """With no values, if the run hid any from the model."""
    fields = work.events.of(e.SessionStarted)[0].settings.get("context_fields") or {}
    shows = all(policy["samples"] for policy in fields.values())
    found = {one.name: of_input(one, work.events.session_id) for one in work.inputs if not one.database}
    return {name: one if shows else without_values(one) for name, one in found.items() if one}


def _copy(stored: e.StoredInput, session_id: str | None) -> Loaded | None:
    if session_id and stored.content_hash and not stored.by_kernel:
        with contextlib.suppress(Exception):  # Its variables have expired, or its files have gone.
            blobs = Blobs(SessionFolder.find(session_id).kernel.inputs)
            return portable.unpack(stored.name, pickles.unpack(stored.parcel, blobs, verify=False))
    return None
