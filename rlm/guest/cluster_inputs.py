"""Loads and summarises, in the kernel, the inputs that the host cannot reach."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import contextfields
from contextfields import ContextField, InputError, Table
from contextfields.identity.fingerprint import fingerprint
from contextfields.support.shape import is_tabular, length, shape
from contextfields.values import portable
from rlm.cluster.sources import dask_frames, load_input
from rlm.guest import cluster
from rlm_kernels import pickles
from rlm_kernels.blobs import Blobs
from rlm_kernels.errors import KernelError
from rlm_kernels.guest import service


def load(source: str | dict[str, Any], distributed: bool) -> dict[str, object]:
    """Loads an input in the kernel. `source` is a path on this machine, or the fields of a `Table`."""
    from rlm_kernels.remote.guest import server_folder

    path = server_folder() / Path(source if isinstance(source, str) else source["path"]).expanduser()
    given = path if isinstance(source, str) else Table(**{**source, "path": path})
    try:
        loaded = load_input(path.name, given, for_dask=distributed)
    except InputError as error:
        raise KernelError(f"On the Jupyter Server: {error}") from None
    hashes = fingerprint(loaded)
    return {
        "parcel": pickles.send(portable.pack(loaded), Blobs(service.current().folders.inputs)),
        "shape": shape(loaded.value),
        "tabular": is_tabular(loaded.value),
        "length": length(loaded.value),
        "notes": loaded.notes,
        "warnings": loaded.warnings,
        "schema_hash": hashes.schema,
        "content_hash": hashes.content,
    }


def summarize(
    inputs: Mapping[str, pickles.Parcel], fields: Mapping[str, Any], auto_upgrade: bool | int, budget: int
) -> str:
    cluster.register_summaries()
    blobs = service.current().blobs
    loaded = {name: portable.unpack(name, pickles.unpack(parcel, blobs)) for name, parcel in inputs.items()}
    cluster.require_readable(
        path for read in loaded.values() if dask_frames(read.value) for path in read.reads
    )
    policies = {name: ContextField(**policy) for name, policy in fields.items()}
    return contextfields.summarize(loaded, policies, auto_upgrade=auto_upgrade, budget=budget)


def changed_files(inputs: Mapping[str, pickles.Parcel]) -> list[str]:
    """Files that a lazy input reads at query time, and that are no longer as they were loaded."""
    packs = (pickles.unpack(parcel, service.current().blobs) for parcel in inputs.values())
    return [file["path"] for pack in packs if pack["reads"] for file in pack["files"] if _differs(file)]


def _differs(file: Mapping[str, Any]) -> bool:
    try:
        stat = Path(file["path"]).stat()
    except OSError:
        return True
    return (stat.st_size, stat.st_mtime_ns) != (file["size"], file["mtime_ns"])
