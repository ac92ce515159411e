"""A restore gives back the state that the steps left, however they reached it."""

import contextlib
import random
import sys
import threading
import types

import numpy as np
import pytest

from perf.restores.comparing import differences
from perf.restores.programs import KINDS, PRELUDE, batch
from rlm import Agent, Limits
from rlm.events import KernelRestored
from rlm_kernels.blobs import Blobs
from rlm_kernels.guest.namespace import Namespace
from rlm_kernels.guest.snapshots import pickling
from rlm_kernels.guest.snapshots.scanning import Scanner
from rlm_kernels.guest.snapshots.storage import Snapshots
from tests.support import scripted


class Kernel:
    """The snapshots of a kernel, in this process."""

    def __init__(self, folder):
        self.values, self.blobs = {"__name__": "__main__"}, Blobs(folder)
        self.namespace = Namespace(self.values, self.blobs)
        self.scanner, self.snapshots = Scanner(self.namespace, self.blobs), Snapshots(self.blobs)
        self.run("import numpy as np, pandas as pd, library")

    def run(self, source):
        """The variables that were pickled anew."""
        code = compile(source, "<step>", "exec")
        self.scanner.expect(code)
        exec(code, self.values)
        scan = self.scanner.scan()
        self.snapshots.write(scan, [])
        self.changed = set(scan.changes["bound"])
        return {name for group in scan.fresh for name in group.names}

    def restore(self):
        pickling.register_builders(self.values)
        _, lost, notes = self.snapshots.restore([self.snapshots.latest], self.namespace, set())
        self.scanner.reset()
        return lost, notes


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "library", types.ModuleType("library"))
    return Kernel(tmp_path)


@pytest.mark.parametrize(
    ("route", "write"),
    [
        ("y = x", "y[0][0] = 7"),
        ("y = x[0]", "y[0] = 7"),
        ("y = {'k': (x[0][:2],)}", "y['k'][0][0] = 7; del y"),
        ("y = memoryview(x[0])", "y[0] = 7"),
        ("y = pd.Series(x[0], copy=False)", "y.array[0] = 7"),
        ("y = x[0].fill", "y(7)"),
        ("y = iter(x)", "next(y)[0] = 7"),
        ("y = (x[0].fill(7) for _ in [1])", "next(y)"),
        ("def g(): x[0][0] = 7\ndef y(): g()", "y()"),
        ("class Y:\n  @property\n  def p(self): x[0][0] = 7\ny = Y(); del Y", "y.p"),
        ("class Y:\n  def __del__(self): x[0][0] = 7\ny = Y()", "y = None"),
        ("import functools\n@functools.cache\ndef y(): x[0][0] = 7", "y()"),
        ("library.held = x[0]", "library.held[0] = 7"),
        ("library.hook = lambda: x[0].fill(7)", "library.hook()"),
        ("def f(): x[0].fill(7)\nlibrary.hook = f", "library.hook()"),
        ("library.space = globals()", "library.space['x'][0][0] = 7"),
        ("y = globals()", "y['x'][0][0] = 7"),
        ("y = globals", "y()['x'][0][0] = 7"),
        ("import weakref; y = weakref.WeakValueDictionary(a=x[0])", "y['a'][0] = 7"),
        ("y = 'x[0].fill(7)'", "exec(y)"),
        ("import sys", "getattr(sys, '_getframe')().f_globals['x'][0][0] = 7"),
    ],
)
def test_a_write_is_seen_by_whatever_route(kernel, route, write):
    for code in ("x = [np.zeros(3, int)]", route, "pass", "pass", write):
        kernel.run(code)
    assert "x" in kernel.changed
    kernel.restore()
    assert kernel.values["x"][0][0] == 7


