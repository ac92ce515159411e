"""Chooses where a session's kernel runs, and how it is contained."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from contextfields.extras import require_extra
from rlm.abilities.handle import RunHandle
from rlm.errors import InputError, SandboxUnavailable
from rlm.events import SessionStarted
from rlm.migrations.sandboxes import adapted, fell_back_to_no_sandbox
from rlm.options import opting_out
from rlm.options.settings import Settings
from rlm.store.folder import SessionFolder, home
from rlm_kernels.containment.input_files import InputFiles
from rlm_kernels.link import Link
from rlm_kernels.local.kernelspec import environment_of, in_environment
from rlm_kernels.local.launch import Launch
from rlm_kernels.local.link import LocalLink
from rlm_kernels.remote.address import JupyterServer
from rlm_kernels.sandbox import Sandbox, mechanism, obstacle, unredirected


def choose_sandbox(settings: Settings) -> tuple[Sandbox | None, str | None]:
    """The sandbox of a new session, and a warning of any place where its code runs without one."""
    _require_parts(settings)
    sandbox = _local_sandbox(settings)
    _require_compatible(settings, sandbox)
    return sandbox, " ".join(filter(None, (_write_limit(sandbox), _exposure(settings)))) or None


def child_sandbox(
    settings: Settings, parent: RunHandle, *, read_only: bool
) -> tuple[Sandbox | None, str | None]:
    """The sandbox of a child agent, and any warning that its parent has not given.

    A child on this machine stays in its parent's sandbox, and may ask for less of it.
    """
    _require_parts(settings)
    has_opted_out = parent.kernel.sandbox is None and not isinstance(parent.settings.kernel, JupyterServer)
    if isinstance(settings.kernel, JupyterServer) or (
        has_opted_out and settings.sandbox == "auto" and obstacle()
    ):
        sandbox = None
    else:
        sandbox = parent.kernel.sandbox or _local_sandbox(settings)
    _require_compatible(settings, sandbox)
    if sandbox and (read_only or isinstance(settings.sandbox, Sandbox)):
        asked = Sandbox() if read_only else settings.sandbox
        sandbox = _narrowed(sandbox, asked.write, network=asked.network or bool(settings.cluster))
    exposure = _exposure(settings)
    return sandbox, None if exposure == _exposure(parent.settings) else exposure


def keep_sandbox(started: SessionStarted, settings: Settings) -> Sandbox | None:
    """The sandbox of a stored session. Its snapshots can run code, so they load only in the one it had."""
    if started.sandbox is not None:
        if why := obstacle():
            raise SandboxUnavailable(
                f"This session ran in a sandbox, so its snapshots load only in one, but {why}."
            )
        had = started.sandbox
        read, write = (unredirected(had[kind], had["write"]) for kind in ("read", "write"))
        return Sandbox(read=read, write=write, network=had["network"])
    if fell_back_to_no_sandbox(started):
        return adapted(_local_sandbox(opting_out.with_environment(settings)), started)
    if settings.sandbox not in ("auto", "off"):
        raise InputError("This session ran without a sandbox, and cannot be moved into one.")
    return None


def keep_place(stored: Mapping[str, object], settings: Settings, sandbox: Sandbox | None) -> str | None:
    """Refuses to move a stored session's kernel away from its snapshots. Warns of a new cluster."""
    then, now = stored.get("kernel"), settings.kernel
    if isinstance(then, dict) != isinstance(now, JupyterServer):
        where = then["url"] if isinstance(then, dict) else "this machine"
        raise InputError(f"This session's variables are on {where}, so its kernel must run there too.")
    _require_parts(settings)
    _require_compatible(settings, sandbox)
    return _exposure(settings) if settings.cluster != stored.get("cluster") else None


def open_link(folder: SessionFolder, settings: Settings, sandbox: Sandbox | None, inputs: InputFiles) -> Link:
    above = folder.path.parent.parent.name if folder.path.parent.name == "children" else None
    if isinstance(settings.kernel, JupyterServer):
        from rlm_kernels.remote.link import RemoteLink, RemoteOptions

        stored, keep_seconds = settings.persist and not above, settings.keep_seconds
        options = RemoteOptions(session=folder.id, parent=above, stored=stored, keep_seconds=keep_seconds)
        record = folder.path / "remote-kernel"
        return RemoteLink(settings.kernel, options, folder.kernel.inputs, record, settings.limits.memory_mb)
    launch = Launch(folder.kernel, sandbox, inputs, (home(),), settings.limits.memory_mb)
    if settings.kernel:
        launch = in_environment(launch, settings.kernel)
    remove = () if settings.persist or above else (folder.path.parent,)
    return LocalLink(launch, join=folder.live_kernel(), keep_seconds=settings.keep_seconds, remove=remove)


