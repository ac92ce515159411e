"""Files that are easy to misread. `fixtures/misreads/expected.jsonl` says what is right, and why."""

import json
from pathlib import Path

import pandas as pd
import pytest

from contextfields import InputError, Table, load

FOLDER = Path(__file__).parent / "fixtures" / "misreads"
CASES = {case["file"]: case for case in map(json.loads, (FOLDER / "expected.jsonl").read_text().splitlines())}


@pytest.mark.parametrize("name", CASES)
def test_it_has_its_rows_and_total_and_only_its_own_warning(name):
    case, loaded = CASES[name], load(Table(FOLDER / name) if name.endswith(".html") else FOLDER / name)
    if "rows" in case:
        assert len(loaded.value) == case["rows"]
    if "total" in case:
        assert f"{loaded.value[case['total_column']].sum():.2f}" == case["total"]
    if "warns_about" in case:
        (warning,) = loaded.warnings
        assert case["warns_about"] in warning
    else:
        assert not loaded.warnings


def test_the_values_that_were_misread():
    def column(name, position):
        return load(FOLDER / name).value.iloc[:, position]

    assert column("windows-1250.csv", 1)[0] == "Łąkomex Żwirownia"
    assert column("one-column-with-semicolons.csv", 0)[4] == "Office;Post;Courier"
    assert column("us-dates-read-day-first.csv", 0)[0] == pd.Timestamp("2025-04-09")
    assert column("date-with-as-of-date.csv", 0)[3] == pd.Timestamp("2025-03-16")
    assert column("second-header-line.xlsx", 3).sum() == pytest.approx(4937.09)
    assert column("one-more-field-than-names.csv", 4)[0] == "CC-STO"


def test_an_old_worksheet_is_named_as_such():
    with pytest.raises(InputError, match=r"Excel 2 to 4 .* save it as xlsx"):
        load(FOLDER / "old-biff-worksheet.xls")


def test_a_thousands_comma_is_not_taken_for_the_field_that_short_rows_lack(read):
    with pytest.raises(InputError, match="2 fields"):
        read("who,amount,memo\na,100.00,rent\nb,1,250.00\nc,50.00\nd,5.00,fuel\ne,6.00,tea\n")


def test_an_undated_figure_below_a_gap_is_no_payment(read):
    loaded = read(
        "day,who,amount\n2025-03-13,A,1.50\n2025-03-14,B,2.50\n2025-03-15,C,3.00\n\n,Limit,5000.00\n"
    )
    assert loaded.value["amount"].sum() == 7 and "Limit" in loaded.warnings[0]


def test_names_that_fit_the_later_fields_leave_the_first_unnamed(read):
    assert list(read("Date,Amount\nr1,2025-03-13,1.50\nr2,2025-03-14,2.50\n").value) == [
        "column_1",
        "Date",
        "Amount",
    ]
