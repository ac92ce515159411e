import bz2
import gzip
import io
import json
import lzma
import os
import zipfile
from decimal import Decimal

import pandas as pd
import pytest
import zstandard

from contextfields import InputError, Table, load, source

HEADER = "id,vendor,date,amount\n"
ROWS = '007,Müller,2024-01-15,1234.50\n008,"Acme, Inc",2024-02-03,-20.00\n009,NA,2024-03-25,99.99\n'
CLEAN = HEADER + ROWS
EXPECTED = pd.DataFrame(
    {
        "id": ["007", "008", "009"],
        "vendor": ["Müller", "Acme, Inc", "NA"],
        "date": pd.to_datetime(["2024-01-15", "2024-02-03", "2024-03-25"]),
        "amount": [1234.5, -20.0, 99.99],
    }
)


def separated(mark):
    return CLEAN.replace(",", mark).replace(f"Acme{mark}", "Acme,")


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("table.csv", data)
    return buffer.getvalue()


SAVED = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "no final newline": CLEAN.rstrip(),
    "semicolons": separated(";").replace(".", ","),
    "tabs": separated("\t"),
    "pipes": separated("|"),
    "spaced": separated(", "),
    "separator line": "sep=;\n" + separated(";"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-be"),
    "cp1252": CLEAN.encode("cp1252"),
    "decomposed": CLEAN.replace("ü", "u\u0308"),
    "title": "Payments, first quarter\n\n" + CLEAN,
    "details": "Account:,123,,\nFrom,2024-01-01,To,\n,,,\n" + CLEAN,
    "comment": "# exported, today, by, someone\n" + CLEAN,
    "fence": f"```csv\n{CLEAN}```\n",
    "groups": "Who,,When,What\n" + CLEAN,
    "units": HEADER + ",,,EUR\n" + ROWS,
    "padded names": " id , vendor,date ,amount\n" + ROWS,
    "blank rows": CLEAN.replace("\n008", "\n\n,,,\n  \n008") + ",,,\n" * 500,
    "blank columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "trailing separator": HEADER + ROWS.replace("\n", ",\n"),
    "repeated header": CLEAN.replace("\n009", f"\n{HEADER}009"),
    "total": CLEAN + 'Total,,,"1,314.49"\n',
    "unlabelled total": CLEAN + ",,,1314.49\n",
    "total on top": HEADER + ",Total,,1314.49\n" + ROWS,
    "subtotals": CLEAN.replace("\n009", "\n,Acme total,,1214.50\n009")
    + ",Subtotal,,99.99\n,Grand total,,1314.49\n",
    "remarks": CLEAN + "\nSource: the finance system\nPrinted by:,someone\n",
    "spreadsheet-proof ids": HEADER + "".join(f'="{row[:3]}"{row[3:]}\n' for row in ROWS.splitlines()),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": zstandard.compress(CLEAN.encode()),
    "zip": zipped(CLEAN),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_table(read, way):
    loaded = read(SAVED[way])
    pd.testing.assert_frame_equal(loaded.value, EXPECTED)
    account = next(note for note in loaded.notes if note.startswith("Read "))
    read_rows, *parts = (int(word.replace(",", "")) for word in account.split() if word[0].isdigit())
    assert read_rows == sum(parts)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "line 1: the file is empty"),
        (" \n\n", "line 1: the file is empty"),
        (",,\n,,\n", "every cell is empty"),
        (bytes(range(256)) * 4, "line 1: binary"),
        (CLEAN + "010,Bob", "line 5: .* 2 fields.*truncated"),
        (CLEAN + "T-10", "line 5: .* 1 field.*truncated"),
        (CLEAN + '010,Bob,2024-04-01,"1,2', "line 5: a quote opens"),
        (CLEAN.replace("99.99", "1,099.99"), "line 4: .* 5 fields"),
        (CLEAN.replace("2024-01-15,", ""), "line 2: .* 3 fields"),
        (CLEAN.replace("Müller", '"Müller'), "line 2: a quote opens"),
        (CLEAN.encode() + b"010,M\xc3", "line 5: .*truncated"),
        (gzip.compress(CLEAN.encode())[:-12], "truncated or damaged"),
        (zstandard.compress(CLEAN.encode())[:-12], "truncated or damaged"),
        ("<!DOCTYPE html><html>Not found</html>", "web page"),
        (b"%PDF-1.7\n", "PDF"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(read, content, message):
    with pytest.raises(InputError, match=f"table.csv.*{message}"):
        read(content)


def test_a_missing_file_or_a_pipe_is_refused(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        load(tmp_path / "absent.csv")
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="pipe"):
        load(tmp_path / "pipe")


def test_a_file_that_expands_without_end_is_refused(read, monkeypatch):
    monkeypatch.setattr("contextfields.readers.content.FREE_EXPANSION_BYTES", 1 << 20)
    with pytest.raises(InputError, match="expands"):
        read(gzip.compress(b"a,b\n" + b"1,2\n" * 1_000_000))


def test_short_rows_are_padded_on_request(read):
    assert read("a,b,c\n1,2,3\n4,5\n", pad_short_rows=True).value["c"].isna().tolist() == [False, True]


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("A,2024-01-01,5.5\nB,2024-01-02,6.5\n", ["column_1", "column_2", "column_3"], 2),
        ("A,2024-01-01,n/a\nB,2024-01-02,6.5\nC,2024-01-02,7\n", ["column_1", "column_2", "column_3"], 3),
        ("A,2019\nB,2020\nC,2021\n", ["column_1", "column_2"], 3),
        ("Ann,Paris\nBob,Paris\nCy,Rome\n", ["column_1", "column_2"], 3),
        ("name,city\nAnn,Paris\nBob,Rome\n", ["name", "city"], 2),
        ("country,2019,2020\nPeru,5,6\nChad,7,8\n", ["country", "2019", "2020"], 2),
        ("item,2024-01-31,2024-02-29\nRent,5,6\nFood,7,8\n", ["item", "2024-01-31", "2024-02-29"], 2),
        ("a,a,a_2\n1,2,3\n", ["a", "a_3", "a_2"], 1),
        (",x\n0,1.5\n1,2.5\n", ["column_1", "x"], 2),
        ("Period,12\n\nname,amount\nA,1.5\nB,2.5\nC,3\n", ["name", "amount"], 3),
        ("Report,Payments\n\nname,amount\nA,1.5\nB,2.5\n", ["name", "amount"], 2),
        ("name,amount\nA,unknown\nB,2.5\nC,3.5\n", ["name", "amount", "amount_unparsed"], 3),
        (
            ",Q1,,Q2,\nname,net,tax,net,tax\nA,1,2,3,4\nB,5,6,7,8\n",
            ["name", "Q1 net", "Q1 tax", "Q2 net", "Q2 tax"],
            2,
        ),
        (
            "day,name,sum,\n,,net,tax\n2024-01-01,A,1,2\n2024-01-02,B,3,4\n",
            ["day", "name", "sum net", "sum tax"],
            2,
        ),
        ("amount\n12,5\n13,75\n", ["amount"], 2),
        ("a,b\n", ["a", "b"], 0),
    ],
)
def test_the_header_is_found(read, content, names, rows):
    loaded = read(content)
    assert (list(loaded.value), len(loaded.value)) == (names, rows)
    assert any("looks like data" in warning for warning in loaded.warnings) == (names[1:2] == ["column_2"])