@pytest.mark.parametrize(
    ("setup", "write"),
    [
        ("a = pd.array(['a'], 'str'); x = pd.Series([1], pd.Index(a, copy=False))", "a[0] = 'b'"),
        ("import pyarrow; a = np.zeros(3); x = pyarrow.array(a)", "a[0] = 7"),
        ("import mmap; library.m = mmap.mmap(-1, 8); x = np.frombuffer(library.m)", "library.m[0] = 7"),
        ("x = pd.DataFrame({'a': [[1], [2]]}); y = x.copy()", "y.a[0].append(7)"),
        ("x = [1]; t = pd.DataFrame({'a': [1]}); q = 'a == @x.pop()'", "t.query(q)"),
    ],
)
def test_a_change_through_shared_memory_is_seen(kernel, setup, write):
    for code in (setup, "pass", write):
        kernel.run(code)
    assert "x" in kernel.changed


def test_what_a_step_cannot_have_reached_is_left_alone(kernel):
    kernel.run(
        "t = pd.DataFrame({'a': np.arange(9.0), 'b': 'text', 'c': pd.Timestamp(0)}); few = t[t.a > 5]\n"
        "rows = t.to_dict('records') * 1; row = rows[0]; parts = dict(list(t.groupby('a')))\n"
        "def count(): return len(rows)\n"
        "class Payment:\n  def __init__(self): self.parts = []\npaid = [Payment()]"
    )
    assert kernel.run("n = 1") == {"n"}
    assert kernel.run("few.a.sum()") == {"few"}
    assert kernel.run("count()") == {"count", "rows", "row"}
    assert kernel.changed == set()
    kernel.run("more = [Payment()]")
    assert kernel.changed == {"more"}
    assert kernel.run("pass") == set()


@pytest.mark.parametrize(
    ("setup", "write", "read"),
    [
        ("import typing\nclass P(typing.Protocol): pass\nclass C(P): n = 0", "C.n = 7", "C.n"),
        ("import enum\nclass E(enum.Enum):\n  A = 1\n  def __init__(s, v): s.n = 0", "E.A.n = 7", "E.A.n"),
        ("import functools\nclass C:\n  @functools.cached_property\n  def n(s): return 7", "c = C()", "c.n"),
        (
            "s = pd.Series(['a'], dtype='category'); u = s.copy()",
            "s.cat.categories.name = 7",
            "u.cat.categories.name",
        ),
        ("x = [0] * 30_000", "x[:2] = pd.CategoricalDtype(np.arange(100_000)), 7", "x[1]"),
    ],
)
@pytest.mark.slow
def test_what_classes_and_types_hold_comes_back(setup, write, read):
    assert Agent(scripted(setup, write, "import os; os._exit(1)", f"final({read})")).run("Go.").output == 7


def test_a_long_list_keeps_its_aliases_and_is_not_changed_by_them(kernel):
    kernel.run("rows = [{'k': k} for k in range(50_000)]")
    for code in ("row = rows[30_000]", "same = rows", "box = [rows]", "del box"):
        kernel.run(code)
        assert "rows" not in kernel.changed
        kernel.restore()
        assert kernel.values["row"] is kernel.values["rows"][30_000]
        assert kernel.values.get("same", kernel.values["rows"]) is kernel.values["rows"]
        assert kernel.values.get("box", [kernel.values["rows"]])[0] is kernel.values["rows"]
        kernel.run("pass")
    assert kernel.values["rows"] == [{"k": k} for k in range(50_000)]


@pytest.mark.parametrize(
    "whole",
    [
        "np.zeros((4, 4))",
        "np.zeros((4, 4), order='F')",
        "np.zeros((4, 4), object)",
        "np.ma.zeros((4, 4))",
        "np.zeros((8, 8))[::2, ::-2]",
        "np.zeros((400, 400), 'timedelta64[s]')",
    ],
)
def test_a_view_stays_a_view(kernel, whole):
    kernel.run(f"d = {{'a': {whole}}}; v = d['a'][1:3, ::2]")
    assert kernel.restore() == ({}, [])
    kernel.run("v[0, 1] = 7; written = d['a'][1, 2] == v[0, 1] != v[0, 0]")
    assert kernel.values["written"]
    assert np.shares_memory(kernel.values["v"], kernel.values["d"]["a"])


