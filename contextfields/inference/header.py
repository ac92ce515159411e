"""Find the column names among titles, export details, group headings and units."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from contextfields.column_names import promises_amounts, promises_dates
from contextfields.errors import InputError
from contextfields.inference.cells import Look, look_of
from contextfields.inference.grid import Grid
from contextfields.inference.totals import is_balance
from contextfields.notes import Notes, at_lines, listed, quoted
from contextfields.options import Table

RULE = r"^([-=*_+][-=*_+| ]{3,})?$"
_SAMPLE = 120
_COVERAGE = 0.7
_MOST_DETAILS = 8
_WRAPPED = re.compile(r'="([^"]*)"')
_SPLIT_NUMBER = re.compile(r"\D{0,4}\d+,\d{1,3}(\.\d+)?\D{0,4}")
_YEAR = re.compile(r"(19|20)\d\d")
_UNIT = re.compile(
    r"(?i)[(\[].*[)\]]|(in )?([£$€%#-]|eur|usd|gbp|chf|[kmµ]?g|[kcm]?m|m?[ls]|t|h|min|days?|years?|pcs|"
    r"units?|count|°[cf]|[kmg]?wh?|[dmy]{2,4}[-/.][dmy]{2,4}[-/.][dmy]{2,4}) ?('?000s?|[km]|bn)?"
)


@dataclass(frozen=True)
class Header:
    """A table's header: its names, its row as written (in case it comes again), and the first row of data."""

    names: tuple[str, ...]
    unnamed: frozenset[str]
    written: tuple[str, ...]
    start: int
    rows: int
    titles: tuple[list[str], ...] = ()
    """The cells of the rows above the header."""
    units: tuple[str, ...] = ()
    """The cells of a row of units below the header."""


@dataclass(frozen=True)
class _Row:
    index: int
    line: int
    cells: list[str]
    looks: list[Look]
    fields: int
    after_gap: bool

    @cached_property
    def filled(self) -> set[int]:
        return {position for position, cell in enumerate(self.cells) if cell}

    @property
    def repeats(self) -> bool:
        return len({self.cells[position] for position in self.filled}) < len(self.filled)

    @property
    def is_detail(self) -> bool:
        """Whether the row is a detail of the export, like "Account:,1234" or "# exported today"."""
        first, *others = (cell for cell in self.cells if cell)
        is_pair = first.endswith(":") and len(others) < 2 and not any(cell.endswith(":") for cell in others)
        return is_pair or bool(re.match(r"# (?!of )|//|```", first))


