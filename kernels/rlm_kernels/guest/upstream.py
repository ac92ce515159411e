"""Every use of ipykernel and IPython beyond their documented surface."""

import asyncio
import contextlib
import contextvars
import functools
import signal
import sys
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from rlm_kernels.guest import context_settings

T = TypeVar("T")

Handler = Callable[[Any, Any, dict[str, Any]], Awaitable[None]]


def create_app(connection_file: str) -> Any:
    # The debugger would add a third to the start-up time, and cannot work without a network.
    sys.modules["debugpy"] = None  # type: ignore[assignment]
    from ipykernel.kernelapp import IPKernelApp
    from traitlets.config import Config

    config = Config()
    config.HistoryManager.enabled = False  # It would store every cell, readable by others.
    config.InteractiveShell.cache_size = 0  # `Out` and `_` keep large values alive.
    config.IPKernelApp.capture_fd_output = False  # Ours is drained when a step ends; theirs races.
    config.IPCompleter.use_jedi = False  # It takes seconds on large frames, while the agent waits.
    app = IPKernelApp.instance(config=config, connection_file=connection_file)
    app.initialize([])
    del sys.modules["debugpy"]
    return app


def divert_streams(claim: Callable[[str], bool]) -> Callable[[str], object]:
    """Offer all text to `claim` first. Returns a way to write past it, to attached notebooks.

    The patch is on the class, because IPython undoes one on the instance.
    """
    from ipykernel.iostream import OutStream

    write: Callable[[Any, str], int | None] = OutStream.write
    flush: Callable[[Any], None] = OutStream.flush
    unsent = set()

    def broadcast(stream: Any, text: str) -> int | None:
        unsent.add(stream)
        return write(stream, text)

    def diverted_write(stream: Any, text: str) -> int | None:
        return len(text) if isinstance(text, str) and claim(text) else broadcast(stream, text)

    def flush_if_needed(stream: Any) -> None:
        if stream in unsent:  # A flush waits for another thread, even with nothing to send.
            unsent.discard(stream)
            flush(stream)

    OutStream.write, OutStream.flush = diverted_write, flush_if_needed  # type: ignore[method-assign,assignment]
    return functools.partial(broadcast, sys.stdout)


def serve(kernel: Any, message_type: str, handler: Handler) -> Handler | None:
    """Handle a shell message, in turn with all others. Returns the handler that it replaces."""
    previous: Handler | None = kernel.shell_handlers.get(message_type)
    kernel.shell_handlers[message_type] = handler
    return previous


def serve_control(kernel: Any, message_type: str, handler: Handler) -> None:
    """Handle a control message, on a thread of its own."""
    kernel.control_handlers[message_type] = handler


def on_input(kernel: Any, notice: Callable[[], None]) -> None:
    """Call `notice` whenever a cell asks its front end for a line."""
    request = kernel._input_request

    def noticed(*args: Any, **kwargs: Any) -> Any:
        notice()
        return request(*args, **kwargs)

    kernel._input_request = noticed


def last_error(shell: Any) -> BaseException | None:
    return getattr(shell.last_execution_result, "error_in_exec", None)


def make_exit_detach(shell: Any) -> None:
    payload = {"source": "ask_exit", "keepkernel": True}
    shell.ask_exit = lambda: shell.payload_manager.write_payload(payload)


def release_leftovers(shell: Any) -> None:
    """IPython holds on to a cell's printed text and its traceback, with all that they refer to."""
    shell.history_manager.outputs.clear()
    shell.InteractiveTB.tb = None
    for name in ("last_exc", "last_value", "last_traceback"):
        with contextlib.suppress(AttributeError):
            delattr(sys, name)


async def outside_loop(function: Callable[[], T]) -> T:
    """Call `function` on the main thread as a script would be: with no event loop running.

    It can then use `asyncio.run`, and an interrupt reaches it even while it awaits.
    """
    loop = asyncio.get_running_loop()
    done: asyncio.Future[T] = loop.create_future()

    def call() -> None:
        asyncio._set_running_loop(None)
        try:
            done.set_result(function())
        except Exception as error:
            done.set_exception(error)
        finally:
            asyncio.set_event_loop(loop)
            asyncio._set_running_loop(loop)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Only a step's own code may be interrupted.
    context = contextvars.copy_context()
    loop.call_soon(call, context=context)
    try:
        return await done
    finally:
        context_settings.adopt(context)  # ipykernel handles every message in one context, so cells share it.
