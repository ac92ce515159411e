"""A decimal column is exact, or else it is no decimal column."""

import io
import operator
import pickle
import subprocess
import sys
from decimal import Context, Decimal, localcontext
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contextfields import Table, load, sql, summarize
from contextfields.decimals import DecimalDtype
from contextfields.identity.fingerprint import fingerprint
from tests import manual
from tests.support import require_module

HUGE = ["12345678901234567.89", "12345678901234567.88", "0.01", "-0.05"]
NUMBERS = st.builds(
    lambda units, places: Decimal(f"{units}e-{places}"),
    st.integers(-(10**22), 10**22) | st.integers(-(2**63), 2**63) | st.integers(-99, 99),
    st.integers(0, 12),
)
seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)


def decimals(values):
    return pd.Series(values, dtype=DecimalDtype())


@pytest.fixture
def huge(tmp_path):
    rows = "".join(f"{kind},{amount},0.5\n" for kind, amount in zip("aabb", HUGE, strict=True))
    (tmp_path / "t.csv").write_text(f"kind,amount,rate\n{rows}")
    return load(Table(tmp_path / "t.csv", decimal="."))


@seeded
@given(st.lists(st.tuples(NUMBERS, NUMBERS.filter(bool)), min_size=1, max_size=5))
def test_arithmetic_is_exact_or_in_floats(pairs):
    left, right = (decimals(list(side)) for side in zip(*pairs, strict=True))
    for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "lt", "eq"):
        operation = getattr(operator, name)
        found, wanted = operation(left, right), [operation(*map(Fraction, pair)) for pair in pairs]
        if found.dtype == "float64":
            assert name in ("mul", "truediv")
            assert found.tolist() == pytest.approx(list(map(float, wanted)), rel=1e-14)
        else:
            assert list(map(Fraction, found)) == wanted


