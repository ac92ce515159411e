"""One or more files of tables as a value: like tables are joined, and unlike ones kept apart."""

import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote

from contextfields.errors import InputError
from contextfields.inference.columns import require_columns
from contextfields.inference.controls import check_controls
from contextfields.loaded import Loaded
from contextfields.notes import Notes, listed
from contextfields.options import Table
from contextfields.readers.columnar import column_names, read_columnar
from contextfields.readers.content import Content
from contextfields.readers.eager import frame_from_parts
from contextfields.readers.parts import Part, read_parts
from contextfields.readers.sizes import is_lazy

_LIKENESS = 0.6

Item = TypeVar("Item")


def read_columnar_file(content: Content, options: Table, notes: Notes, *, as_table: bool) -> Loaded:
    return checked(read_columnar([content], {}, options, notes), options, notes)


def read_table_file(content: Content, options: Table, notes: Notes) -> Loaded:
    lazy = is_lazy(content.likely_size, options)
    parts = read_parts(content, options, notes, stream=lazy)
    if not parts:
        raise InputError(f"{content.path}: every sheet is empty.")
    tables = {}
    for part in parts:
        about = notes.about(f"sheet {part.first.sheet!r}") if parts[1:] else notes
        tables[part.first.sheet or ""] = from_parts([part], options, about, lazy=lazy)
    return _together(tables, options, notes)


def read_table_folder(root: Path, files: Sequence[Path], options: Table, notes: Notes) -> Loaded:
    contents = [Content.of(file) for file in files]
    constants = {file: _partition(file.relative_to(root)) for file in files}
    texts = [content for content in contents if not content.format.is_typed]
    lazy = is_lazy(sum(content.likely_size for content in texts), options)
    each_file = Notes()  # Kept for last, since there may be thousands.
    parts = [
        part.with_constants(constants[content.path])
        for content in texts
        for part in read_parts(
            content, options, each_file.about(str(content.path.relative_to(root))), stream=lazy
        )
    ]
    named = [(p, Path(p.first.file), _named_columns(p)) for p in parts]
    typed = [(c, c.path, column_names(c)) for c in contents if c.format.is_typed]
    text_groups, typed_groups = _alike(named, notes), _alike(typed, notes)
    tables: dict[str, Loaded] = {}
    several = len(text_groups) + len(typed_groups) > 1
    for group in text_groups:
        key = _key([Path(part.first.file) for part in group], group[0].first.sheet, tables)
        tables[key] = from_parts(group, options, notes.about(f"table {key!r}" * several), lazy=lazy)
    for members in typed_groups:
        key = _key([content.path for content in members], None, tables)
        own = {content.path: constants[content.path] for content in members}
        tables[key] = read_columnar(members, own, options, notes.about(f"table {key!r}" * several))
    if not tables:
        raise InputError(f"{root}: every table in the folder is empty.")
    if several:
        notes.warn(
            f"The files have different columns or formats, so they form {len(tables)} separate tables."
        )
    elif files[1:]:
        notes.add(f"{len(files):,} files were joined into one table; source(rows) gives a row's file.")
    notes.absorb(each_file)
    return _together(tables, options, notes)


def from_parts(parts: Sequence[Part], options: Table, notes: Notes, *, lazy: bool) -> Loaded:
    if lazy:
        from contextfields.readers.staging import relation_from_parts

        return relation_from_parts(parts, options, notes)
    return frame_from_parts(parts, options, notes)


def checked(table: Loaded, options: Table, notes: Notes) -> Loaded:
    check_controls(table.value, options, notes)
    return table


def _together(tables: Mapping[str, Loaded], options: Table, notes: Notes) -> Loaded:
    if len(tables) == 1:
        return checked(next(iter(tables.values())), options, notes)
    if options.expect_rows is not None or options.expect_total is not None:
        raise InputError(
            f"{options.path}: a control total needs one table, but there are {listed([*map(repr, tables)])}. "
            "Choose one with sheet=, or pass its file."
        )
    values = {key: table.value for key, table in tables.items()}
    require_columns(options, "dtypes", (name for value in values.values() for name in value.columns))  # type: ignore[attr-defined]
    return Loaded(
        values,
        reads=tuple(dict.fromkeys(path for table in tables.values() for path in table.reads)),
        origins={key: table.origins[None] for key, table in tables.items() if table.origins},
        parquet={key: table.parquet[None] for key, table in tables.items() if table.parquet},
    )


def _partition(relative: Path) -> dict[str, str]:
    pairs = (folder.partition("=") for folder in relative.parts[:-1])
    return {name: unquote(value) for name, equals, value in pairs if name and equals}


def _named_columns(part: Part) -> list[str]:
    return [name for name in part.first.names if name not in part.first.unnamed] or list(part.first.names)


def _alike(items: Sequence[tuple[Item, Path, list[str]]], notes: Notes) -> list[list[Item]]:
    """Groups of items that share most of their column names."""
    groups: list[tuple[set[str], Path, list[Item]]] = []
    for item, path, columns in items:
        names = {name.casefold() for name in columns}
        for known, first, members in groups:
            if len(names & known) >= _LIKENESS * len(names | known):
                members.append(item)
                if differing := [repr(name) for name in sorted(names ^ known)]:
                    notes.about(path.name).warn(
                        f"Its columns differ from {first.name}'s in {listed(differing)}, null where absent."
                    )
                break
        else:
            groups.append((names, path, [item]))
    return [members for _, _, members in groups]


def _key(files: Sequence[Path], sheet: str | None, taken: Mapping[str, object]) -> str:
    """What the files' names have in common, such as "sales" for sales-01.csv and sales-02.csv."""
    stems = [file.name.partition(".")[0] for file in files]
    shared = "".join(
        letters[0] for letters in takewhile(lambda ls: len(set(ls)) == 1, zip(*stems, strict=False))
    )
    base = stems[0] if len(set(stems)) == 1 else re.sub(r"[\W\d_]+$", "", shared) or stems[0]
    if base in ("part", "data") and files[1:]:
        base = next((folder.name for folder in files[0].parents if "=" not in folder.name), base)
    options = (base, f"{base} {sheet}" if sheet else base, *(f"{base}_{n}" for n in range(2, len(taken) + 3)))
    return next(key for key in options if key not in taken)
