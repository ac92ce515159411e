"""`save`. The file is made here, where the value is, and the host fetches it as opaque bytes."""

import hashlib
import io
import json
import threading
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import Any

from contextfields.support.kinds import is_frame
from contextfields.support.shape import counted
from rlm.guest import saving_pages as pages
from rlm.guest import saving_tables as tables
from rlm.guest.saving_tables import Written
from rlm.guest.saving_workbooks import as_xlsx
from rlm.presentation.jsonable import as_json
from rlm.support.filenames import format_of
from rlm_kernels import codec
from rlm_kernels.guest import host, service

_one_at_a_time = threading.Lock()
"""Makes saves take turns. Two threads that save the same bytes would share one file in the outbox."""


def save(value: Any, filename: str | PurePath) -> None:
    name = str(filename) if isinstance(filename, PurePath) else filename
    written = render(value, name)
    sha256 = hashlib.sha256(written.data).hexdigest()
    parcel = service.current().folders.state / "outbox" / sha256
    parcel.parent.mkdir(exist_ok=True)
    with _one_at_a_time:
        try:
            parcel.write_bytes(written.data)
            receipt = host.call("save", name, sha256, written.rows, written.notes)
        finally:
            parcel.unlink(missing_ok=True)
    rows = "" if written.rows is None else f"{counted(written.rows, 'row')}, "
    # An export has no session to save into, so its stand-in says what became of the file.
    print(
        receipt if isinstance(receipt, str) else f"Saved {name} ({rows}{len(written.data):,} bytes).",
        *written.notes,
    )


def render(value: Any, name: str) -> Written:
    kind = format_of(name)
    if value is None:
        raise TypeError(f"There is nothing to save as {name}: the value is None.")
    if isinstance(value, Path):
        value = value.read_bytes()
    if isinstance(value, io.BytesIO | bytearray | memoryview):
        value = value.getvalue() if isinstance(value, io.BytesIO) else bytes(value)
    if isinstance(value, bytes) and kind in ("csv", "json", "md", "html"):
        value = value.decode("utf-8-sig")
    return _WRITERS[kind](value)


def _json(value: Any) -> Written:
    if isinstance(value, str) and _is_json_document(value):
        return Written(value.encode(errors="backslashreplace"))
    value = tables.in_memory(value)
    if (
        is_frame(value)
        and not any(value.index.names)
        and value.index.dtype.kind in "iu"
        and tables.keeps_labels(value)
    ):
        value = value.rename_axis("index")
    codec.encode(value)  # It refuses what `as_json` would quietly turn into a repr.
    text = json.dumps(_with_figures(as_json(value)), ensure_ascii=False, indent=2)
    rows = len(value) if tables.is_table(value) else None
    return Written(f"{text}\n".encode(errors="backslashreplace"), rows)


def _with_figures(data: Any) -> Any:
    """Plain JSON data without float noise. Records are judged column by column, as in a CSV file."""
    if isinstance(data, dict):
        return dict(zip(data, _with_figures(list(data.values())), strict=True))
    if not isinstance(data, list):
        return tables.as_figures([data])[0]
    if data and all(isinstance(row, dict) and row and row.keys() == data[0].keys() for row in data):
        columns = {name: _with_figures([row[name] for row in data]) for name in data[0]}
        return [{name: columns[name][at] for name in row} for at, row in enumerate(data)]
    return tables.as_figures(_with_figures(item) if isinstance(item, dict | list) else item for item in data)


def _docx(value: Any) -> Written:
    from rlm.guest.saving_memos import as_docx

    if isinstance(value, bytes):
        raise TypeError("A .docx file takes Markdown, a table or a dict of them, not bytes.")
    return as_docx(value)


def _is_json_document(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict | list)
    except ValueError:
        return False


_WRITERS: dict[str, Callable[[Any], Written]] = {
    "csv": tables.as_csv,
    "xlsx": as_xlsx,
    "docx": _docx,
    "parquet": tables.as_parquet,
    "json": _json,
    "md": pages.as_markdown,
    "html": pages.as_html,
    "png": lambda value: Written(pages.as_png(value)),
}
