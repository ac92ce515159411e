"""Loading, the row checks and the formatting of figures read a column's name in one place."""

import pytest

import contextfields
from contextfields.column_names import is_amount, is_identifier, promises_amounts, unit_column


@pytest.mark.parametrize("name", ["Betrag", "Beløp", "Montant TTC", "Amount (GBP)", "account_amount"])
def test_a_name_that_promises_amounts_is_an_amount_everywhere(name):
    assert (promises_amounts(name), is_amount(name), is_identifier(name)) == (True, True, False)


def test_gross_is_probably_an_amount_but_loading_changes_no_value_on_its_word(tmp_path):
    assert (is_amount("Gross"), promises_amounts("Gross")) == (True, False)
    (tmp_path / "pay.csv").write_text("Gross,Betrag\n0012,0012\n0340,0340\n0056,0056\n")
    assert contextfields.load(tmp_path / "pay.csv").value.iloc[0].tolist() == ["0012", 12]


@pytest.mark.parametrize(
    ("amount", "columns", "unit"),
    [
        ("Betrag", ["Währung"], "Währung"),
        ("Gross", ["Currency Code"], "Currency Code"),
        ("weight", ["weight_unit", "currency"], "weight_unit"),
        ("amount_usd", ["currency"], None),
        ("amount", ["currency", "original_amount"], None),
        ("payment_id", ["currency"], None),
    ],
)
def test_the_column_that_gives_an_amounts_unit(amount, columns, unit):
    assert unit_column(amount, [amount, *columns]) == unit
