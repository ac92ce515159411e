"""Published figures are from Appendices A and C of the AICPA's Audit Sampling guide (2017), as quoted in the
tests of Koen Derks's R package jfa (github.com/koenderks/jfa)."""

import math
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from tests.skills.builtin_code import code_of

sampling = code_of("audit-sampling")

# By confidence and tolerable rate in percent, for expected rates of 0%, 0.25%, 0.5% and so on.
TABLES_A1_A2 = {
    (0.95, 2): [149, 236, 313, 386, 590, 1030],
    (0.95, 5): [59, 93, 93, 93, 93, 124, 124, 153, 181, 208, 234, 286, 361, 458, 624, 877, 1348],
    (0.95, 10): [29, 46, 46, 46, 46, 46, 46, 46, 46, 61, 61, 61, 61, 61, 76, 76, 89],
    (0.90, 3): [76, 129, 129, 129, 176, 221, 265, 390, 590, 974],
    (0.90, 10): [22, 38, 38, 38, 38, 38, 38, 38, 38, 38, 38, 52, 52, 52, 52, 52, 65],
}
# By confidence and size, in percent, for 0 to 10 deviations.
TABLES_A3_A4 = {
    (0.95, 25): [11.3, 17.7, 23.2, 28.2, 33.0, 37.6, 42.0, 46.3, 50.4, 54.4, 58.4],
    (0.95, 60): [4.9, 7.7, 10.2, 12.5, 14.7, 16.8, 18.8, 20.8, 22.8, 24.8, 26.7],
    (0.95, 200): [1.5, 2.4, 3.2, 3.9, 4.6, 5.2, 5.9, 6.5, 7.2, 7.8, 8.4],
    (0.90, 50): [4.6, 7.6, 10.3, 12.9, 15.4, 17.8, 20.2, 22.5, 24.7, 27.0, 29.2],
    (0.90, 100): [2.3, 3.9, 5.3, 6.6, 7.9, 9.1, 10.3, 11.5, 12.7, 13.9, 15.0],
}
TOLERABLE_PERCENT = [50, 30, 10, 8, 6, 5, 4, 3, 2, 1, 0.5]
# By confidence and the ratio of expected to tolerable error.
TABLE_C1 = {
    (0.95, 0.0): [6, 10, 30, 38, 50, 60, 75, 100, 150, 300, 600],
    (0.95, 0.2): [10, 16, 47, 58, 78, 93, 116, 155, 232, 463, 925],
    (0.95, 0.5): [24, 39, 116, 145, 193, 231, 289, 385, 577, 1154, 2308],
    (0.90, 0.3): [9, 15, 44, 55, 73, 87, 109, 145, 217, 433, 866],
    (0.80, 0.4): [8, 12, 36, 45, 59, 71, 89, 118, 177, 354, 707],
    (0.50, 0.6): [4, 6, 17, 22, 29, 34, 43, 57, 85, 170, 340],
}


def skewed(count=2000):
    amounts = np.random.default_rng(0).lognormal(6, 1.2, count).round(2)
    frame = pd.DataFrame({"amount": amounts}, index=[f"r{n}" for n in range(count)])
    return frame.assign(band=pd.cut(frame["amount"], [0, 500, 2000, 8000, math.inf]))


def draws(ledger, size, seed):
    options = {"amount": "amount", "size": size, "seed": seed}
    return [
        sampling.monetary_sample(ledger, **options),
        sampling.random_sample(ledger, **options),
        sampling.stratified_sample(ledger, by="band", **options),
    ]


@pytest.mark.parametrize(("confidence", "percent"), TABLES_A1_A2)
def test_attribute_sizes_are_the_published_ones(confidence, percent):
    published = TABLES_A1_A2[confidence, percent]
    plan = {"tolerable_rate": percent / 100, "confidence": confidence}
    assert [
        sampling.attribute_size(**plan, expected_rate=n / 400) for n in range(len(published))
    ] == published


def test_the_published_size_of_112_is_one_short():
    """Table A-2, at 7% tolerable and 3.25% or 3.5% expected. Its risk is just over 10%."""
    for expected in (0.0325, 0.035):
        assert sampling.attribute_size(tolerable_rate=0.07, expected_rate=expected, confidence=0.9) == 113
    assert sampling.deviation_limit(size=112, deviations=4, confidence=0.9)["upper_rate"] > 0.07


def test_a_whole_number_of_expected_deviations_is_not_rounded_up():
    """jfa has 423 and 1,313 here, through floats. It quotes the guide as 200, which is too few, and 1,300."""
    assert sampling.attribute_size(tolerable_rate=0.05, expected_rate=0.035, confidence=0.9) == 400
    assert sampling.deviation_limit(size=200, deviations=7, confidence=0.9)["upper_rate"] > 0.05
    assert sampling.attribute_size(tolerable_rate=0.08, expected_rate=0.07, confidence=0.9) == 1300


