"""Which inputs are Dask DataFrames, and which local files they read. It imports Dask only for those."""

from __future__ import annotations

import glob
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cloudpickle

from contextfields.loaded import Loaded
from contextfields.loading import load
from contextfields.options import Table
from contextfields.support.kinds import is_a
from contextfields.values.table_set import so_far
from rlm.databases.address import Database, refuse_as_text
from rlm.errors import InputError


def load_input(name: str, given: object, *, for_dask: bool = False) -> Loaded:
    if isinstance(given, Database):
        from rlm.databases import catalogue

        return catalogue.load(name, given)
    refuse_as_text(given, f"Give the input {name!r} as Database(url).")
    try:
        if for_dask and isinstance(given, Path | Table):
            from rlm.cluster.frames import load_for_dask

            return load_for_dask(given)
        return load(given)
    except OSError as error:
        raise InputError(f"The input {name!r} cannot be read: {error}") from error


def dask_frames(value: Any) -> list[Any]:
    """The Dask frames in a value: the value itself, or the members of a dict, list or tuple."""
    value = so_far(value)
    members = value.values() if type(value) is dict else value if type(value) in (list, tuple) else [value]
    return [member for member in members if is_a(member, "dask.dataframe", "DataFrame", "Series")]


def files_read(frame: Any) -> list[str]:
    """The files that a frame gets from Dask's own Parquet, CSV and JSON readers. A sandbox must show them."""
    named = [path for node in frame.expr.walk() for path in _parquet_paths(node)]

    class Finder(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            if is_a(value, "fsspec.core", "OpenFile") and "file" in value.fs.protocol:
                named.append(value.path)
            return super().reducer_override(value)

    Finder(io.BytesIO(), protocol=5, buffer_callback=lambda _: False).dump(frame)
    found = (path for name in named for path in ([name] if Path(name).exists() else glob.glob(name)))  # noqa: PTH207
    return sorted({str(Path(path).absolute()) for path in found})


def _parquet_paths(node: Any) -> Iterator[str]:
    if type(node).__name__.startswith("ReadParquet"):
        given = node.operand("path")
        yield from map(os.fspath, given if isinstance(given, list | tuple) else [given])