def test_the_header_can_be_given(read):
    assert list(read("x\n10,20\n1,2\n", header=2, separator=",").value) == ["10", "20"]
    assert len(read(CLEAN, header=None).value) == 4
    with pytest.raises(InputError, match="header=9"):
        read(CLEAN, header=9)


def test_a_total_that_does_not_match_is_a_warning_with_both_figures(read):
    loaded = read(CLEAN + "Total,,,1400.00\n")
    assert len(loaded.value) == 3
    assert "«1,400.00»" in loaded.warnings[0] and "«1,314.49»" in loaded.warnings[0]
    assert len(read(CLEAN + "Total,,,1400.00\n", keep_totals=True).value) == 4


@pytest.mark.parametrize(
    "row", ["010,Total,2024-04-01,1314.49", "010,Total Gas Ltd,2024-04-01,5.00", "010,Total,,5.00", ",,,5.00"]
)
def test_a_payment_that_resembles_a_total_is_kept(read, row):
    assert len(read(f"{CLEAN}{row}\n").value) == 4


@pytest.mark.parametrize(
    "content",
    [
        "region,item,amount\nN,a,1.00\nN,b,2.00\nN,Total,3.00\nS,a,3.00\nS,b,4.00\nS,Total,7.00\n",
        "id,qty,amount\n1,2,4.00\n2,3,6.00\n,5,10.00\n",
        "day,who,amount\nMay,,\n2024-05-01,A,4.00\n2024-05-02,B,6.00\n,Total May,10.00\n",
        "day,who,amount\n2024-05-01,A,4.00\n2024-05-02,B,6.00\nTotal,,10.00\nNo. of items,,2\nVAT,,2.00\n",
        "Account,Name,Balance\n123,Bob,500.00\n,,\nday,who,amount\n2024-05-01,A,4.00\n2024-05-02,B,6.00\n",
        "who,amount\nA,Â£4.00\nB,Â£6.00\nTotal,Â£10.00\n",
    ],
)
def test_a_report_sums_to_its_payments_alone(read, content):
    assert read(content).value["amount"].sum() == 10


