"""From a figure to the lines of its files."""

import random
import subprocess
import sys

import pytest

from rlm import Agent
from rlm.evidence import export, verify
from rlm.views.report.run_report import RunReport
from tests.abilities.auditing.test_harmless import STAGES
from tests.support import rlm_cli, scripted

CITED = "s = source({})\nfinal([(i, f.rsplit('/')[-1], n) for i, f, n in zip(s.index, s.file, s.line)])"
PAY, SITES = "pay.csv", "sites.csv"


@pytest.mark.parametrize(
    ("rows", "lines"),
    [
        ("pay[pay.gross > 350].reset_index(drop=True)[['gross']] * 2", [(0, PAY, 7)]),
        ("pay[pay.id == 3].reset_index(drop=True).assign(payee='A')", [(0, PAY, 6)]),
        ("pay.groupby('payee', as_index=False).gross.sum().head(1)", [(0, PAY, 4), (0, PAY, 5)]),
        ("pay.head(1).merge(sites).head(1)", [(0, PAY, 4), (0, SITES, 2)]),
        ("pay.iloc[2]", [(2, PAY, 6)]),
        ("pay[pay.id == 4].merge(sites)", [(0, PAY, 7), (0, SITES, 5)]),
        ("pay[pay.id > 4].merge(sites, how='left')", [(0, PAY, 8), (0, SITES, 5), (1, PAY, 9)]),
        ("pay.groupby('payee').gross.sum().nlargest(1)", [("C", PAY, 7), ("C", PAY, 8)]),
        ("pay.pivot_table('gross', 'payee', 'status', 'sum').head(1)", [("A", PAY, 4), ("A", PAY, 5)]),
        ("pay.groupby(['payee', 'id']).gross.sum().unstack().tail(1)", [("D", PAY, 9)]),
        ("sql(\"SELECT sum(gross) AS s FROM pay WHERE payee = 'A'\")", [(0, PAY, 4), (0, PAY, 5)]),
        (
            "sql('SELECT rent * 2 AS r FROM pay JOIN sites USING (payee) WHERE id = 3')",
            [(0, PAY, 6), (0, SITES, 4)],
        ),
        ("sql('SELECT DISTINCT lower(payee) AS p FROM pay WHERE id < 3')", [(0, PAY, 4), (0, PAY, 5)]),
    ],
)  # fmt: skip
def test_each_contributing_line_is_cited(bench, rows, lines):
    assert bench.run(CITED.format(rows)).output == lines


def test_the_whole_of_a_table_with_equal_rows(bench):
    code = "open('twins.csv', 'w').write('a,b\\n1,2\\n1,2\\n')\nt = load('twins.csv')\n"
    assert bench.run(code + CITED.format("t")).output == [(0, "twins.csv", 2), (1, "twins.csv", 3)]


@pytest.mark.parametrize(
    "rows",
    [
        "pay[['gross']].shift(1).reset_index(drop=True)",
        "pd.DataFrame({'gross': sorted(pay.gross)})",
        "pay[['gross']].sample(frac=1, ignore_index=True, random_state=1)",
        "pay[['gross', 'id']].apply(lambda c: c.to_numpy()[::-1])",
        "pd.concat([pay[['gross']], pd.DataFrame({'gross': [1.0]})], ignore_index=True)",
        "payees.head(1)",
        "pay.assign(gross=pay.gross.values[::-1])[['gross']]",
    ],
)
def test_it_refuses_rather_than_cite_a_wrong_line(bench, rows):
    assert "cannot be tied" in bench.run(f"source({rows})", "final(1)").steps[1].error


@pytest.mark.parametrize("seed", range(30))
def test_a_cited_line_holds_the_row_after_any_operations(bench, seed):
    """Payment n is on line n + 3."""
    pick = random.Random(seed)
    stages = (pick.choice(STAGES).format(n=50, how="left", flag=pick.random() < 0.5) for _ in range(4))
    code = "\n".join(["d, rng = pay, np.random.default_rng(0)", *(f"d = {one}" for one in stages)])
    code += "\nd = d.reset_index(drop=True)\ns = source(d[['gross']] + 0.001)"
    code += "\ns = s[s.file.str.endswith('pay.csv')]"
    got, wanted = bench.run(f"{code}\nfinal([s.line.tolist(), (d.id + 3).astype(int).tolist()])").output
    assert got == wanted, code


def test_groups_by_time_cite_their_own_rows(bench):
    rows = "pay.iloc[::-1].groupby(pd.Grouper(key='paid_at', freq='MS')).gross.sum().reset_index().tail(1)"
    assert bench.run(CITED.format(rows)).output == [(1, PAY, 8), (1, PAY, 9)]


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
