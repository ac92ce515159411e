import dataclasses
import datetime as dt
from decimal import Decimal
from typing import Literal

import numpy as np
import pandas as pd
import pytest
from pydantic import BaseModel, Field

from rlm import InputError
from rlm.abilities.core.typed_figures import typed_figures
from rlm.presentation.jsonable import as_json
from rlm.schema.contracts import Mismatch, SchemaContract, contract_for
from rlm.schema.type_text import type_text
from rlm.support.printed import shows_figure


class Row(BaseModel):
    vendor: str = Field(alias="Vendor")
    total: float


@dataclasses.dataclass
class Audit:
    rows: list[Row]
    count: int
    kind: Literal["a", "b"] = "a"


FRAME = pd.DataFrame({"vendor": ["x"], "total": [1.5]})


@pytest.mark.parametrize(
    ("kind", "given", "expected"),
    [
        (list[Row], FRAME, [Row(Vendor="x", total=1.5)]),
        (dict[str, float], pd.Series({"a": 1.5}), {"a": 1.5}),
        (list[int], pd.Series([2**62 + 1]), [2**62 + 1]),
        (list[int], np.array([1, 2]), [1, 2]),
        (int, 3.0, 3),
        (Decimal, 0.1, Decimal("0.1")),
        (float, Decimal("51884636.79"), 51884636.79),
        (dt.date, pd.Timestamp("2025-01-02"), dt.date(2025, 1, 2)),
        (float | None, pd.NA, None),
    ],
)
def test_a_value_converts_where_nothing_is_lost(kind, given, expected):
    assert contract_for(kind).check(given).value == expected


@pytest.mark.parametrize(
    ("kind", "given", "message"),
    [
        (int, 2.5, "fractional"),
        (float, True, "expected a number"),
        (bool, 1, "expected True or False"),
        (float, 2**60 + 1, "cannot hold"),
        (float, Decimal("12345678901234567.89"), "cannot hold"),
        (Audit, {"rows": [], "count": False}, "count: expected a number"),
        (Audit, {"rows": [{"vendor": "x", "total": True}], "count": 1}, r"rows\[0\].total"),
        (Audit, {"rows": []}, "count: Field required"),
        (list[str], FRAME, "list|string"),
        (list[int], pd.Series([True]), "expected a number"),
        (dict[str, float], pd.Series([1.0, 2.0], index=["a", "a"]), "dictionary"),
        (int, np.array([1]), "got a ndarray"),
        (pd.DataFrame, FRAME["total"], "DataFrame"),
    ],
)
def test_a_conversion_that_would_hide_a_mistake_is_refused(kind, given, message):
    with pytest.raises(Mismatch, match=message):
        contract_for(kind).check(given)


def test_nan_and_dropped_keys_are_disclosed():
    doubts = contract_for(Row).check({"vendor": "x", "total": float("nan"), "extra": 1}).doubts
    assert len(doubts) == 2 and "'extra'" in doubts[0] and "nan" in doubts[1]


def test_a_stored_schema_still_guards_the_answer():
    contract = SchemaContract(contract_for(Audit).schema)
    assert contract.check({"rows": FRAME, "count": 1}).value["count"] == 1
    with pytest.raises(Mismatch, match="count"):
        contract.check({"rows": [], "count": True})


def test_the_type_reads_as_python():
    text = type_text(contract_for(Audit).schema)
    assert (
        text
        == """{"rows": list[{"vendor": str, "total": float}], "count": int, "kind": 'a' | 'b' (optional)}"""
    )
    assert type_text(contract_for(Decimal | None).schema) == "number | None"
    assert type_text(contract_for(pd.DataFrame).schema) == "DataFrame"


def test_a_value_is_no_output_type():
    with pytest.raises(InputError, match="not a type"):
        contract_for("int")