def test_a_column_that_changes_what_amounts_mean_is_flagged(read):
    assert "«EUR», «USD»" in read("amount,Currency\n1.5,USD\n2,EUR\n").warnings[0]
    assert read("amount,D/C\n1.5,D\n2,C\n").warnings
    assert not read("amount,Currency\n1.5,USD\n2,USD\n").warnings


def test_a_doubtful_total_or_a_balance_is_kept_and_flagged(read):
    assert "may be a total" in read("name,amount\nA,1\nTotal,7\nB,2\n").warnings[0]
    assert "may be a total" in read("name,unit,amount\nA,x,1\nB,y,2\n,GBP,3\n").warnings[0]
    assert "balance" in read(CLEAN + "010,Closing balance,2024-04-01,9.00\n").warnings[0]


def test_control_totals_are_checked_to_the_cent(read):
    assert len(read(CLEAN, expect_rows=3, expect_total={"amount": Decimal("1314.49")}).value) == 3
    assert any("matches expect_total" in note for note in read(CLEAN, expect_total=1314.49).notes)
    for options, message in [
        ({"expect_rows": 4}, "expected 4 rows, but loaded 3"),
        ({"expect_total": "1314.50"}, "off by -0.01"),
        ({"expect_total": "1.000"}, "to total 1.000, but it totals 1,314.490 "),
        ({"expect_total": {"Amount": 1}}, "Did you mean 'amount'"),
        ({"expect_total": {"vendor": 1}}, "not read as numbers"),
    ]:
        with pytest.raises(InputError, match=message):
            read(CLEAN, **options)


@pytest.mark.parametrize(
    ("text", "encoding"), [("Поставка бумаги для офиса", "cp1251"), ("東京の事務所の家賃です", "cp932")]
)
def test_other_scripts_are_recognised(read, text, encoding):
    assert read(f"what,amount\n{text},5\n{text},6\n".encode(encoding)).value["what"][0] == text


@pytest.mark.parametrize("text", ['Acme,"£1,205.00"', "Peña Ibáñez,5", "Caffè Città,5"])
def test_western_text_with_few_accents_stays_western(read, text):
    content = "name,amount\n" + f"{text}\n" * 30
    loaded = read(content.encode("cp1252"))
    pd.testing.assert_frame_equal(loaded.value, read(content).value)
    assert "read as cp1252" in loaded.notes[0]


@pytest.mark.parametrize("order", [1, -1])
def test_a_file_in_two_encodings_is_never_garbled_in_silence(read, small_blocks, order):
    parts = [b"Caf\xe9,1\n", b"Plain,1\n" * 1000, "Müllerhof Bäckerei,1\n".encode() * 100]
    loaded = read(b"name,n\n" + b"".join(parts[::order]))
    assert loaded.value["n"].sum() == 1101 and "encoding=" in loaded.warnings[0]


def test_backslash_quotes_and_inch_marks(read):
    assert read('what,n\n"a \\"b\\", c",1\n5" pipe,2\n').value["what"].tolist() == ['a "b", c', '5" pipe']


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_values_and_lines_survive_block_boundaries(read, small_blocks, end):
    texts = [f"é{n}{end}more" if n % 400 == 7 else f"é{n}" for n in range(2000)]
    rows = [f'{n},"{text}",1.25{end * (1 + (n == 900))}' for n, text in enumerate(texts)]
    frame = read(f"n,text,amount{end}{''.join(rows)}Total,,2500.00").value
    assert frame["text"].tolist() == texts
    assert source(frame.iloc[[7, 8, 1999]])["line"].tolist() == [9, 11, 2007]


def test_a_ragged_row_is_found_in_any_block(read, small_blocks):
    with pytest.raises(InputError, match="line 1502"):
        read("a,b\n" + "1,2\n" * 1500 + "1,2,3\n" + "1,2\n" * 1500)


def test_a_loaded_frame_can_be_edited(read):
    frame = read(CLEAN).value
    frame.loc[0, ["amount", "vendor"]] = [1.0, "x"]
    assert frame.loc[0, "amount"] == 1


def test_the_public_ledgers_give_their_rows_and_totals(public):
    expectations = [json.loads(line) for line in (public / "ledgers/expected.jsonl").read_text().splitlines()]
    assert expectations
    for expected in expectations:
        amounts = load(public / "ledgers" / expected["file"]).value[expected["total_column"]]
        found = (len(amounts), f"{amounts.sum():.2f}", (amounts < 0).sum())
        assert found == (expected["rows"], expected["total"], expected["negatives"])


def test_csv_spectrum_matches_as_text(public):
    files = sorted((public / "csv-spectrum").glob("*.csv"))
    assert files
    for file in files:
        records = load(Table(file, dtypes="text")).value.to_dict("records")
        assert records == json.loads(file.with_suffix(".json").read_text()), file.name
