"""What comes back after the kernel dies."""

import numpy as np
import pandas as pd
import pytest

from rlm import Agent, Limits, RLMError
from rlm.events import KernelRestored
from rlm.store.folder import SessionFolder
from tests.support import Replies

ROWS = 200_000
SETUP = """
import collections, dataclasses, enum, functools, re, threading, xml.etree.ElementTree
from decimal import Decimal
from pydantic import BaseModel

class Kind(enum.Enum):
    A = 1

class Row(BaseModel):
    n: int

class Base:
    def size(self):
        return rate

@dataclasses.dataclass
class Child(Base):
    kind: Kind
    def size(self):
        return super().size() + 1

def counter():
    n = 0
    def bump():
        nonlocal n
        n += 1
    return bump, lambda: n

@functools.cache
def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)

def poke():
    mapped["amount"].array[7] = -7.0

_2024 = 4
rate, _private = 2, Decimal("1.10")
row, child = Row(n=1), Child(Kind.A)
bump, count = counter()
items = [1]
alias, holder, tally = items, {"items": items}, collections.defaultdict(lambda: rate)
derived = mapped.assign(extra=1.0)
same, shallow = derived, derived.copy(deep=False)
cells = pd.DataFrame({"tags": [[1], [2]]})
grid = np.zeros(100_000)
view = grid[10:20]
days = np.arange(5).astype("datetime64[D]")
later = days[::-2]
finish, relation = final, sql("SELECT 1 AS one")
lock, numbers, match = threading.Lock(), (n for n in range(3)), re.match("a", "a")
log = open("log.txt", "w"); log.write("kept"); log.flush()
del doomed
"""
HIDDEN_WRITES = [
    "mapped['amount'].array[5] = -5.0",
    "poke()",
    "derived['extra'].array[9] = 9.0",
    "cells['tags'][0].append(3)",
    "mapped['name'].array[0] = 'changed'; names = mapped['name'].array; names[1] = 'mine'",
    "bump()",
]


@pytest.fixture(scope="module")
def revived():
    """A session whose kernel died after all of the above, in a step that had begun to change things."""
    replies, events = Replies(), []
    frame = pd.DataFrame({"amount": np.arange(ROWS, dtype=float), "name": "vendor"})
    with Agent(replies.model, on_event=events.append).session({"mapped": frame, "doomed": 1}) as session:
        replies.code(
            SETUP, *HIDDEN_WRITES, "rate = 99\nprint('last words')\nimport os; os._exit(7)", "final(rate)"
        )
        result = session.run("Go.")
        restored = next(event for event in events if isinstance(event, KernelRestored))
        yield session, result, replies.told(), restored


@pytest.mark.parametrize(
    "truth",
    [
        "mapped['amount'][5] == -5 and mapped['amount'][7] == -7 and inputs.mapped['amount'][5] == 5",
        "derived['extra'][9] == 9 and same is derived",
        "cells['tags'][0] == [1, 3]",
        "names[1] == 'mine'",
        "np.shares_memory(days, later) and str(later[0]) == '1970-01-05'",
        "alias is items and holder['items'] is items",
        "isinstance(row, Row) and child.kind is Kind.A and isinstance(child, Base)",
        "(bump(), count())[1] == 2",
        "fib(30) == 832040 and str(_private) == '1.10' and _2024 == 4",
        "xml.etree.ElementTree.fromstring('<a/>').tag == 'a'",
        "'doomed' not in globals() and inputs.doomed == 1",
        "finish is final and open('log.txt').read() == 'kept'",
    ],
)
def test_the_state_is_as_the_last_step_left_it(revived, truth):
    assert revived[0].execute(f"print(bool({truth}))").output == "True"


def test_functions_read_the_live_variables(revived):
    assert revived[0].execute("rate = 10; print(child.size(), tally['x']); rate = 2").output == "11 10"


def test_after_a_second_death_a_view_still_shares_its_array_and_a_copy_still_does_not(revived):
    revived[0].execute("grid[0] = 1")
    with pytest.raises(RLMError, match="restarted"):
        revived[0].execute("import os; os._exit(1)")
    code = "view[0] = 1; shallow.loc[0, 'extra'] = 5; print(grid[10], derived['extra'][0])"
    assert revived[0].execute(code).output == "1.0 1.0"


def test_the_dying_step_is_undone_and_the_model_is_told(revived):
    _, result, told, _ = revived
    assert (result.output, result.steps[-2].status, result.steps[-2].output) == (2, "undone", "last words\n")
    assert "exited with code 7" in told and "last words" in told and "not run again" in told


def test_what_cannot_be_saved_is_named_with_its_step(revived):
    _, result, told, restored = revived
    assert set(restored.lost) == {"lock", "numbers", "match", "log"}
    assert "lock (made in step 1:" in told and any("numbers" in warning for warning in result.warnings)


def test_an_unchanged_large_value_is_not_written_again(revived):
    session = revived[0]
    folder = SessionFolder.find(session.id).kernel.state / "snapshots"

    def large():
        return {
            (path.name, path.stat().st_mtime_ns) for path in folder.iterdir() if path.stat().st_size > 100_000
        }

    for number in range(3):
        session.execute(f"small = {number}")
    before = large()
    session.execute("small = derived['amount'].sum()")
    assert before and large() == before


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("sum(range(10**12))", "ignored the interrupt"),
        ("import ctypes; ctypes.string_at(0)", "SIGSEGV"),
        ("import time; hog = bytearray(b'x') * 500_000_000; time.sleep(60)", "past the limit of 300 MB"),
    ],
)
@pytest.mark.slow
def test_a_kernel_that_is_beyond_interrupting_is_replaced(code, cause):
    replies = Replies()
    replies.code(
        "runs = []",
        f"runs.append(1); open('ran', 'a').write('x'); print('began')\n{code}",
        "final([runs, open('ran').read(), n])",
    )
    limits = Limits(step_seconds=1 if "sum" in code else 60, memory_mb=300)
    assert Agent(replies.model, limits=limits).run("Go.", {"n": 5}).output == [[], "x", 5]
    assert cause in replies.told() and "began" in replies.told()
