"""Exports of banks and accounting packages, where a misread gives a plausible total."""

import pandas as pd
import pytest

from contextfields import InputError, load

DATED = "who,day,amount\n"


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["50.–", "20.-", "-1'200.-", "3.50"], [50, 20, -1200, 3.5]),
        (["1.200,-", "25,--", "3,50", "4,50-"], [1200, 25, 3.5, -4.5]),
        (["Rs.1,500/-", "₹2.50", "INR 10.00"], [1500, 2.5, 10]),
        (["CHF 1.50", "Fr. 2.-"], [1.5, 2]),
        (["kr 1,50", "2,00 kr."], [1.5, 2]),
    ],
)
def test_a_dash_for_the_cents_is_no_minus_and_a_currency_has_many_spellings(column, cells, values):
    found, loaded = column(*cells)
    assert (found, loaded.warnings) == (values, ())


@pytest.mark.parametrize("cells", [["1,200.00(Dr)", "5.00 (Cr)"], ["1.200,00 S", "5,00 H"]])
def test_other_marks_for_debit_and_credit(column, cells):
    found, loaded = column(*cells)
    assert found == [1200, -5]
    assert "check that sign" in loaded.warnings[0]


def test_sides_are_flagged_in_a_column_of_any_name(read):
    assert "«CREDIT», «DEBIT»" in read("amount,kind\n1.5,debit\n2,credit\n").warnings[0]
    assert "«H», «S»" in read("Umsatz;Text;\n1,50;a;S\n2,00;b;H\n").warnings[0]
    assert not read("amount,grade\n1.5,C\n2,D\n").warnings


def test_amounts_that_stay_text_are_flagged(column):
    assert "cannot be summed" in column("1.5k", "2m", "300", name="Amount")[1].warnings[0]


@pytest.mark.parametrize(
    ("content", "place"),
    [
        ("who,amount\nAll,600\nN,100\nS,200\nE,300\n", "line 2"),
        ("kind,who,amount\nD,A,1.25\nD,B,2.00\nD,C,5.00\nT,3,8.25\n", "line 5"),
        (
            DATED + "A,,3\nA,2024-01-01,1\nA,2024-01-02,2\nB,,9\nB,2024-01-01,4\nB,2024-01-02,5\n",
            "lines 2, 5",
        ),
        (
            DATED + "A,2024-01-01,1\nA,2024-01-02,2\nA,,3\nB,2024-01-01,4\nB,2024-01-02,5\nB,,9\n",
            "lines 4, 7",
        ),
    ],
)
def test_a_total_with_no_telling_label_is_kept_and_flagged(read, content, place):
    loaded = read(content)
    assert len(loaded.value) == content.count("\n") - 1
    assert any(f"equals the sum of other rows at {place}." in warning for warning in loaded.warnings)


def test_a_total_among_json_records_is_flagged(read):
    rows = [f'{{"who": "{who}", "amount": {n}}}\n' for who, n in (("A", 1), ("B", 2), ("Total", 3))]
    assert "at line 3" in read("".join(rows), "table.jsonl").warnings[0]


@pytest.mark.parametrize(
    "content",
    [
        "who,n\nA,1\nB,2\nC,3\nD,6\n",
        "who,amount\nA,100.50\nB,200.00\nC,300.00\nD,-600.50\n",
        "year,day,who,amount\n2024,2024-01-01,A,5.00\n2024,2024-01-02,Total Quality Ltd,7.00\n",
    ],
)
def test_ordinary_rows_raise_no_doubt(read, content):
    assert not read(content).warnings


def test_a_name_set_aside_for_its_figure_alone_is_a_warning(read):
    assert "«Total Gas & Power»" in read("who,amount\nA,5\nB,7\nTotal Gas & Power,12\nC,1\n").warnings[0]


def test_a_profit_line_is_flagged(read):
    loaded = read("what,amount\nA,5\nB,7\nTotal Income,12\nC,2\nD,3\nTotal Costs,5\nNet Profit,7\n")
    assert len(loaded.warnings) == 1 and "line 8" in loaded.warnings[0]


