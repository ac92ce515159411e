import itertools
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from tests.skills.builtin_code import code_of

matching = code_of("payment-matching")
ALL = {"counterparty": "party", "date": "date", "reference": "text"}


def table(**rows):
    """Each row is an amount, or (amount, party, day, text), under its label."""
    full = [row if isinstance(row, tuple) else (row, "Acme", 0, None) for row in rows.values()]
    frame = pd.DataFrame(full, index=list(rows), columns=["amount", "party", "date", "text"])
    return frame.assign(date=pd.Timestamp("2025-01-01") + pd.to_timedelta(frame["date"], unit="D"))


def match(payments, invoices, **options):
    """Also checks that every row is in one place, and that the summary adds up."""
    report = matching.match(payments, invoices, amount="amount", **options)
    summary, pairs = report["summary"], report["matched"]
    assert sorted([*pairs["invoice"], *report["unmatched_invoices"].index]) == sorted(invoices.index)
    assert sorted([*set(pairs["payment"]), *report["unmatched_payments"].index]) == sorted(payments.index)
    left = summary["unmatched_payments"] - summary["unmatched_invoices"]
    assert summary["difference"] == left + summary["tolerated"]
    for side in ("payments", "invoices"):
        assert summary[f"{side}_total"] == summary[f"matched_{side}"] + summary[f"unmatched_{side}"]
        assert float(summary[f"unmatched_{side}"]) == pytest.approx(
            report[f"unmatched_{side}"]["amount"].sum()
        )
    return report


def outcomes(payments, invoices, **options):
    found = match(payments, invoices, **options)["outcomes"]
    return {row.Index: row.invoices or row.status for row in found.itertuples()}


def test_a_payment_settles_invoices_less_a_credit_note_exactly():
    report = match(
        table(p=0.3, refund=-7.0, stray=4000.0), table(a=0.1, b=100.2, credit=-100.0, c=-7.0, d=55.0)
    )
    assert report["outcomes"]["invoices"].tolist() == [["a", "b", "credit"], ["c"], []]
    assert report["outcomes"]["status"]["stray"] == "no match"
    assert report["summary"]["matched_payments"] == Decimal("-6.7")


def test_the_tolerance_is_inclusive_and_is_accounted_for():
    payments, invoices = table(p=29.98), table(a=10.0, b=20.0)
    assert outcomes(payments, invoices, tolerance=0.01) == {"p": "no match"}
    assert match(payments, invoices, tolerance=0.02)["summary"]["tolerated"] == Decimal("-0.02")


def test_counterparties_and_the_window_narrow_the_search():
    payments = table(p=(30, "acme ", 40, None))
    invoices = table(
        a=(10, "Acme", 10, None),
        b=(20, "Acme", 40, None),
        old=(30, "Acme", 9, None),
        later=(30, "Acme", 41, None),
        theirs=(30, "Bolt", 20, None),
    )
    assert outcomes(payments, invoices, **ALL, days=30) == {"p": ["a", "b"]}
    for options in ({"days": 31}, {"days": 30, "days_early": 1}, {}):
        assert outcomes(payments, invoices, **ALL, **options) == {"p": "ambiguous"}


def test_references_come_first_and_reserve_their_invoices():
    payments = table(
        listed=(20, "Acme", 99, "Paid inv 1, INV0002 thanks"),
        netted=(45, "Acme", 1, "INV-12"),
        part=(33, "Acme", 1, "INV-4"),
        bare=(70, "Acme", 1, None),
    )
    amounts = {"INV-1": 10, "INV-2": 10, "INV-3": 10, "INV-12": 50, "INV-4": 70, "CN-1": -5, "INV-5": 33}
    invoices = table(**{number: (amount, "Acme", 0, number) for number, amount in amounts.items()})
    found = match(payments, invoices, **ALL, days=30)["outcomes"]
    assert found["invoices"].tolist() == [["INV-1", "INV-2"], ["INV-12", "CN-1"], [], []]
    assert found["why"][:2].tolist() == ["reference", "reference and amount"]
    assert found.loc["part", ["status", "difference"]].tolist() == ["amount differs", -37]
    assert found["status"]["bare"] == "no match"


def test_several_sets_are_ambiguous_and_none_is_used():
    report = match(table(p=30), table(a=10, b=20, c=30))
    assert report["outcomes"].loc["p", ["status", "possible"]].tolist() == ["ambiguous", [["c"], ["a", "b"]]]
    assert report["matched"].empty


def test_payments_that_need_one_invoice_are_both_ambiguous():
    both = {"p": "ambiguous", "q": "ambiguous"}
    assert outcomes(table(p=10, q=10), table(a=10)) == both
    assert outcomes(table(p=100, q=107), table(a=100, b=7, c=7)) == both
    twice = (10, "Acme", 0, "A-1")
    assert outcomes(table(p=twice, q=twice), table(a=twice), **ALL) == both


def test_one_match_may_settle_the_doubt_of_another():
    found = match(table(p=30, q=10), table(a=10, b=20, c=30))["outcomes"]
    assert found[["invoices", "why"]].to_numpy().tolist() == [
        [["c"], "amount, by elimination"],
        [["a"], "amount"],
    ]


def test_a_cancelled_invoice_raises_no_doubt():
    assert outcomes(table(p=10), table(a=10, wrong=77, credit=-77, nil=0)) == {"p": ["a"]}


