from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from contextfields import InputError
from contextfields.inference.grid import TEXT
from contextfields.inference.numbers import Shaped, shape_of

seeded = settings(
    derandomize=True, max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.50", "-2,610.12"], [1234.5, -2610.12]),
        (["1.234,50", "0,5"], [1234.5, 0.5]),
        (["1 234,50", "1\u202f000\u202f000,00"], [1234.5, 1e6]),
        (["1'234.50", "7"], [1234.5, 7]),
        (["12,34,567.89", "1,000.00"], [1234567.89, 1000]),
        (["£512.20", "-£3.00", "£-4.00", "(£5.00)", "£ (6.00)"], [512.2, -3, -4, -5, -6]),
        (["12,50 €", "-1.000,00 €"], [12.5, -1000]),
        (["USD 12.50", "13.00 USD"], [12.5, 13]),
        (["Rs. 1,200.00", "Rs.5.50"], [1200, 5.5]),
        (["1,200.00-", "+5.00", "−7.25"], [-1200, 5, -7.25]),
        (["1.5e+03", "2E-2", ".5", "5."], [1500, 0.02, 0.5, 5]),
        (["１２３.５", "4"], [123.5, 4]),
        (["12.5%", "7 %"], [12.5, 7]),
        (["12 kg", "3.5 kg"], [12, 3.5]),
        (["000123.45", "000001.00"], [123.45, 1]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["0,123", "1,234"], [0.123, 1.234]),
    ],
)
def test_spellings_of_a_number_are_read_without_doubt(column, cells, expected):
    values, loaded = column(*cells)
    assert values == expected
    assert not loaded.warnings


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "12"],
        ["12345678901234567890123", "1"],
        ["+447700900123", "+447700900124"],
        ["12E345", "77"],
        ["CAD001", "CAD002"],
        ["USD-100", "USD-200"],
        ["NA", "DE", "None"],
        ["0x1F", "0x20"],
        ["10.0.0.1", "10.0.0.2"],
        ["5m", "12k"],
    ],
)
def test_identifiers_and_words_stay_as_written(column, cells):
    assert column(*cells)[0] == cells


def test_a_code_keeps_its_trailing_zero(column):
    assert column("1.10", "1.1", name="Account code")[0] == ["1.10", "1.1"]


def test_damage_by_a_spreadsheet_or_an_encoding_is_a_warning(column):
    values, loaded = column("1.23457E+15", "4111111111111111")
    assert values[1] == "4111111111111111" and "digits are lost" in loaded.warnings[0]
    values, loaded = column("?10.00", "20.00")
    assert values == [10, 20] and "minus" in loaded.warnings[0]


def test_long_integers_keep_their_digits_beside_a_null(column):
    assert column("900719925474099301", "", "3")[0] == [900719925474099301, None, 3]


def test_the_last_value_counts_as_much_as_the_first(column):
    assert column(*["10.00"] * 1000, "(600.00)")[0][-1] == -600
    assert column(*["17"] * 1000, "0017")[0][-2:] == ["17", "0017"]


def test_an_ambiguous_mark_is_a_warning_that_names_the_option(column):
    values, loaded = column("1,234", "2,500")
    assert values == [1234, 2500]
    assert "decimal=" in loaded.warnings[0]
    values, loaded = column("1,234", "2,500", decimal=",")
    assert (values, loaded.warnings) == ([1.234, 2.5], ())


def test_another_column_settles_an_ambiguous_mark(read):
    loaded = read("qty;price\n1.200;3,50\n2.000;4,25\n")
    assert (loaded.value["qty"].tolist(), loaded.warnings) == ([1200, 2000], ())


def test_a_column_that_contradicts_itself_is_not_guessed(column):
    values, loaded = column("1.50", "2,50", "1,234")
    assert values == ["1.50", "2,50", "1,234"]
    assert "kept as text" in loaded.warnings[0]


def test_a_value_that_does_not_parse_is_kept_and_cited(column):
    values, loaded = column("1.50", "about 12", "3.00")
    assert values == [1.5, None, 3]
    assert loaded.value["value_unparsed"][1] == "about 12"
    assert "«about 12» at line 3" in loaded.warnings[0]


def test_placeholders_become_null_with_a_note_and_errors_with_a_warning(column):
    values, loaded = column("1.5", "n/a", "-")
    assert values == [1.5, None, None]
    assert any("«n/a» at line 3" in note for note in loaded.notes)
    assert "#DIV/0!" in column("1.5", "#DIV/0!")[1].warnings[0]


def test_credit_and_debit_marks_give_a_sign_and_a_warning(column):
    values, loaded = column("120.00 CR", "30.00 DR", "5.00")
    assert values == [-120, 30, 5]
    assert "CR" in loaded.warnings[0]
    assert column("120.00", "30.00 DR")[0] == [120, -30]


def test_two_currencies_are_flagged_and_kept_per_row(column):
    _, loaded = column("$5.00", "€6.00")
    assert loaded.value["value_unit"].tolist() == ["$", "€"]
    assert "currencies" in loaded.warnings[0]


def test_amounts_are_exact_on_request_or_where_a_float_could_lose_a_cent(column):
    assert sum(column("0.10", "0.20", exact_decimals=True)[0]) == Decimal("0.30")
    assert column("123456789012345.67", "0.01")[1].value["value"].sum() == Decimal("123456789012345.68")
    assert column(*["900000000000.01"] * 100)[1].value["value"].sum() == Decimal("90000000000001.00")


def test_dtypes_override_the_inference(column):
    assert column("007", "8", dtypes={"value": int})[0] == [7, 8]
    assert column(" 7 ", "", dtypes="text")[0] == [" 7 ", ""]
    with pytest.raises(InputError, match="fraction"):
        column("1.5", dtypes={"value": "integer"})
    with pytest.raises(InputError, match="Did you mean 'value'"):
        column("1", dtypes={"valeu": "text"})


@seeded
@given(
    cents=st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=12),
    marks=st.sampled_from([(",", "."), (".", ","), (" ", ","), ("'", "."), ("", "."), ("", ",")]),
    negative=st.sampled_from(["-{}", "({})", "{}-", "−{}"]),
    money=st.sampled_from(["{}", "£{}", "{} €", "USD {}", " {} "]),
)
def test_any_amounts_in_any_style_come_back_exactly(column, cents, marks, negative, money):
    def written(amount):
        digits = f"{abs(amount) // 100:,}".replace(",", marks[0]) + f"{marks[1]}{abs(amount) % 100:02}"
        return (negative if amount < 0 else "{}").format(money.format(digits))

    values, loaded = column(*map(written, cents), exact_decimals=True)
    assert values == [Decimal(amount) / 100 for amount in cents]
    assert not loaded.warnings


@seeded
@given(st.lists(st.text("0019.,-+() eE£%'CR", min_size=1, max_size=7), min_size=1, max_size=8))
def test_no_value_becomes_null_unannounced(column, cells):
    values, loaded = column(*cells, header=1, keep_totals=True)
    lost = [cell for cell, value in zip(cells, values, strict=True) if value is None and cell.strip()]
    assert not lost or any("null" in note.lower() for note in loaded.notes)


@seeded
@given(st.lists(st.text("0019.,- £", max_size=7), min_size=1))
def test_the_bulk_shapes_are_the_single_shapes(cells):
    shaped = Shaped.of(pa.array(["x", *cells], TEXT)[1:])
    assert [shaped.shapes[code] for code in shaped.codes] == [shape_of(cell) for cell in cells]