@seeded
@given(st.lists(st.tuples(st.sampled_from("ab"), NUMBERS), min_size=1, max_size=6), st.integers(-2, 4))
def test_totals_order_and_rounding_are_those_of_plain_decimals(rows, places):
    keys, values = map(list, zip(*rows, strict=True))
    column, plain = decimals(values), pd.Series(values, dtype=object)
    with localcontext(Context(prec=60)):
        assert (column.sum(), column.cumsum().tolist()) == (sum(values), plain.cumsum().tolist())
        assert column.round(places).tolist() == [round(value, places) for value in values]
        for how in ("sum", "min", "max", "last"):
            assert column.groupby(keys).agg(how).tolist() == plain.groupby(keys).agg(how).tolist()
        ordered = sorted(values)
        assert column.median() == (ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2
    assert (column.sort_values().tolist(), column.nlargest(1).item()) == (ordered, ordered[-1])
    assert column.astype(float).tolist() == list(map(float, values))


def test_no_everyday_route_loses_a_cent_past_the_digits_of_a_float(huge):
    table, total = huge.value, Decimal("24691357802469135.73")
    totals = [
        table.amount.sum(),
        table.sum(numeric_only=True)["amount"],
        table.groupby("kind").amount.sum().sum(),
        table.pivot_table("amount", "kind", "rate", "sum", margins=True).loc["All", "All"],
        np.where(table.kind == "c", 0, table.amount).sum(),
        pd.concat([table.amount, table.rate]).sum() - 2,
        (table.amount * table.rate / 100).sum() * 200,
        table.amount.apply(lambda amount: amount * 1.5).sum() / 1.5,
        pd.DataFrame(table.to_dict("records")).sum(numeric_only=True)["amount"],
        pd.Series([table.amount.sum(), 1 / 3]).round(2)[0],
        table.apply(lambda row: pd.Series({"k": row.kind, "a": row.amount}), axis=1).sum(numeric_only=True)[
            "a"
        ],
        table[["amount"]].T.sum(axis=1).item(),
        sql("SELECT sum(amount) FROM t", {"t": table}).iat[0, 0],
    ]
    assert totals == [total] * len(totals)
    assert table.groupby("kind").amount.mean().tolist() == [
        Decimal("12345678901234567.885"),
        Decimal("-0.02"),
    ]
    assert (table.amount.nsmallest(3).index.tolist(), len(table.merge(table, on="amount"))) == ([3, 2, 1], 4)


def test_a_mean_and_a_share_keep_their_digits():
    cents = decimals(["0.01", "0.02"])
    assert (cents.mean(), cents.groupby([0, 0]).mean().item()) == (Decimal("0.015"), Decimal("0.015"))
    assert (cents / cents.sum()).tolist() == pytest.approx([1 / 3, 2 / 3], rel=1e-15)


def test_a_column_gains_places_rather_than_round_what_is_put_into_it():
    column = decimals(["1.10", "2.20"])
    before = column.copy()
    column[0] = 0.125
    assert (list(map(str, column)), list(map(str, before))) == (["0.125", "2.200"], ["1.10", "2.20"])
    with pytest.raises(TypeError, match="Invalid value 'n/a'"):
        column[0] = "n/a"
    with pytest.raises(ValueError, match="finite numbers of up to 38 digits"):
        column[0] = np.inf


def test_only_numbers_among_which_is_a_cell_of_ours_become_a_decimal_column():
    cell = decimals(["1.10"])[0]
    assert pd.Series([None, 2, cell, 0.5, Decimal(3)]).dtype == "decimal"
    for cells in ([Decimal("1.10")], [cell, "n/a"], [cell, True], [cell, [1]]):
        assert pd.Series(cells).dtype == object
    kept = pd.DataFrame({"a": [cell]}, dtype=object)
    assert [kept.a.dtype, pd.DataFrame({"a": kept.a}).a.dtype, decimals([1]).astype(object).dtype] == [
        object
    ] * 3
    both = pd.DataFrame({"exact": [cell], "float": [0.5]})
    assert list(both.select_dtypes("decimal", "float")) == ["exact"]
    assert list(both.select_dtypes("float", "decimal")) == ["float"]


def test_a_column_of_floats_refuses_an_amount_whose_cents_it_would_lose(huge):
    with pytest.raises(TypeError, match="for dtype 'float64'"):
        huge.value.loc[0, "rate"] = huge.value.amount[0]


def test_a_frame_can_be_pickled_and_its_files_need_nothing_of_ours(huge, tmp_path):
    table = huge.value
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(table)), table)
    assert pd.read_csv(io.StringIO(table.to_csv()), dtype=str).amount.tolist() == HUGE
    table.to_parquet(tmp_path / "t.parquet")
    program = "import pandas; print(*pandas.read_parquet('t.parquet').amount)"
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True).split() == HUGE
    pd.testing.assert_frame_equal(load(tmp_path / "t.parquet").value, table)


def test_decimals_are_plotted():
    require_module("matplotlib")
    from matplotlib.figure import Figure

    column, (bars, line) = decimals(["1.10", "2.25"]), Figure().subplots(2)
    assert [bar.get_height() for bar in column.plot.bar(ax=bars).patches] == [1.1, 2.25]
    assert line.plot(column, column)[0].get_xydata().tolist() == [[1.1, 1.1], [2.25, 2.25]]


def test_a_summary_gives_the_range_and_the_places(huge):
    text = summarize({"t": huge, "total": load(huge.value.amount.sum())})
    assert "'amount': decimal (cells are Decimals, not floats), -0.05 to" in text
    assert "-0.05 to 12345678901234567.89, 2 decimals, 1 negative" in text
    assert "24691357802469135.73" in text


def test_the_fingerprint_is_the_one_that_stored_sessions_hold(huge):
    assert fingerprint(huge).content == "3f69674fd3d845dfde204f25bf5945a0"


def test_the_manuals_snippet_gives_the_figures_that_it_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = manual.run(manual.snippets("docs/guides/decimals.md"))["lines"]
    assert repr((lines.qty * lines.price * 1.2).sum()) == "Decimal('29629629362962963.056')"
    assert repr(lines.price.mean()) == "Decimal('6172839450617283.995')"
    assert (decimals(["1.015"]).round(2)[0], pd.Series([1.015]).round(2)[0]) == (Decimal("1.02"), 1.01)