def test_each_payment_says_which_limit_cut_its_search_off(capsys):
    invoices = table(**{f"i{n}": 2**n for n in range(12)})
    payments = table(many=127, few=2048 + 1024, tiny=0.5)
    found = match(payments, invoices)["outcomes"]
    assert found["status"].tolist() == ["cut off", "matched", "no match"]
    assert [limit.split(":")[0] for limit in found["limit"]] == ["most_invoices", "most_invoices", ""]
    assert "cut off the search for 2 payments" in capsys.readouterr().out
    found = match(payments, invoices, most_invoices=12)["outcomes"]
    assert found["status"].tolist() == ["matched", "matched", "no match"]
    assert not any(found["limit"])
    hurried = match(table(p=2048), invoices, most_steps=1)["outcomes"].loc["p"]
    assert hurried[["status", "possible"]].tolist() == ["cut off", [["i11"]]]
    assert hurried["limit"].startswith("most_steps")


def test_rows_that_cannot_be_tested_are_named_and_stay_unmatched(capsys):
    rows = table(a=(None, "Acme", 0, None), b=(5, None, 0, None), c=(5, "Acme", None, None))
    report = match(rows, rows, **ALL)
    assert report["outcomes"]["why"].tolist() == ["no amount", "no counterparty", "no date"]
    assert report["summary"]["invoices_not_tested"] == 3
    assert "3 invoices have no amount" in capsys.readouterr().out
    assert outcomes(table(p=5), rows[:0], **ALL) == {"p": "no match"}
    assert outcomes(rows[:0], rows, **ALL) == {}


@pytest.mark.parametrize("seed", range(40))
def test_one_payment_agrees_with_trying_every_set(seed):
    random = np.random.default_rng(seed)
    sizes = random.choice(np.arange(1, 200), 8, replace=False) * random.choice([1, 1, 1, -1], 8)
    amounts, paid = {f"i{n}": int(size) for n, size in enumerate(sizes)}, int(random.integers(1, 500))
    every = (list(chosen) for size in range(1, 9) for chosen in itertools.combinations(amounts, size))
    serving = [chosen for chosen in every if abs(sum(map(amounts.get, chosen)) - paid) <= seed % 3]
    found = match(table(p=paid), table(**amounts), tolerance=seed % 3, most_invoices=8)["outcomes"].loc["p"]
    if len(serving) == 1:
        assert found["status"] in ("matched", "doubtful")
        assert serving in ([found["invoices"]], found["possible"])
    else:
        assert found["status"] == ("ambiguous" if serving else "no match")
        assert all(chosen in serving for chosen in found["possible"])


def test_a_set_that_may_add_up_by_chance_is_not_matched():
    random = np.random.default_rng(0)
    invoices = pd.DataFrame(
        {"party": np.repeat(range(40), 35), "amount": random.lognormal(6, 1, 1400).round(2)}
    )
    strays = pd.DataFrame({"party": range(40), "amount": random.uniform(1000, 3000, 40).round(2)})
    counts = match(strays, invoices, counterparty="party")["summary"]["payments_by_status"]
    assert counts["doubtful"] >= 5
    assert counts["matched"] <= 1


@pytest.mark.parametrize("seed", range(15))
def test_planted_batches_are_never_matched_wrongly_in_any_row_order(seed):
    random = np.random.default_rng(seed)
    invoices = table(**{f"i{n:02}": int(size) for n, size in enumerate(random.integers(1, 900, 10))})
    batches = invoices.groupby([f"p{n}" for n in random.permutation(np.arange(10) // 2)])["amount"]
    payments = table(**batches.sum().to_dict())
    found = outcomes(payments, invoices)
    for payment, rows in batches:
        assert found[payment] in (list(rows.index), "ambiguous")
    backwards = outcomes(payments[::-1], invoices[::-1])
    assert {key: sorted(labels) for key, labels in backwards.items()} == {
        key: sorted(labels) for key, labels in found.items()
    }


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        ({"amount": "1,200"}, {}, "Convert it to numbers"),
        ({"amount": np.inf}, {}, "infinite"),
        ({"date": "03/04/2025"}, ALL, "not year first"),
        ({"date": 45000}, ALL, "holds numbers"),
        ({"party": ["EUR", "USD"]}, {"currency": "party"}, "one at a time"),
        ({}, {"reference": ("text", "number")}, "invoices must have one column 'number'"),
        ({}, {"days": 3}, "need date="),
        ({}, {"tolerance": -1}, "tolerance must"),
        ({}, {"most_invoices": 0}, "most_invoices must"),
    ],
)
def test_bad_input_is_refused_with_its_cause(change, options, cause):
    rows = table(a=1, b=2).assign(**change)
    with pytest.raises((ValueError, TypeError), match=cause):
        match(rows, rows, **options)


def test_repeated_labels_are_refused():
    with pytest.raises(ValueError, match="labels of the invoices repeat"):
        match(table(p=1), pd.concat([table(a=1)] * 2))


def test_a_day_of_the_month_names_no_invoice_and_each_outcome_names_its_payment():
    payments = pd.DataFrame({"paid": [310.75], "text": ["Payment run 25 March"]})
    invoices = pd.DataFrame({"gross": [77.70, 310.75], "number": ["25", "26"]})
    columns = {"amount": ("paid", "gross"), "reference": ("text", "number")}
    outcomes = matching.match(payments, invoices, **columns)["outcomes"]
    found = outcomes.iloc[0][["text", "paid", "status", "numbers"]]
    assert found.tolist() == ["Payment run 25 March", 310.75, "matched", [["26"]]]
