"""Inputs as data that holds none of our classes, so that every later release can open it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from contextfields.errors import InputError
from contextfields.loaded import Loaded, SourceFile, SourceRows
from contextfields.provenance import row_sources
from contextfields.query.relations import query_of
from contextfields.query.sqlite_wal import changed_at
from contextfields.support.kinds import is_frame, is_relation, lazy_kind
from contextfields.units import as_plain, from_plain
from contextfields.values import migrations
from contextfields.values.corpus import Corpus
from contextfields.values.document import Document
from contextfields.values.table_set import TableSet, so_far

VERSION = 2
"""The newest form that this release can open. `migrations.py` has the earlier one."""


def pack(loaded: Loaded) -> object:
    """An input as plain data, ready to pickle. Frames are referred to, not copied."""
    value: Any = so_far(loaded.value)
    set_aside = {key: [span.set_aside for span in spans] for key, spans in loaded.origins.items()}
    recipes: dict[str | None, object] = {}
    if _is_lazy(value):
        value, recipes = None, {None: _required_recipe(value)}
    elif type(value) is dict and any(map(_is_lazy, value.values())):
        recipes = {key: _required_recipe(member) for key, member in value.items() if _is_lazy(member)}
        value = {key: None if key in recipes else member for key, member in value.items()}
    packed = {
        "version": VERSION,
        "value": value,
        "recipes": recipes,
        "notes": loaded.notes,
        "warnings": loaded.warnings,
        "files": [dict(vars(file)) for file in loaded.files],
        "reads": loaded.reads,
        "origins": {key: list(map(_packed_locations, spans)) for key, spans in loaded.origins.items()},
        "trace": loaded.trace,
        "set_aside": set_aside if any(map(any, set_aside.values())) else {},
        "units": {key: as_plain(units) for key, units in loaded.units.items()},
        "root": loaded.root,
        "others": [vars(file) for file in loaded.others],
        "contents": loaded.contents,
        "plan": loaded.value._plan if isinstance(loaded.value, TableSet) else None,
    }
    return migrations.in_oldest_form(packed)


def _packed_locations(rows: SourceRows) -> tuple[object, ...]:
    return rows.file, rows.sheet, rows.lines, *(part for part in (rows.pages, rows.boxes) if part is not None)


def unpack(name: str, packed: Any) -> Loaded:
    """Rebuild an input, and make `source()` work for its rows."""
    _require_version(packed, f"The input {name!r}")
    packed = migrations.with_every_field(packed)
    revived = {key: revive(recipe) for key, recipe in packed["recipes"].items()}
    value = _with_working_decimals(packed["value"])
    if revived:
        value = revived[None] if value is None else value | revived
    if packed["plan"]:
        value = TableSet(value, packed["plan"])
    files = tuple(SourceFile(**file) for file in packed["files"])
    changed = _changes(files) if packed["reads"] else ()
    origins = {key: tuple(SourceRows(*span) for span in spans) for key, spans in packed["origins"].items()}
    for key, counts in packed["set_aside"].items():
        origins[key] = tuple(
            replace(span, set_aside=count) for span, count in zip(origins[key], counts, strict=True)
        )
    loaded = Loaded(
        value,
        notes=(*changed, *packed["notes"]),
        files=files,
        reads=tuple(packed["reads"]),
        warnings=(*changed, *packed["warnings"]),
        origins=origins,
        trace=packed["trace"],
        root=packed["root"],
        others=tuple(SourceFile(**file) for file in packed["others"]),
        contents=packed["contents"],
        units={key: from_plain(units) for key, units in packed["units"].items()},
    )
    row_sources.track(name, loaded)
    return loaded


def recipe(obj: Any) -> object | None:
    """Plain data from which `revive` rebuilds a lazy value. None for anything else."""
    match lazy_kind(obj):
        case "document":
            return {"version": 2, "kind": "document", "text": str(obj), "state": vars(obj)}
        case "tables":
            return {
                "version": 2,
                "kind": "tables",
                "tables": so_far(obj),
                "plan": obj._plan,
                "alone": obj._alone,
            }
        case "corpus":
            listing = {"root": obj.root, "paths": list(obj)}
            return {"version": 1, "kind": "corpus", **listing, **migrations.corpus_form(obj)}
        case "live database":
            catalogue = {"name": obj.name, "dialect": obj.dialect, "catalogue": obj.catalogue}
            return {"version": 2, "kind": "live database", **catalogue}
        case "database":
            return {"version": 1, "kind": "database", "path": obj.path, "dialect": obj.dialect}
    return _relation_recipe(obj) if is_relation(obj) else None


def revive(recipe: Any) -> object:
    """Rebuild a lazy value from its recipe."""
    _require_version(recipe, "A stored value")
    if recipe["kind"] == "document":
        (document := Document(recipe["text"])).__setstate__(recipe["state"])
        return document
    if recipe["kind"] == "tables":
        (tables := TableSet(recipe["tables"], recipe["plan"]))._alone.update(recipe["alone"])
        return tables
    if recipe["kind"] == "corpus":
        return migrations.as_stored(Corpus(recipe["root"], recipe["paths"]), recipe)
    if recipe["kind"] == "live database":
        from contextfields.values.live_database import LiveDatabase

        return LiveDatabase(recipe["name"], recipe["dialect"], recipe["catalogue"])
    if recipe["kind"] == "database":
        from contextfields.values.database import DatabaseTables

        return DatabaseTables(recipe["path"], recipe["dialect"])
    from contextfields.query import connection

    with connection.explained("The files behind a lazy table cannot be read"):
        for path in recipe["databases"]:
            connection.attach(path)
        return connection.relation(recipe["sql"])


def _relation_recipe(relation: Any) -> object | None:
    import duckdb

    from contextfields.query import connection

    try:
        query = query_of(relation)
        databases = connection.databases_in(query)
        # A relation over a frame or a temporary table has SQL too, but it means nothing in a new process.
        with connection.connect() as fresh:
            for path in databases:
                connection.attach(path, fresh)
            statements = fresh.extract_statements(query)
            if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
                return None
            fresh.sql(query)
    except (duckdb.Error, InputError):
        return None
    return {"version": 1, "kind": "relation", "sql": query, "databases": databases}


def _with_working_decimals(value: Any) -> Any:
    """A frame, or a dict of them, with our decimals in place of pandas' Arrow ones, which round a mean."""
    if type(value) is dict and any(map(is_frame, value.values())):
        return {key: _with_working_decimals(item) if is_frame(item) else item for key, item in value.items()}
    for at, dtype in enumerate(value.dtypes if is_frame(value) else ()):
        if str(dtype).startswith("decimal128"):
            from contextfields.decimals import DecimalArray

            value = value.copy(deep=False)
            value.isetitem(at, DecimalArray(value.iloc[:, at].array.__arrow_array__()))
    return value


def _is_lazy(value: object) -> bool:
    """Whether it is stored as a recipe. A `TableSet` is not, since its tables are packed one by one."""
    return is_relation(value) or lazy_kind(value) not in (None, "tables")


def _required_recipe(value: object) -> object:
    if (found := recipe(value)) is None:
        raise InputError(
            "A DuckDB relation over data in memory cannot be sent. Pass its .df(), or the path of its files."
        )
    return found


def _require_version(stored: Any, what: str) -> None:
    if stored["version"] > VERSION:
        raise InputError(
            f"{what} was stored by a newer release (format {stored['version']}). Upgrade to open it."
        )


def _changes(files: tuple[SourceFile, ...]) -> tuple[str, ...]:
    """A warning if a file has changed since it was loaded, since a lazy value reads it as it is now."""
    for file in files:
        try:
            now = Path(file.path).stat().st_size, changed_at(Path(file.path))
        except OSError:  # Out of a sandbox's sight, when only a copy is queried.
            continue
        if now != (file.size, file.mtime_ns):
            return (f"{file.path} has changed since it was loaded.",)
    return ()
