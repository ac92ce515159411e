"""Parses CSV and its relatives into grids of text.

pyarrow parses a block in which every line is one well-formed record. Any other block goes to the
standard library's stricter and slower reader, which knows the line of each record and of each fault.
"""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from contextfields.errors import InputError
from contextfields.inference.grid import TEXT, Grid, from_rows, joined
from contextfields.inference.layout import data_rows
from contextfields.large_tables import is_lazy
from contextfields.locations import Locations
from contextfields.notes import Notes, quoted
from contextfields.options import Table
from contextfields.readers.content import Content
from contextfields.readers.decoding import utf8_blocks
from contextfields.readers.formats.dialects import NO_SEPARATOR, Dialect, lines_of, sniff
from contextfields.readers.tables.parts import Part, require_blocks
from contextfields.support.parallel import mapped

_SEPARATOR_LINE = re.compile(rb'"?sep=([^\r\n])"?[ \t,;]*(?:\r\n|\r|\n)', re.IGNORECASE)
_FRACTION = re.compile(r"\d[.,](\d{2,})$")
_ROWS_OF_PROOF = 10
_LONGEST_RECORD = 64 << 20
_LIMIT = f"the {_LONGEST_RECORD >> 20} MiB that a record may have"

csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_RECORD * 2))


def delimited_part(content: Content, options: Table, notes: Notes) -> Part:
    """The file's data rows, held in memory unless the table is to stay on disk."""
    streams = is_lazy(content.likely_size, options)

    def blocks(about: Notes) -> Iterator[Grid]:
        return data_rows(_read_grids(content, options, about), options, about, held=not streams)

    if streams:
        return Part.streamed(content.path, blocks, notes)
    return Part.held(*require_blocks(content.path, list(blocks(notes))))


def _read_grids(content: Content, options: Table, notes: Notes) -> Iterator[Grid]:
    blocks = _whole_lines(content, notes)
    first = next(blocks, b"")
    if not first.strip():
        raise InputError(f"{content.path}, line 1: the file is empty.")
    line, separator = 1, options.separator
    if hint := _SEPARATOR_LINE.match(first):
        first, line, separator = first[hint.end() :], 2, separator or hint[1].decode("latin-1")
        notes.add("Line 1 only names the separator.")
    dialect = sniff(first.decode(), separator)
    if dialect.separator == NO_SEPARATOR:
        notes.add("Each line is one value. separator= splits them.")
    elif dialect.separator != ",":
        notes.add(f"Fields are separated by {dialect.separator!r}.")
    parser = _Parser(str(content.path), dialect, line, notes)
    head = parser.parse(first, None)
    quick = partial(_parse_regular, dialect, head.commonest_width)
    grids = (parser.parse(block, table) for block, table in mapped(lambda b: (b, quick(b)), blocks))
    last: Grid | None = None
    # The head is small, and the layout is better judged from more rows.
    for grid in chain([joined([head, *islice(grids, 1)])], grids):
        if len(grid):
            yield (last := replace(grid, likely_mark="," if dialect.separator == ";" else "."))
    parser.finish()
    if last and not parser.ends_a_line:
        _note_cut_number(last, notes)


def _note_cut_number(grid: Grid, notes: Notes) -> None:
    """Warns if a file's last figure lacks some of the decimal places that all those above it have."""
    if grid.fields is None or len(grid) <= _ROWS_OF_PROOF:
        return
    *above, final = grid.columns[grid.fields[-1] - 1][-_ROWS_OF_PROOF - 1 :].to_pylist()
    places = {len(found[1]) if (found := _FRACTION.search(cell)) else 0 for cell in above}
    # A last 0 shows that the writer keeps every place, where a spreadsheet would write 12.5.
    is_fixed = len(places) == 1 and min(places) > 0 and any(cell.endswith("0") for cell in above)
    own = len(found[1]) if (found := _FRACTION.search(final)) else 0
    if is_fixed and own < min(places) and re.fullmatch(r"-?[\d.,]+", final):
        notes.warn(
            f"The file may be cut short: it ends without a line end, in {quoted(final)} at line "
            f"{grid.lines[-1]}, which has fewer decimal places than the figures above it."
        )


