import pickle

import pandas as pd
import pytest

from contextfields import InputError, describe, source
from contextfields.values import portable

LEDGER = "Title\n\nid,vendor,amount\n1,B,5.0\n2,A,7.0\n\n3,A,5.0\n4,B,\n2,A,7.0\n"


@pytest.fixture
def df(read):
    return read(LEDGER).value


@pytest.mark.parametrize(
    ("pick", "lines"),
    [
        (lambda df: df, [4, 5, 7, 8, 9]),
        (lambda df: df[df.vendor == "A"].sort_values("amount"), [7, 5, 9]),
        (lambda df: df.loc[2], [7]),
        (lambda df: df.iloc[3], [8]),
        (lambda df: df.amount[df.amount < 6], [4, 7]),
        (lambda df: df[df.duplicated()], [9]),
        (lambda df: df.assign(extra=1, vendor=df.vendor.str.lower()).iloc[[2]], [7]),
        (lambda df: df[df.amount > 99], []),
    ],
)
def test_rows_cite_their_lines(df, pick, lines):
    assert source(pick(df))["line"].tolist() == lines


@pytest.mark.parametrize(
    "pick",
    [
        lambda df: df[df.vendor == "A"].reset_index(drop=True),
        lambda df: df.sort_values("amount").reset_index(drop=True),
        lambda df: df.iloc[[2]][["amount"]].reset_index(drop=True),
        lambda df: df.iloc[[0, 4]].reset_index(drop=True),
        lambda df: pd.DataFrame({"vendor": ["A", "B"]}).merge(df),
        lambda df: df.groupby("id").sum(),
        lambda df: df.groupby("vendor", as_index=False).amount.sum(),
        lambda df: pd.DataFrame({"other": [1]}),
        lambda df: 5,
    ],
)
def test_rows_that_lost_their_place_are_refused(df, pick):
    with pytest.raises(InputError):
        source(pick(df))


def test_a_row_with_an_identical_twin_names_it(df):
    assert source(df.loc[4])["identical_to"].tolist() == [[5]]


def test_describe_gives_the_load_notes_of_any_copy_of_an_input(read):
    data = pickle.dumps(portable.pack(read(LEDGER)))
    first, second = (portable.unpack("x", pickle.loads(data)).value for _ in range(2))
    assert "Read 9 rows" in describe(first) and "Read 9 rows" in describe(second)
    assert "Read 9 rows" not in describe(first[:2])


def test_an_edit_in_place_does_not_move_the_lines(df):
    df.index = df.index[::-1]
    with pytest.raises(InputError):
        source(df.iloc[[0]])


def test_the_same_rows_in_two_inputs_need_a_name(read):
    first, _ = (portable.unpack(name, portable.pack(read(LEDGER, f"{name}.csv"))) for name in "ab")
    with pytest.raises(InputError, match="several"):
        source(first.value)
    assert source(first.value, "b")["file"][0].endswith("b.csv")
