"""Turn an input into a value: a file through its format's reader, and a folder as tables or as documents."""

import hashlib
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from contextfields.errors import InputError
from contextfields.loaded import Loaded, SourceFile
from contextfields.notes import Notes
from contextfields.options import Table
from contextfields.provenance import row_sources
from contextfields.query.sqlite_wal import changed_at, committed_sha256
from contextfields.readers.content import Content, explained
from contextfields.readers.detection import is_table
from contextfields.readers.file import read_file
from contextfields.readers.folders.listing import Folder
from contextfields.readers.tables.sizes import LAZY_BYTES

__all__ = ["Loaded", "SourceFile", "holds_tables", "load"]

READING = 3
"""Rises with each release that reads some file otherwise than the one before."""

Read = Callable[[], tuple[Loaded, Sequence[Path]]]
"""Gives the value, and the files that are in it."""


def load(value: object) -> Loaded:
    """Read a `Path` or a `Table`. Any other value, a `str` included, passes through unchanged.

    The result has the `value`, the `notes` on how it was read, and the `warnings` among them.
    """
    if not isinstance(value, Path | Table):
        return Loaded(value)
    insist, options, notes = isinstance(value, Table), _options_of(value), Notes()
    path = Path(options.path)
    with explained(path):
        path.stat()
    if path.is_dir():
        return _load_folder(Folder.at(path, notes), options, notes, insist=insist)
    if not path.is_file():
        raise InputError(f"{path}: a pipe or a device, which cannot be read twice. Save it to a file first.")
    loaded = _with_files([path], lambda: (read_file(Content.of(path), options, notes, insist=insist), [path]))
    return _finished(loaded, path, notes)


def load_files(files: Sequence[Path], root: Path | Table) -> Loaded:
    """Some files of a folder, as if it held no others."""
    options = _options_of(root)
    folder = Folder(Path(options.path), list(dict.fromkeys(files)), is_chosen=True)
    insist = isinstance(root, Table) or sum(map(_is_table, files)) * 2 > len(files)
    return _load_folder(folder, options, Notes(), insist=insist)


def load_joined(folder: Path | Table) -> Loaded:
    """A folder with its like tables joined whatever their names and units, as up to `READING` 2.

    It serves to repeat the sessions of those releases, whose steps expect one table.
    """
    options, notes = _options_of(folder), Notes()
    listing = Folder.at(Path(options.path), notes)
    return _load_folder(listing, options, notes, insist=isinstance(folder, Table), joins_any=True)


def load_tables(document: Table, html: str | None = None) -> Loaded:
    """A document's tables, as a dict however many there are. A web page's are read from its `html`."""
    from contextfields.readers.formats.documents.html import parts_in
    from contextfields.readers.tables.building import by_sheet, keyed
    from contextfields.readers.tables.parts import read_parts

    path, notes = Path(document.path), Notes()

    def read() -> tuple[Loaded, Sequence[Path]]:
        if html is None:
            parts = read_parts(Content.of(path), document, notes, stream=False)
        else:
            parts = parts_in(html, path, document, notes)
        return keyed(by_sheet(parts, document, notes, lazy=False)), [path]

    return _finished(_with_files([path] if html is None else [], read), path, notes)


def holds_tables(path: Path) -> bool:
    """Whether `load` would take a path for tables rather than text, judging by names and first bytes."""
    if path.is_dir():
        return bool(Folder.at(path, Notes()).table_files(insist=False))
    return path.is_file() and is_table(Content.of(path))


def _is_table(file: Path) -> bool:
    try:
        return is_table(content := Content.of(file)) or content.suffix in (".html", ".htm")
    except InputError:
        return False


def _options_of(given: Path | Table) -> Table:
    options = given if isinstance(given, Table) else Table(given)
    return replace(options, path=Path(options.path).expanduser().absolute())


def _load_folder(
    folder: Folder, options: Table, notes: Notes, *, insist: bool, joins_any: bool = False
) -> Loaded:
    def read() -> tuple[Loaded, Sequence[Path]]:
        if tables := folder.table_files(insist=insist):
            from contextfields.readers.folders.dataset import Dataset, Joining

            stacks = folder.is_chosen or (insist and options.stack is not False)
            joining: Joining = "any" if joins_any else "stack" if stacks else "series"
            dataset = Dataset(folder, tables, options, notes, joining)
            return dataset.read(), dataset.used
        from contextfields.readers.folders.collection import Collection

        collection = Collection(folder, notes)
        return collection.read(), collection.used

    loaded = _with_files(folder.files, read)
    outside = set(map(str, folder.outside))
    others = tuple(file for file in loaded.others if file.path not in outside)
    return _finished(replace(loaded, others=others), folder.root, notes)


def _finished(loaded: Loaded, root: Path, notes: Notes) -> Loaded:
    loaded = replace(loaded, root=str(root), notes=notes.texts(), warnings=notes.texts(warnings_only=True))
    loaded = replace(loaded, _doubts=tuple(notes.doubts))
    row_sources.track_while_alive(loaded)
    return loaded


def _with_files(paths: Sequence[Path], read: Read) -> Loaded:
    """Read, while another thread hashes the same files."""
    before = {str(path): _stat(path) for path in paths}
    abandoned = threading.Event()
    fits = sum(file.size for file in before.values()) <= LAZY_BYTES
    # Over small files, two threads would spend their time handing the interpreter back and forth.
    hashes = {path: _sha256(path, abandoned) for path, file in before.items() if fits and file.size < 1 << 18}
    large = [path for path in before if fits and path not in hashes]
    with ThreadPoolExecutor(1) as pool:
        hashing = pool.submit(lambda: {path: _sha256(path, abandoned) for path in large})
        try:
            loaded, used = read()
            hashes |= hashing.result()
        finally:
            abandoned.set()
    files = [before.pop(str(path)) for path in used if paths]
    if (
        not fits and sum(file.size for file in files) <= LAZY_BYTES
    ):  # The bulk is in files that were not read.
        hashes = {file.path: _sha256(file.path, threading.Event()) for file in files}
    # A live log or database may grow; a table that changes under the reader may be half of each version.
    for file in files if loaded.origins else ():
        if _stat(Path(file.path)) != file:
            raise InputError(
                f"{file.path}: the file changed while it was being read. Try again, or pass a copy."
            )

    def hashed(file: SourceFile) -> SourceFile:
        return SourceFile(file.path, file.size, file.mtime_ns, hashes.get(file.path))

    return replace(loaded, files=tuple(map(hashed, files)), others=tuple(map(hashed, before.values())))


def _stat(path: Path) -> SourceFile:
    with explained(path):
        return SourceFile(str(path), path.stat().st_size, changed_at(path), None)


def _sha256(path: str, abandoned: threading.Event) -> str | None:
    """None for a file that cannot be opened, which its reader reports."""
    if committed := committed_sha256(path):
        return committed
    digest = hashlib.sha256()
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            while not abandoned.is_set() and (block := file.read(1 << 20)):
                digest.update(block)
    except OSError:
        return None
    return digest.hexdigest()