def _whole_lines(content: Content, notes: Notes) -> Iterator[bytes]:
    """Blocks that end at a line end. A small last one joins the one before, as a footer needs context."""
    held = rest = b""
    for done, block in enumerate(utf8_blocks(content, notes)):
        if b"\0" in block:
            block = block.replace(b"\0", b"")
            notes.warn("NUL characters were removed. They are padding, or a sign of a damaged file.")
        end = block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1  # A final CR may be half of a CRLF.
        if len(rest) + len(block) > _LONGEST_RECORD and len(rest) + _first_line_end(block) > _LONGEST_RECORD:
            earlier = islice(utf8_blocks(content, Notes()), done)
            line = 1 + sum(passed.count(b"\n") or passed.count(b"\r") for passed in earlier)
            raise InputError(f"{content.path}, line {line}: the line is longer than {_LIMIT}.")
        if not end:
            rest += block
            continue
        lines, rest = b"".join((rest, memoryview(block)[:end])), block[end:]
        if held and len(lines) * 16 > len(held):
            yield held
            held = b""
        held += lines
    if held or rest:
        yield (held + rest).removesuffix(b"\x1a")  # DOS marked the end of a file.


def _first_line_end(block: bytes) -> int:
    return min(at if (at := block.find(end)) >= 0 else len(block) for end in (b"\n", b"\r"))


def _parse_regular(dialect: Dialect, width: int, block: bytes) -> pa.Table | None:
    """The block's cells, if each of its lines is a record of `width` fields."""
    if dialect.spaced or not width:
        return None
    names = [str(position) for position in range(width)]
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(block),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1),
            arrow_csv.ParseOptions(
                delimiter=dialect.separator, escape_char=dialect.escape or False, ignore_empty_lines=False
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT), check_utf8=False),
        )
        if b'"' not in block and not dialect.escape:
            return table
        # pyarrow lets an open quote run to the end of the data.
        list(dialect.reader([block[-65536:].splitlines()[-1].decode(errors="replace")]))
    except (pa.ArrowInvalid, csv.Error):
        return None
    return table if len(table) == _count_lines(block) else None


class _Parser:
    """Takes the blocks in order, counting lines and carrying over a record that a block cut in two."""

    def __init__(self, file: str, dialect: Dialect, line: int, notes: Notes) -> None:
        self._file, self._dialect, self._line, self._notes = file, dialect, line, notes
        self._unfinished = b""
        self.ends_a_line = True
        """Whether the latest block ends in a line end or a closing quote."""

    def parse(self, block: bytes, regular: pa.Table | None) -> Grid:
        self.ends_a_line = block.endswith((b"\n", b"\r", b'"'))
        if len(self._unfinished) > _LONGEST_RECORD:
            raise InputError(
                f"{self._file}, line {self._line}: a quote opens here and never closes within {_LIMIT}."
            )
        if self._unfinished and b'"' not in block:
            self._unfinished += block
            return from_rows(self._file, [], [])
        if regular is None or self._unfinished:
            block, self._unfinished = self._unfinished + block, b""
            return self._parse_any(block)
        lines = np.arange(self._line, self._line + len(regular))
        self._line += len(regular)
        columns = tuple(c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in regular.columns)
        fields = np.broadcast_to(len(columns), len(lines))
        return Grid(Locations(self._file, None, lines), columns, fields=fields)

    def finish(self) -> None:
        if self._unfinished:
            raise InputError(
                f"{self._file}, line {self._line}: a quote opens here and never closes. "
                "The file may be truncated."
            )

    def _parse_any(self, block: bytes) -> Grid:
        lines = lines_of(block.decode())
        reader = self._dialect.reader(lines)
        rows, starts, used = [], [], 0
        while used < len(lines):
            try:
                rows.append(next(reader))
            except csv.Error as error:
                if "unexpected end" in str(error):
                    self._unfinished = "".join(lines[used:]).encode()
                    break
                rows.append(self._loosely(lines[used : reader.line_num], self._line + used))
            starts.append(self._line + used)
            used = reader.line_num
        self._line += used
        return from_rows(self._file, rows, starts)

    def _loosely(self, lines: list[str], line: int) -> list[str]:
        """Read a record that has text after a closing quote.

        One of several lines has swallowed other rows.
        """
        if len(lines) > 1:
            raise InputError(
                f"{self._file}, line {line}: a quote opens here and does not close before line "
                f"{line + len(lines) - 1}, so the rows between would be lost. Close or remove it."
            )
        self._notes.add("Some values have text after a closing quote, which was kept without the quotes.")
        return next(self._dialect.reader(lines, strict=False))


def _count_lines(block: bytes) -> int:
    ends = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
    if b"\r" in block:
        ends += block.count(b"\r") - block.count(b"\r\n")
    return ends + (not block.endswith((b"\n", b"\r")))
