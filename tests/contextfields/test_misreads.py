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
    assert [case.get("warns_about", "\0") in warning for warning in loaded.warnings] == [True] * (
        "warns_about" in case
    )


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