@pytest.mark.parametrize(("confidence", "size"), TABLES_A3_A4)
def test_upper_deviation_rates_round_up_to_the_published_ones(confidence, size):
    limits = [sampling.deviation_limit(size=size, deviations=n, confidence=confidence) for n in range(11)]
    assert [math.ceil(limit["upper_rate"] * 1000) / 10 for limit in limits] == TABLES_A3_A4[confidence, size]


@pytest.mark.parametrize(("confidence", "ratio"), TABLE_C1)
def test_monetary_sizes_are_the_published_ones(confidence, ratio):
    plan = {"book_value": 100_000, "confidence": confidence}
    tolerable = [percent * 1000 for percent in TOLERABLE_PERCENT]
    sizes = [
        sampling.monetary_size(**plan, tolerable=amount, expected=amount * ratio) for amount in tolerable
    ]
    assert sizes == TABLE_C1[confidence, ratio]


def test_a_seed_fixes_the_rows_and_they_come_back_unchanged():
    ledger = skewed()
    for first, again, other in zip(*(draws(ledger, 50, seed) for seed in (1, 1, 2)), strict=True):
        pd.testing.assert_frame_equal(first["rows"], ledger.loc[again["rows"].index])
        assert first["rows"].index.is_unique
        assert set(first["rows"].index) != set(other["rows"].index)


def test_the_rows_of_a_seed_do_not_change_between_releases():
    ledger = pd.DataFrame({"amount": range(1, 101)})
    assert list(sampling.random_sample(ledger, size=4, seed=7)["rows"].index) == [6, 32, 37, 96]
    assert list(sampling.monetary_sample(ledger, amount="amount", size=4, seed=7)["rows"].index) == [
        27,
        53,
        61,
        63,
    ]


def test_a_rows_chance_is_its_share_of_an_interval():
    ledger = pd.DataFrame({"amount": [10, 20, 40, 80, 100, 250]})
    samples = [sampling.monetary_sample(ledger, amount="amount", size=4, seed=seed) for seed in range(600)]
    shares = np.bincount([at for sample in samples for at in sample["rows"].index]) / 600
    assert shares == pytest.approx([0.08, 0.16, 0.32, 0.64, 0.8, 1], abs=0.06)
    assert shares[-1] == 1


def test_the_stringer_limit_agrees_with_a_worked_example():
    ledger = pd.DataFrame({"amount": [100.0] * 900 + [10_000.0]})
    sample = sampling.monetary_sample(ledger, amount="amount", size=100, seed=3)
    assert [sample["summary"][key] for key in ("interval", "selected_rows", "certain_rows")] == [1000, 91, 1]
    audited = sample["rows"]["amount"].copy()
    assert sampling.project(sample, audited)["upper_limit"] == pytest.approx(2995.73, abs=0.01)
    audited.iloc[[0, 1, 2, -1]] = [80, 50, 110, 9300]
    result = sampling.project(sample, audited.iloc[::-1])
    assert (result["overstatement"], result["understatement"], result["most_likely_error"]) == (
        1400,
        100,
        1300,
    )
    assert result["upper_limit"] == pytest.approx(2995.73 + 500 * 1.74813 + 200 * 1.55193 + 700, abs=0.02)
    assert (result["known_error"], result["rows_in_error"]) == (760, 4)
    assert "Understatements" in result["notes"][0]
    audited.iloc[0] = -100
    assert "may be too low" in sampling.project(sample, audited)["notes"][-1]


def test_strata_project_by_their_own_weights_and_null_is_one_of_them(capsys):
    ledger = pd.DataFrame({"area": ["N"] * 100 + [None] * 20 + ["S"] * 2, "amount": 50.0})
    sizes = {"N": 10, None: 5, "S": 2}
    sample = sampling.stratified_sample(ledger, by="area", size=sizes, seed=1, amount="amount")
    assert "20 rows have no 'area'" in capsys.readouterr().out
    assert sample["strata"][["rows", "selected"]].to_numpy().tolist() == [[100, 10], [20, 5], [2, 2]]
    audited = sample["rows"]["amount"].copy()
    audited.iloc[[0, 10, 16]] -= [1, 2, 3]
    assert sampling.project(sample, audited)["most_likely_error"] == 1 * 10 + 2 * 4 + 3
    shared = sampling.stratified_sample(ledger, by="area", size=13, seed=1)
    assert shared["strata"]["selected"].tolist() == [10, 2, 1]


