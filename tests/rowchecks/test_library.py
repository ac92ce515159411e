"""The row checks by themselves: with no agent, no kernel and none of an agent's functions."""

import pickle
import subprocess
import sys

import pandas as pd
import pytest

from rlm.rowchecks import Host, RowWatcher
from rlm.rowchecks.backends.pandas import joining

JOIN = "joined = pay.merge(sites)"
ALONE = """
import sys
from rlm.rowchecks import RowWatcher

watcher = RowWatcher()
watcher.run("total = 1 + 1")
print("pandas" in sys.modules)
watcher.run("import pandas as pd; pay = pd.DataFrame({'team': ['a', None], 'amount': [1, 2]})")
print(*[concern.kind for concern in watcher.run("totals = pay.groupby('team').amount.sum()").concerns])
ours = {name.split(".")[1] for name in sys.modules if name.startswith(("rlm.", "rlm_kernels."))}
print(totals.tolist(), sorted(ours))
"""


def frames():
    return {
        "pay": pd.DataFrame(
            {"payee": list("AAB"), "amount": [1.0, 2.0, 4.0], "currency": ["EUR", "EUR", "USD"]}
        ),
        "sites": pd.DataFrame({"payee": list("AAB"), "site": list("xyz")}),
    }


def kinds(report):
    return sorted(concern.kind for concern in report.concerns)


def test_with_no_host_it_watches_main_and_imports_only_what_it_needs():
    ran = subprocess.run([sys.executable, "-c", ALONE], capture_output=True, text=True, check=True)
    assert ran.stdout.splitlines() == ["False", "null key", "[1] ['rowchecks']"]


def test_a_concern_is_reported_once_in_the_step_that_makes_it_clear():
    watcher = RowWatcher(Host(frames()))
    reports = map(watcher.run, [JOIN, "total = joined.amount.sum()", "again = total * 2"])
    assert list(map(kinds, reports)) == [[], ["repeats", "units"], []]


def test_stored_traces_serve_another_watcher():
    first = RowWatcher(Host(variables := frames()))
    first.run(JOIN)
    second = RowWatcher(Host({"joined": variables["joined"].copy()}, inputs={}))
    second.restore(pickle.loads(pickle.dumps(first.stored())))
    [concern] = second.run("total = joined.amount.sum()").concerns
    assert (concern.finding.figures["excess"], concern.finding.examples) == (3, ("A",))


@pytest.mark.parametrize(
    "text",
    ["the sum in step 4 gave 0", "int() in step 4 cut «1.5» to a whole number", "`pay` has 1 row twice"],
)
def test_a_trace_of_format_1_keeps_its_sentence(text):
    records = [
        ("operation", {"number": 1, "name": "sum", "rows_in": 2, "rows_out": 1, "checked": True, "step": 4}),
        ("concern", {"number": 2, "operation": {"number": 1}, "text": text, "kind": "other"}),
        ("trace", {"number": 3, "facts": {"facts": [1, 2]}}),
    ]
    watcher = RowWatcher(Host({"total": 0, "final": repr}, functions={repr: "final"}))
    watcher.restore({"format": 1, "records": records, "variables": {"total": 3}})
    [(_, concern)] = watcher.run("final(total)").handed_over[0].entries
    assert (str(concern), concern.without_step) == (text, text.replace(" in step 4", ""))


def test_a_rule_that_fails_leaves_the_value_unchecked_or_raises_if_strict(monkeypatch):
    monkeypatch.delattr(joining, "_repeats")
    host = Host(frames() | {"final": repr}, functions={repr: "final"})
    [answer] = RowWatcher(host).run(f"{JOIN}\nfinal(len(joined))").handed_over
    assert (len(host.variables["joined"]), answer.entries[0].operation.checked) == (5, False)
    with pytest.raises(NameError, match="_repeats"):
        RowWatcher(host, strict=True).run(JOIN)
