"""What stands for an input in the key of a call to a child agent."""

import duckdb
import pandas as pd

from contextfields import load
from rlm.guest.children import pack_input
from rlm_kernels.blobs import digest


def key(value):
    return pack_input(load(value), digest)[1]


def test_equal_values_have_one_key_however_they_lie_in_memory():
    whole = pd.DataFrame({"vendor": ["Acme", "Bolt"], "amount": [1.5, 2.0]})
    assert key(pd.concat([whole[:1], whole[1:]]).astype({"vendor": object})) == key(whole)
    assert key(whole.assign(amount=[1.5, 2.5])) != key(whole)


def test_queries_with_the_same_columns_have_different_keys():
    few, many = (duckdb.sql(f"SELECT * FROM range({count})") for count in (2, 3))
    assert key(few) != key(many) and key({"rows": few}) != key({"rows": many})


def test_folders_with_the_same_file_names_have_different_keys(tmp_path):
    for name in ("may", "june"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "notes.md").write_text(f"The notes of {name}.")
    assert key([load(tmp_path / "may").value]) != key([load(tmp_path / "june").value])


def test_a_function_that_a_step_defined_anew_has_another_key(monkeypatch):
    def defined(rate):
        exec(f"def fee(amount): return amount * {rate}", namespace := {"__name__": "__main__"})
        monkeypatch.setattr("__main__.fee", namespace["fee"], raising=False)
        return namespace["fee"]

    assert key([defined(2)]) != key([defined(3)])