SAP = """Line items
------------------------------
|  |doc |day       |amount|in |
|-----------------------------|
|  |1901|02.01.2024|14,00 |EUR|
|  |1902|13.01.2024| 6,00-|EUR|
|* |    |          | 8,00 |EUR|
|  |1903|14.01.2024| 2,00 |EUR|
|* |    |          | 2,00 |EUR|
|**|    |          |10,00 |EUR|
------------------------------
"""
FIRST, SECOND = "A,2024-01-01,1.00\nB,2024-01-02,2.00\n", "C,2024-01-03,3.00\nD,2024-01-04,4.00\n"


@pytest.mark.parametrize(
    ("name", "content", "rows"),
    [
        ("list.txt", SAP, 3),
        ("list.xls", SAP.replace("|", "\t").encode("utf-16"), 3),
        ("pages.csv", f"{DATED}{FIRST}Carried forward,,3.00\n{DATED}Brought forward,,3.00\n{SECOND}", 4),
        ("groups.csv", f"{DATED}{FIRST},,3.00\n{SECOND},,7.00\n,,10.00\n", 4),
        ("ruled.csv", f"{DATED}----,----,----\n{FIRST}{SECOND}****,****,****\n", 4),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_a_printed_report_sums_to_its_items(read, name, content, rows):
    frame = read(content, name).value
    assert (len(frame), frame["amount"].sum()) == (rows, 10)


def test_a_balance_that_is_not_the_sum_of_the_rows_stays(read):
    loaded = read(f"{DATED}Saldo anterior,,50.00\n{FIRST}")
    assert len(loaded.value) == 3 and "balance" in loaded.warnings[0]


def test_names_stacked_on_two_rows_are_joined(read):
    frame = read(f"Supplier,Invoice,Net\nName,Date,Amount\n{FIRST}{SECOND}").value
    assert frame["Net Amount"].sum() == 10 and pd.api.types.is_datetime64_dtype(frame["Invoice Date"])


def test_a_header_that_comes_again_in_another_order_is_refused(read):
    with pytest.raises(InputError, match=r"line 4: .*another order"):
        read("who,net,tax\nA,10,2\nB,20,4\nwho,tax,net\nC,1,5\n")


def test_a_number_split_at_its_thousands_mark_is_noticed(read):
    with pytest.raises(InputError, match=r"line 3: .*4 fields"):
        read("who,amount,memo\nA,100.00,x\nB,1,200.00,\nC,50.00,y\n")
    assert "at line 3" in read("who,amount,\nA,100.00,\nB,1,200.00\nC,50.00,\n").warnings[0]


def test_short_japanese_names_are_recognised(read):
    assert read("摘要,金額\n家賃,100\n給与,250\n".encode("cp932")).value["金額"].sum() == 350
    assert read("who,n\ngénéral,1\n“été”,2\n".encode("cp1252")).value["who"][0] == "général"


def test_invisible_marks_and_an_escaped_minus(column):
    assert column("\u200e-5.00", "\u200b6.00\u200f", "—7.00", "'-8.00")[0] == [-5, 6, -7, -8]


def test_a_currency_on_only_some_amounts_is_flagged(column):
    assert "«€5.00»" in column("1.25", "€5.00")[1].warnings[0]
    assert not column("0.00", "€5.00")[1].warnings


def test_padded_amounts_are_numbers_with_a_warning(column):
    found, loaded = column("0100", "1250", name="Amount")
    assert found == [100, 1250] and "cents" in loaded.warnings[0]


def test_an_amount_due_is_no_item(read):
    loaded = read(f"{DATED}{FIRST}{SECOND}Subtotal,,10.00\nAmount due,,12.00\n")
    assert loaded.value["amount"].sum() == 10
    assert "«12.00»" in loaded.warnings[0] and "«10.00»" in loaded.warnings[0]


def test_a_second_table_is_flagged(read):
    loaded = read(f"{DATED}{(FIRST + SECOND) * 5}\nteam,count,value\nX,2,30.00\nY,2,20.00\n")
    assert any("Another table seems to start at line 23" in warning for warning in loaded.warnings)


@pytest.mark.parametrize(("cell", "flagged"), [("1.200", True), ('"1,200"', False), ("1.20", False)])
def test_a_decimal_mark_borrowed_from_another_file_is_flagged(write, cell, flagged):
    write(DATED + FIRST, "months/1.csv")
    folder = write(f"{DATED}Z,2024-02-01,{cell}\n", "months/2.csv").parent
    assert any("2.csv line 2 was read" in warning for warning in load(folder).warnings) == flagged
