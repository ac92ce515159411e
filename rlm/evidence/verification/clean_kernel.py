"""A kernel for a re-run: empty, outside the store, and with no more access than the recorded one had."""

import contextlib
import shutil
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from contextfields.loaded import Loaded
from rlm.errors import InputError, SandboxUnavailable
from rlm.events import SessionStarted
from rlm.options import opting_out
from rlm.store.folder import home
from rlm_kernels.blobs import Blobs
from rlm_kernels.containment.input_files import InputFiles
from rlm_kernels.kernel import HostCall, Kernel
from rlm_kernels.link import Folders
from rlm_kernels.local.kernelspec import in_environment
from rlm_kernels.local.launch import Launch
from rlm_kernels.local.link import LocalLink
from rlm_kernels.sandbox import Sandbox, obstacle, unredirected

_NOT_DATA = ("proc", "dev", "sys", "run", "etc")
"""Every sandbox gets what it needs of these."""
_WITHHELD = "Here the steps could not write outside their folder or use the network; --same-access lets them."


@dataclass(frozen=True)
class Containment:
    sandbox: Sandbox | None
    withheld: str = ""
    """What to say if the steps fail."""
    warning: str = ""


def containment_for_export(sandbox: str) -> Containment:
    """It grants nothing, whatever its run had."""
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
    """A step may act on the world by itself, where no journal can stand in. So by default it only reads."""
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


@contextlib.asynccontextmanager
async def clean_kernel(
    kernelspec: object,
    sandbox: Sandbox | None,
    inputs: Sequence[Loaded],
    memory_mb: float | None,
    serve: Callable[[HostCall], Awaitable[Any]],
) -> AsyncIterator[tuple[Kernel, Blobs]]:
    """The kernel, and the place from which it maps inputs."""
    files = InputFiles.union(
        InputFiles.as_loaded(
            loaded.root, (file.path for file in (*loaded.files, *loaded.others)), loaded.reads
        )
        for loaded in inputs
    )
    scratch = Path(tempfile.mkdtemp(prefix="rlm-verify-")).resolve()
    async with contextlib.AsyncExitStack() as stack:
        stack.callback(shutil.rmtree, scratch, ignore_errors=True)
        launch = Launch(Folders.under(scratch), sandbox, files, (home(),), memory_mb)
        if isinstance(kernelspec, str):
            launch = in_environment(launch, kernelspec)
        link = LocalLink(launch, remove=[scratch])
        stack.push_async_callback(link.close)
        kernel = Kernel(link, serve)
        await kernel.start()
        yield kernel, Blobs(launch.folders.inputs)


def _existing(paths: Iterable[str | Path]) -> list[str]:
    """What was opened then may be gone, and the steps may not have needed it."""
    found = []
    for path in paths:
        with contextlib.suppress(OSError):
            found.append(str(Path(path).resolve(strict=True)))
    return found
