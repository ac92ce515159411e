import os
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from contextfields import load
from contextfields.identity.fingerprint import fingerprint


def of(value):
    return fingerprint(load(value))


@pytest.fixture
def frame():
    return pd.DataFrame(
        {
            "id": ["a", None, "bc", ""],
            "amount": [1.25, np.nan, 3.0, 4.0],
            "n": pd.array([1, None, 3, 4], "Int64"),
            "day": np.array(["2024-01-01"] * 4, "datetime64[s]"),
            "kind": pd.Categorical(list("xyxy")),
            "exact": [Decimal("1.10")] * 4,
            "ok": [True, False, True, True],
            "tags": [[1], [2, 3], [], None],
        }
    )


def test_layout_and_a_trip_through_parquet_do_not_matter(frame, tmp_path):
    frame.to_parquet(tmp_path / "a.parquet")
    rechunked = pd.concat([frame[:1], frame[1:]])
    sliced = pd.concat([frame, frame], ignore_index=True)[4:].reset_index(drop=True)
    assert of(frame) == of(rechunked) == of(sliced) == of(tmp_path / "a.parquet")


@pytest.mark.parametrize(
    "change",
    [{"amount": [1.26, np.nan, 3.0, 4.0]}, {"id": ["ab", None, "c", ""]}, {"id": ["a", "", "bc", None]}],
)
def test_a_changed_value_changes_the_content_alone(frame, change):
    before, after = of(frame), of(frame.assign(**change))
    assert before.content != after.content and before.schema == after.schema


def test_a_renamed_column_changes_the_schema(frame):
    assert of(frame).schema != of(frame.rename(columns={"n": "m"})).schema


def test_plain_values_hash_alike_in_every_process():
    value = "{'a': {'x', 'y', 'z'}, 'b': [1, 2.5, None]}"
    script = "from contextfields import load; from contextfields.identity.fingerprint import fingerprint;"
    script += f"print(fingerprint(load({value})))"
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    other = subprocess.check_output([sys.executable, "-c", script], text=True, env=environment)
    assert other.strip() == repr(of({"a": {"x", "y", "z"}, "b": [1, 2.5, None]}))
    assert of(["a", "b"]).content != of(["ab"]).content


def test_lazy_data_follows_its_files(write, tmp_path):
    write("one", "docs/a.md")
    before = of(tmp_path / "docs")
    assert before == of(tmp_path / "docs")
    write("two", "docs/a.md")
    assert before.content != of(tmp_path / "docs").content
