import gzip
import io

import openpyxl
import pytest

from contextfields import InputError, provenance
from contextfields.readers import content, delimited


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
    provenance.track("t", loaded)
    assert loaded.value["id"].tolist() == ["a", "b", "c", "d"]
    assert provenance.source(loaded.value)["line"].tolist() == [2, 3, 900_000, 1_048_576]
    assert "Read 1,048,576 rows: 4 loaded, 1,048,571 blank, 1 header." in loaded.notes
    assert "#REF!" in str(loaded.notes) + str(loaded.value)


def test_a_far_off_cell_is_read_as_a_near_one_is(read):
    near, far = (read(workbook({place: "note"}), "a.xlsx") for place in ("H40", "XFD1000000"))
    assert str(far.value.to_numpy().tolist()) == str(near.value.to_numpy().tolist())
    assert len(far.warnings) == len(near.warnings)


def test_a_file_that_expands_too_far_is_refused_before_its_rows_are_parsed(write, monkeypatch):
    monkeypatch.setattr(content, "FREE_EXPANSION_BYTES", 60 << 20)
    path, given = write(gzip.compress(b"1,2\n" * (1 << 20)) * 30, "a.csv.gz"), []
    with pytest.raises(InputError, match="expands"):
        given.extend(map(len, content.Content.of(path).blocks()))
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
    monkeypatch.setattr(delimited, "_LONGEST_RECORD", 300_000)
    monkeypatch.setattr(content, "BLOCK_BYTES", 100_000)
    with pytest.raises(InputError, match=cause):
        read(text)
