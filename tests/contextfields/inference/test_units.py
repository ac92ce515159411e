"""The currency and scale that a table states."""

import json
import pickle
from pathlib import Path

import pytest

from contextfields import Table, load
from contextfields.identity.profiles import profile_of, unit_changes, without_values
from contextfields.inference.units import unit_in
from contextfields.values import portable

ROWS = "2025-01-03,Acme,{0}43.50\n2025-01-04,Bolt,{0}12.25\n2025-01-05,Cole,{0}7.00\n"


def ledger(title="", name="Amount", sign="", below="", footer=""):
    return f"{title and title + chr(10) * 2}Date,Supplier,{name}\n{below}{ROWS.format(sign)}{footer}"


@pytest.mark.parametrize(
    ("text", "currency", "scale"),
    [
        ("Spend, £", "GBP", 1),
        ("Spend (£'000)", "GBP", 1000),
        ("Spend £’000s", "GBP", 1000),
        ("£000", "GBP", 1000),
        ("Revenue (£m)", "GBP", 10**6),
        ("Amounts in thousands", None, 1000),
        ("(in millions, except per share data)", None, 10**6),
        ("In thousands of US dollars", "USD", 1000),
        ("USD '000", "USD", 1000),
        ("$ in millions", "$", 10**6),
        ("Sales (000s)", None, 1000),
        ("Umsatz in TEUR", "EUR", 1000),
        ("Umsatz in Mio. €", "EUR", 10**6),
        ("en milliers d'euros", "EUR", 1000),
        ("Bedragen x € 1.000", "EUR", 1000),
        ("k€", "EUR", 1000),
        ("MSEK", "SEK", 10**6),
        ("単位：千円", "JPY", 1000),
        ("₹ in lakhs", "INR", 10**5),
        ("Spend (000s omitted)", None, 1000),
        ("Spend R'000", None, 1000),
        ("Spend RM’000", None, 1000),
        ("Spend RM'000,000", None, 10**6),
        ("Spend R million", None, 10**6),
        ("Spend (Rm)", None, 10**6),
        ("Spend USD x 1 000", "USD", 1000),
        ("Spend USD × 1,000,000", "USD", 10**6),
        ("Spend in $1,000s", "$", 1000),
        ("Belopp i tkr", "KR", 1000),
        ("Belopp i Mkr", "KR", 10**6),
        ("Belopp i mdkr", "KR", 10**9),
        ("Beløb i t.kr.", "KR", 1000),
        ("Belopp i ksek", "SEK", 1000),
        ("Units: thousands", None, 1000),
        ("Units: 1000", None, 1000),
        ("Spend - millions", None, 10**6),
        ("Umsatz Tsd.", None, 1000),
        ("Umsatz in Mio", None, 10**6),
        ("Spend lakhs", None, 10**5),
        ("Spend, Rs crore", None, 10**7),
        ("Spend (Rs. in Cr.)", None, 10**7),
        ("单位：万元", "CNY", 10**4),
        ("单位：亿元", "CNY", 10**8),
        ("単位：百万円", "JPY", 10**6),
        ("단위: 천원", None, 1000),
        ("5万元以上", "CNY", 1),
        ("一万円以上", "JPY", 1),
        ("Inköp över 50 tkr", "KR", 1),
        ("Grants above Rs 5 lakhs", None, 1),
        ("Payments above CHF 25'000", "CHF", 1),
        ("Payments above R5 million", None, 1),
        ("Units: 1", None, 1),
        ("Unit 1000", None, 1),
        ("Cost centre: 000", None, 1),
        ("Cost centre R000", None, 1),
        ("Minneapolis, MN", None, 1),
        ("Office in MD", None, 1),
        ("Caffè Mio", None, 1),
        ("Spend, Million Air Ltd", None, 1),
        ("Helping thousands", None, 1),
        ("PO Box 1000", None, 1),
        ("amount_usd", "USD", 1),
        ("amount_cents", None, 0.01),
        ("Price (pence)", "GBP", 0.01),
        ("Currency: RON", "RON", 1),
        ("Spend over £25,000", "GBP", 1),
        ("Spend over £25k", "GBP", 1),
        ("Grants above £5 million", "GBP", 1),
        ("Contracts above 5 million EUR", "EUR", 1),
        ("Million Air Ltd", None, 1),
        ("Thousand Oaks office", None, 1),
        ("Length (m)", None, 1),
        ("Distance in miles", None, 1),
        ("Account 000", None, 1),
        ("RON SMITH EXPENSES", None, 1),
        ("Rate used: 1 USD = 150 JPY", None, 1),
    ],
)
def test_words_state_a_unit_only_where_they_mean_one(text, currency, scale):
    unit = unit_in(text)
    assert (unit.currency, unit.scale) == (currency, scale)