def setups_for(settings: Settings) -> dict[str, Mapping[str, object]]:
    """The guest functions, with their arguments, that each new kernel runs before its variables return."""
    setups: dict[str, Mapping[str, object]] = {}
    if settings.row_checks:
        setups["rlm.guest.row_checks:install"] = {}
    if settings.cluster:
        setups["rlm.guest.cluster:connect"] = {"address": settings.cluster}
    return setups


def widen(link: Link, inputs: InputFiles, memory_mb: float | None) -> bool:
    """Lets the next kernel read more, or use another amount of memory.

    Returns whether that needs a restart.
    """
    if not isinstance(link, LocalLink):
        from rlm_kernels.remote.link import RemoteLink

        if isinstance(link, RemoteLink):
            link.limit_memory(memory_mb)
        return False
    before = link.launch
    inputs = InputFiles.union([before.inputs, inputs]) if link.contained else before.inputs
    link.launch = dataclasses.replace(before, inputs=inputs, memory_mb=memory_mb)
    return link.launch != before


def _local_sandbox(settings: Settings) -> Sandbox | None:
    if settings.sandbox == "off" or isinstance(settings.kernel, JupyterServer):
        return None
    if why := obstacle():
        raise opting_out.refusal(why, settings)
    return settings.sandbox if isinstance(settings.sandbox, Sandbox) else Sandbox()


def _narrowed(sandbox: Sandbox, write: Sequence[str | os.PathLike[str]], *, network: bool) -> Sandbox:
    """A sandbox that writes only to `write`. What else was open for writing can still be read."""
    read, written = (unredirected(paths, sandbox.write) for paths in (sandbox.read, sandbox.write))
    kept = [path for path in written if str(path) in write]
    read += (path for path in written if path not in kept)
    return Sandbox(read=read, write=kept, network=sandbox.network and network)


def _write_limit(sandbox: Sandbox | None) -> str | None:
    """A warning where Landlock cannot open all that the user asked for."""
    above_store = [path for path in sandbox.write if Path(path) in home().parents] if sandbox else []
    if not above_store or mechanism() != "Landlock":
        return None
    return (
        f"Steps can change what is in {above_store[0]}, but can add nothing directly to it, since it holds "
        f"the session store {home()}. Open a folder inside it, move RLM_HOME or install bubblewrap."
    )


def _require_parts(settings: Settings) -> None:
    if settings.cluster:
        require_extra("dask", "cluster=", "dask", "distributed")
    if isinstance(settings.kernel, JupyterServer):
        require_extra("remote", "A kernel on a Jupyter Server", "websockets")
        settings.kernel._secret()
    elif settings.kernel:
        environment_of(settings.kernel)


def _require_compatible(settings: Settings, sandbox: Sandbox | None) -> None:
    if isinstance(settings.kernel, JupyterServer) and settings.sandbox not in ("auto", "off"):
        raise InputError(
            "A sandbox is required, but a kernel on a Jupyter Server cannot be put in one from here. "
            "Leave out sandbox=, and let the server contain its kernels."
        )
    if settings.cluster and sandbox and not sandbox.network:
        raise InputError(
            "The sandbox has no network, so the kernel cannot reach the Dask cluster. To open the network, "
            "pass sandbox=Sandbox(network=True) or --allow-network. Dask's workers run the model's code "
            "without a sandbox either way."
        )


def _exposure(settings: Settings) -> str | None:
    places = [f"the Dask workers of {settings.cluster}"] if settings.cluster else []
    if isinstance(settings.kernel, JupyterServer):
        places.insert(0, f"the Jupyter Server at {settings.kernel.url}")
    if not places:
        return None
    return f"The model's code runs on {' and '.join(places)}, with no sandbox of ours and all their access."
