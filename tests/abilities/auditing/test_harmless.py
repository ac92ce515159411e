"""Watching changes nothing that a step computes, prints, raises or saves."""

import random

import pytest

from tests import payments

STAGES = [
    "d[d.gross > {n}]", "d.query('gross < {n} or id > 2')", "d.merge(sites, how='{how}')[pay.columns]",
    "d.merge(payees, how='{how}')[pay.columns]", "d.sort_values('gross', ignore_index={flag})",
    "d.iloc[::-1]",
    "d.assign(gross=lambda x: x.gross.fillna(0) * 2)", "d.drop_duplicates('payee')", "d.dropna()",
    "pd.concat([d, d.head(2)], ignore_index={flag})", "d.reset_index(drop=True)",
    "d.groupby('payee').head(1)",
    "d.sample(frac=1, random_state=rng)", "d.loc[lambda x: x.status.isin(['paid', 'open'])]",
    "d.pipe(lambda x: x[~x.team.isna()])", "sql('SELECT * FROM d WHERE gross > {n} ORDER BY ALL')",
    "d.assign(gross=[round(x, 1) for x in d.gross])", "d.assign(gross=np.where(d.gross > {n}, d.gross, 0))",
]  # fmt: skip
WRITES = [
    "d.loc[d.gross > {n}, 'gross'] += 1", "d['team'] = d.team.fillna('none')",
    "d.sort_values('id', inplace=True)",
    "d.gross.to_numpy().sum()", "print(d.shape, rng.random())", "d['gross'][:1] = 0",
    "for _, row in d.iterrows():\n    seen.append(row.gross)", "seen += [(k := len(d)), k + 1]",
]  # fmt: skip
ENDS = [
    "d.gross.sum()", "d.groupby('team').gross.agg(['sum', 'mean'])", "d.to_dict('list')",
    "d.team.value_counts()",
    "d.pivot_table('gross', 'payee', 'status')", "d.gross.astype(int).max()", "d['nothing']", "d.describe()",
]  # fmt: skip
PYTHON = """
import dataclasses, functools, inspect, pickle, sys
@dataclasses.dataclass
class Box:
    value: int = 1
    def doubled(self, *more, **named):
        "A docstring."
        return (self.value * 2, more, named, __class__.__name__)
def numbers(n):
    total = 0
    for i in range(n):
        total += (yield i) or 0
    return total
def count():
    n = 0
    def bump():
        nonlocal n
        n += 1
        return n
    return bump
order = []
def note(x):
    order.append(x)
    return x
a, (b, *c) = note(1), (note(2), 3, 4)
table = {note("k"): note([0])}
table[note("k")][note(0)] += note(5)
bump = count()
match a:
    case 1 if note(b) > 1: kind = "one"
print(Box().doubled(*c, **{"z": 1}), Box.doubled.__doc__, list(numbers(200))[-1])
print([bump() for _ in range(100)][-1])
print(order, table, kind, f"{a!r:>{b + 2}}", note(0) and note(9), 1 < note(2) < 3, (lambda x=a: x)())
print(sys._getframe().f_lineno, sorted(k for k in (lambda q: locals())(1)))
try:
    [1][note(2)]
except IndexError as error:
    print(error, error.__traceback__.tb_next)
a + b
"""


@pytest.fixture(scope="module")
def unwatched(tmp_path_factory):
    with payments.bench(tmp_path_factory.mktemp("tables"), row_checks=False) as made:
        yield made


def program(seed):
    pick = random.Random(seed)
    lines = ["d, seen, rng = pay, [], np.random.default_rng(0)"]
    for _ in range(pick.randint(2, 6)):
        line = f"d = {pick.choice(STAGES)}" if pick.random() < 0.7 else pick.choice(WRITES)
        how = pick.choice(["inner", "left", "outer"])
        lines.append(line.format(n=pick.choice([0, 150, 999]), how=how, flag=pick.random() < 0.5))
    return "\n".join([*lines, f"print(repr({pick.choice(ENDS)}))"])


def outcome(bench, code):
    state = "final([d.to_csv(), str(d.dtypes), d.attrs, repr(seen), rng.random()])"
    result = bench.run(code, state)
    _, ran, *_ = result.steps
    label = f"step {ran.number}"
    return result.output, ran.output.replace(label, ""), (ran.error or "").replace(label, "")


@pytest.mark.parametrize("seed", range(40))
def test_the_same_values_come_out_with_watching_on_and_off(bench, unwatched, seed):
    code = program(seed)
    assert outcome(bench, code) == outcome(unwatched, code), code


def test_python_means_what_it_meant(bench, unwatched):
    on, off = (one.run(PYTHON, "final(1)").steps[1] for one in (bench, unwatched))
    assert (on.output, on.error) == (off.output, None)


def test_switched_off_there_is_no_flow_and_no_concern(unwatched):
    result = unwatched.run("final(pay.merge(sites).gross.sum())")
    assert (result.row_flow, result.warnings) == ([], [])


def test_a_saved_frame_has_the_same_bytes(bench, unwatched):
    code = (
        "save(pay.merge(payees), 'out.csv')\npay.merge(payees).to_pickle('p')\nfinal(open('p', 'rb').read())"
    )
    on, off = bench.run(code), unwatched.run(code)
    assert (on.output, on.artifacts[0].sha256) == (off.output, off.artifacts[0].sha256)


def test_pandas_is_left_as_it_was_even_when_a_merge_fails(bench):
    look = "final(pd.core.reshape.merge._MergeOperation._get_join_info.__module__)"
    assert bench.run("pay.merge(sites, validate='1:1')", look).output == "pandas.core.reshape.merge"


def test_no_table_is_kept_alive(bench):
    code = "import weakref\nm = pay.merge(sites)\nr = weakref.ref(m)\nn = m.id.max()\ndel m\nfinal(not r())"
    assert bench.run(code).output is True


def test_a_function_of_a_step_runs_in_threads(bench):
    code = """
from concurrent.futures import ThreadPoolExecutor
def total(payee):
    return pay[pay.payee == payee].gross.sum()
with ThreadPoolExecutor(2) as pool:
    sums = list(pool.map(total, "AB"))
final([round(x, 2) for x in sums])"""
    result = bench.run(code)
    assert result.output == [301.3, 300.8]
    assert payments.unchecked(result)
