import dataclasses
import datetime as dt
import json
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rlm_kernels import codec, pickles
from rlm_kernels.blobs import Blobs
from rlm_kernels.errors import CodecError

WHEN = pd.date_range("2025-03-29", periods=3, tz="Europe/London", name="when")
FRAMES = {
    "decimals": pd.DataFrame({"a": [Decimal("1.10"), Decimal("2.000"), None]}),
    "zoned": pd.DataFrame({"a": WHEN, "id": ["007", "NA", None]}, index=WHEN),
    "fixed offset": pd.DataFrame({"a": pd.to_datetime(["2025-01-01T00:00+05:30"])}),
    "mixed objects": pd.DataFrame({"a": [1, "1", 2**70, [1], {"k": (1,)}, pd.NA, pd.NaT]}),
    "repeated names": pd.DataFrame([[1, 2.5]], columns=["a", "a"]),
    "nullable": pd.DataFrame({"a": pd.array([2**62 + 1, None]), "b": pd.array([True, None])}),
    "strings": pd.DataFrame(
        {"a": pd.array(["x", None], dtype="string"), "b": pd.array(["x", "y"], dtype=object)}
    ),
    "bins": pd.DataFrame({"a": pd.cut([1, 5, 9], 2), "b": pd.interval_range(0, 3)}),
    "periods": pd.DataFrame({"a": pd.period_range("2025-01", periods=2, freq="M")}).set_index(
        "a", drop=False
    ),
    "arrow": pd.DataFrame({"a": pd.array([1, None], dtype="int32[pyarrow]")}),
    "pivot": pd.DataFrame({"k": [1, 1], "j": ["x", "y"], "v": [0.1, 0.2]})
    .groupby(["k", "j"])
    .agg(["sum", "max"]),
    "durations": pd.DataFrame({"a": pd.to_timedelta([1, None], unit="ns"), "b": np.float32([0.1, np.inf])}),
    "no rows": pd.DataFrame({"a": pd.Series([], dtype="str")}),
    "no columns": pd.DataFrame(index=["x", "y"]),
}


def crossed(value):
    return codec.decode(json.loads(json.dumps(codec.encode(value), allow_nan=False)))


@pytest.mark.parametrize("name", FRAMES)
def test_a_frame_leaves_the_kernel_unchanged(name):
    pd.testing.assert_frame_equal(crossed(FRAMES[name]), FRAMES[name], check_exact=True)
    assert repr(crossed(FRAMES[name])) == repr(FRAMES[name])


@pytest.mark.parametrize("name", FRAMES)
def test_a_frame_is_handed_over_unchanged(name, tmp_path):
    blobs = Blobs(tmp_path)
    back = pickles.unpack(pickles.send(FRAMES[name], blobs), blobs)
    pd.testing.assert_frame_equal(back, FRAMES[name], check_exact=True)


def test_large_columns_are_mapped_and_a_slice_does_not_carry_its_parent(tmp_path):
    frame = pd.DataFrame({"n": np.arange(200_000), "s": [f"row {n}" for n in range(200_000)]})
    blobs = Blobs(tmp_path)
    parcel = pickles.send(frame, blobs)
    assert len(parcel["blobs"]) == 3
    pd.testing.assert_frame_equal(pickles.unpack(parcel, blobs), frame)
    assert pickles.send(frame.head(5), blobs)["blobs"] == []


@pytest.mark.parametrize(
    "value",
    [
        Decimal("1.10"),
        2**80,
        {1: "a", (2, 3): {"$": "float", "v": "x"}},
        {"$": "frame"},
        {1, 2},
        b"\x00\xff",
        dt.datetime(2025, 10, 26, 1, 30, fold=1, tzinfo=ZoneInfo("Europe/London")),
        dt.date(2025, 1, 2),
        dt.timedelta(-1, 5, 7),
        pd.Timestamp("2025-01-01 00:00:00.000000001", tz="Asia/Tokyo"),
        pd.Period("2025Q1"),
        Fraction(1, 3),
        UUID(int=5),
        Path("a/b"),
        float("nan"),
        "line\r\nend \ud800",
        np.arange(4, dtype="int8").reshape(2, 2),
        pd.Series([1.5], index=["a"], name=("x", 1)),
    ],
    ids=ascii,
)
def test_a_value_keeps_its_type_and_every_digit(value):
    assert repr(crossed(value)) == repr(value)


def test_numpy_scalars_and_records_become_plain():
    @dataclasses.dataclass
    class Row:
        count: object

    class Report(pydantic.BaseModel):
        rows: list

    back = crossed(Report(rows=[Row(np.int64(2**62)), np.float32(0.5), np.True_, np.str_("a")]))
    assert repr(back) == repr({"rows": [{"count": 2**62}, 0.5, True, "a"]})


@pytest.mark.parametrize(
    "value", [object(), iter([1]), np.longdouble(1), pd.DataFrame({"a": [len]})], ids=type
)
def test_what_cannot_cross_is_refused(value):
    with pytest.raises(CodecError, match="cannot cross"):
        codec.encode(value)


def test_a_value_that_contains_itself_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(CodecError, match="contains itself"):
        codec.encode(loop)


@pytest.mark.parametrize(
    "data",
    [{"$": "pickle", "v": ""}, {"$": "arrow", "v": "AAAA"}, {"$": "array", "v": ["|O", [1], "QUFBQUFBQUE="]}],
)
def test_malformed_data_is_an_error(data):
    with pytest.raises(CodecError, match="malformed"):
        codec.decode(data)


LEAVES = st.none() | st.integers() | st.floats(allow_nan=False) | st.text() | st.decimals(allow_nan=False)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.recursive(LEAVES, lambda part: st.lists(part) | st.tuples(part) | st.dictionaries(LEAVES, part)))
def test_any_nesting_round_trips(value):
    assert repr(crossed(value)) == repr(value)
