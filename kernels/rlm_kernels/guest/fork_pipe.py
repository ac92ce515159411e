"""Moves the channel for a forked process's displays from TCP, which a sandbox may lack, to a Unix socket.

This goes beyond ipykernel's documented surface.
"""

import os
from pathlib import Path
from typing import Any

_SEND_MILLISECONDS = 3000


def listen_at(path: Path) -> None:
    """Has the channel listen on a Unix socket at `path`. Call it before the kernel's application is made."""
    import zmq
    from ipykernel.iostream import IOPubThread
    from zmq.eventloop.zmqstream import ZMQStream

    address = f"ipc://{path}"

    def listen(thread: Any) -> None:
        thread._pipe_uuid = os.urandom(16)
        receiver = thread.socket.context.socket(zmq.PULL)
        receiver.linger = 0
        receiver.bind(address)
        thread._pipe_in = ZMQStream(receiver, thread.io_loop)
        thread._pipe_in.on_recv(thread._handle_pipe_msg)

    def connect(thread: Any) -> tuple[Any, Any]:
        context = zmq.Context()  # The parent's does not survive a fork.
        sender = context.socket(zmq.PUSH)
        sender.linger = _SEND_MILLISECONDS
        sender.connect(address)
        return context, sender

    IOPubThread._setup_pipe_in, IOPubThread._setup_pipe_out = listen, connect  # type: ignore[method-assign]
