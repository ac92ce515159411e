"""Pickles whose large buffers are files of their own, which a kernel maps instead of copying.

A parcel is plain JSON: `{"stream": base64 or null, "blobs": [names]}`. With a null stream, the
first blob is the pickle itself. Inputs and snapshots are both stored this way.
"""

import base64
import contextlib
import copyreg
import functools
import importlib
import io
import mmap
import operator
import pickle
import sys
import threading
import types
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import cloudpickle
from typing_extensions import TypedDict

from rlm_kernels import libraries, migrations, stored_names
from rlm_kernels.blobs import Blobs, Namer, digest
from rlm_kernels.copy_on_write import track_sharing

_OWN_FILE_BYTES = 256 * 1024
"""Smaller buffers stay in the pickle: a file and a mapping each would cost more than they save."""
_INLINE_BYTES = 16 * 1024
_DEFINITIONS = (type, types.FunctionType)


class Parcel(TypedDict):
    stream: str | None
    blobs: list[str]


@dataclass(frozen=True)
class Packed:
    """A parcel whose blobs are still in memory."""

    parcel: Parcel
    data: dict[str, bytes | memoryview]
    stream: bytes

    def write(self, blobs: Blobs) -> Parcel:
        for name, data in self.data.items():
            blobs.put(name, data)
        return self.parcel

    def write_durably(self, blobs: Blobs) -> Parcel:
        """A thread may have written to a buffer since it was hashed. The parcel names what was stored."""
        stored = {name: blobs.put_as_is(name, data) for name, data in self.data.items()}
        return {"stream": self.parcel["stream"], "blobs": [stored[name] for name in self.parcel["blobs"]]}


def _decimal_part(name: str, *parts: Any) -> Any:
    """Builds an exact decimal, column or dtype. Their package imports pandas, so it is imported late."""
    return getattr(importlib.import_module("contextfields.decimals"), name)(*parts)


BUILDERS: dict[str, Callable[..., Any]] = {
    "decimal": functools.partial(_decimal_part, "DecimalScalar"),
    "decimal column": functools.partial(_decimal_part, "DecimalArray"),
    "decimal dtype": functools.partial(_decimal_part, "DecimalDtype"),
    "named": stored_names.find,
}
"""How to rebuild each of our own kinds of object. The keys are part of the stored format."""


def rebuild(kind: str, *parts: Any) -> Any:
    return BUILDERS[kind](*parts)


# Pickles refer to `rebuild` by this private-use number, so that this module's path is not stored.
copyreg.add_extension(__name__, rebuild.__name__, 247)


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, io.IOBase) and not isinstance(value, io.StringIO | io.BytesIO):
            # cloudpickle would quietly turn a file into a copy of its text.
            raise pickle.PicklingError("it is or holds a file handle")
        if isinstance(value, _DEFINITIONS) and (name := stored_names.name_of(value)):
            return rebuild, ("named", name)
        if isinstance(value, type) and str(value.__module__).startswith("numpy."):
            with contextlib.suppress(ImportError):  # Until it is loaded, cloudpickle would copy the class.
                importlib.import_module(value.__module__)
        if type(value) is getattr(sys.modules.get("numpy"), "ndarray", None) and value.dtype.kind in "mM":
            # numpy copies dates and durations to pickle them, but lends the same bytes as integers.
            return operator.methodcaller("view", value.dtype), (value.view("i8"),)
        if str(type(value).__module__).startswith("contextfields.decimals"):
            return _reduce_decimals(value)
        if str(type(value).__module__).startswith("pandas") and (pandas := sys.modules.get("pandas")):
            if isinstance(value, pandas.arrays.ArrowExtensionArray):
                return _reduce_arrow_column(value)
            if isinstance(value, pandas.api.extensions.ExtensionArray | pandas.api.extensions.ExtensionDtype):
                # Reading fills this cache, and pandas pickles it, so a read would pass for a change.
                getattr(value, "__dict__", {})["_cache"] = {}
        return super().reducer_override(value)


class Unpickler(pickle.Unpickler):
    def persistent_load(self, module: str) -> Any:
        """A snapshot names a library's own NaN by its module."""
        return importlib.import_module(module).nan

    def find_class(self, module: str, name: str, /) -> Any:
        moved = migrations.stored_name_of(module, name)
        return stored_names.find(moved) if moved else super().find_class(module, name)


