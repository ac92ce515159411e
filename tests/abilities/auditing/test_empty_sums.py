"""A sum of amounts that are all missing is no 0."""

import pandas as pd
import pytest

from rlm import Agent
from tests.payments import concerns
from tests.support import Replies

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


@pytest.fixture(scope="module")
def concerns_of():
    replies, vendors = Replies(), pd.DataFrame({"vendor": ["Acme", "Dune"]})
    with Agent(replies.model).session(
        {
            "bills": BILLS.drop(columns="credit"),
            "books": BILLS[["vendor", "debit", "credit"]],
            "vendors": vendors,
        }
    ) as session:

        def run(value):
            replies.code(*[f"final({value})"] * 2)
            return concerns(session.run("What was billed?"))

        yield run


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
def test_it_is_a_concern(concerns_of, value, words):
    assert [words in concern for concern in concerns_of(value)] == [True]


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
def test_a_zero_that_is_meant_is_none(concerns_of, value):
    assert concerns_of(value) == []
