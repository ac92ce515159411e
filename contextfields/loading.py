"""Turn an input into a value: a file through its format's reader, and a folder as tables or as documents."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from contextfields.errors import InputError
from contextfields.loaded import Loaded
from contextfields.notes import Notes
from contextfields.options import Table
from contextfields.provenance import row_sources
from contextfields.readers.content import explained
from contextfields.readers.file import as_parts, read_file
from contextfields.readers.folders.listing import Folder
from contextfields.readers.formats.documents.html import parts_in
from contextfields.readers.registry import format_of, may_be_table, open_file
from contextfields.readers.source_files import Read, with_source_files

__all__ = ["READING", "Loaded", "files_in", "holds_tables", "load", "load_files", "load_tables"]

READING = 3
"""The version of how files are read. It rises with each release that reads some file differently."""


def load(value: object) -> Loaded:
    """Read a `Path` or a `Table`. Any other value, a `str` included, passes through unchanged.

    The result has the `value`, the `notes` on how it was read, and the `warnings` among them.
    """
    if not isinstance(value, Path | Table):
        return Loaded(value)
    insist, options, notes = isinstance(value, Table), options_of(value), Notes()
    path = Path(options.path)
    with explained(path):
        path.stat()
    if path.is_dir():
        return _load_folder(Folder.at(path, notes), options, notes, insist=insist)
    if not path.is_file():
        raise InputError(f"{path}: a pipe or a device, which cannot be read twice. Save it to a file first.")

    def read() -> tuple[Loaded, Sequence[Path]]:
        return read_file(open_file(path, options.encoding), options, notes, insist=insist), [path]

    return _finished(with_source_files([path], read), path, notes)


def load_files(files: Sequence[Path], root: Path | Table) -> Loaded:
    """Read some files of a folder, as if it held no others."""
    options = options_of(root)
    folder = Folder(Path(options.path), list(dict.fromkeys(files)), is_chosen=True)
    insist = isinstance(root, Table) or sum(map(may_be_table, files)) * 2 > len(files)
    return _load_folder(folder, options, Notes(), insist=insist)


def load_tables(document: Table, html: str | None = None) -> Loaded:
    """Read a document's tables, as a dict however many there are. A web page's are read from its `html`."""
    from contextfields.readers.tables.building import by_sheet, keyed

    path, notes = Path(document.path), Notes()

    def read() -> tuple[Loaded, Sequence[Path]]:
        if html is None:
            content = open_file(path, document.encoding)
            parts = as_parts(format_of(content).tables(content, document, notes), path, document, notes)
        else:
            parts = parts_in(html, path, document, notes)
        return keyed(by_sheet(parts, document, notes, lazy=False)), [path]

    return _finished(with_source_files([path] if html is None else [], read), path, notes)


def files_in(folder: Path) -> list[Path]:
    """The files that loading a folder would list, without hidden and generated ones."""
    return Folder.at(folder, Notes()).files


def holds_tables(path: Path) -> bool:
    """Whether `load` would take a path for tables rather than text, judging by names and first bytes."""
    if path.is_dir():
        return bool(Folder.at(path, Notes()).table_files(insist=False))
    return path.is_file() and format_of(content := open_file(path)).holds_table(content)


def options_of(given: Path | Table) -> Table:
    """An input as a `Table` with an absolute path."""
    options = given if isinstance(given, Table) else Table(given)
    return replace(options, path=Path(options.path).expanduser().absolute())


def _load_folder(folder: Folder, options: Table, notes: Notes, *, insist: bool) -> Loaded:
    def read() -> tuple[Loaded, Sequence[Path]]:
        if tables := folder.table_files(insist=insist):
            from contextfields.readers.folders.dataset import Dataset

            stacks = folder.is_chosen or (insist and options.stack is not False)
            dataset = Dataset(folder, tables, options, notes, stacks=stacks)
            return dataset.read(), dataset.used
        from contextfields.readers.folders.collection import Collection

        collection = Collection(folder, notes)
        return collection.read(), collection.used

    return read_folder(folder, read, notes)


def read_folder(folder: Folder, read: Read, notes: Notes) -> Loaded:
    """Call `read`, and give its value the account of the folder's files and of the notes."""
    loaded = with_source_files(folder.files, read)
    outside = set(map(str, folder.outside))
    others = tuple(file for file in loaded.others if file.path not in outside)
    return _finished(replace(loaded, others=others), folder.root, notes)


def _finished(loaded: Loaded, root: Path, notes: Notes) -> Loaded:
    loaded = replace(loaded, root=str(root), notes=notes.texts(), warnings=notes.texts(warnings_only=True))
    loaded = replace(loaded, _doubts=tuple(notes.doubts))
    row_sources.track_while_alive(loaded)
    return loaded
