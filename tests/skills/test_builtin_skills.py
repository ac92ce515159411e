"""The shipped skills' code, on ledgers with planted cases and near misses."""

import datetime as dt
import itertools
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from tests.skills.builtin_code import LIBRARY, code_of

COLUMNS = {"vendor": "vendor", "amount": "amount", "date": "date"}


payments, books, quality = map(code_of, ["duplicate-payments", "reconciliation", "data-quality"])


def day(number):
    return pd.NaT if number is None else pd.Timestamp("2025-01-01") + pd.Timedelta(days=number)


def ledger(**rows):
    """Each row is (vendor, amount, day, reference), under its label."""
    frame = pd.DataFrame(rows.values(), index=list(rows), columns=["vendor", "amount", "date", "invoice"])
    return frame.assign(date=pd.to_datetime(frame["date"].map(lambda n: day(None if pd.isna(n) else n))))


def among_honest_payments(planted):
    random = np.random.default_rng(1)
    honest = {
        f"h{n}": (f"Supplier {n % 200}", round(float(random.uniform(10, 4000)), 2), n // 200 * 10, f"H-{n}")
        for n in range(2000)
    }
    return pd.concat([ledger(**honest), planted]).sample(frac=1, random_state=0)


def groups(found):
    return sorted(sorted(rows.index) for _, rows in found.groupby("group"))


def test_six_skills_ship_and_all_are_well_formed():
    assert sorted(LIBRARY.skills) == [
        "audit-sampling",
        "data-quality",
        "duplicate-payments",
        "payment-matching",
        "reconciliation",
        "supplier-names",
    ]
    assert not LIBRARY.problems


def test_planted_duplicates_are_found_and_near_misses_are_not():
    planted = ledger(
        twice1=("Acme Ltd", 1200.10, 0, "INV-0042"),
        twice2=("ACME Limited.", 1200.10, 90, "inv 42"),
        thrice1=("Bolt", 0.1 + 0.2, 5, "7"),
        thrice2=("Bolt", 0.3, 6, "007"),
        thrice3=("Bolt", 0.3, None, "7"),
        blank1=("Crane", 800.0, 10, "C-1"),
        blank2=("Crane", 800.0, 17, "N/A"),
        late1=("Dune", 800.0, 10, None),
        late2=("Dune", 800.0, 18, None),
        cent1=("Elm", 500.00, 1, "E-1"),
        cent2=("Elm", 500.01, 1, "E-1"),
        other1=("Fir", 950.0, 1, "F-1-23"),
        other2=("Fir", 950.0, 1, "F-12-3"),
        namesake1=("Gale North", 70.0, 1, "G-1"),
        namesake2=("Gale South", 70.0, 1, "G-1"),
        refunded1=("Holt", 300.0, 1, "H-1"),
        refunded2=("Holt", 300.0, 2, "H-1"),
        refund=("Holt", -300.0, 9, "CN-1"),
    )
    found = payments.duplicates(among_honest_payments(planted), **COLUMNS, reference="invoice")
    assert groups(found) == [["blank1", "blank2"], ["thrice1", "thrice2", "thrice3"], ["twice1", "twice2"]]
    assert found["excess"].sum() == pytest.approx(1200.10 + 0.6 + 800)
    assert found.loc[["twice2", "blank2"], "reason"].tolist() == ["same reference", "close dates"]


def test_duplicates_keep_currencies_apart_and_count_the_rows_not_tested(capsys):
    rows = ledger(
        a=("Acme", 5.0, 0, "1"), b=("Acme", 5.0, 0, "1"), c=(None, 5.0, 0, "1"), d=("Acme", None, 0, "1")
    )
    found = payments.duplicates(rows.assign(code=["EUR", "USD", "EUR", "EUR"]), **COLUMNS, currency="code")
    assert found.empty
    assert found["excess"].sum() == 0
    assert "2 rows have no vendor or no amount" in capsys.readouterr().out


def test_decimals_plain_dates_and_a_repeated_index_are_taken():
    rows = pd.DataFrame(
        {"vendor": ["A", "A"], "amount": [Decimal("3000.10")] * 2, "date": [dt.date(2025, 1, 1)] * 2},
        index=[0, 0],
    )
    assert payments.duplicates(rows, **COLUMNS)["excess"].sum() == Decimal("3000.10")
    assert payments.splits(rows, **COLUMNS, limit=5000)["group_total"].tolist() == [6000.2, 6000.2]
    assert payments.splits(rows[:0], **COLUMNS, limit=5000).empty
    assert payments.duplicates(rows[:0], **COLUMNS).empty


@pytest.mark.parametrize(
    "change",
    [{"date": "03/04/2025"}, {"date": 45000}, {"amount": "1,200.00"}, {"amount": -5.0}, {"group": 1}],
)
def test_columns_that_would_have_to_be_guessed_at_are_refused(change):
    with pytest.raises((ValueError, TypeError)):
        payments.duplicates(ledger(a=("A", 5.0, 0, "1"), b=("A", 5.0, 0, "1")).assign(**change), **COLUMNS)


def test_planted_splits_are_found_and_near_misses_are_not():
    planted = ledger(
        pair1=("Acme", 4900.0, 0, "1"),
        pair2=("acme inc", 100.01, 3, "2"),
        three1=("Bolt", 2000.0, 20, "1"),
        three2=("Bolt", 2000.0, 21, "2"),
        three3=("Bolt", 2000.0, 22, "3"),
        before=("Bolt", 10.0, 16, "4"),
        exact1=("Crane", 4999.9, 0, "1"),
        exact2=("Crane", 0.1, 0, "2"),
        slow1=("Dune", 4000.0, 0, "1"),
        slow2=("Dune", 4000.0, 4, "2"),
        approved=("Elm", 5000.01, 0, "1"),
        small=("Elm", 40.0, 0, "2"),
        voided=("Fir", 4000.0, 0, "1"),
        credit=("Fir", -4000.0, 1, "1"),
        reissued=("Fir", 4100.0, 1, "2"),
    )
    whole = among_honest_payments(planted)
    found = payments.splits(whole, **COLUMNS, limit=5000)
    assert groups(found) == [["pair1", "pair2"], ["three1", "three2", "three3"]]
    assert found.loc["pair1", "group_total"] == 5000.01
    assert ["exact1", "exact2"] in groups(payments.splits(whole, **COLUMNS, limit=5000, inclusive=True))


def test_splits_agree_with_trying_every_window():
    random = np.random.default_rng(2)
    rows = {f"r{n}": ("A", int(random.integers(1, 60)), int(random.integers(0, 200)), "") for n in range(120)}
    wanted = set()
    for start in range(200):
        window = {label: row[1] for label, row in rows.items() if start <= row[2] <= start + 3}
        wanted |= window.keys() if sum(window.values()) > 100 else set()
    found = payments.splits(ledger(**rows), **COLUMNS, limit=100)
    assert wanted
    assert sorted(found.index) == sorted(wanted)


def test_reconciliation_explains_the_whole_difference():
    ours = ledger(
        same=("", 100.10, 0, "INV-001"),
        transposed=("", 540.0, 1, "INV-2"),
        fee1=("", 25.0, 2, None),
        fee2=("", 25.0, 2, None),
        outstanding=("", 900.0, 3, "INV-3"),
        too_early=("", 61.0, 0, None),
        blank=("", None, 0, None),
    )
    bank = ledger(
        same=("", 100.10, 40, "inv 1"),
        transposed=("", 450.0, 2, "INV-2"),
        fee=("", 25.0, 5, "B-9"),
        other_invoice=("", 900.0, 3, "INV-4"),
        too_late=("", 61.0, 4, None),
    ).rename(columns={"amount": "value"})
    report = books.reconcile(ours, bank, amount=("amount", "value"), date="date", reference="invoice")
    assert report["matched"][["left_index", "right_index", "ambiguous"]].to_numpy().tolist() == [
        ["same", "same", False],
        ["fee1", "fee", True],
    ]
    assert report["mismatched"]["difference"].tolist() == [90.0]
    assert list(report["left_only"].index) == ["fee2", "outstanding", "too_early", "blank"]
    assert list(report["right_only"].index) == ["other_invoice", "too_late"]
    summary = report["summary"]
    assert (summary["difference"], summary["left_only"], summary["right_only"]) == (115.0, 986.0, 961.0)
    assert summary["rows_without_amount"] == 1


@pytest.mark.parametrize("seed", range(10))
def test_reconciliation_pairs_as_many_rows_as_any_pairing_could(seed):
    left, right = np.random.default_rng(seed).integers(0, 15, (2, 5)).tolist()
    best = max(
        sum(abs(a - b) <= 2 for a, b in zip(left, p, strict=True)) for p in itertools.permutations(right)
    )
    tables = (ledger(**{f"r{n}": ("", 9.99, d, "") for n, d in enumerate(side)}) for side in (left, right))
    summary = books.reconcile(*tables, amount="amount", date="date", days=2)["summary"]
    assert (summary["matched_pairs"], summary["left_only_rows"]) == (best, 5 - best)


def test_reconciliation_refuses_mixed_currencies_and_takes_an_empty_side():
    rows = ledger(a=("EUR", 5.0, 0, "1"), b=("USD", 5.0, 0, "2"))
    with pytest.raises(ValueError, match="one at a time"):
        books.reconcile(rows, rows, amount="amount", currency="vendor")
    assert books.reconcile(rows, rows[:0], amount="amount", date="date")["summary"]["difference"] == 10


def clean_table():
    random = np.random.default_rng(3)
    return pd.DataFrame(
        {
            "id": range(1000, 1500),
            "vendor": random.choice(["Acme", "Acme East", "Bolt"], 500),
            "amount": random.lognormal(6, 1.5, 500).round(2),
            "code": random.integers(10, 99, 500).astype(str),
            "date": [day(n % 300) for n in range(500)],
            "paid": True,
        }
    )


def test_a_clean_table_with_skewed_amounts_has_no_issues():
    assert quality.issues(clean_table(), key="id").empty
    assert quality.issues(clean_table()[:0], key="id").empty


def test_each_planted_issue_is_found_where_it_was_planted():
    table = clean_table()
    table.loc[500] = table.loc[0]
    for row, (column, value) in enumerate(
        [
            ("id", 1000),
            ("vendor", None),
            ("vendor", "N/A"),
            ("vendor", "ACME "),
            ("code", "1O"),
            ("amount", 9e9),
        ],
        1,
    ):
        table.loc[row, column] = value
    table.loc[7, "date"] = pd.Timestamp("1970-01-01")
    assert dict(quality.issues(table, key="id")[["check", "examples"]].to_numpy()) == {
        "repeated row": [500],
        "repeated key": [1, 500],
        "missing": [2],
        "placeholder": [3],
        "variant spelling": [4],
        "text among numbers": [5],
        "outlier": [6],
        "implausible date": [7],
    }


def test_gaps_are_found_within_each_series():
    numbers = pd.Series(["A-008", "A-009", "A-010", "A-014", "B-1", "B-2", "B-2", None])
    assert quality.gaps(numbers).to_numpy().tolist() == [["A-", 11, 13, 3]]
    assert quality.gaps(pd.Series([1.0, None, 3.0]))["first"].tolist() == [2]


def natural_amounts(count):
    return pd.Series(10 ** np.random.default_rng(4).uniform(1, 5, count)).round(2)


def test_benford_passes_natural_amounts_and_flags_those_planted_under_a_limit():
    natural = natural_amounts(10_000)
    for digits in (1, 2):
        screen = quality.benford(natural, digits)
        assert screen["verdict"] == "close conformity"
        assert not screen["digits"]["flagged"].any()
    planted = quality.benford(pd.concat([natural, pd.Series(np.linspace(4900, 4999, 150))]), 2)["digits"]
    assert list(planted.index[planted["flagged"]]) == [49]
    invented = pd.concat([natural[:1500], pd.Series(np.linspace(5000, 9999, 600))])
    assert quality.benford(invented)["verdict"] == "nonconformity"


def test_benford_gives_no_verdict_where_the_law_does_not_apply():
    for amounts in (natural_amounts(200), pd.Series(np.linspace(40, 90, 5000)), pd.Series([], dtype=float)):
        screen = quality.benford(amounts)
        assert screen["verdict"].startswith("not applicable")
        assert not screen["digits"]["flagged"].any()


def test_benford_reads_digits_exactly_and_counts_what_it_excludes():
    screen = quality.benford(pd.Series([1000.0, 299.99999999999994, 999.99, 0, -50, 9.99, None]))
    assert screen["digits"]["count"][lambda count: count > 0].to_dict() == {1: 1, 3: 1, 9: 1}
    assert screen["excluded"] == 4


def test_reconcile_and_match_find_the_same_cent_in_amounts_too_large_for_a_float():
    left, right = (pd.DataFrame({"amount": [Decimal(f"90071992547409.9{cent}")]}) for cent in "32")
    reconciled = code_of("reconciliation").reconcile(left, right, amount="amount")["summary"]
    matched = code_of("payment-matching").match(left, right, amount="amount")["summary"]
    assert (reconciled["difference"], matched["difference"]) == (0.01, Decimal("0.01"))
