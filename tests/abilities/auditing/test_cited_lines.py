"""The lines behind a figure, in a run's report and in its export."""

import subprocess
import sys

import pytest

from rlm import Agent
from rlm.evidence import export, verify
from rlm.views.report.run_report import RunReport
from tests.support import rlm_cli, scripted


def test_source_refuses_rather_than_cite_a_wrong_line(bench):
    assert "cannot be tied" in bench.run("source(pay[['gross']].shift(1))", "final(1)").steps[1].error


@pytest.mark.slow
def test_a_run_that_cites_through_a_merge_verifies_and_exports(inputs, tmp_path):
    files = {name: inputs[name] for name in ("pay", "sites")}
    model = scripted("m = pay[pay.id == 4].merge(sites)", "final(source(m).line.tolist())")
    result = Agent(model).run("Where?", inputs=files)
    assert result.output == [7, 5]
    assert verify(result.session_id)
    export(result.session_id, tmp_path / "again.py")
    again = subprocess.run(
        [sys.executable, "again.py"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert "gave the same answer" in again.stdout


@pytest.mark.slow
def test_the_report_follows_rows_and_money_from_the_file(inputs, tmp_path):
    code = "final(pay[pay.gross > 150].merge(sites[sites.site == 'north']).groupby('payee').gross.sum())"
    result = Agent(scripted(code)).run("Total?", inputs=inputs)
    shown = [" ".join(line.split()) for line in rlm_cli("show", result.session_id).stdout.splitlines()]
    start = shown.index("From pay to the answer")
    assert [line for line in shown[start + 3 : start + 14] if line][:10] == [
        "Read 10",
        "Set aside: header 1",
        "Set aside: title 1",
        "Set aside: blank 1",
        "Set aside: total 1",
        "Loaded 6 1,028.00",
        "Filtered out 3 125.60",
        "Unmatched 1 400.90",
        "Used 2 501.50",
        "pay.csv, lines 5–6",
    ]
    assert {"payee gross Lines of pay.csv; sites.csv", "A 200.70 5; 2"} <= set(shown)
    export(result.session_id, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert all(text in page for text in ("Where the rows went", ">6; 4<", "501.50"))


@pytest.mark.parametrize(
    ("total", "last"),
    [
        ("pay.gross.where(pay.id < 3).sum()", ["Used", "2", "301.30"]),
        (
            "pay.merge(sites).gross.sum()",
            ["The steps' own sum, with their repeats and conditions", "", "1,354.30"],
        ),
        (
            "sql('SELECT sum(gross) FILTER (WHERE id < 3) FROM pay')",
            ["The steps' own sum, with their repeats and conditions", "", "301.30"],
        ),
    ],
)
def test_the_flow_ends_in_the_answers_figure(bench, total, last):
    assert RunReport(bench.run(f"final({total})")).flows[0].shares.rows[-1] == tuple(last)
