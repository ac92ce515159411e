"""From a figure to the lines of its files."""

import random

import pytest

from contextfields import InputError
from tests.rowchecks.random_programs import STAGES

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
def test_each_contributing_line_is_cited(run, rows, lines):
    assert run(CITED.format(rows)).answer == lines


def test_the_whole_of_a_table_with_equal_rows(run):
    code = "open('twins.csv', 'w').write('a,b\\n1,2\\n1,2\\n')\nt = load('twins.csv')\n"
    assert run(code + CITED.format("t")).answer == [(0, "twins.csv", 2), (1, "twins.csv", 3)]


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
def test_it_refuses_rather_than_cite_a_wrong_line(run, rows):
    with pytest.raises(InputError, match="cannot be tied"):
        run(f"source({rows})")


@pytest.mark.parametrize("seed", range(30))
def test_a_cited_line_holds_the_row_after_any_operations(run, seed):
    """Payment n is on line n + 3."""
    pick = random.Random(seed)
    stages = (pick.choice(STAGES).format(n=50, how="left", flag=pick.random() < 0.5) for _ in range(4))
    code = "\n".join(["d, rng = pay, np.random.default_rng(0)", *(f"d = {stage}" for stage in stages)])
    code += "\nd = d.reset_index(drop=True)\ns = source(d[['gross']] + 0.001)"
    code += "\ns = s[s.file.str.endswith('pay.csv')]"
    got, wanted = run(f"{code}\nfinal([s.line.tolist(), (d.id + 3).astype(int).tolist()])").answer
    assert got == wanted, code


def test_groups_by_time_cite_their_own_rows(run):
    rows = "pay.iloc[::-1].groupby(pd.Grouper(key='paid_at', freq='MS')).gross.sum().reset_index().tail(1)"
    assert run(CITED.format(rows)).answer == [(1, PAY, 8), (1, PAY, 9)]