class _Sample:
    """The first rows of a grid, and what its data rows look like."""

    def __init__(self, grid: Grid, filled_rows: list[int]) -> None:
        self.rows: list[_Row] = []
        for index in filled_rows[:_SAMPLE]:
            cells = _cells(grid, index)
            if self.rows and len(cells) > 1 and all(re.match(RULE, cell) for cell in cells):
                continue
            fields = len(cells) if grid.fields is None else int(grid.fields[index])
            gap = bool(self.rows) and index > self.rows[-1].index + 1
            self.rows.append(_Row(index, int(grid.lines[index]), cells, [*map(look_of, cells)], fields, gap))
        fields, count = Counter(row.fields for row in self.rows).most_common(1)[0]
        is_regular = fields > 1 and count * 4 >= len(self.rows) * 3  # Then a wider row is an export's detail.
        regular = [row for row in self.rows if row.fields <= fields or not is_regular]
        widest = sorted(len(row.filled) for row in regular)[-1 - len(regular) // 10]
        wide = [row for row in regular if len(row.filled) * 2 > widest]
        self.body = wide[len(wide) // 3 or 1 :] or wide
        self.fields = Counter(row.fields for row in self.body).most_common(1)[0][0]
        self.usual: set[int] = set()
        self.typed: dict[int, Look] = {}
        for position in range(len(grid.columns)):
            looks = Counter(row.looks[position] for row in self.body)
            if looks["blank"] * 2 <= len(self.body):
                self.usual.add(position)
            look: Look = "number" if looks["number"] >= looks["date"] else "date"
            if looks[look] and looks[look] >= looks["text"]:
                self.typed[position] = look

    def coverage(self, row: _Row) -> float:
        # An index column is often left without a name.
        wanted = self.usual - {0} if 0 not in row.filled and len(self.usual) > 1 else self.usual
        return len(row.filled & wanted) / max(len(wanted), 1)

    def is_data(self, row: _Row) -> bool:
        fits = sum(row.looks[position] == look for position, look in self.typed.items())
        return bool(fits) and self.coverage(row) > 0.5 and not row.is_detail and not self.is_names(row)

    def is_names(self, row: _Row) -> bool:
        """Whether a row could be names: text, apart from years, months or 0, 1, 2 that head columns."""
        typed = [p for p, look in enumerate(row.looks) if look in ("number", "date")]
        if row.is_detail:
            return False
        if len(typed) > 2 and [row.cells[p] for p in typed] == [str(n) for n in range(len(typed))]:
            return len(typed) == len(row.filled) and row is self.rows[0]
        if len(typed) == 1 and not any(row.looks[p] == "text" for p in self.typed):
            return False
        return len({row.cells[p] for p in typed}) == len(typed) and all(self._heads(row, p) for p in typed)

    def _heads(self, row: _Row, position: int) -> bool:
        if row.looks[position] == "date":
            return self.typed.get(position) == "number"
        below = [other.cells[position] for other in self.body if other is not row]
        return bool(_YEAR.fullmatch(row.cells[position])) and sum(
            bool(_YEAR.fullmatch(c)) for c in below
        ) * 2 < len(below)

    def is_heading(self, row: _Row) -> bool:
        """Whether a row could be names, and stands over columns of numbers or dates."""
        return self.is_names(row) and any(row.looks[p] in ("text", "number", "date") for p in self.typed)


def _cells(grid: Grid, index: int) -> list[str]:
    cells = (cell.strip() for cell in grid.row(index))
    return [wrapped[1] if (wrapped := _WRAPPED.fullmatch(cell)) else cell for cell in cells]


def find_header(grid: Grid, filled_rows: list[int], options: Table, notes: Notes) -> Header:
    sample = _Sample(grid, filled_rows)
    if options.header == "auto":
        chosen = _detect(sample)
    elif options.header is None:
        return _headerless(sample, 0)
    else:
        at_line = (index for index in filled_rows if grid.lines[index] == options.header)
        if (index := next(at_line, None)) is None:
            raise InputError(
                f"{grid.title}: header={options.header}, but no row of names starts at that line."
            )
        cells = _cells(grid, index)
        return _named(
            cells[: None if grid.fields is None else grid.fields[index]], cells, index + 1, 1, notes
        )
    if chosen is None:
        first = next((row for row in sample.rows if sample.coverage(row) > 0.5), sample.rows[0])
        _note_titles(sample, first, notes)
        notes.warn(
            f"Line {first.line} looks like data, not column names, so the columns are named column_1, "
            f"column_2, ... If it is the header, set header={first.line}."
        )
        return _headerless(sample, first.index)
    return _with_neighbours(sample, chosen, notes)


def _detect(sample: _Sample) -> int | None:
    """The position in the sample of the row of names."""
    rows = sample.rows
    if (fresh := _fresh_start(sample)) is not None:
        return fresh
    for at, row in enumerate(rows):
        if sample.is_data(row):
            # Names may be sparse, as in a pivot table, when they stand right above the data.
            return at - 1 if at and sample.is_names(rows[at - 1]) and len(rows[at - 1].filled) > 1 else None
        is_superseded = any(_supersedes(sample, row, later) for later in rows[at + 1 : at + 2])
        if sample.is_names(row) and sample.coverage(row) >= _COVERAGE and not is_superseded:
            return None if _recurs(sample, row) else at
    return 0 if sample.is_names(rows[0]) else None


def _fresh_start(sample: _Sample) -> int | None:
    """Find a row of names below details that could themselves pass for a table, as on a bank statement."""
    rows, data = sample.rows, 0
    for at, (row, following) in enumerate(pairwise(rows)):
        data += sample.is_data(row)
        if data > _MOST_DETAILS or data * 2 > len(rows) - at:
            break
        is_new = all(row.cells != earlier.cells for earlier in rows[:at])
        stands_apart = at and (
            row.after_gap
            or all(earlier.fields != row.fields for earlier in rows[:at])
            or (len(sample.typed) > 1 and not data and _is_scrap(sample, rows[at - 1]))
        )
        heads_all = sample.typed and all(row.looks[position] == "text" for position in sample.typed)
        is_names = heads_all and sample.is_names(row) and sample.coverage(row) == 1 and not _is_units(row)
        if stands_apart and is_new and is_names and sample.is_data(following):
            return at
    return None


def _is_scrap(sample: _Sample, row: _Row) -> bool:
    """Whether a row is too sparse for names, and yet more than the heading of a section."""
    return len(row.filled) > 1 and sample.coverage(row) <= 0.5


def _supersedes(sample: _Sample, row: _Row, later: _Row) -> bool:
    """Whether `row` is only a heading or a detail above the real names."""
    if not sample.is_names(later) or sample.coverage(later) < _COVERAGE or _is_units(later):
        return False
    if not sample.typed:
        return later.after_gap and len(row.filled) < len(later.filled)
    if later.cells == row.cells or later is sample.rows[-1]:
        return False
    # With a single typed column, a word in it may be a first row's mistake rather than a name.
    narrower = len(row.filled) < len(later.filled) and len(sample.typed) > 1
    stands_apart = later.after_gap or row.repeats or narrower or row.fields < later.fields
    return stands_apart and all(later.looks[p] == "text" for p in sample.typed)


def _recurs(sample: _Sample, row: _Row) -> bool:
    """Whether, in a table of text alone, a row's values come again below. It is then data."""
    others = [other for other in sample.rows if other.index > row.index and other.cells != row.cells]
    again = sum(any(other.cells[p] == row.cells[p] for other in others) for p in row.filled)
    return not sample.typed and again * 2 >= len(row.filled)


def _is_units(row: _Row) -> bool:
    units = [cell for cell in row.cells if _UNIT.fullmatch(cell)]
    return (
        len(units) * 2 > len(row.filled) and set(units) != {"-"} and not {"number", "date"} & set(row.looks)
    )


def _with_neighbours(sample: _Sample, at: int, notes: Notes) -> Header:
    """Take in a row of group names above, or of sub-names or units below."""
    first = last = row = sample.rows[at]
    above = sample.rows[at - 1] if at and not row.after_gap else None
    below = sample.rows[at + 1] if at + 2 < len(sample.rows) else None
    cells, unit_row = row.cells, []
    if below and sample.is_heading(below) and _is_units(below):
        last, unit_row = below, below.cells
        units = [f"{row.cells[p]!r} {quoted(below.cells[p])}" for p in sorted(below.filled)]
        notes.add(f"Line {below.line} holds units, not data: {listed(units, 8)}.")
    elif (
        below
        and sample.is_heading(below)
        and len(below.filled - (sample.usual - sample.typed.keys())) > 1
        and (below.filled - row.filled or _continues_names(sample, below))
    ):
        last, cells = below, _combined(row.cells, below.cells)
        if not below.filled - row.filled and sample.coverage(below) > 0.5:
            notes.warn(
                f"Line {below.line} was read as part of the names. If it is data, set header={row.line}."
            )
    elif above and len(above.filled) > 1 and sample.is_names(above) and _needs_groups(sample, row, above):
        first, cells = above, _combined(above.cells, row.cells)
    if cells is not row.cells:
        notes.add(f"The column names join {at_lines([first.line, last.line])}.")
    _note_titles(sample, first, notes)
    cells = _with_unnamed(sample, cells[: max(first.fields, last.fields)], last, notes)
    header = _named(cells, row.cells, last.index + 1, 1 + (first is not last), notes)
    titles = tuple(above.cells for above in sample.rows if above.index < first.index)
    return replace(header, titles=titles, units=tuple(unit_row))


def _with_unnamed(sample: _Sample, names: list[str], last: _Row, notes: Notes) -> list[str]:
    """Add a name for the extra field, where every row has one more than the header.

    The names that promise a type show which field that is.
    """
    rows, width = [row for row in sample.rows if row.index > last.index], len(names) + 1
    if len(rows) < 2 or any(row.fields != width for row in rows) or width - 1 not in sample.usual:
        return names
    for at in range(width - 1):
        if all(_SPLIT_NUMBER.fullmatch(f"{row.cells[at]},{row.cells[at + 1]}") for row in rows):
            return names
    promised = {at: "date" for at, name in enumerate(names) if promises_dates(name)}
    promised |= {at: "number" for at, name in enumerate(names) if promises_amounts(name)}
    fits = [all(sample.typed.get(at + shift) == look for at, look in promised.items()) for shift in (0, 1)]
    if fits[0] == fits[1]:
        return names
    which = "last" if fits[0] else "first"
    notes.add(f"Every row has one more field than there are names, so the {which} has none.")
    return [*names, ""] if fits[0] else ["", *names]


def _continues_names(sample: _Sample, row: _Row) -> bool:
    """Whether a row is a second line of names, like "Name, Date" under "Supplier, Invoice".

    Such a row has words in columns that never hold words again.
    """
    later = [other for other in sample.rows if other.index > row.index]
    wanted = sample.typed.keys() if sample.coverage(row) > 0.5 else row.filled
    only_words = all(row.looks[p] == "text" for p in wanted)
    again = any(other.looks[p] == "text" for other in later for p in sample.typed)
    return only_words and not (again or row.repeats or row.after_gap)


def _needs_groups(sample: _Sample, row: _Row, above: _Row) -> bool:
    is_merged = any(above.cells[p] == row.cells[p] for p in row.filled) and above.cells != row.cells
    return is_merged or row.repeats or bool((sample.usual - row.filled) & above.filled)


def _combined(groups: list[str], names: list[str]) -> list[str]:
    combined, group = [], ""
    for upper, lower in zip(groups, names, strict=True):
        group = upper or (group if lower else "")
        combined.append(lower if group == lower else f"{group} {lower}".strip())
    return combined


def _note_titles(sample: _Sample, first: _Row, notes: Notes) -> None:
    if titles := [row for row in sample.rows if row.index < first.index]:
        text = " | ".join(" ".join(cell for cell in row.cells if cell) for row in titles)
        notes.add(
            f"Set aside {at_lines(row.line for row in titles)} above the table: {quoted(text, 160)}. "
            "header= changes that.",
            warning=any(_could_be_a_row(sample, row) for row in titles),
        )


def _could_be_a_row(sample: _Sample, title: _Row) -> bool:
    return sample.is_data(title) and title.fields <= sample.fields and not any(map(is_balance, title.cells))


def _headerless(sample: _Sample, start: int) -> Header:
    names = tuple(f"column_{number}" for number in range(1, sample.fields + 1))
    return Header(names, frozenset(names), (), start, 0)


def _named(cells: list[str], written: list[str], start: int, rows: int, notes: Notes) -> Header:
    given = [" ".join(cell.lstrip("\ufeff").split()) for cell in cells]
    names: dict[str, str] = {}
    reserved, numbers = set(given), Counter[str]()
    for position, base in enumerate(given, 1):
        name = stem = base or f"column_{position}"
        while name in names or (name != base and name in reserved):
            numbers[stem] += 1
            name = f"{stem}_{numbers[stem] + 1}"
        names[name] = base
    if renamed := [repr(name) for name, base in names.items() if base and name != base]:
        notes.add(f"Repeated column names were numbered: {listed(renamed)}.")
    unnamed = frozenset(name for name, base in names.items() if not base)
    return Header(tuple(names), unnamed, tuple(written[: len(names)]), start, rows)
