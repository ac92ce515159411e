import ast
import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pandas as pd
import pytest

from rlm import Agent, Limits
from rlm.cli import main
from rlm.evidence import export
from rlm.store.folder import SessionFolder
from rlm.testing import ScriptedModel, step
from rlm.views.report.blocks import Layout
from rlm_kernels.guest.reading import names_read
from tests.support import RLM, scripted, wait_until


def show(capsys, *arguments):
    assert main(["show", *arguments]) == 0
    return capsys.readouterr().out


@pytest.mark.slow
def test_dead_ends_are_folded_until_all_is_asked_for(audit, capsys):
    shown = show(capsys, audit.id)
    assert "nonsense" not in shown
    assert "Step 2 (failed at line 1)" in shown
    assert "total: 4,000.00" in shown
    assert "\x1b" not in shown
    assert "nonsense" in show(capsys, audit.id, "--all")
    assert json.loads(show(capsys, audit.id, "--json"))["output"]["total"] == 4000.0


def test_a_run_without_an_answer_shows_and_exports_but_cannot_be_verified(capsys, tmp_path):
    halted = Agent(scripted("x = 1"), limits=Limits(steps=1)).run("Go on.").session_id
    assert "halted" in show(capsys, halted)
    for name in ("a.html", "a.ipynb", "a.py"):
        assert "halted" in export(halted, tmp_path / name).read_text()
    assert main(["verify", halted]) == 2
    assert main(["show", halted, "--run", "2"]) == 2
    assert "no accepted answer" in capsys.readouterr().err


@pytest.mark.slow
def test_follow_streams_steps_while_the_run_goes_on_and_ends_with_it(home):
    seen = threading.Event()

    def once_seen(_):
        assert seen.wait(90)
        return step("final(first + 1)")

    agent = Agent(ScriptedModel([step("first = 41\nprint('under ' + 'way')"), once_seen]))
    with ThreadPoolExecutor() as pool:
        running = pool.submit(agent.run, "Count.")
        (folder,) = wait_until(lambda: [folder for folder in SessionFolder.all() if folder.live_kernel()])
        command = [*RLM, "show", "--follow", folder.id]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as follower:
            try:
                assert any("under way" in line for line in follower.stderr)
            finally:
                seen.set()
            out, rest = follower.communicate(timeout=60)
        assert running.result().output == 42
    assert "final(first + 1)" in rest
    assert "42" in out
    assert follower.returncode == 0


@pytest.mark.parametrize(
    ("value", "rows"),
    [
        ([{"a": 1200.5}, {"a": 3.25}, {"a": None}], [("1,200.50",), ("3.25",), ("",)]),
        ([Decimal("0.10"), 2**70], [("0.10",), (f"{2**70:,}.00",)]),
        ([12345678901234.56], [("12,345,678,901,234.56",)]),
        (pd.Series({"x": 1}), [("x", "1")]),
        (pd.DataFrame({"d": pd.to_datetime(["2025-04-03"]), "id": ["007"]}), [("2025-04-03", "007")]),
    ],
)
def test_tables_show_values_as_they_are(value, rows):
    assert Layout(10).answer(value, "").rows == rows


def test_a_cut_table_says_so():
    assert Layout(10).answer(pd.DataFrame({"a": range(30)}), "").footer == "The first 10 of 30 rows."
    assert Layout(10).answer(dict.fromkeys(range(30), 1), "").footer == "The first 10 of 30 rows."


def test_a_table_named_in_a_query_built_beforehand_counts_as_read():
    assert "large" in names_read(ast.parse("query = 'select * from large'\nsql(query)"))
