from decimal import Decimal

import pandas as pd
import pytest

from perf.supplier_names import planted, scored
from tests.skills.builtin_code import code_of
from tests.support import public_data

suppliers = code_of("supplier-names")


def merged(*names, **options):
    return suppliers.merge(pd.DataFrame({"name": names}), name="name", **options)


def groups(*names, **options):
    rows = pd.Series(names).groupby(merged(*names, **options)["names"])
    return sorted(sorted(set(group)) for _, group in rows)


@pytest.mark.parametrize(
    ("one", "other", "why"),
    [
        ("Acme Foods", " ACME  FOODS", "case"),
        ("Jacobs U.K. Ltd.", "Jacobs (UK) Ltd", "punctuation"),
        ("Société Générale", "Societe Generale", "accents"),
        ("Ørsted", "Orsted", "accents"),
        ("O’Neill & Sons", "ONeill and Sons", "&"),
        ("L G C Ltd", "LGC Limited", "legal form"),
        ("The Insolvency Service", "Insolvency Service", "'the'"),
        ("Acme", "Acme PLC", "legal form left out"),
        ("Smith, John", "John Smith", "word order"),
        ("Cap Gemini", "Capgemini", "spaces between"),
        ("Acme Supplies Ltd", "Acme Suplies", "typo"),
        ("Bolt Engineering", "Bolt Enginearing", "typo"),
        ("Bolt Services", "Bolt Service", "typo"),
        ("Accenture", "Accentrue", "typo"),
    ],
)
def test_variants_are_merged_with_the_reason(one, other, why):
    report = merged(one, other)
    assert report["names"].nunique() == 1
    assert why in report["merges"]["why"][1]
    assert report["near_misses"].empty


@pytest.mark.parametrize(
    ("one", "other", "why"),
    [
        ("North Lanarkshire Council", "South Lanarkshire Council", "north / south"),
        ("Acme East", "Acme West", "east / west"),
        ("ABC Engineering Services Ltd", "ABD Engineering Services Ltd", "abc / abd"),
        ("J Smith Plumbing", "K Smith Plumbing", "j / k"),
        ("Harbour Fund II LP", "Harbour Fund III LP", "ii / iii"),
        ("Depot 10000001", "Depot 10000002", "numbers"),
        ("Acme (2019) Ltd", "Acme Ltd", "numbers"),
        ("Unit 1-23", "Unit 12-3", "numbers"),
        ("Block 1 Unit 2", "Block 2 Unit 1", "word order"),
        ("A & B Cars", "B & A Cars", "word order"),
        ("Acme Ltd", "Acme LLP", "legal forms"),
        ("Acme GmbH", "Acme Inc", "legal forms"),
        ("Acme", "Acme SE", "legal forms"),
        ("A Bell", "Abell", "spaces"),
        ("A+ Cleaning", "A Cleaning", "a+"),
        ("Royal Mail", "Royal Mail Wholesale", "extra word"),
        ("Smith Painting", "Smith Printing", "different words"),
        ("Peter Johnson", "Peter Johnston", "different words"),
        ("Wellington School", "Wallington School", "different words"),
        ("Acme Medical", "Acme Medica", "different words"),
        ("Acme Supplies", "Acme Suppliers", "different words"),
        ("Acme Austria", "Acme Australia", "different words"),
        ("राम स्टोर", "रीम स्टोर", "different words"),
    ],
)
def test_names_that_may_be_two_suppliers_are_listed_and_not_merged(one, other, why):
    report = merged(one, other)
    assert report["names"].tolist() == [one, other]
    assert report["merges"].empty
    (reason,) = report["near_misses"]["why"]
    assert why in reason


def test_a_name_without_a_legal_form_joins_neither_of_two():
    report = merged("Acme", "Acme Ltd", "Acme Inc")
    assert report["merges"].empty
    assert report["near_misses"]["why"].tolist().count("fits several legal forms") == 2


def test_small_steps_make_no_chain():
    names = ["Brackenholme", "Brcakenholme", "Brcakneholme", "Brcaknehlome", "Brcaknehlmoe"]
    found = groups(*names)
    assert len(found) > 1
    assert max(map(len, found)) <= 3
    assert "also fits another" in " ".join(merged(*names)["near_misses"]["why"])