DIFFERING = {
    "titles": (ledger("Spend in £"), ledger("Spend in £'000")),
    "a scale in one title": (ledger("Spend"), ledger("Spend in thousands")),
    "a scale that a comma cuts in two": (ledger("Spend USD"), ledger("Spend USD x 1,000")),
    "a scale after local letters": (ledger("Spend RM"), ledger("Spend RM'000")),
    "tens of thousands": (ledger("单位：元"), ledger("单位：万元")),
    "currencies in titles": (ledger("Currency: USD"), ledger("Currency: JPY")),
    "names": (ledger(name="Amount (£)"), ledger(name="Amount (£'000)")),
    "cells": (ledger(sign="$"), ledger(sign="¥")),
    "cells and a title": (ledger(sign="£"), ledger("In EUR")),
    "a row of units": (ledger(below=",,£\n"), ledger(below=",,£'000\n")),
    "a closing remark": (ledger(), ledger(footer="\nAll figures are in £'000\n")),
}
AGREEING = {
    "nothing": (ledger(), ledger()),
    "a currency in one": (ledger(), ledger("Spend over £25,000")),
    "two spellings": (ledger("GBP thousands"), ledger("£000s")),
    "a sign and its code": (ledger(sign="$"), ledger("In USD")),
    "a remark on something else": (ledger("In £"), ledger("In £", footer="\nTwo were paid in USD\n")),
}


@pytest.mark.parametrize("files", DIFFERING.values(), ids=DIFFERING)
def test_profiles_show_a_change_of_unit(read, files):
    before, now = (json.loads(json.dumps(without_values(profile_of(read(text))))) for text in files)
    assert [conflict.column[:6] for _, conflict in unit_changes(before, now)] == ["Amount"]
    assert len(list(unit_changes(now, before))) == 1


@pytest.mark.parametrize("files", AGREEING.values(), ids=AGREEING)
def test_profiles_of_units_that_may_be_the_same_show_no_change(read, files):
    assert not list(unit_changes(*(profile_of(read(text)) for text in files)))


def test_a_column_with_one_currency_states_it(read):
    before, now = (read(f"Amount,Currency\n1.50,{code}\n2.50,{code}\n") for code in ("USD", "JPY"))
    [(table, conflict)] = unit_changes(profile_of(before), profile_of(now))
    assert (table, str(conflict.first), str(conflict.second)) == ("", "USD", "JPY")


def test_units_are_stored_with_the_input_and_unknown_in_older_data(read):
    thousands = read(ledger("£'000"))
    packed = portable.pack(thousands)
    assert b"contextfields" not in pickle.dumps(packed["units"])
    assert portable.unpack("x", packed).units == thousands.units
    del packed["units"]
    assert not list(unit_changes(profile_of(portable.unpack("x", packed)), profile_of(thousands)))


@pytest.mark.parametrize("given", [Path, Table])
@pytest.mark.parametrize("files", DIFFERING.values(), ids=DIFFERING)
def test_a_series_in_two_units_is_a_table_for_each(write, files, given):
    for month, text in enumerate([files[0], files[1], files[0]], 1):
        path = write(text.replace("2025-01", f"2025-0{month}"), f"spend-2025-0{month}.csv")
    loaded = load(given(path.parent))
    assert sorted(map(len, loaded.value.values())) == [3, 6]
    assert any(all(repr(key) in warning for key in loaded.value) for warning in loaded.warnings)
    assert loaded.units.keys() == loaded.value.keys()


@pytest.mark.parametrize("files", AGREEING.values(), ids=AGREEING)
def test_a_series_whose_units_may_be_the_same_is_one_table(write, files):
    for month, text in enumerate(files, 1):
        path = write(text.replace("2025-01", f"2025-0{month}"), f"spend-2025-0{month}.csv")
    assert len(load(path.parent).value) == 6


def test_a_month_without_rows_does_not_part_a_series(write):
    write(ledger("In £'000"), "spend-01.csv")
    path = write("Date,Supplier,Amount\n", "spend-02.csv")
    assert load(path.parent).value.Amount.sum() == 62.75


def test_a_series_whose_rows_each_give_their_currency_is_one_table(write):
    for month, signs in enumerate(["$$", "$€", "€€"], 1):
        path = write(
            "Payee,Amount\n" + "".join(f"A,{sign}{month}.50\n" for sign in signs), f"pay-{month}.csv"
        )
    assert load(path.parent).value.Amount_unit.tolist() == list("$$$€€€")


def test_files_that_differ_in_the_unit_of_one_column_of_several_are_parted(write):
    write("Payee,Net,Tax,Fee\nA,£1.50,£2.50,$3.50\n", "pay-1.csv")
    write("Payee,Net,Tax,Fee\nB,£1.50,$2.50,$3.50\n", "pay-2.csv")
    path = write("Payee,Net,Tax,Fee\nC,$1.50,$2.50,£3.50\n", "pay-3.csv")
    assert sorted(load(path.parent).value) == ["pay-1", "pay-2", "pay-3"]
