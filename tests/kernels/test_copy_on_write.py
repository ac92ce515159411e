"""Any program gives the same values with a restore between any two of its steps."""

import tempfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rlm_kernels.blobs import Blobs
from rlm_kernels.guest.namespace import Namespace
from rlm_kernels.guest.snapshots import pickling
from rlm_kernels.guest.snapshots.scanning import Scanner
from rlm_kernels.guest.snapshots.storage import Snapshots

DAYS = pd.date_range("2024-01-01", periods=3)
COLUMNS = {
    "float": [1.5, 2.5, 3.5],
    "int": [1, 2, 3],
    "bool": [True, False, False],
    "date": DAYS,
    "zoned": DAYS.tz_localize("UTC"),
    "duration": DAYS - DAYS[0],
    "period": DAYS.to_period("D"),
    "category": pd.Categorical(list("abc")),
    "text": list("abc"),
    "python_text": pd.array(list("abc"), "string[python]"),
    "nullable": pd.array([1, 2, 3], "Int64"),
    "arrow": pd.array([1, 2, 3], "int64[pyarrow]"),
    "object": [Decimal(n) for n in range(3)],
    "interval": pd.interval_range(0, 3),
}
DERIVATIONS = [
    "{0}.dropna()",
    "{0}.copy(deep=False)",
    "{0}.copy()",
    "{0}[:]",
    "{0}",
    "{0}.rename(columns=str)",
    "{0}.assign(more=1)",
    "{0}.reset_index(drop=True)",
    "{0}.set_index('x', drop=False)",
    "{0}[['x']]",
    "{0}['x'].to_frame()",
    "pd.concat([{0}[['x']], {0}['x'].rename('y')], axis=1)",
]
NAMES = st.sampled_from("tuv")
STEPS = st.one_of(
    st.builds(lambda new, how, old: f"{new} = {how.format(old)}", NAMES, st.sampled_from(DERIVATIONS), NAMES),
    st.builds("s = {}['x']".format, NAMES),
    st.builds("i = pd.Index({}['x'])".format, NAMES),
    st.builds("held = [{}, {}['x']]".format, NAMES, NAMES),
    st.builds("{}.iloc[{}, 0] = column.iloc[{}]".format, NAMES, st.integers(0, 2), st.integers(0, 2)),
    st.builds("s.iloc[{}] = column.iloc[{}]".format, st.integers(0, 2), st.integers(0, 2)),
)
START = "t = pd.DataFrame({'x': column.copy(), 'n': 0.5}); u = t.dropna(); v = t.assign(k=1); s = t['x']"


@pytest.fixture(scope="module", autouse=True)
def _no_waiting_for_the_disk():
    """These snapshots are read back by the process that wrote them, so none has to outlast a power cut."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("os.fsync", lambda _: None)
        yield


def restore(values):
    with tempfile.TemporaryDirectory() as folder:
        blobs = Blobs(Path(folder))
        namespace = Namespace(values, blobs)
        pickling.register_builders(values)
        name = Snapshots(blobs).write(Scanner(namespace, blobs).scan(), [])
        assert Snapshots(blobs).restore([name], namespace, set()) == (name, {}, [])


def outcome(column, steps, restore_before=None):
    values = {"pd": pd, "column": column.copy()}
    for at, code in enumerate([START, *steps]):
        if at == restore_before:
            restore(values)
        exec(code, values)
    frames = [*(values[name] for name in "tuvs"), *values.get("held", ()), pd.Series(values.get("i"))]
    return [(list(one.index), one.to_numpy(object).tolist()) for one in frames]


@pytest.mark.slow
@pytest.mark.parametrize("kind", COLUMNS)
@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(before=st.lists(STEPS, max_size=4), after=st.lists(STEPS, max_size=2), written=st.sampled_from("tuv"))
def test_a_restore_changes_no_value(kind, before, after, written):
    column = pd.Series(COLUMNS[kind])
    steps = [*before, *after, f"{written}.iloc[0, 0] = column.iloc[2]", "s.iloc[1] = column.iloc[0]"]
    assert outcome(column, steps, restore_before=len(before) + 1) == outcome(column, steps)


def test_frames_large_enough_to_be_mapped_stay_independent_too():
    column = pd.Series(np.arange(50_000).astype("datetime64[s]"))
    steps = ["u.iloc[0, 0] = column.iloc[2]"]
    assert outcome(column, steps, restore_before=1) == outcome(column, steps)