def test_an_array_may_hold_a_view_of_itself(kernel):
    kernel.run("a = np.arange(4).astype(object); a[0] = a[2:]")
    assert kernel.restore() == ({}, [])
    kernel.run("a[3] = 7")
    assert kernel.values["a"][0].tolist() == [2, 7]


def test_a_view_that_cannot_be_kept_is_named(kernel):
    kernel.run("a = np.zeros(4, 'O,i4'); v = a[:2]")
    assert kernel.restore() == ({}, ["Arrays in these no longer share their memory with others: a, v."])


def test_an_array_that_a_thread_keeps_writing_to_is_restored(kernel):
    kernel.run("a = np.zeros(2_000_000)")
    stop, array = threading.Event(), kernel.values["a"]

    def write():
        while not stop.is_set():
            array[:] += 1

    with contextlib.ExitStack() as closing:
        (thread := threading.Thread(target=write)).start()
        closing.callback(thread.join)
        closing.callback(stop.set)
        kernel.run("a")
    assert kernel.restore() == ({}, [])


def test_a_threads_later_write_is_saved():
    start = "import threading; x = [0]; go = threading.Event()\n"
    start += "worker = threading.Thread(target=lambda: go.wait() and x.append(7)); worker.start()"
    steps = [start, "pass", "go.set(); worker.join()", "import os; os._exit(1)", "final(x)"]
    assert Agent(scripted(*steps)).run("Go.").output == [0, 7]


@pytest.mark.slow
def test_the_memory_that_saving_takes_does_not_cost_the_step():
    make = "by_key = {str(k): [k] for k in range(1_200_000)}"
    result = Agent(scripted(make, "final(len(by_key))"), limits=Limits(memory_mb=380)).run("Go.")
    assert (result.output, result.warnings) == (1_200_000, [])


@pytest.mark.parametrize("seed", [2, 3])
@pytest.mark.slow
def test_programs_give_the_same_values_plainly_restored_and_exported(seed):
    assert list(differences(batch(seed, programs=19, steps=6), cuts=[[seed + 2, 8]])) == []


def test_thousands_of_variables_come_back_in_order(kernel):
    kernel.run("globals().update({f'v{n}': [n] for n in range(1000)}); big = np.arange(100_000); last = 1")
    for code in ("v3.append(0)", "del v500", "v900 = big[1:]", "pass", "last = 2"):
        kernel.run(code)
    before = str(kernel.namespace.variables())
    kernel.values.update(v3=None, v999=None, big=None)
    assert kernel.restore() == ({}, [])
    assert str(kernel.namespace.variables()) == before


@pytest.mark.parametrize(
    "odd",
    [
        "x = ()\nfor _ in range(5000): x = (x,)\ny = x",
        "class M(type):\n  def __eq__(a, b): return a is b\nclass C(metaclass=M): pass\nx = C()",
    ],
)
def test_a_value_that_cannot_be_counted_costs_no_other(kernel, odd):
    kernel.run(f"n = [7]\n{odd}")
    kernel.run("n.append(8)")
    assert "n" not in kernel.restore()[0]
    assert kernel.values["n"] == [7, 8]


@pytest.mark.parametrize(
    ("setup", "expression", "value"),
    [
        ("names = {np.nan: 'blank'}", "names[np.nan]", "blank"),
        ("import math; rows = [[math.nan, n] for n in range(50_000)]", "math.nan in rows[-1]", True),
        (
            "t = pd.DataFrame({'k': ['a', None], 'x': [1, 2]})\n"
            "sums = t.groupby('k', dropna=False).x.sum().to_dict()",
            "[sums.get(k) for k in t.k]",
            [1, 2],
        ),
        ("counts = {float('nan'): n for n in range(3)}", "len(counts)", 3),
        ("import random; from random import sample", "sample.__self__ is random.sample.__self__", True),
        ("from numpy.random import choice", "choice.__self__ is np.random.choice.__self__", True),
        ("import random; own = random.Random(1)", "own is random.sample.__self__", False),
        ("m = np.ma.array([1, 2], mask=[0, 0]); mask = m.mask", "mask.put(1, True) or m.sum()", 1),
        ("m = np.ma.array([1, 2], mask=[1, 0], hard_mask=True)", "m.put(0, 5) or m.sum()", 2),
    ],
)
def test_what_is_known_by_its_identity_is_the_same_object_again(kernel, setup, expression, value):
    kernel.run(setup)
    assert kernel.restore() == ({}, [])
    assert eval(expression, kernel.values) == value


