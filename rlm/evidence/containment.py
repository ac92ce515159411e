"""Chooses the sandbox in which `verify` and `rerun` run recorded steps."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from rlm.errors import InputError, SandboxUnavailable
from rlm.events import SessionStarted
from rlm.options import opting_out
from rlm_kernels.sandbox import Sandbox, obstacle, unredirected

_NOT_DATA = ("proc", "dev", "sys", "run", "etc")
"""The system's folders, of which every sandbox already gets what it needs."""
_WITHHELD = "Here the steps could not write outside their folder or use the network; --same-access lets them."


@dataclass(frozen=True)
class Containment:
    sandbox: Sandbox | None
    withheld: str = ""
    """What to say if the steps fail."""
    warning: str = ""


def containment_for_export(sandbox: str) -> Containment:
    """The sandbox for an export's steps, which grants nothing, whatever their run had."""
    if sandbox not in ("required", "off"):
        raise InputError(f"sandbox must be 'required' or 'off', not {sandbox!r}.")
    if sandbox == "off":
        return Containment(None, warning="The export's code ran without a sandbox, as you asked.")
    if why := obstacle():
        raise SandboxUnavailable(
            f"An export's code runs only in a sandbox, but {why}. If you have read the code and trust it, "
            f"pass --sandbox off (sandbox='off'). {opting_out.VARIABLE} does not apply to an export."
        )
    return Containment(Sandbox(), "An export's steps can read only their inputs, and reach no network.")


def containment_for(started: SessionStarted, *, same_access: bool) -> Containment:
    """The sandbox for a stored session's steps.

    A step may act on the world by itself, where no journal can stand in, so by default it may only read.
    """
    had, was_remote = started.sandbox, isinstance(started.settings.get("kernel"), dict)
    why = obstacle()
    if why and (had or was_remote):
        raise SandboxUnavailable(
            f"These steps never had free run of this machine, so they need a sandbox, but {why}."
        )
    if was_remote:
        return Containment(Sandbox(), "They first ran on a Jupyter Server, and may need its files.")
    if had:
        read, write = (_existing(unredirected(had[kind], had["write"])) for kind in ("read", "write"))
        if same_access or not (write or had["network"]):
            return Containment(Sandbox(read=read, write=write, network=had["network"]))
        return Containment(Sandbox(read=[*read, *write]), _WITHHELD)
    if why and not (
        same_access or started.settings["sandbox"] == "off" or opting_out.is_off_in_environment()
    ):
        raise SandboxUnavailable(
            f"The model's code runs only in a sandbox, but {why}. To run these steps with your own access to "
            f"files and the network, as they first ran, set {opting_out.VARIABLE}=off.",
            can_opt_out=True,
        )
    if same_access or why:
        return Containment(None, warning="The steps ran without a sandbox, as they had the first time.")
    everything = (path for path in Path("/").iterdir() if path.name not in _NOT_DATA)
    return Containment(Sandbox(read=_existing(everything)), _WITHHELD)


def _existing(paths: Iterable[str | Path]) -> list[str]:
    """The paths that still exist. One that has gone is no error, since the steps may not have needed it."""
    found = []
    for path in paths:
        with contextlib.suppress(OSError):
            found.append(str(Path(path).resolve(strict=True)))
    return found
