"""Turn an input into a value: choose the reader by content, then by name."""

from __future__ import annotations

import hashlib
import json
import re
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from contextfields import provenance
from contextfields.errors import InputError
from contextfields.loaded import Loaded, SourceFile
from contextfields.notes import Notes
from contextfields.options import Table
from contextfields.readers import folder
from contextfields.readers.content import Content, explained
from contextfields.readers.decoding import is_binary, marked_encoding, read_text
from contextfields.readers.records import LINES_SUFFIXES, Records, read_json
from contextfields.readers.sizes import LAZY_BYTES

__all__ = ["Loaded", "SourceFile", "holds_tables", "load"]

_MAYBE_DATA = ("", ".txt", ".dat", ".data", ".out", ".export")
_MOST_TITLES = 10
_MARKUP = re.compile(r"(?i)\s*<(!doctype|html|\?xml|table|head|body)")


def load(value: object) -> Loaded:
    """Read a `Path` or a `Table`. Any other value, a `str` included, passes through unchanged."""
    if not isinstance(value, Path | Table):
        return Loaded(value)
    insist = isinstance(value, Table)
    options = value if isinstance(value, Table) else Table(value)
    path = Path(options.path).expanduser().absolute()
    options, notes = replace(options, path=path), Notes()
    with explained(path):
        path.stat()
    if path.is_dir():
        loaded = _load_folder(path, options, notes, insist=insist)
    elif path.is_file():
        loaded = _with_files([path], lambda: _read_file(Content.of(path), options, notes, insist=insist))
    else:
        raise InputError(f"{path}: a pipe or a device, which cannot be read twice. Save it to a file first.")
    loaded = replace(loaded, notes=notes.texts(), warnings=notes.texts(warnings_only=True))
    provenance.track_while_alive(loaded)
    return loaded


def holds_tables(path: Path) -> bool:
    """Whether `load` would take a path for tables rather than text, judging by names and first bytes."""
    if path.is_dir():
        return bool(folder.table_files(path, folder.list_files(path, Notes()), Notes(), insist=False))
    if not path.is_file():
        return False
    content = Content.of(path)
    kind = _kind_of_text(content, Table(path)) if content.format == "text" else "table"
    is_rows = content.suffix in LINES_SUFFIXES or content.starts_with_records
    return kind == "table" or (kind == "json" and is_rows)


def _load_folder(root: Path, options: Table, notes: Notes, *, insist: bool) -> Loaded:
    files = folder.list_files(root, notes)
    if tables := folder.table_files(root, files, notes, insist=insist):
        from contextfields.readers.tables import read_table_folder

        return _with_files(tables, lambda: read_table_folder(root, tables, options, notes))
    documents = folder.document_files(root, files, notes)
    return _with_files(documents, lambda: _corpus(root.resolve(), [f.relative_to(root) for f in documents]))


def _corpus(root: Path, files: Sequence[Path], reads: Path | None = None) -> Loaded:
    from contextfields.corpus import Corpus

    return Loaded(Corpus(str(root), [str(file) for file in files]), reads=(str(reads or root),))


def _read_file(content: Content, options: Table, notes: Notes, *, insist: bool) -> Loaded:
    if content.compression:
        notes.add(f"Decompressed ({content.compression}).")
    if content.format in ("sqlite", "duckdb"):
        from contextfields.readers.databases import read_database

        return read_database(content, options, notes)
    if content.format not in ("text", "workbook", "parquet", "arrow"):
        raise InputError(
            f"{content.path}: {content.format} files cannot be read. Extract the text or tables first."
        )
    kind = _kind_of_text(content, options) if content.format == "text" else "table"
    is_large = content.likely_size > LAZY_BYTES
    if kind == "json" and not (content.suffix in LINES_SUFFIXES and (options.lazy or is_large)):
        return _read_json(content, options, notes, insist=insist)
    if kind != "text" or (insist and _says_how_to_tabulate(options)):
        from contextfields.readers.tables import read_table_file

        return read_table_file(content, options, notes)
    if is_large:
        notes.add("Too large to hold as one string, so it is a corpus of one file.")
        real = content.path.resolve()
        return _corpus(real.parent, [Path(real.name)], reads=real)
    return Loaded(read_text(content, options.encoding, notes))


def _says_how_to_tabulate(options: Table) -> bool:
    """An encoding alone may be meant for a text file; a bare `Table(path)` or any other option is not."""
    return options.encoding is None or options != Table(options.path, encoding=options.encoding)


