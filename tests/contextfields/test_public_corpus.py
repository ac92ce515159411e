"""Other readers' test files, against what the first release made of each."""

import csv
import io
import json
from contextlib import suppress

import pandas as pd
import pytest

from contextfields import InputError, load

pytestmark = pytest.mark.slow

FALSE_WARNINGS_LEFT = {"sparse_with_column_errors.csv", "inversed_credit_card.csv"}
"""Of the files that drew a false warning in the first release, those that still may."""
DIALECTS = [
    (";", csv.QUOTE_MINIMAL, "utf-8-sig"),
    ("\t", csv.QUOTE_MINIMAL, "utf-16"),
    ("|", csv.QUOTE_ALL, "utf-8"),
]


@pytest.fixture
def verdicts(public):
    lines = (public / "corpus/verdicts.jsonl").read_text().splitlines()
    return {public / "corpus" / verdict["file"]: verdict for verdict in map(json.loads, lines)}


def largest(value):
    return max(value.values(), key=len) if isinstance(value, dict) else value


def test_what_was_right_is_right_and_what_was_wrong_is_right_or_warns(verdicts):
    falsely_warned, silent = set(), set()
    for path, verdict in verdicts.items():
        if verdict["today"] == "refused-fair":
            with pytest.raises(InputError):
                load(path)
            continue
        loaded = load(path)
        if verdict["today"] == "right":
            table = largest(loaded.value)
            sums = {name: round(float(table[name].sum()), 2) for name in verdict["sums"]}
            assert (len(table), sums) == (verdict["rows"], pytest.approx(verdict["sums"], abs=0.011)), path
            if verdict["false_warning"] and loaded.warnings:
                falsely_warned.add(path.name)
        elif verdict["today"] != "text" and not loaded.warnings:
            silent.add(path.name)
    assert falsely_warned <= FALSE_WARNINGS_LEFT
    assert silent <= {"characters.csv"}


def test_a_file_whose_encoding_was_misread_has_its_letters(public):
    assert "景點編號" in load(public / "corpus/messytables/characters.csv").value


@pytest.mark.parametrize(("separator", "quoting", "encoding"), DIALECTS)
def test_a_copy_in_another_dialect_is_the_same_or_warns(verdicts, read, separator, quoting, encoding):
    compared = 0
    for path, verdict in verdicts.items():
        if verdict["today"] != "right" or path.suffix != ".csv":
            continue
        original = load(path)
        if (
            any(note.startswith(("Fields are sep", "Not UTF-8")) for note in original.notes)
            or b"\0" in path.read_bytes()
        ):
            continue
        rows = csv.reader(io.StringIO(path.read_text("utf-8-sig")), skipinitialspace=True)
        csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting).writerows(rows)
        with suppress(InputError):
            if set((copy := read(text.getvalue().encode(encoding))).warnings) <= set(original.warnings):
                pd.testing.assert_frame_equal(copy.value, original.value, obj=path.name)
                compared += 1
    assert compared > 50