def test_a_variable_that_holds_the_decimal_context_still_sets_it():
    steps = (
        "from decimal import *\ncontext = getcontext()\ncontext.prec = 9",
        "import os; os._exit(1)",
        "context.rounding = ROUND_HALF_UP",
        "final([str(Decimal('2.665').quantize(Decimal('.01'))), getcontext().prec])",
    )
    assert Agent(scripted(*steps)).run("Go.").output == ["2.67", 9]


@pytest.mark.parametrize("kind", KINDS)
def test_a_strided_view_of_a_frame_sees_what_it_would_have_seen(kernel, kind):
    setup = f"t = pd.DataFrame({{'x': column({kind!r}, 6)}}); held = [t.iloc[::-1], t.iloc[::2], t.x[::-1]]"
    write = "t['x'].array[0] = t.iloc[3, 0]; t.iloc[2, 0] = t.iloc[1, 0]"
    exec("\n".join([PRELUDE, setup, write]), plain := {})
    kernel.run(PRELUDE + setup)
    assert kernel.restore() == ({}, [])
    kernel.run(write)
    assert eval("shown(held)", kernel.values) == eval("shown(held)", plain)


def restored(kernel, setup, probe):
    """What `probe` gives after a restore, and the notes of that restore."""
    for code in (setup, "pass"):
        kernel.run(code)
    lost, notes = kernel.restore()
    assert not lost
    kernel.run(probe)
    return kernel.values["found"], notes


@pytest.mark.parametrize(
    ("setup", "probe"),
    [
        ("_ = 3; __x__ = 4; _i = 5", "found = (_, __x__, _i) == (3, 4, 5)"),
        (
            "t = pd.DataFrame({'a': [1]}); t.rate = 1.2; t._why = 'x'",
            "found = (t.rate, t._why) == (1.2, 'x')",
        ),
        (
            "s = pd.Series([1]); s.unit = 'm'; i = pd.Index([1]); i.unit = 'k'",
            "found = s.unit + i.unit == 'mk'",
        ),
        ("import collections; c = collections.Counter('aa'); c.of = 1", "found = c.of + c['a'] == 3"),
        (
            "import collections\nclass D(collections.defaultdict): pass\nd = D(int, a=1); d.of = 1",
            "found = d.of == d['a']",
        ),
        ("import functools\n@functools.cache\ndef f(): pass\nf.rate = 2", "found = f.rate == 2"),
        ("t = pd.DataFrame({'a': [1]}); a = t.attrs", "a['x'] = 1; found = t.attrs == {'x': 1}"),
        ("d = {'a': 1}; k = [d.keys(), d.items()]", "d['b'] = 2; found = len(k[0]) == len(k[1]) == 2"),
        ("import types; d = {}; view = types.MappingProxyType(d)", "d['a'] = 1; found = 'a' in view"),
        (
            "n = float('nan'); d = {n: 1, float('nan'): 2}; held = [n]",
            "found = d[n] == 1 and held[0] in d and len(d) == 2",
        ),
        ("n = np.float64('nan'); d = {n: 1}", "found = n in d and type(n) is np.float64"),
        ("import decimal; n = decimal.Decimal('NaN'); d = {n: 1}", "found = n in d"),
        (
            "n = -float('nan'); rows = [[n] for _ in range(45_000)]",
            "found = rows[-1] == [n] and np.signbit(n)",
        ),
        ("s = {1, 2}; library.held = s; t = [s]; u = [s]", "s.add(3); found = t[0] is u[0] is s"),
        ("class N: pass\nn = N(); n.s = s = {n, 1}", "found = n.s is s and n in s"),
        ("s = {9, 1, 17}; f = frozenset([16, 8, 0]); was = [*s, *f]", "found = [*s, *f] == was"),
    ],
)
def test_what_a_plain_pickle_would_change_comes_back_the_same(kernel, setup, probe):
    found, notes = restored(kernel, setup, probe)
    assert found
    assert not notes or "class N" in setup  # An object's place in a set depends on its address.


