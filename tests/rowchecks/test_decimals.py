"""The row checks on columns of exact decimals."""

import pytest

from contextfields import Table
from tests import payments
from tests.rowchecks import steps


@pytest.fixture
def both_ways(tmp_path):
    """Gives a step's outcomes with `pay` as floats and as decimals."""
    inputs = payments.tables(tmp_path)

    def run(code):
        for pay, kind in ((inputs["pay"], "float64"), (Table(inputs["pay"], exact_decimals=True), "decimal")):
            with steps.tracked(inputs | {"pay": pay}) as tables:
                assert tables["pay"].gross.dtype.name == kind
                outcome = steps.run(tables, code)
            yield outcome

    return run


@pytest.mark.parametrize(
    "answer",
    [
        "pay.merge(sites).gross.sum()",
        "pay.merge(sites).gross.mean() * 1.5",
        "sql('SELECT sum(gross) FROM pay JOIN sites USING (payee)')",
        "sql('SELECT payee, median(gross) FROM pay GROUP BY 1')",
        "pay.drop_duplicates('payee').gross.sum()",
        "pay.groupby('team').gross.sum()",
        "pay[pay.status == 'paid'].gross.sum().round(1)",
        "dict(zip(pay.payee, pay.gross))",
        "int(pay.gross[:3].sum() + 0.5)",
        "pay.gross.astype(int).sum()",
        "source(pay.nlargest(2, 'gross')).line.tolist()",
        "(pay.gross / pay.gross.sum()).groupby(pay.payee).sum().to_dict()",
    ],
)
def test_the_row_checks_see_what_they_see_in_floats(both_ways, answer):
    floats, decimals = (
        [(done.name, done.rows_out, done.checked, bool(concern)) for done, concern in outcome.entries]
        for outcome in both_ways(f"final({answer})")
    )
    assert floats
    assert decimals == floats


@pytest.mark.parametrize(
    ("answer", "is_missed"),
    [
        ("pay.gross.apply(lambda x: x if isinstance(x, (int, float)) else 0).sum()", True),
        ("pay.gross.map(lambda x: x if type(x) in (int, float) else 0).sum()", True),
        ("sum(x for x in pay.gross if isinstance(x, int | float))", True),
        ("pay[pay.gross.map(lambda x: isinstance(x, float))].gross.sum()", True),
        ("pay[[c for c in pay if pay[c].dtype in ['float64', 'int64']]].sum()", True),
        ("{c: pay[c].sum() for c in pay if pd.api.types.is_float_dtype(pay[c])}", True),
        ("pay.loc[:, pay.dtypes == 'float64'].sum()", True),
        ("pay.gross.apply(lambda x: 0 if isinstance(x, str) else x).sum()", False),
        ("pay.gross.apply(lambda x: 0 if isinstance(x, float) and np.isnan(x) else x).sum()", False),
        ("pay[[c for c in pay if pay[c].dtype in ['float64', 'decimal']]].sum()", False),
        ("pay.gross.apply(lambda x: {100.6: 1}.get(x, 0)).sum()", True),
        ("sum(x for x in pay.gross if x in {100.6})", True),
        ("pay.gross.apply(lambda x: {50.0: 1}.get(x, 0)).sum()", False),
        ("pay.select_dtypes('float').sum()", False),
        ("pay[pay.gross.astype(float).isin(set(pay.gross))].gross.sum()", False),
    ],
)
def test_a_test_for_floats_that_passes_over_decimals_is_a_concern(both_ways, answer, is_missed):
    floats, decimals = (outcome.concerns for outcome in both_ways(f"final({answer})"))
    assert not floats
    assert ["passed over exact decimals" in str(concern) for concern in decimals] == (
        [True] if is_missed else []
    )


def test_a_plain_decimal_that_misses_its_float_is_named_as_one(both_ways):
    wanted = "from decimal import Decimal\nwanted = pd.Series([Decimal('100.6'), Decimal(50)])"
    [concern] = next(both_ways(f"{wanted}\nfinal(pay[pay.gross.isin(wanted)].gross.sum())")).concerns
    assert "the exact decimal «100.6»" in str(concern)
