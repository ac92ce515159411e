"""The kernel's connection to a Dask scheduler."""

from __future__ import annotations

import functools
import importlib
import logging
import socket
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from typing import Any
from urllib.parse import urlsplit

import contextfields
from rlm.guest.cluster_decimals import lend_decimals
from rlm_kernels.errors import KernelError
from rlm_kernels.guest import service, stopping

CONNECT_SECONDS = 5
_MARK = "rlm_client"
"""The annotation by which a worker knows our tasks from other people's."""

_client: Any = None
_before_step: set[object] = set()


def connect(address: str) -> None:
    global _client
    if _client is not None:  # A kernel that was kept alive.
        return
    try:
        # Dask would retry a refused connection until its timeout, and it takes seconds to import.
        parts = urlsplit(address)
        socket.create_connection((parts.hostname, parts.port), CONNECT_SECONDS).close()
        _client = _new_client(address)
    except ImportError as error:
        raise KernelError(
            f"cluster= needs Dask in the kernel ({error}). Install 'rlm-jupyter[dask]'."
        ) from None
    except Exception as error:
        raise KernelError(f"The Dask scheduler at {address} cannot be reached: {error}") from None
    require_alike(_client.get_versions(), address)
    lend_decimals(_client)
    service.current().namespace.values[stopping.CHECK] = _KernelOnly(stopping.check)


def prepare() -> None:
    """Make Dask's frames behave as pandas' do."""
    import dask

    dask.config.set({"dataframe.convert-string": False})  # It changes what a null string compares to.
    allow_decimals()
    register_summaries()


def allow_decimals() -> None:
    importlib.import_module("contextfields.decimals.for_dask")


def begin_step() -> None:
    global _before_step
    _before_step = set(_client.futures)


def cancel_step() -> None:
    """Cancels the step's work on the cluster.

    An interrupted `compute` lets go of its work by itself. `persist` and `submit` do not.
    """
    import distributed

    begun = [key for key, state in list(_client.futures.items()) if state.status in ("pending", "lost")]
    _client.cancel([distributed.Future(key, _client) for key in begun if key not in _before_step])
    _client.run(_stopper(_client.id), on_error="ignore")


def require_readable(paths: Iterable[str]) -> None:
    """Raises unless the workers can read an input's files, which they open themselves."""
    if _client is None or not (wanted := list(paths)):
        return

    def unseen() -> list[str]:
        import os

        return [path for path in wanted if not os.access(path, os.R_OK)]

    for worker, missing in _client.run(unseen, on_error="ignore").items():
        if missing:
            raise KernelError(
                f"The Dask worker {worker} cannot read {missing[0]}. Workers need the input's files under "
                "the same path. A text table is read from a typed copy: set CONTEXTFIELDS_CACHE to a folder "
                "that they share."
            )


def _new_client(address: str) -> Any:
    import distributed

    class Client(distributed.Client):  # type: ignore[misc]
        get, compute, persist = map(_marked, ("get", "compute", "persist"))
        submit, map = _marked("submit"), _marked("map")

    prepare()
    logging.getLogger("distributed").setLevel(logging.ERROR)  # It would be read as a step's output.
    made: Future[Any] = Future()

    def make() -> None:
        try:
            made.set_result(Client(address, timeout=CONNECT_SECONDS))
        except Exception as error:
            made.set_exception(error)

    # Dask's own timeout does not cover its handshake, which never ends if another kind of server listens.
    threading.Thread(target=make, daemon=True).start()
    if not wait([made], 2 * CONNECT_SECONDS).done:
        raise TimeoutError("what listens there does not answer as one. Is it the dashboard's port?")
    return made.result()


def _marked(name: str) -> Callable[..., Any]:
    import dask
    import distributed

    method = getattr(distributed.Client, name)

    @functools.wraps(method)
    def marked(client: Any, *args: Any, **kwargs: Any) -> Any:
        with dask.annotate(**{_MARK: client.id}):
            return method(client, *args, **kwargs)

    return marked


def _stopper(client: str) -> Callable[..., Any]:
    """A function that stops our running tasks on a worker.

    Dask forgets a cancelled task but lets it run on, so an endless one would hold its thread for good.
    """
    mark = _MARK

    async def stop(dask_worker: Any) -> None:  # Nested, so that it travels by value.
        import asyncio
        import ctypes

        await asyncio.sleep(0.3)  # For the scheduler's word to arrive.
        with dask_worker.active_threads_lock:
            for thread, key in dask_worker.active_threads.items():
                task = dask_worker.state.tasks.get(key)
                if task and task.state == "cancelled" and (task.annotations or {}).get(mark) == client:
                    error = ctypes.py_object(InterruptedError)
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), error)

    return stop


def require_alike(found: dict[str, Any], address: str) -> None:
    """Raises unless the cluster's versions match ours, since graphs are pickles and hold bytecode."""

    def essentials(side: dict[str, Any]) -> dict[str, str]:
        parts = {"python": 2, "dask": 3, "distributed": 3, "pandas": 2}
        return {name: ".".join(str(side["packages"].get(name)).split(".")[:n]) for name, n in parts.items()}

    ours = essentials(found["client"])
    for who, side in {"the scheduler": found["scheduler"], **found["workers"]}.items():
        theirs = essentials(side)
        if differing := [
            f"{name} {theirs[name]} (here {ours[name]})" for name in ours if theirs[name] != ours[name]
        ]:
            raise KernelError(
                f"The Dask cluster at {address} has other versions: {who} has {', '.join(differing)}."
            )


class _KernelOnly(functools.partial[None]):
    """Stands in for our stop check on a worker, which may lack our package. There it does nothing."""

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial, (int,)


def register_summaries() -> None:
    for kind in ("DataFrame", "Series"):
        contextfields.register_summary(f"dask.dataframe.{kind}", _summarise_dask)


def _summarise_dask(frame: Any, *, samples: bool) -> str:
    from rlm.cluster.summary import summarise

    allow_decimals()
    return summarise(frame, samples=samples)