def test_equal_rows_that_are_wholly_wrong_give_the_poisson_limit():
    sample = sampling.random_sample(pd.DataFrame({"amount": [10] * 5000}), size=100, seed=1, amount="amount")
    audited = sample["rows"]["amount"].copy()
    audited.iloc[:2] = 0
    assert sampling.project(sample, audited)["upper_limit"] == pytest.approx(6.2958 * 500, abs=0.05)


@pytest.mark.parametrize("share_wrong", [0.01, 0.1])
def test_projections_are_unbiased_and_limits_cover_the_true_error(share_wrong):
    ledger = skewed()
    audited = ledger["amount"].where(np.random.default_rng(1).random(len(ledger)) > share_wrong, 0)
    truth = (ledger["amount"] - audited).sum()
    results = [
        [sampling.project(sample, audited) for sample in draws(ledger, 150, seed)] for seed in range(30)
    ]
    for method in map(pd.DataFrame, zip(*results, strict=True)):
        assert abs(method["most_likely_error"].mean() - truth) < 3 * method["most_likely_error"].sem()
        assert (method["upper_limit"] >= truth).mean() >= 0.93


@pytest.mark.parametrize("by", [None, "band"])
def test_a_planned_size_with_no_error_found_meets_the_tolerable_error(by):
    ledger = skewed()
    size = sampling.random_size(ledger, amount="amount", tolerable=150_000, by=by)
    limits = [
        sampling.project(draws(ledger, count, 1)[2 if by else 1], ledger["amount"])["upper_limit"]
        for count in (size, size * 8 // 10)
    ]
    assert 0 < limits[0] <= 150_000 < limits[1]


def test_a_table_that_is_examined_in_full_has_only_its_known_error():
    ledger = pd.DataFrame({"amount": [Decimal("10.10")] * 3, "band": "a"}, index=[5, 5, 6])
    for sample in draws(ledger, 3, 1):
        result = sampling.project(sample, pd.Series([10.1, 10.0, 10.1], ledger.index))
        assert (result["most_likely_error"], result["upper_limit"], result["notes"]) == (0.1, 0.1, [])


def test_odd_amounts_are_counted_and_what_is_not_sampled_is_handed_back(capsys):
    ledger = pd.DataFrame({"amount": pd.array([5, 6, 7, -2, 0, None], "Int64"), "band": "a"})
    for sample, left_out in zip(draws(ledger, 2, 1), ([3, 4, 5], [5], [5]), strict=True):
        counts = ("negative_rows", "negative_total", "zero_rows", "rows_without_amount")
        assert [sample["summary"][key] for key in counts] == [1, -2, 1, 1]
        assert list(sample["left_out"].index) == left_out
        assert "left_out" in sampling.project(sample, ledger["amount"])["notes"][0]
    assert capsys.readouterr().out.count("Not sampled") == 3


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda rows: sampling.random_sample(rows, size=5), "seed"),
        (lambda rows: sampling.random_sample(rows, size=5, seed=None), "seed must be"),
        (lambda rows: sampling.random_sample(rows, size=51, seed=1), "only 50 rows"),
        (lambda rows: sampling.random_sample(rows[:0], size=1, seed=1), "nothing to sample"),
        (lambda rows: sampling.random_sample(rows, size=1, seed=1, amount="net"), "one column 'net'"),
        (lambda rows: draws(rows.assign(amount="1,200"), 5, 1), "holds string values"),
        (lambda rows: draws(rows.assign(amount=-1), 5, 1), "mostly negative"),
        (lambda rows: draws(rows.assign(amount=math.inf), 5, 1), "infinite"),
        (lambda rows: draws(rows, 1, 1), "strata needs a row"),
        (
            lambda rows: sampling.stratified_sample(rows, by="band", size={"a": 1}, seed=1),
            "exactly the strata",
        ),
        (lambda rows: sampling.project(draws(rows, 5, 1)[0], {"r0": 1.0}), "no audited amount"),
        (lambda rows: sampling.project(draws(rows, 5, 1)[0], [1] * 5), "Series or a dict"),
        (lambda rows: sampling.project(sampling.random_sample(rows, size=5, seed=1), {}), "no amounts"),
        (lambda rows: sampling.attribute_size(tolerable_rate=5), "between 0 and 1"),
        (
            lambda rows: sampling.attribute_size(tolerable_rate=0.05, expected_rate=0.05),
            "under the tolerable",
        ),
        (lambda rows: sampling.monetary_size(book_value=1e6, tolerable=0.05), "looks like a rate"),
        (lambda rows: sampling.monetary_size(book_value=1e9, tolerable=10), "Test every row"),
        (lambda rows: sampling.deviation_limit(size=5, deviations=6), "cannot have"),
        (lambda rows: sampling.deviation_limit(size=5, deviations=0, confidence=0.05), "confidence must"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call(skewed(50))
