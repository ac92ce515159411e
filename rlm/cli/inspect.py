"""`rlm inspect`, and the `[NAME=]PATH` arguments and table flags that it shares with `rlm run`."""

from __future__ import annotations

import argparse
import builtins
import json
import keyword
import re
import sys
import unicodedata
from collections.abc import Collection
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from contextfields import ContextField, InputError, Table
from contextfields.options import DTYPES, for_reading
from rlm.cli.parser import Commands, Parser
from rlm.presentation.jsonable import printable
from rlm.support.names import RESERVED

_COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".zip")
# A model's first line is often an import that would overwrite an input of the same name.
_MODULES = frozenset({"pd", "np", "pandas", "numpy", "json", "re", "os", "sys", "math", "csv", "datetime"})


def register(commands: Commands) -> None:
    parser = commands.add(
        "inspect", "show what a model would see of some files, and how they were read", _inspect
    )
    parser.add_argument("inputs", nargs="+", metavar="[NAME=]PATH", help="a file or a folder")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--no-samples", action="store_true", help="keep cell values out of the summary")
    add_table_flags(parser)


def add_table_flags(parser: Parser) -> None:
    add = parser.flags_under("reading tables", "What you leave out is inferred from the file.")
    add("--dayfirst", action="store_const", const=True, help="read 03/04/2025 as 3 April")
    add("--monthfirst", action="store_const", const=False, dest="dayfirst", help="read it as 4 March")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--header", type=_header, metavar="LINE", help="the line of the column names, from 1, or 'none'")
    add("--sheet", metavar="NAME", help="read only this sheet of a workbook, or table of a database")
    add("--dtype", action="append", metavar="[COLUMN=]TYPE", help=f"{', '.join(DTYPES)}; repeatable")
    add("--exact-decimals", action="store_const", const=True, help="read amounts as decimals, not float64")
    add("--expect-rows", type=int, metavar="N", help="stop unless the table has this many rows")
    add("--expect-total", action="append", metavar="[COLUMN=]SUM", help="stop unless the column has this sum")
    add("--encoding", metavar="NAME", help="the text encoding")
    add("--separator", type=_separator, metavar="CHAR", help="the character between fields, or 'tab'")
    add("--keep-totals", action="store_const", const=True, help="keep rows that look like totals")
    add("--pad-short-rows", action="store_const", const=True, help="accept rows that lack their last fields")
    add("--lazy", action=argparse.BooleanOptionalAction, help="query from disk instead of loading")
    add("--stack", action="store_const", const=True, help="make one table of a folder's like tables")


def read_inputs(specs: list[str], args: argparse.Namespace) -> dict[str, Any]:
    """The inputs that `[NAME=]PATH` arguments name, with the table flags applied to the tables."""
    options = _table_options(args)
    pairs = [_split(spec) for spec in specs if not database_in(spec)]
    chosen = [name for name, _ in pairs if name]
    inputs: dict[str, Any] = dict(filter(None, map(database_in, specs)))
    if len(inputs) + len(pairs) < len(specs):
        raise InputError("Two databases have one name. Give each its own, as NAME=URL.")
    tables = _meant_by_flags([path for _, path in pairs]) if options else []
    for name, path in pairs:
        if name in inputs:
            raise InputError(f"Two inputs are named {name!r}. Give each its own name.")
        inputs[name or _name_for(path, {*chosen, *inputs})] = (
            for_reading(path, options) if path in tables else path
        )
    return inputs


def database_in(spec: str) -> tuple[str, object] | None:
    """The name and the `Database` that an argument gives as `NAME=URL` or a bare URL. None for a path."""
    from rlm.databases.address import URL_START, Database

    name, _, url = ("db", "", spec) if URL_START.match(spec) else spec.partition("=")
    return (name, Database(url)) if URL_START.match(url) else None


def _meant_by_flags(paths: list[Path]) -> list[Path]:
    """The paths that the table flags apply to: those that hold tables, or all of them if none does."""
    from contextfields.loading import holds_tables

    return [path for path in paths if holds_tables(path)] or paths


def _inspect(args: argparse.Namespace) -> int:
    from contextfields import summarize
    from rlm.cluster.sources import load_input

    loaded = {name: load_input(name, given) for name, given in read_inputs(args.inputs, args).items()}
    summary = summarize(loaded, dict.fromkeys(loaded, ContextField(samples=False)) if args.no_samples else {})
    if args.json:
        inputs = {
            name: {"notes": read.notes, "warnings": read.warnings, "files": [asdict(f) for f in read.files]}
            for name, read in loaded.items()
        }
        print(json.dumps({"summary": summary, "inputs": inputs}, indent=2))
        return 0
    # The summary has a budget and the user has none: add the notes that it had no room for.
    rest = [
        f"- {name}: {note}" for name, read in loaded.items() for note in read.notes if note not in summary
    ]
    if rest and not args.no_samples:
        summary += "\n\nLoad notes that the model would not see in full:\n" + "\n".join(rest)
    encoding = sys.stdout.encoding or "utf-8"
    print(printable(summary).encode(encoding, "backslashreplace").decode(encoding))
    return 0


def _table_options(args: argparse.Namespace) -> dict[str, Any]:
    options = {spec.name: getattr(args, spec.name, None) for spec in fields(Table) if spec.kw_only}
    options["dtypes"] = _per_column("--dtype", getattr(args, "dtype", None))
    options["expect_total"] = _per_column("--expect-total", getattr(args, "expect_total", None))
    return {name: value for name, value in options.items() if value is not None}


def _per_column(flag: str, given: list[str] | None) -> dict[str, str] | str | None:
    if not given:
        return None
    if all("=" in item for item in given):
        return dict(item.rpartition("=")[::2] for item in given)
    if len(given) > 1:
        raise InputError(f"When {flag} is repeated, each must name its column: {flag} COLUMN=VALUE.")
    return given[0]


def _header(text: str) -> int:
    if text.lower() == "none":
        return False
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("expected a line number from 1, or 'none'")
    return int(text)


def _separator(text: str) -> str:
    return "\t" if text in ("tab", "\\t") else text


def _split(spec: str) -> tuple[str | None, Path]:
    """Splits `[NAME=]PATH` into its name and its path.

    `year=2024/a.csv` is a path if that file exists, and a name and a path otherwise.
    """
    name, equals, rest = spec.partition("=")
    if not equals or "/" in name or Path(spec).exists():
        return None, Path(spec).expanduser()
    if not rest:
        raise InputError(f"{spec!r} has no path after the '='.")
    if not name.isidentifier() or keyword.iskeyword(name) or name in RESERVED:
        raise InputError(f"{name!r} cannot name an input: use an identifier that the kernel does not use.")
    return name, Path(rest).expanduser()


def _name_for(path: Path, taken: Collection[str]) -> str:
    path = path.resolve() if path.name in ("", "..") else path
    if path.suffix.lower() in _COMPRESSED:
        path = path.with_suffix("")
    # Python normalises identifiers, so the name must be in that form to be found again.
    stem = unicodedata.normalize("NFKC", path.name if path.is_dir() else path.stem).lower()
    words = "".join(letter if f"_{letter}".isidentifier() else " " for letter in stem)
    base = re.sub(r"[ _]+", "_", words)[:40].strip("_") or "data"
    if not base.isidentifier():
        base = f"data_{base}"
    if keyword.iskeyword(base) or base in RESERVED or base in _MODULES or hasattr(builtins, base):
        base = f"{base}_data"
    name, number = base, 1
    while name in taken:
        number += 1
        name = f"{base}_{number}"
    return name