def test_the_review_table_accounts_for_rows_and_money(capsys):
    ledger = pd.DataFrame(
        {
            "name": pd.Categorical(["Acme Ltd", "ACME LTD", "Acme Ltd", "Bolt", None, " ", "Acme Ltd"]),
            "paid": [Decimal("0.1"), Decimal(5), Decimal("0.2"), Decimal(7), Decimal(1), Decimal(1), None],
        },
        index=[3, 3, 9, 8, 7, 6, 5],
    )
    report = suppliers.merge(ledger, name="name", amount="paid")
    assert report["merges"].to_numpy().tolist() == [
        ["Acme Ltd", "Acme Ltd", "kept", 100, 3, 0.3],
        ["ACME LTD", "Acme Ltd", "case or spaces", 100, 1, 5.0],
    ]
    assert report["names"].index.equals(ledger.index)
    assert report["names"].isna().tolist() == ledger["name"].isna().tolist()
    assert list(report["summary"].values()) == [3, 2, 1, 0, 2, 1]
    assert "2 rows have no name" in capsys.readouterr().out
    assert suppliers.merge(ledger[:0], name="name", amount="paid")["merges"].empty


def test_a_merge_can_be_refused_or_forced():
    names = ("Acme Ltd", "ACME LTD", "Acme", "BT", "B.T.", "British Telecom")
    options = {"refuse": [("Acme", "ACME LTD")], "force": [("BT", "British Telecom")]}
    assert groups(*names, **options) == [
        ["ACME LTD", "Acme Ltd"],
        ["Acme"],
        ["B.T.", "BT", "British Telecom"],
    ]
    report = merged(*names, **options)
    assert report["merges"].set_index("variant").loc["BT", ["merged_name", "why"]].tolist() == [
        "British Telecom",
        "forced",
    ]
    assert report["near_misses"]["why"].tolist() == ["refused"]
    assert groups("IT Ltd", "It Ltd", refuse=[("IT Ltd", "It Ltd")]) == [["IT Ltd"], ["It Ltd"]]


def test_refused_names_do_not_meet_through_a_third():
    names = ("Acme Services", "Acme Servcies", "Acme Serivces")
    assert merged(*names, refuse=[names[1:]])["names"][1:].nunique() == 2


def test_planted_variants_are_found_with_no_false_merge_in_any_row_order():
    ledger = planted(1000)
    report = suppliers.merge(ledger, name="name", amount="amount")
    score = scored(ledger, report)
    assert score["false merges"] == 0
    assert score["merged"] > 0.85 * score["variants"]
    assert score["merged"] + score["listed"] > 0.99 * score["variants"]
    shuffled = suppliers.merge(ledger.sample(frac=1, random_state=1), name="name", amount="amount")
    assert shuffled["names"].sort_index().equals(report["names"])
    for table in ("merges", "near_misses"):
        pd.testing.assert_frame_equal(shuffled[table], report[table])


def test_the_different_suppliers_of_a_real_ledger_stay_apart():
    report = suppliers.merge(pd.read_csv(public_data("ledgers/hmrc-25k-2011-01.csv")), name="Supplier")
    assert report["merges"].empty
    assert report["near_misses"]["other"][0] == "South Lanarkshire Council"


def test_a_numbered_series_lists_no_more_pairs_than_names():
    report = merged(*(f"Branch {number}" for number in range(2000)))
    assert (len(report["merges"]), len(report["near_misses"])) == (0, 1999)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"name": "vendor"}, "one column 'vendor'"),
        ({"name": "id"}, "numbers, not names"),
        ({"amount": "name"}, "Convert it to numbers"),
        ({"refuse": ("Ab", "Cd")}, "pairs of two"),
        ({"force": [("Ab", "cd")]}, "'cd', which no row has"),
        ({"force": [("Ab", "Cd")], "refuse": [("Cd", "Ab")]}, "refuse keeps apart"),
    ],
)
def test_bad_input_is_refused_with_its_cause(options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        suppliers.merge(pd.DataFrame({"name": ["Ab", "Cd"], "id": [1, 2]}), **{"name": "name", **options})
