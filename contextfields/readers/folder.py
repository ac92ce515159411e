"""List a folder, and tell a dataset from a collection of documents."""

import os
from pathlib import Path

from contextfields.errors import InputError
from contextfields.notes import Notes, listed
from contextfields.readers.content import Content, explained, inner_suffix
from contextfields.readers.decoding import is_binary
from contextfields.readers.formats import TEXT, by_suffix

_CLUTTER = {
    "__pycache__",
    "node_modules",
    "__MACOSX",
    "_temporary",
    "_SUCCESS",
    "_metadata",
    "_common_metadata",
    "Thumbs.db",
}
# Files that say what a dataset is, and so do not make the folder a collection of documents.
_COMPANIONS = ("readme", "license", "licence", "notes", "manifest", "metadata", "schema")


def list_files(root: Path, notes: Notes) -> list[Path]:
    def fail(error: OSError) -> None:
        raise error

    files: list[Path] = []
    skipped: list[str] = []
    with explained(root):
        for folder, folders, names in os.walk(root, onerror=fail):
            if "_delta_log" in folders:
                raise InputError(
                    f"{folder}: a Delta table, whose files include deleted rows. Export it first."
                )
            here = Path(folder)
            walked = [name for name in folders if _is_wanted(here / name) and not (here / name).is_symlink()]
            found = [name for name in names if _is_wanted(here / name) and (here / name).is_file()]
            left = sorted({*folders, *names} - {*walked, *found})
            skipped += [str((here / name).relative_to(root)) for name in left]
            files += [here / name for name in found]
            folders[:] = walked
    if not files:
        raise InputError(f"{root}: the folder holds no files{', apart from hidden ones' * bool(skipped)}.")
    if skipped:
        notes.add(f"Hidden, generated or linked entries were left out: {listed(skipped)}.")
    return sorted(files)


def table_files(root: Path, files: list[Path], notes: Notes, *, insist: bool) -> list[Path]:
    """The files that make up a dataset, or none if the folder is better read as documents."""
    main = [file for file in files if not file.name.lower().startswith(_COMPANIONS) or _is_table(file)]
    tables = [file for file in main if _is_table(file)]
    if not tables and (insist or all(map(_is_json_array, main))):
        tables = main
    if not insist and len(tables) * 2 <= len(main):
        return []
    if others := [str(file.relative_to(root)) for file in sorted(set(files) - set(tables))]:
        notes.add(
            f"Files that are no tables were left out: {listed(others)}.", warning=len(tables) < len(main)
        )
    return tables


def document_files(root: Path, files: list[Path], notes: Notes) -> list[Path]:
    documents, others = [], []
    for file in files:
        # A link that leaves the folder would lead to a file that the user did not name.
        if file.resolve().is_relative_to(root.resolve()) and _is_text(file):
            documents.append(file)
        else:
            others.append(str(file.relative_to(root)))
    if not documents:
        raise InputError(f"{root}: no file in it is text or a table ({listed(others)}). Save them as text.")
    if others:
        notes.warn(
            f"Left out {len(others):,} files that are not readable text, or link elsewhere: {listed(others)}."
        )
    return documents


def _is_table(file: Path) -> bool:
    return by_suffix(inner_suffix(file)).is_table


def _is_wanted(path: Path) -> bool:
    is_private = path.name.startswith((".", "~$")) or path.name in _CLUTTER
    return not is_private and not (path.is_dir() and (path / "pyvenv.cfg").exists())


def _is_text(file: Path) -> bool:
    try:
        content = Content.of(file)
    except InputError:  # An archive, or a file that we may not read. The caller reports it as left out.
        return False
    return content.format is TEXT and not is_binary(content.head)


def _is_json_array(file: Path) -> bool:
    return inner_suffix(file) == ".json" and Content.of(file).starts_with_records
