"""A sum of amounts that are all missing is no 0."""

import pandas as pd
import pytest

from tests.rowchecks.steps import run

BILLS = pd.DataFrame(
    {
        "vendor": ["Acme", "Acme", "Bolt", "Bolt", "Cord"],
        "amount": [10.0, None, None, None, 5.0],
        "fee": [1.0, 1.0, None, 2.0, 2.0],
        "discount": [1.0, None, None, None, None],
        "debit": [3.0, 4.0, None, None, 1.0],
        "credit": [None, None, 5.0, 3.0, None],
    }
).assign(net=lambda bills: bills.fee.where(bills.vendor != "Cord"))
TABLES = {
    "bills": BILLS.drop(columns="credit"),
    "books": BILLS[["vendor", "debit", "credit"]],
    "vendors": pd.DataFrame({"vendor": ["Acme", "Dune"]}),
}


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (
            "bills[bills.vendor == 'Bolt'].amount.sum()",
            "gave 0, because `amount` has no value in any of the 2 rows",
        ),
        ("np.nansum(bills.loc[bills.vendor == 'Bolt', 'amount'])", "gave 0"),
        ("bills.groupby('vendor').net.sum()", "gave 0 for 1 group"),
        ("bills.pivot_table('net', 'vendor', aggfunc='sum')", "gave 0 for 1 group"),
    ],
)
def test_it_is_a_concern(value, words):
    [concern] = run(TABLES, f"final({value})").concerns
    assert (concern.kind, words in str(concern)) == ("no values", True)


@pytest.mark.parametrize(
    "value",
    [
        "bills[bills.vendor == 'Acme'].amount.sum()",
        "bills[bills.vendor == 'Bolt'].amount.fillna(0).sum()",
        "bills[bills.vendor == 'Bolt'].amount.sum(min_count=1)",
        "bills.groupby('vendor').net.sum(min_count=1)",
        "bills.groupby('vendor').net.sum()['Acme']",
        "bills.groupby('vendor').discount.sum()",
        "books[books.vendor == 'Bolt'].debit.sum()",
        "books.groupby('vendor')[['debit', 'credit']].sum()",
        "vendors.merge(bills, how='left').groupby('vendor').fee.sum()",
    ],
)
def test_a_zero_that_is_meant_is_none(value):
    assert run(TABLES, f"final({value})").concerns == []