def _kind_of_text(content: Content, options: Table) -> str:
    """ "table", "json" or "text"."""
    head = content.head.decode(options.encoding or marked_encoding(content.head) or "utf-8", "replace")
    if not head.strip():
        raise InputError(f"{content.path}, line 1: the file is empty.")
    if content.suffix in (".json", *LINES_SUFFIXES, ".geojson"):
        return "json"
    if content.suffix in (*folder.DELIMITED_SUFFIXES, *folder.BINARY_TABLE_SUFFIXES):
        if _MARKUP.match(head):
            raise InputError(
                f"{content.path}, line 1: a web page or XML, not a table. The download may have failed; "
                "if a spreadsheet opens it, save it from there as xlsx or CSV."
            )
        if content.suffix in folder.BINARY_TABLE_SUFFIXES and (
            is_binary(content.head) or not _is_tabular(head)
        ):
            raise InputError(f"{content.path}: truncated, damaged or not really a {content.suffix} file.")
        return "table"
    if content.suffix in _MAYBE_DATA and not is_binary(content.head):
        return "json" if _is_json(head) else "table" if _is_tabular(head) else "text"
    return "text"


def _is_json(head: str) -> bool:
    try:
        value, end = json.JSONDecoder().raw_decode(head.strip())
    except (ValueError, RecursionError):
        return False
    return isinstance(value, dict | list) and head.strip()[end:].lstrip()[:1] in ("", "{")


def _is_tabular(head: str) -> bool:
    """Short names above rows of the same length, some of whose cells are numbers or dates."""
    lines = [line for line in head.splitlines()[:200] if line.strip("-=*_+| \t")]
    titles = sum(1 for _ in takewhile(lambda line: not {"\t", "|"} & set(line), lines))
    if titles <= _MOST_TITLES and titles * 2 < len(lines):  # As above a report saved as text.
        lines = lines[titles:]
    if len(lines) < 2 or not any(all(mark in line for line in lines[:-1]) for mark in ",;\t|"):
        return False
    from contextfields.inference.cells import look_of
    from contextfields.readers.delimited import regularity, sniff

    dialect = sniff("\n".join(lines))
    if regularity(lines, dialect) < 0.99:
        return False
    names, *rows = dialect.reader(lines, strict=False)
    has_names = all(len(name) < 60 and look_of(name.strip()) in ("text", "blank") for name in names)
    return has_names and any(look_of(cell.strip()) in ("number", "date") for row in rows[:3] for cell in row)


def _read_json(content: Content, options: Table, notes: Notes, *, insist: bool) -> Loaded:
    value = read_json(content, options.encoding, notes)
    if not (insist and _says_how_to_tabulate(options)) and not (
        isinstance(value, Records) and value.are_flat
    ):
        return Loaded(value.values if isinstance(value, Records) else value)
    from contextfields.readers.parts import records_part
    from contextfields.readers.tables import checked, from_parts

    part = records_part(content, value, options, notes)
    return checked(from_parts([part], options, notes, lazy=bool(options.lazy)), options, notes)


def _with_files(paths: Sequence[Path], read: Callable[[], Loaded]) -> Loaded:
    """Read, while another thread hashes the same files."""
    before = [_stat(path) for path in paths]
    abandoned = threading.Event()
    hashed = paths if sum(file.size for file in before) <= LAZY_BYTES else []
    with ThreadPoolExecutor(1) as pool:
        hashing = pool.submit(lambda: {str(path): _sha256(path, abandoned) for path in hashed})
        try:
            loaded = read()
            hashes = hashing.result()
        finally:
            abandoned.set()
    for path, file in zip(paths, before, strict=True):
        # A live log or database may grow; a table that changes under the reader may be half of each version.
        if loaded.origins and _stat(path) != file:
            raise InputError(f"{path}: the file changed while it was being read. Try again, or pass a copy.")
    return replace(loaded, files=tuple(replace(file, sha256=hashes.get(file.path)) for file in before))


def _stat(path: Path) -> SourceFile:
    with explained(path):
        stat = path.stat()
    return SourceFile(str(path), stat.st_size, stat.st_mtime_ns, None)


def _sha256(path: Path, abandoned: threading.Event) -> str:
    digest = hashlib.sha256()
    with explained(path), path.open("rb") as file:
        while not abandoned.is_set() and (block := file.read(4 << 20)):
            digest.update(block)
    return digest.hexdigest()
