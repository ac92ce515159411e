"""Starts a command under Landlock: `python -m rlm_kernels.containment.confine PLAN COMMAND...`.

Inside bubblewrap, this process becomes the command. Otherwise the command is a child, which also has a
system-call filter. This process then stays beside it as its broker, and ends its descendants when it ends.
"""

import contextlib
import json
import os
import resource
import select
import signal
import socket
import struct
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, NoReturn

from rlm_kernels import linux
from rlm_kernels.containment import landlock, seccomp, syscall_rules
from rlm_kernels.containment.broker import Broker
from rlm_kernels.containment.landlock import Rule

_RETRY_SECONDS = 0.01


class Plan(NamedTuple):
    """What the host has decided that the confined process may do.

    Attributes:
        abi: The version of Landlock's interface to use.
        filtered: Whether the command also gets the system-call filter, and a broker.
        writable: The real paths below which the broker lets it change modes and times, and use sockets.
        around_python: The real paths of the folders that hold parts of the Python environment.
    """

    abi: int
    rules: list[Rule]
    filtered: bool = False
    writable: Sequence[str] = ()
    around_python: Sequence[str] = ()
    network: bool = False


def main() -> NoReturn:
    plan_file, *command = sys.argv[1:]
    plan = Plan(*json.loads(Path(plan_file).read_bytes()))
    plan = plan._replace(rules=[Rule(*rule) for rule in plan.rules])
    if plan.filtered:
        sys.exit(_run_filtered(plan, command))
    landlock.restrict(plan.rules, landlock.EVERYTHING, plan.abi)
    os.execv(command[0], command)


def _run_filtered(plan: Plan, command: list[str]) -> int:
    """Runs the command under the filter, and returns its exit code, with a signal reported as a
    shell does.
    """
    linux.adopt_orphans()
    linux.drop_capabilities()
    # The broker makes sockets for the command, so Landlock holds it to the same places.
    own = [Rule("/", landlock.MOVE), *(Rule(path, landlock.MAKE_SOCKET) for path in plan.writable)]
    landlock.restrict(own, landlock.MAKE_SOCKET | landlock.MOVE, plan.abi)
    ours, theirs = socket.socketpair()
    if (child := os.fork()) == 0:
        _become(command, plan, theirs)
    try:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
        linux.die_with_parent(signal.SIGTERM)
        theirs.close()
        descriptors = socket.recv_fds(ours, 1, 1)[1]
        code = _serve(descriptors[0], plan, child) if descriptors else 1
        return 128 - code if code < 0 else code
    finally:
        linux.end_descendants()


def _become(command: list[str], plan: Plan, broker: socket.socket) -> NoReturn:
    os.setsid()  # So that its process groups hold no process from outside.
    linux.die_with_parent()
    landlock.restrict([*plan.rules, *_search_path_rules(plan)], landlock.EVERYTHING, plan.abi)
    listener = seccomp.install(syscall_rules.rules(network=plan.network))
    # Nothing here may open a file, which needs the broker's answer, until the broker has the listener.
    broker.sendmsg([b"."], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", listener))])
    os.close(listener)
    os.execv(command[0], command)


def _search_path_rules(plan: Plan) -> list[Rule]:
    """Rules that let Python list the folders on its search path.

    Python finds a package by listing the folder around it, as in the checkout of an editable install.
    """
    return [Rule(entry, landlock.LIST) for entry in sys.path if os.path.realpath(entry) in plan.around_python]


def _serve(listener: int, plan: Plan, child: int) -> int:
    """Answer system calls until the child ends."""
    with contextlib.suppress(ValueError):  # Each named semaphore holds a descriptor.
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 65_536), most))
    seccomp.switch_directly(listener)
    broker = Broker(plan.writable)
    signals, wake = os.pipe2(os.O_NONBLOCK)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.siginterrupt(signal.SIGCHLD, False)
    events = select.poll()
    events.register(signals, select.POLLIN)
    events.register(listener, select.POLLIN)
    while True:
        ended, status = os.waitpid(-1, os.WNOHANG)
        if ended == child:
            return os.waitstatus_to_exitcode(status)
        if ended:
            continue
        for source, event in events.poll(_RETRY_SECONDS * 1000 if broker.waiting else None):
            if source == signals:
                os.read(signals, 4096)
            elif event & select.POLLIN and (call := seccomp.Call.receive(listener)):
                broker.waiting.append(call)
        broker.answer_waiting()


if __name__ == "__main__":
    main()
