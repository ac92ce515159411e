"""Turn an input into a value."""

import hashlib
import json
from pathlib import Path

from contextfields.errors import InputError
from contextfields.loaded import Loaded, SourceFile
from contextfields.options import Table

__all__ = ["Loaded", "SourceFile", "load"]


def load(value: object) -> Loaded:
    if not isinstance(value, Path | Table):
        return Loaded(value)
    path = Path(value.path if isinstance(value, Table) else value).absolute()
    try:
        data, stat = path.read_bytes(), path.stat()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    file = SourceFile(str(path), stat.st_size, stat.st_mtime_ns, hashlib.sha256(data).hexdigest())
    if path.suffix in (".csv", ".parquet"):
        import pandas as pd

        frame = pd.read_csv(path, thousands=",") if path.suffix == ".csv" else pd.read_parquet(path)
        return Loaded(frame, files=(file,))
    return Loaded(json.loads(data) if path.suffix == ".json" else data.decode(), files=(file,))
