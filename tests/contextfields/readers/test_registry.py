"""A format is one class and one entry in the registry, and takes no file from any other format."""

import gzip
import io
from decimal import Decimal

import chardet
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from lxml import etree

from contextfields import Table, load, source
from contextfields.readers import registry
from contextfields.readers.format import ControlTotal, Format, Records

OTHER_XML = "<?xml version='1.0'?><settings>1</settings>"


class Batch(Format):
    name = "payment batch"
    suffixes = (".xml",)
    signature = rb"<Batch\b"

    def tables(self, content, options, notes):
        root = etree.fromstring(content.read())
        columns = {
            "day": [row.get("day") for row in root],
            "amount": [Decimal(row.get("amount")) for row in root],
        }
        controls = [
            ControlTotal("the batch total", root.get("total"), "amount"),
            ControlTotal("the batch count", root.get("count")),
        ]
        return Records(columns, [row.sourceline for row in root], controls)


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    monkeypatch.setattr(registry, "FORMATS", (Batch(), *registry.FORMATS))


def batch(month=1, total="3.75", count=2):
    rows = f'<Pay day="2025-0{month}-01" amount="1.250"/>\n<Pay day="2025-0{month}-02" amount="2.500"/>'
    return f'<Batch total="{total}" count="{count}">\n{rows}\n</Batch>'.encode()


@pytest.mark.parametrize(("name", "pack"), [("a.xml", bytes), ("a.dat", bytes), ("a.xml.gz", gzip.compress)])
def test_a_format_gets_its_own_files_under_any_name_with_their_lines(read, name, pack):
    loaded = read(pack(batch()), name)
    assert (loaded.value["amount"].tolist(), loaded.warnings) == ([1.25, 2.5], ())
    assert source(loaded.value)["line"].tolist() == [2, 3]
    assert any("matches the batch total" in note for note in loaded.notes)


def test_other_files_with_its_suffix_are_still_text(read, write, tmp_path):
    assert read(OTHER_XML, "settings.xml").value == OTHER_XML
    for name, content in {"a.xml": OTHER_XML, "b.xml": OTHER_XML, "c.xml": batch()}.items():
        write(content, f"in/{name}")
    assert dict(load(tmp_path / "in").value) == {"a.xml": OTHER_XML, "b.xml": OTHER_XML}


@pytest.mark.parametrize(
    ("stated", "warning"),
    [
        ({"total": "3.76"}, "the sum, «3.75», does NOT match the batch total"),
        ({"count": 3}, "The row count, 2, does NOT match the batch count"),
        ({"total": "n/a"}, "Not checked against the batch total"),
    ],
)
def test_a_total_that_the_file_states_and_misses_is_a_warning(read, stated, warning):
    (found,) = read(batch(**stated), "a.xml").warnings
    assert warning in found


@pytest.mark.parametrize("lazy", [False, True])
def test_in_a_folder_each_file_is_checked_against_its_own_total(write, tmp_path, lazy):
    for month, total in ((1, "3.75"), (2, "9.00"), (3, "3.75")):
        write(batch(month, total), f"in/batch-{month}.xml")
    loaded = load(Table(tmp_path / "in", lazy=lazy))
    assert len(loaded.value) == 6
    assert [warning.split()[0] for warning in loaded.warnings] == ["batch-2.xml"]


def test_a_parquet_file_with_fewer_rows_than_its_footer_states_gets_a_warning(read):
    pq.write_table(pa.table({"n": [7] * 37}), sink := io.BytesIO())
    whole = sink.getvalue()
    assert not read(whole, "whole.parquet").notes
    # The footer's count is the field before the list of row groups, in Thrift's compact form.
    stated, overstated = (bytes([0x16, rows * 2, 0x19, 0x1C]) for rows in (37, 40))
    assert whole.count(stated) == 1
    (warning,) = read(whole.replace(stated, overstated), "short.parquet").warnings
    assert "The row count, 37, does NOT match the file's footer, «40»" in warning


@pytest.mark.parametrize("name", ["a.csv", "a.txt"])
def test_the_encoding_of_a_file_is_detected_once(read, monkeypatch, name):
    calls, detect = [], chardet.detect_all
    monkeypatch.setattr(
        chardet, "detect_all", lambda *args, **given: calls.append(1) or detect(*args, **given)
    )
    loaded = read("who,amount\nCafé Müller,£1.50\nZoë,£2.50\n".encode("cp1252"), name)
    assert (loaded.value["who"][0], len(calls)) == ("Café Müller", 1)
