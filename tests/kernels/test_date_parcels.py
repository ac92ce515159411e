import numpy as np
import pandas as pd
import pytest

from rlm_kernels import pickles
from rlm_kernels.blobs import Blobs

DAYS = np.arange(100_000).astype("datetime64[D]")
DAYS[7] = "NaT"


@pytest.mark.parametrize(
    "array",
    [DAYS, DAYS - DAYS[0], DAYS.astype(">M8[s]"), DAYS[::3], DAYS.reshape(4, -1).T, DAYS[:0], DAYS[1, ...]],
)
def test_dates_and_durations_come_back_exactly(array, tmp_path):
    blobs = Blobs(tmp_path)
    back, again = pickles.unpack(pickles.send([array, array], blobs), blobs)
    np.testing.assert_array_equal(back, array, strict=True)
    assert back is again
    assert back.flags.writeable


@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_a_date_column_is_mapped_and_a_write_to_it_is_seen(zone, tmp_path):
    blobs = Blobs(tmp_path)
    frame = pd.DataFrame({"day": pd.date_range("2025", periods=100_000, freq="min", tz=zone)})
    parcel = pickles.send(frame, blobs)
    assert parcel["stream"] and len(parcel["blobs"]) == 1
    back = pickles.unpack(parcel, blobs)
    pd.testing.assert_frame_equal(back, frame)
    assert pickles.pack(back, blobs.namer()).parcel["blobs"] == parcel["blobs"]
    back["day"].array[5] = pd.NaT
    assert pickles.pack(back, blobs.namer()).parcel["blobs"] != parcel["blobs"]
