"""Short random programs over every common dtype, full of aliases, views and writes."""

import random

PRELUDE = """
import collections, decimal, os, random, types, warnings
from random import sample
import numpy as np, pandas as pd
context = decimal.getcontext()
warnings.simplefilter("ignore")
_ = None

def column(kind, rows):
    n = np.arange(rows) % 7
    days, words = pd.Timestamp("2024-01-01") + pd.to_timedelta(n, "D"), [f"w{k}" for k in n]
    makers = {
        "float": lambda: n + 0.5, "float32": lambda: n.astype("f4"), "complex": lambda: n * 1j,
        "int": lambda: n, "uint8": lambda: n.astype("u1"), "bool": lambda: n > 0,
        "date": lambda: days, "zoned": lambda: days.tz_localize("Europe/Berlin"),
        "duration": lambda: days - days[0], "period": lambda: days.to_period("D"),
        "category": lambda: pd.Categorical(words), "text": lambda: words,
        "python_text": lambda: pd.array(words, "string[python]"), "nullable": lambda: pd.array(n, "Int64"),
        "nullable_bool": lambda: pd.array(n > 0, "boolean"), "nullable_float": lambda: pd.array(n, "Float64"),
        "arrow": lambda: pd.array(n.tolist(), "int64[pyarrow]"),
        "decimal": lambda: list(map(decimal.Decimal, n.tolist())),
        "interval": lambda: pd.IntervalIndex.from_arrays(n, n + 1),
    }
    return pd.Series(makers[kind]())

def shown(value):
    if isinstance(value, pd.DataFrame):
        return [str(value.index.dtype), *(f"{name}: {shown(column)}" for name, column in value.items())]
    if isinstance(value, pd.Series):
        return [str(value.dtype), len(value), repr(list(value.index[:6])), repr(value.iloc[:6].tolist())]
    if isinstance(value, np.ndarray):
        return [type(value).__name__, str(value.dtype), value.flags.writeable, repr(value[:6].tolist())]
    if isinstance(value, types.SimpleNamespace):
        return shown(value.__dict__)
    if isinstance(value, dict):
        return [[key, shown(item)] for key, item in value.items()]
    if isinstance(value, list):
        return [len(value), *map(shown, value[:6] + value[-2:])]
    return repr(value)
"""
"""Each kind of run executes this first."""

