import gzip
import io
import random
import re
import zipfile

import openpyxl
import pyarrow.compute as pc
import pytest
import xlwt

from contextfields import InputError
from contextfields.provenance import row_sources
from contextfields.readers import content, registry
from contextfields.readers.formats import delimited_parser
from contextfields.readers.formats.workbook import sparse_sheets


def workbook(cells):
    book = openpyxl.Workbook()
    for row in (["id", "amount"], ["a", 2.5], ["b", 3.5]):
        book.active.append(row)
    for place, value in cells.items():
        book.active[place] = value
    book.save(sink := io.BytesIO())
    return sink.getvalue()


def test_far_off_rows_keep_their_lines_and_their_errors(read):
    loaded = read(workbook({"A900000": "c", "B900000": 4, "A1048576": "d", "B1048576": "#REF!"}), "a.xlsx")
    row_sources.track("t", loaded)
    assert loaded.value["id"].tolist() == ["a", "b", "c", "d"]
    assert row_sources.source(loaded.value)["line"].tolist() == [2, 3, 900_000, 1_048_576]
    assert "Read 1,048,576 rows: 4 loaded, 1,048,571 blank, 1 header." in loaded.notes
    assert "#REF!" in str(loaded.notes) + str(loaded.value)


def test_a_far_off_cell_is_read_as_a_near_one_is(read):
    near, far = (read(workbook({place: "note"}), "a.xlsx") for place in ("H40", "XFD1000000"))
    assert str(far.value.to_numpy().tolist()) == str(near.value.to_numpy().tolist())
    assert len(far.warnings) == len(near.warnings)
    assert "Empty columns without a name were left out: 16382." in far.notes


def ods(rows):
    """Cells by line and column. As in LibreOffice's files, blanks run on to the sheet's edges."""

    def blanks(count):
        return f'<table:table-cell table:number-columns-repeated="{count}"/>' if count else ""

    def row(cells, count=1):
        xml = f'<table:table-row table:number-rows-repeated="{count}">{cells}</table:table-row>'
        return xml if count else ""

    def cell(value):
        kind = 'string" office:string-value' if isinstance(value, str) else 'float" office:value'
        return f'<table:table-cell table:formula="of:=1>0" office:value-type="{kind}="{value}"/>'

    xml, last = "", 0
    for line, cells in sorted(rows.items()):
        places = sorted(cells)
        filled = "".join(
            blanks(at - to - 1) + cell(cells[at]) for to, at in zip([0, *places], places, strict=False)
        )
        xml += row(blanks(16_384), line - last - 1) + row(filled + blanks(16_384 - places[-1]))
        last = line
    return ods_of(xml + row(blanks(16_384), 1_048_576 - last))


def ods_of(rows):
    with zipfile.ZipFile(sink := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        sheet = f'<table:table table:name="P &amp; L">{rows}</table:table>'
        archive.writestr("content.xml", f"<office:spreadsheet>{sheet}</office:spreadsheet>")
    return sink.getvalue()


def xls(rows):
    sheet = (book := xlwt.Workbook()).add_sheet("P & L")
    for line, cells in rows.items():
        for column, value in cells.items():
            sheet.write(line - 1, column - 1, value)
    book.save(sink := io.BytesIO())
    return sink.getvalue()


def rows_and_lines(loaded):
    row_sources.track("t", loaded)
    words = [sorted(re.findall(r"\w+", note)) for note in loaded.notes]  # Counts come in either order.
    lines = row_sources.source(loaded.value)["line"].tolist()
    return loaded.value.to_dict("list"), lines, words


@pytest.mark.parametrize("make", [ods, xls])
@pytest.mark.parametrize("seed", range(8))
def test_closing_the_gaps_of_any_format_changes_no_row_and_no_line(read, monkeypatch, make, seed):
    chance = random.Random(seed)
    top, *lines = sorted(chance.sample(range(1, 400), 7))
    left, right = sorted(chance.sample(range(1, 60), 2))
    rows = {top: {left: "id", right: "amount"}} | {n: {left: f"r{n}", right: n + 0.5} for n in lines}
    whole = rows_and_lines(read(make(rows), f"whole.{make.__name__}"))
    monkeypatch.setattr(sparse_sheets, "_SMALL_SPAN", 0)
    assert rows_and_lines(read(make(rows), f"closed.{make.__name__}")) == whole
    assert whole[1] == lines


def test_an_ods_sheet_loads_with_a_cell_in_its_far_corner_but_not_filled_past_the_limit(read):
    rows = {1: {1: "id", 2: "amount"}, 2: {1: "a", 2: 2.5}, 900_000: {1: "b", 2: 4}, 1_048_576: {16_384: "x"}}
    assert rows_and_lines(read(ods(rows), "a.ods"))[:2] == (
        {"id": ["a", "b"], "amount": [2.5, 4]},
        [2, 900_000],
    )
    cells = (
        '<table:table-cell office:value-type="float" office:value="1" table:number-columns-repeated="999"/>'
    )
    filled = f'<table:table-row table:number-rows-repeated="1000000">{cells}</table:table-row>'
    with pytest.raises(InputError, match="spans 999,000,000 cells"):
        read(ods_of(filled), "b.ods")


def test_a_file_that_expands_too_far_is_refused_before_its_rows_are_parsed(write, monkeypatch):
    monkeypatch.setattr(content, "FREE_EXPANSION_BYTES", 60 << 20)
    path, given = write(gzip.compress(b"1,2\n" * (1 << 20)) * 30, "a.csv.gz"), []
    with pytest.raises(InputError, match="expands"):
        given.extend(map(len, registry.open_file(path).blocks()))
    assert sum(given) < 20 << 20


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x" * 400_000, "line 1: the line is longer than the 64 MiB"),
        ("a,b\n1,2\n3," + "x" * 400_000 + "\n4,5\n", "line 3: the line is longer than the 64 MiB"),
        ('a,b\n1,"' + "x\n" * 900_000, "line 2: a quote opens here and never closes within the 64 MiB"),
    ],
    ids=["alone", "below a header", "quoted"],
)
def test_a_record_past_the_limit_is_refused_by_its_line(read, monkeypatch, text, cause):
    monkeypatch.setattr(delimited_parser, "_LONGEST_RECORD", 300_000)
    monkeypatch.setattr(content, "BLOCK_BYTES", 100_000)
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize(
    ("amount", "end", "is_cut"),
    [
        ("{}.50", "12", True),
        ("{}.50", "1250.0", True),
        ("{}.50", "1250.00", False),
        ("{}.50", "12\n", False),
        ("{}.25", "12.5", False),
    ],
)
def test_a_file_that_ends_within_its_last_amount_gets_a_warning(read, amount, end, is_cut):
    rows = "".join(f"r{number},{amount.format(number + 100)}\n" for number in range(12))
    assert ["cut short" in warning for warning in read(f"to,amount\n{rows}z,{end}").warnings] == (
        [True] if is_cut else []
    )


def test_the_columns_of_a_wide_table_are_searched_for_totals_together(read, monkeypatch):
    patterns, search = [], pc.match_substring_regex
    monkeypatch.setattr(pc, "match_substring_regex", lambda *args: patterns.append(args[1]) or search(*args))
    rows = [[f"c{at}" for at in range(300)], *([str(at * 7 + row) for at in range(300)] for row in range(3))]
    assert read("".join(",".join(row) + "\n" for row in rows)).value.shape == (3, 300)
    assert 0 < len(patterns) < 30
