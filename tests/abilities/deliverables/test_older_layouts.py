"""A file that an earlier release laid out otherwise does not fail a verification."""

import pytest

from rlm.evidence.record.call_log import RecordedCalls
from rlm.support.filenames import RENDERING
from rlm_kernels.kernel import HostCall


@pytest.mark.parametrize(
    ("name", "receipt", "verdict"),
    [
        ("labels.csv", None, "older layout"),
        ("labels.json", None, "older layout"),
        ("page.md", None, "older layout"),
        ("rows.parquet", None, "differs"),
        ("sums.CSV", 2, "older layout"),
        ("sums.json", 2, "older layout"),
        ("means.xlsx", 2, "older layout"),
        ("page.md", 2, "differs"),
        ("sums.csv", RENDERING, "differs"),
    ],
)
def test_other_bytes_count_only_if_the_format_is_still_laid_out_as_it_was(name, receipt, verdict):
    recording = RecordedCalls(
        [{"step": 1, "name": "save", "key": "then", "result": receipt, "receipt": True}]
    )
    recording.begin(1)
    recording.serve(HostCall("save", [name, "0" * 64, 2, []], {}, by_person=False))
    assert (recording.saved[name], recording.same_files) == (verdict, verdict != "differs")
