"""Adds inputs to an open session."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from contextfields.support.kinds import is_frame
from rlm import events as e
from rlm.cluster.sources import dask_frames
from rlm.context import wording
from rlm.context.withholding import withholding_of
from rlm.databases.address import Database
from rlm.engine.inputs.loader import InputLoader
from rlm.engine.resources import Resources
from rlm.engine.session_kernel import SessionKernel
from rlm.errors import InputError
from rlm.options.inputs import Inputs, Remote, check_names
from rlm.options.settings import Settings
from rlm.views import session_state
from rlm_kernels.errors import KernelError
from rlm_kernels.remote.address import JupyterServer

Meanwhile = Callable[[], Coroutine[Any, Any, None]]


async def add_inputs(
    resources: Resources, settings: Settings, inputs: Inputs | None, meanwhile: Meanwhile | None = None
) -> None:
    """Loads and journals inputs. The kernel binds them in the background, unless that could fail.

    `meanwhile` runs while the files are read, and nothing is added if it raises. Opening a model there
    saves time, and lets the summary be fitted to that model's window.
    """
    kernel = resources.kernel
    await _require_reachable(kernel, settings)
    if not (inputs := check_names(inputs, settings)):
        return await meanwhile() if meanwhile else None
    if any(map(is_frame, inputs.values())):
        kernel.expect_frame()
    loader = _loader_for(resources, settings, inputs)
    added = await _load(loader, meanwhile)
    summary, most = added.summary, resources.input_chars(settings)
    if len(summary) > most:
        summary = await loader.summary(most)
    if above := withholding_of(resources.journal).parent:
        summary = above.labels(summary)
    if again := inputs.keys() & session_state.stored_inputs(resources.journal).keys():
        summary = f"{summary}\n{wording.replaced(again)}"
    await resources.adapt_kernel(settings, added.inputs)
    if not loader.surely_loads:
        await _try_loading(kernel, added)
    for name, given in inputs.items():
        if isinstance(given, Database):
            resources.databases.add(name, given)
    resources.journal.append(added.model_copy(update={"summary": summary}))
    kernel.warm_up()
    return None


async def _load(loader: InputLoader, meanwhile: Meanwhile | None) -> e.InputsAdded:
    if meanwhile is None:
        return await loader.take()
    other = asyncio.create_task(meanwhile())
    try:
        added = await loader.take()
        await other
    finally:
        other.cancel()
        await asyncio.gather(other, return_exceptions=True)
    return added


async def _try_loading(kernel: SessionKernel, added: e.InputsAdded) -> None:
    await kernel.ready()
    try:
        await kernel.client.try_inputs({stored.name: stored.parcel for stored in added.inputs})
    except KernelError as error:
        raise InputError(str(error)) from error


async def _require_reachable(kernel: SessionKernel, settings: Settings) -> None:
    """Fails for a server or scheduler that does not answer, before any model call is paid for."""
    if _reaches_elsewhere(settings):
        try:
            await kernel.ready()
        except KernelError as error:
            raise InputError(str(error)) from None


def _reaches_elsewhere(settings: Settings) -> bool:
    return bool(settings.cluster) or isinstance(settings.kernel, JupyterServer)


def _loader_for(resources: Resources, settings: Settings, inputs: Inputs) -> InputLoader:
    lie_elsewhere = any(isinstance(value, Remote) or dask_frames(value) for value in inputs.values())
    if not (lie_elsewhere or _reaches_elsewhere(settings)):
        return InputLoader(inputs, settings, resources.folder.kernel.inputs)
    from rlm.engine.inputs.remote_loader import RemoteInputLoader

    return RemoteInputLoader(inputs, settings, resources)
