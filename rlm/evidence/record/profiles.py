"""The profiles of a run's inputs, by which a rerun tells how its data differs."""

import contextlib

from contextfields.identity.profiles import Profile, profile_of
from contextfields.loaded import Loaded
from rlm import events as e
from rlm.errors import InputError
from rlm.evidence.record import inputs
from rlm.views.input_files import changed_files


def of_input(stored: e.StoredInput, session_id: str | None) -> Profile | None:
    """The profile of an input, or None if its data can no longer be found.

    A large input has none stored, so it is made now: from the session's copy, or else from its file.
    """
    if stored.profile is not None:
        return stored.profile
    loaded = inputs.recorded_database(stored) if stored.database else _copy(stored, session_id)
    return profile_of(loaded) if loaded else of_its_file(stored)


def in_full(stored: e.StoredInput, session_id: str | None) -> Profile | None:
    """The profile of an input, for which a lazy table is read through if its files are as they were."""
    if stored.reads and not any(changed_files(stored)) and (loaded := _copy(stored, session_id)):
        return profile_of(loaded, scan=True)
    return of_input(stored, session_id)


def of_its_file(stored: e.StoredInput) -> Profile | None:
    """The profile of an input's file as it is read today, or None if the file has changed or gone."""
    with contextlib.suppress(InputError):
        if stored.path and not (again := inputs.reload(stored, None)).change:
            return profile_of(again.loaded)
    return None


def _copy(stored: e.StoredInput, session_id: str | None) -> Loaded | None:
    with contextlib.suppress(InputError):  # Its variables have expired, or its files have gone.
        return inputs.session_copy(stored, session_id, verify=False) if session_id else None
    return None
