import math
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from pydantic import BaseModel, Field

from rlm import Agent
from rlm.presentation.amounts import scales_in
from rlm.schema.contracts import contract_for
from tests.support import scripted

SUMS = [sum, np.sum, math.fsum, lambda values: np.cumsum(values)[-1], lambda values: sum(sorted(values))]


def as_declared(value, kind=Decimal, table=None):
    return contract_for(kind).check(value, scales_in(table)).value


@pytest.mark.parametrize("places", [2, 3])
@pytest.mark.parametrize(("rows", "low"), [(3, 0), (500, 0), (200_000, 0), (500, -1), (200_000, -1)])
def test_a_sum_is_exact_however_it_was_taken(places, rows, low):
    units = np.random.default_rng(rows).integers(low * 10**7, 10**7, rows)
    table = pd.DataFrame({"amount": units / 10**places})
    for add in SUMS:
        total = as_declared(float(add(table.amount.tolist())), table=table)
        assert total == Decimal(int(units.sum())).scaleb(-places)


def test_books_that_balance_come_to_nothing():
    debits = np.random.default_rng(1).integers(1, 10**8, 5000) / 100
    noise = sum([*debits, *-debits[::-1]])
    assert noise != 0
    assert str(as_declared(float(noise), table=pd.DataFrame({"amount": debits}))) == "0.00"


def test_ratios_and_means_are_untouched():
    table = pd.DataFrame({"amount": np.random.default_rng(2).integers(1, 10**7, 1_000_000) / 100})
    quotients = [1 / 3, 1e-9, 0.125, 2.675, 0.0100001, table.amount.mean()]
    quotients += np.random.default_rng(3).random(2000).tolist()
    assert as_declared(quotients, list[Decimal], table) == [Decimal(str(one)) for one in quotients]


@pytest.mark.parametrize("exact", ["25230556.490101", "25230556.49010123", "25230556.490000000000000001"])
def test_an_exact_product_is_not_taken_for_a_noisy_sum(exact):
    table = pd.DataFrame({"amount": np.random.default_rng(4).integers(1, 50_000, 100_000) / 100})
    assert as_declared(float(exact), table=table) == Decimal("25230556.49")
    assert str(as_declared(Decimal(exact), table=table)) == str(as_declared(exact, table=table)) == exact


def test_it_reaches_every_decimal_and_no_float():
    class Line(BaseModel):
        net: Decimal = Field(decimal_places=2)
        share: float
        parts: dict[str, Decimal | None]
        pair: tuple[float, Decimal]

    noisy = 0.1 + 0.2
    given = {
        "net": noisy,
        "share": noisy,
        "parts": {"a": Decimal(noisy), "b": str(noisy)},
        "pair": (noisy,) * 2,
    }
    exact = Decimal("0.3")
    line = Line(net=exact, share=noisy, parts={"a": exact, "b": exact}, pair=(noisy, exact))
    assert as_declared([given], list[Line]) == [line]


def test_a_run_and_its_accept_hook_get_the_exact_figure():
    seen = []
    model = scripted("final(ledger.groupby('vendor').amount.agg(lambda one: sum(one)))")
    ledger = pd.DataFrame({"vendor": "Acme", "amount": [0.101] * 1000})
    result = Agent(model, output=dict[str, Decimal], accept=seen.append).run("Totals?", {"ledger": ledger})
    assert sum(ledger.amount) != 101
    assert [result.output] == seen == [{"Acme": Decimal("101.000")}]
