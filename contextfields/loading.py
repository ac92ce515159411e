"""Turn an input into a value: a file through its format's reader, and a folder as tables or as documents."""

import hashlib
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from contextfields import provenance
from contextfields.errors import InputError
from contextfields.loaded import Loaded, SourceFile
from contextfields.notes import Notes
from contextfields.options import Table
from contextfields.readers import folder
from contextfields.readers.content import Content, explained
from contextfields.readers.detection import format_of
from contextfields.readers.formats import JSON, TEXT, reader
from contextfields.readers.sizes import LAZY_BYTES
from contextfields.readers.texts import corpus, read_as_table

__all__ = ["Loaded", "SourceFile", "holds_tables", "load"]


def load(value: object) -> Loaded:
    """Read a `Path` or a `Table`. Any other value, a `str` included, passes through unchanged.

    The result has the `value`, the `notes` on how it was read, and the `warnings` among them.
    """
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
    found = format_of(content, Table(path))
    return content.starts_with_records if found is JSON else found is not TEXT


def _load_folder(root: Path, options: Table, notes: Notes, *, insist: bool) -> Loaded:
    files = folder.list_files(root, notes)
    if tables := folder.table_files(root, files, notes, insist=insist):
        from contextfields.readers.tables import read_table_folder

        return _with_files(tables, lambda: read_table_folder(root, tables, options, notes))
    documents = folder.document_files(root, files, notes)
    return _with_files(documents, lambda: corpus(root.resolve(), [f.relative_to(root) for f in documents]))


def _read_file(content: Content, options: Table, notes: Notes, *, insist: bool) -> Loaded:
    if content.compression:
        notes.add(f"Decompressed ({content.compression}).")
    found = format_of(content, options)
    if found.read:
        as_table = insist and _says_how_to_tabulate(options)
        loaded: Loaded = reader(found.read)(content, options, notes, as_table=as_table)
        return loaded
    if found.parts:
        return read_as_table(content, options, notes)
    raise InputError(f"{content.path}: {found.name} files cannot be read. Extract the text or tables first.")


def _says_how_to_tabulate(options: Table) -> bool:
    """An encoding alone may be meant for a text file; a bare `Table(path)` or any other option is not."""
    return options.encoding is None or options != Table(options.path, encoding=options.encoding)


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