def _reduce_decimals(value: Any) -> Any:
    if isinstance(value, Decimal):
        return rebuild, ("decimal", str(value))
    if not hasattr(value, "__arrow_array__"):
        return rebuild, ("decimal dtype",)
    chunks = value.__arrow_array__()
    return rebuild, ("decimal column", chunks.chunk(0) if _is_whole(chunks) else chunks.combine_chunks())


def _is_whole(chunks: Any) -> bool:
    """A single chunk that is no slice can be pickled without a copy."""
    return bool(
        chunks.num_chunks == 1 and chunks.get_total_buffer_size() <= chunks.nbytes + len(chunks) // 8 + 128
    )


def _reduce_arrow_column(column: Any) -> Any:
    """Pickles a column that Arrow backs without the copy that pandas would make."""
    if not _is_whole(chunks := column.__arrow_array__()):
        return NotImplemented
    state = column[:0].__getstate__()
    return object.__new__, (type(column),), {**state, "_pa_array": chunks.chunk(0)}


class _InputPickler(Pickler):
    """Sends the caller's own classes and functions by value, since a kernel cannot import them."""

    _lock = threading.RLock()

    def reducer_override(self, value: Any) -> Any:
        module = _own_module(value) if isinstance(value, _DEFINITIONS) else None
        if module is None or module.__name__ in cloudpickle.list_registry_pickle_by_value():
            return super().reducer_override(value)
        with self._lock:
            cloudpickle.register_pickle_by_value(module)
            try:
                return super().reducer_override(value)
            finally:
                cloudpickle.unregister_pickle_by_value(module)


def _own_module(value: Any) -> types.ModuleType | None:
    module = sys.modules.get(value.__module__)
    file = getattr(module, "__file__", None) or ""
    is_own = file.endswith(".py") and value.__module__ != __name__
    return module if is_own and not _is_installed(file, libraries.installed()) else None


@functools.lru_cache(maxsize=1024)
def _is_installed(file: str, places: tuple[Path, ...]) -> bool:
    return any(map(libraries.normal(file).is_relative_to, places))


def pack(
    value: object,
    namer: Namer,
    pickler: Callable[..., Pickler] = _InputPickler,
    visit: Callable[[Iterable[object]], None] | None = None,
    inline_bytes: int = _INLINE_BYTES,
) -> Packed:
    """Pickle `value` without copying its large buffers. `visit` gets every object that it holds."""
    views: list[memoryview] = []

    def keep_in_band(buffer: pickle.PickleBuffer) -> bool:
        view = buffer.raw()
        if view.nbytes >= _OWN_FILE_BYTES:
            views.append(view)
        return view.nbytes < _OWN_FILE_BYTES

    sink = io.BytesIO()
    writer = pickler(sink, protocol=5, buffer_callback=keep_in_band)
    writer.dump(value)
    if visit:
        visit(held for _, held in writer.memo.copy().values())
    stream = sink.getvalue()
    named: list[tuple[str, bytes | memoryview]] = [(namer(view), view) for view in views]
    inline = base64.b64encode(stream).decode() if len(stream) <= inline_bytes else None
    if inline is None:
        named.insert(0, (digest(stream), stream))
    return Packed({"stream": inline, "blobs": [name for name, _ in named]}, dict(named), stream)


def send(value: object, blobs: Blobs) -> Parcel:
    """Write `value` where a kernel can map it."""
    return pack(value, blobs.namer()).write(blobs)


def unpack(
    parcel: Parcel, blobs: Blobs, *, verify: bool = False, kind: Callable[..., Any] = Unpickler
) -> Any:
    views = [blobs.map(name, verify=verify) for name in parcel["blobs"]]
    stream = views.pop(0) if parcel["stream"] is None else base64.b64decode(parcel["stream"])
    reader = kind(io.BytesIO(stream) if isinstance(stream, bytes) else stream, buffers=views)
    value = reader.load()
    if stream.find(b"pandas.core", 0) >= 0:
        track_sharing(reader.memo.copy().values())
    return value


def stream_of(parcel: Parcel, blobs: Blobs) -> bytes | mmap.mmap:
    return blobs.map(parcel["blobs"][0]) if parcel["stream"] is None else base64.b64decode(parcel["stream"])
