"""Adds inputs to an open session."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from contextfields.support.kinds import is_frame
from rlm import events as e
from rlm.cluster.sources import dask_frames
from rlm.context import wording
from rlm.databases.address import Database
from rlm.engine.inputs import InputLoader
from rlm.errors import InputError
from rlm.options.inputs import Inputs, Remote, check_names
from rlm.views import session_state
from rlm_kernels.errors import KernelError
from rlm_kernels.remote.address import JupyterServer

if TYPE_CHECKING:
    from rlm.engine.open_session import OpenSession


async def add_inputs(session: OpenSession, inputs: Inputs | None) -> None:
    """The kernel binds them in the background, unless that could fail."""
    await _require_reachable(session)
    if not (inputs := check_names(inputs, session.settings)):
        return
    if any(map(is_frame, inputs.values())):
        session.kernel.expect_frame()
    loader = _loader_for(session, inputs)
    opening = asyncio.create_task(session.open_models())
    try:
        added = await loader.take()
        await opening
    finally:
        opening.cancel()
        await asyncio.gather(opening, return_exceptions=True)
    if len(added.summary) > session.prompt.input_chars:
        added = added.model_copy(update={"summary": await loader.summary(session.prompt.input_chars)})
    if session.parent:
        added = added.model_copy(update={"summary": session.parent.withholding.labels(added.summary)})
    if again := inputs.keys() & session_state.stored_inputs(session.journal).keys():
        added = added.model_copy(update={"summary": f"{added.summary}\n{wording.replaced(again)}"})
    await session.adapt_kernel(session.run.settings, added.inputs)
    if not loader.surely_loads:
        await _try_loading(session, added)
    for name, given in inputs.items():
        if isinstance(given, Database):
            session.databases.add(name, given)
    session.journal.append(added)
    session.kernel.warm_up()


async def _try_loading(session: OpenSession, added: e.InputsAdded) -> None:
    await session.kernel.ready()
    try:
        await session.kernel.client.try_inputs({one.name: one.parcel for one in added.inputs})
    except KernelError as error:
        raise InputError(str(error)) from error


async def _require_reachable(session: OpenSession) -> None:
    """A server or scheduler that will not serve must show before any model call is paid for."""
    if session.settings.cluster or isinstance(session.settings.kernel, JupyterServer):
        try:
            await session.kernel.ready()
        except KernelError as error:
            raise InputError(str(error)) from None


def _loader_for(session: OpenSession, inputs: Inputs) -> InputLoader:
    settings = session.settings
    elsewhere = any(isinstance(value, Remote) or dask_frames(value) for value in inputs.values())
    if not (elsewhere or settings.cluster or isinstance(settings.kernel, JupyterServer)):
        return InputLoader(inputs, settings, session.folder.kernel.inputs)
    from rlm.engine.remote_inputs import RemoteInputLoader

    return RemoteInputLoader(inputs, session)