@pytest.mark.parametrize(
    ("setup", "said"),
    [
        ("import functools\n@functools.cache\ndef x(): pass\nx()", "`x` starts with an empty cache"),
        ("a = np.zeros(2, 'i4,f8'); x = a[0]", "`x` has a copy of a record"),
        ("b = bytearray(8); x = np.frombuffer(b)", "no longer share their memory with others: x"),
        ("import array; b = [array.array('d', [1])]; x = np.frombuffer(b[0])", "memory with others: x"),
        ("x = memoryview(bytearray(8))", "`x` has bytes in place of a memoryview"),
        ("class P: pass\np = P(); p.a = 1; x = vars(p)", "`x` no longer has an object and its vars() tied"),
        (
            "x = {*range(2000)}\nfor n in range(2000): n % 97 and x.remove(n)",
            "`x` may go through a set in another order",
        ),
    ],
)
def test_what_cannot_come_back_the_same_is_named(kernel, setup, said):
    assert said in " ".join(restored(kernel, setup, "found = 1")[1])


def test_a_set_has_its_order_back_or_is_named(kernel):
    chance, named, plainly_reordered = random.Random(0), 0, 0
    for _ in range(60):
        items = [chance.randrange(10**6) for _ in range(chance.choice([3, 8, 40, 300]))]
        is_same, notes = restored(kernel, f"s = set({items}); was = list(s)", "found = list(s) == was")
        assert is_same != bool(notes)
        named += bool(notes)
        plainly_reordered += list(set(items)) != list(set(list(set(items))))  # noqa: C414
    assert named < plainly_reordered / 2


@pytest.mark.slow
def test_what_steps_set_in_modules_is_restored_or_named():
    setup = """
import calendar, csv, duckdb, math, os, string, sys, time, warnings
os.mkdir('out'); os.chdir('out'); os.environ['TZ'] = 'UTC-9'; time.tzset(); sys.path.append('mine')
calendar.setfirstweekday(6); csv.field_size_limit(999); sys.setrecursionlimit(4321)
warnings.simplefilter('error', UserWarning); _ = 7
"""
    probe = """
try: warnings.warn('w')
except UserWarning: print(os.path.basename(os.getcwd()), time.timezone, sys.path[-1], _)
print(calendar.firstweekday(), csv.field_size_limit(), sys.getrecursionlimit())
"""
    unsaved = """
import threading
math.rate = 2; pd.DataFrame.net = property(len); pd.set_option('display.float_format', str)
duckdb.sql('SET default_null_order = nulls_first'); string.__all__.append('x')
threading.Thread(target=lambda: time.sleep(600), daemon=True).start()
t = pd.DataFrame({'a': np.setdiff1d([1], [2])}); t.loc[0, 'a'] = 2; t = t.set_index('a'); np.append([1], 2)
"""
    crash = "os._exit(1)"
    result = Agent(scripted(setup, crash, probe, unsaved, crash, "final(len(t))")).run("Go.")
    assert result.steps[2].output.split() == ["out", "-32400", "mine", "7", "6", "999", "4321"]
    first, second = result._events.of(KernelRestored)
    assert first.notes == ()
    assert second.notes == (
        "These are back at their defaults: display.float_format.",
        "What steps set in these modules is back at its default: math.rate, pandas.DataFrame.net, "
        "DuckDB's default connection, string.__all__.",
        "Threads that steps had started have ended.",
    )