KINDS = (
    *(
        "float",
        "float32",
        "int",
        "uint8",
        "bool",
        "complex",
        "date",
        "zoned",
        "duration",
        "period",
        "category",
    ),
    *("text", "python_text", "nullable", "nullable_bool", "nullable_float", "arrow", "decimal", "interval"),
)
_START = (
    "t$ = pd.DataFrame({{'x': column({kind!r}, {rows}), 'n': 0.5}}); u$ = t$.dropna(); s$ = t$['x']; "
    "a$ = {array}; b$ = a$[1:]; d$ = {{'a': a$.copy(), 't': t$.copy()}}; "
    "o$ = types.SimpleNamespace(a=a$.copy()); "
    "l$ = [{{'k': k}} for k in range({items})]; r$ = {{}}; f$ = lambda: None; log$ = []; "
    "n$ = float('nan'); k$ = r$.keys(); m$ = {{}}; c$ = collections.Counter(); e$ = {{8, 0, 16}}"
)
_ARRAYS = (
    "np.arange({rows} * 4.0).reshape(-1, 4)",
    "np.asfortranarray(np.arange({rows} * 4).reshape(-1, 4))",
    "np.arange({rows} * 4).reshape(-1, 2, 2).transpose(1, 0, 2).copy('K').transpose(1, 0, 2)",
    "np.arange(24).astype(object).reshape(-1, 4)",
    "np.ma.masked_greater(np.arange(24.0).reshape(-1, 4), 20)",
    "np.arange({rows} * 4).astype('datetime64[D]').reshape(-1, 4)",
    "np.arange(24).astype('U3').reshape(-1, 4)",
    "np.array([(k, k / 2) for k in range(12)], 'i4,f8').view(np.recarray)",
)
_PARTS = {
    "frame": ("t$", "u$", "d$['t']"),
    "array": ("a$", "b$", "d$['a']", "o$.a"),
    "derived": (
        *(
            "",
            ".dropna()",
            ".copy(deep=False)",
            ".copy()",
            "[:]",
            ".iloc[:4]",
            ".iloc[::-1]",
            ".rename(columns=str)",
        ),
        *(".assign(more=1)", ".reset_index(drop=True)", ".set_index('x', drop=False)", "[['x']]", ".head(5)"),
        *("['x'].to_frame()", ".sample(frac=1)", ".drop(columns='n')", ".astype({'n': 'float64'})"),
    ),
    "view": ("", "[1:]", "[::-1]", "[::2]", ".T", ".copy()", "[:, 1]", ".view()", ".reshape(-1)"),
    "at": ("0", "1", "2"),
}
_STATEMENTS = (
    *["{frame} = {frame}{derived}"] * 4,
    *["{frame}.iloc[{at}, 0] = {frame}.iloc[{at}, 0]"] * 4,
    *["{array} = {array}{view}"] * 4,
    *["{array}[{at}] = {array}[-1]"] * 4,
    "s$ = {frame}['x']",
    "s$.iloc[{at}] = s$.iloc[-1]",
    "s$ = pd.Series(pd.Index({frame}['x']))",
    "{frame}['n'] += 1",
    "{frame}['y'] = s$",
    "{frame}.loc[{frame}.index[{at}], 'n'] = 9.5",
    "{frame}['x'].array[{at}] = s$.iloc[-1]",
    "{frame}.sort_values('x', ascending=False, inplace=True)",
    "{frame} = pd.concat([{frame}[['x']], {frame}['x'].rename('y')], axis=1)",
    "{array}[{at}] = np.ma.masked if isinstance(a$, np.ma.MaskedArray) else a$[-1]",
    "r$ = l$[{at}]",
    "r$ = l$[-1]",
    "r$['k'] = random.random()",
    "r$['a'] = {array}",
    "l$.append(r$)",
    "l$.insert(0, {{'held': {frame}}})",
    "l$.reverse()",
    "d$['l'] = l$",
    "d$['l'][{at}]['k'] = np.random.rand()",
    "f$ = lambda: {array}.__setitem__({at}, {array}[-1])",
    "f$ = lambda rows=l$: rows[0].update(k=len(log$))",
    "f$ = (lambda held: lambda: held.isetitem(0, held.iloc[::-1, 0].array))({frame})",
    *["f$()"] * 3,
    "del d$['a']",
    "decimal.getcontext().prec = 5 + {at}",
    "context.prec = 8 + {at}",
    "log$.append(decimal.Decimal(2) / 3)",
    "random.seed({at}); log$.append(sample(range(99), 2))",
    *["r$[np.nan] = r$.get(np.nan, 0) + 1"] * 2,
    "{array} = np.ma.getmaskarray(a$)",
    *["r$[n$] = r$.get(n$, 0) + 1"] * 2,
    "n$ = np.float64('nan')",
    "k$ = r$.items()",
    "{frame}.rate = 1.{at}",
    "log$.append({frame}.rate)",
    "m$ = {frame}.attrs",
    "m$['unit'] = {at}",
    "log$.append(dict({frame}.attrs))",
    "c$.of = {at}; c$['seen'] += 1",
    "r$['set'] = e$",
    "log$.append(list(e$))",
    "_ = {at}",
    "log$.append(_)",
    "os.environ['RATE'] = '{at}'",
    "log$.append(os.environ.get('RATE'))",
    "pd.set_option('display.precision', 2 + {at})",
    "log$.append(pd.get_option('display.precision'))",
)
_INDIRECT = ("globals()['a$'][{at}] = globals()['a$'][-1]", "exec('l$[0][\"k\"] = {at}')", "eval('f$')()")


class _Choices(dict[str, str]):
    def __init__(self, chance: random.Random) -> None:
        self._chance = chance

    def __missing__(self, part: str) -> str:
        return self._chance.choice(_PARTS[part])


def batch(seed: int, programs: int, steps: int) -> list[str]:
    """Steps that each carry one statement of every program. The last sets `outcome`, an item for each.

    Programs share no variable. One batch in four reaches variables without naming them.
    """
    chance = random.Random(seed)
    statements = _STATEMENTS + _INDIRECT * (seed % 4 == 3)
    lines: list[list[str]] = [[f"random.seed({seed}); np.random.seed({seed})"], *([] for _ in range(steps))]
    for number in range(programs):
        rows = 40_000 if chance.random() < 0.03 else 6  # Large buffers are files of their own.
        array = chance.choice(_ARRAYS).format(rows=rows)
        items = 45_000 if chance.random() < 0.01 else 4
        own = [_START.format(kind=KINDS[(seed + number) % len(KINDS)], rows=rows, array=array, items=items)]
        for _ in range(steps):
            statement = chance.choice(statements).format_map(_Choices(chance))
            own.append(f"try: {statement}\nexcept Exception as error: r$['error'] = type(error).__name__")
        for step, line in zip(lines, own, strict=True):
            step.append(line.replace("$", f"_{number}"))
    every = "[shown(held) for held in (t$, u$, s$, a$, b$, d$, o$, l$, r$, log$, len(k$), m$, vars(c$))]"
    outcome = ", ".join(f"str({every})".replace("$", f"_{number}") for number in range(programs))
    return [PRELUDE, *map("\n".join, lines), f"outcome = [{outcome}]"]