def test_json_keeps_every_digit_and_every_key():
    value = {"d": Decimal("1.10"), "t": pd.Series([1, 2], index=["a", "a"]), "k": {1: "x", "1": "y"}}
    assert as_json(value) == {"d": "1.10", "t": [["a", 1], ["a", 2]], "k": [[1, "x"], ["1", "y"]]}
    assert as_json(FRAME.set_index("vendor")) == [{"vendor": "x", "total": 1.5}]


@pytest.mark.parametrize(
    ("code", "figures"),
    [
        ("final(250)", ["250"]),
        ("final(value=-2.5)", ["-2.5"]),
        ("final({'total': 9161.1, 'n': len(df)})", ["9161.1"]),
        ("final(Audit(total=Decimal('1.10')))", ["1.10"]),
        ("final('The total is 1,234.50.')", ["1,234.50"]),
        ("a = 7\nb = round(a, 2)\nfinal(b)", ["7"]),
        ("final(12 + 30)", ["12", "30"]),
        ("n = 250\nfinal(f'In 2025: {n:,} of {len(df)}')", ["250"]),
        ("final(earlier)", ["99"]),
        ("final(round(df.x.sum() * 100, 2))", []),
        ("final(df.x.sum().round(2))", []),
        ("n = 0\nfor row in rows:\n    n += 1\nfinal(n)", []),
        ("d = {'n': 0}\nd['n'] = len(df)\nfinal(d)", []),
        ("final(['INV-001', True, None])", []),
        ("if df.empty:\n    final(0)\nfinal(len(df))", []),
    ],
)
def test_literals_that_reach_final_are_found(code, figures):
    assert typed_figures(code, {"earlier": "earlier = 99", "df": "", "rows": ""}.get) == figures


def test_a_figure_counts_as_shown_only_to_its_own_precision():
    assert shows_figure("total 9,161.100000001", "9161.1")
    assert not shows_figure("2500 250.4 INV-250", "250")


@pytest.mark.parametrize(
    ("kind", "given", "expected"),
    [
        (dict[str, int], {pd.Period("2024-01", "M"): 3}, {"2024-01": 3}),
        (dict[str, int], {pd.Timestamp("2024-01-05"): 3, 7: 4}, {"2024-01-05": 3, "7": 4}),
        (dict[str, int], {pd.Timestamp("2024-01-05 09:30"): 3}, {"2024-01-05 09:30:00": 3}),
        (dict[str, int] | None, pd.Series([3], [2024]), {"2024": 3}),
        (list[dict[str, dict[int, int]]], [{2024: {1: 2}}], [{"2024": {1: 2}}]),
        (dict[str, dict[str, int]], {pd.Period("2024", "Y"): {1: 2}}, {"2024": {"1": 2}}),
    ],
)
def test_periods_dates_and_integers_become_text_where_text_keys_are_wanted(kind, given, expected):
    assert contract_for(kind).check(given).value == expected


@pytest.mark.parametrize("given", [{1: 2, "1": 3}, {1.5: 2}, {True: 2}, {None: 2}, {pd.NaT: 2}])
def test_keys_that_would_merge_or_have_no_usual_text_are_refused(given):
    with pytest.raises(Mismatch):
        contract_for(dict[str, int]).check(given)


def test_a_grouped_frame_keeps_its_keys_when_it_becomes_records():
    totals = pd.DataFrame({"vendor": ["a", "b", "a"], "amount": [1, 2, 3]}).groupby("vendor").sum()
    records = [{"vendor": "a", "amount": 4}, {"vendor": "b", "amount": 2}]
    check = contract_for(list[dict]).check
    assert check(totals).value == records
    assert check(totals.reset_index()).value == records
    assert check(totals.reset_index().set_index("vendor", drop=False)).value == records


@pytest.mark.parametrize(("kind", "value"), [(dt.timedelta, 30), (dt.datetime, 20250131), (dt.date, 0)])
def test_a_number_is_not_taken_for_seconds(kind, value):
    with pytest.raises(Mismatch, match=kind.__name__):
        contract_for(kind).check(value)
