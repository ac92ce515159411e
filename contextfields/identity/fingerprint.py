"""Hashes of an input that depend on its values alone, not on how they lie in memory."""

import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from pathlib import PurePath
from typing import Any

import xxhash

from contextfields.loaded import Loaded
from contextfields.support.kinds import is_a, is_arrow, is_frame, is_polars, is_relation, lazy_kind
from contextfields.support.safe_repr import SCALARS, fields_of
from contextfields.values.document import Document
from contextfields.values.table_set import so_far


@dataclass(frozen=True)
class Fingerprint:
    """Two hashes of an input. `schema` changes with its columns or types, and `content` with any value."""

    schema: str
    content: str


def fingerprint(loaded: Loaded) -> Fingerprint:
    walk = _Walk(from_files=bool(loaded.files))
    walk.add(loaded.value, "")
    if loaded.reads:
        for file in loaded.files:
            walk.feed(file.sha256 or (file.path, file.size, file.mtime_ns))
        walk.feed(loaded.notes)  # They tell apart the same file read with other options.
    return Fingerprint(
        xxhash.xxh3_128_hexdigest(ascii(sorted(walk.schema)).encode()), walk.content.hexdigest()
    )


class _Walk:
    def __init__(self, *, from_files: bool) -> None:
        self._from_files = from_files
        self.schema: set[tuple[str, str]] = set()
        self.content = xxhash.xxh3_128()
        self._open: list[int] = []

    def feed(self, token: object) -> None:
        self.content.update(f"{token!r}\0".encode(errors="surrogatepass"))

    def add(self, value: Any, path: str) -> None:
        # A web page's text leaves out some of its source, which a step may read as well.
        value = str(value.html or value) if isinstance(value, Document) else so_far(value)
        value = Decimal(value) if isinstance(value, Decimal) else value
        if type(value) in SCALARS or isinstance(value, PurePath):
            self._add_scalar(value, path)
        elif id(value) in self._open:
            self.feed(("cycle", self._open.index(id(value))))
        else:
            self._open.append(id(value))
            self._add_composite(value, path)
            self._open.pop()

    def _add_scalar(self, value: Any, path: str) -> None:
        if value is not None:
            self.schema.add((path, "number" if type(value) in (int, float) else type(value).__name__))
        if type(value) in (str, bytes, bytearray):
            self.feed((type(value).__name__, len(value)))
            self.content.update(value.encode(errors="surrogatepass") if type(value) is str else value)
        else:
            self.feed(hex(value) if type(value) is int else value)

    def _add_composite(self, value: Any, path: str) -> None:
        if is_frame(value) or is_arrow(value) or is_polars(value) or is_a(value, "pandas", "Series"):
            self._add_table(value, path)
        elif is_relation(value):
            self.schema.update(
                (f"{path}.{n}", str(t)) for n, t in zip(value.columns, value.types, strict=True)
            )
            self.feed(value.columns)
        elif is_a(value, "dask.dataframe", "DataFrame"):
            self.schema.update((f"{path}.{name}", str(dtype)) for name, dtype in value.dtypes.items())
            self.feed(list(value.columns) if self._from_files else value.__dask_tokenize__())
        elif lazy_kind(value) == "corpus":
            self.schema.add((path, "corpus"))
            self.feed(list(value))
        elif lazy_kind(value) == "live database":
            self.schema.update(
                columns := [(f"{path}.{t}.{c}", kind) for t in value for c, kind in value.columns(t).items()]
            )
            self.feed(columns)
        elif lazy_kind(value) == "database":
            for name in value:
                quoted = name.replace('"', '""')
                self.schema.update(
                    (f"{path}.{name}", c) for c in value.query(f'SELECT * FROM "{quoted}" LIMIT 0')
                )
        elif is_a(value, "numpy", "ndarray"):
            self.schema.add((path, f"{value.dtype}{value.shape[1:]}"))
            self.feed((str(value.dtype), value.shape))
            self._add_values(value.ravel(), path)
        elif (fields := value if isinstance(value, dict) else fields_of(value)) is not None:
            self._add_mapping(fields, path)
        elif isinstance(value, list | tuple):
            self.feed(("list", len(value)))
            for item in value:
                self.add(item, f"{path}[]")
        elif isinstance(value, set | frozenset):
            self.feed(("set", sorted(fingerprint(Loaded(item)).content for item in value)))
        else:
            self.schema.add((path, type(value).__name__))
            self.content.update(_pickled(value))

    def _add_mapping(self, mapping: Mapping[Any, Any], path: str) -> None:
        self.feed(("mapping", len(mapping)))
        is_record = len(mapping) <= 50  # The keys of a larger one are data.
        for key, item in mapping.items():
            self.add(key, f"{path} keys")
            self.add(item, f"{path}.{key if is_record and type(key) is str else '*'}")

    def _add_table(self, table: Any, path: str) -> None:
        from contextfields.identity.hashing import columns_of

        for name, column in columns_of(table):
            self.feed((name, len(column)))
            self.schema.add((f"{path}.{name}", self._add_values(column, f"{path}.{name}")))

    def _add_values(self, column: Any, path: str) -> str:
        from contextfields.identity.hashing import hash_column

        if hashed := hash_column(column):
            self.feed(hashed)
            return hashed[0]
        for cell in column.to_pylist() if hasattr(column, "to_pylist") else column.tolist():
            self.add(cell.tolist() if is_a(cell, "numpy", "ndarray") else cell, path)
        return "object"


def _pickled(value: object) -> bytes:
    try:
        return pickle.dumps(value, 5)
    except (pickle.PicklingError, AttributeError, TypeError):  # A class or function defined in a notebook.
        import cloudpickle

        return bytes(cloudpickle.dumps(value, 5))
