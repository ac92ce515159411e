"""Seeded pandas programs, and a piece of plain Python, whose meaning watching must not change."""

import random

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


def random_program(seed):
    pick = random.Random(seed)
    lines = ["d, seen, rng = pay, [], np.random.default_rng(0)"]
    for _ in range(pick.randint(2, 6)):
        line = f"d = {pick.choice(STAGES)}" if pick.random() < 0.7 else pick.choice(WRITES)
        how = pick.choice(["inner", "left", "outer"])
        lines.append(line.format(n=pick.choice([0, 150, 999]), how=how, flag=pick.random() < 0.5))
    return "\n".join([*lines, f"print(repr({pick.choice(ENDS)}))"])


STATE = "final([d.to_csv(), str(d.dtypes), d.attrs, repr(seen), rng.random()])"
"""A step that answers with all that a random program left behind."""
