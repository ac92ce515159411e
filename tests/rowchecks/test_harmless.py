"""Watching changes nothing that a step computes, prints, raises or saves."""

import pandas as pd
import pytest

from tests.rowchecks.random_programs import PYTHON, STATE, random_program


def seen(outcome):
    return outcome.answer, outcome.printed, outcome.warned, outcome.errors


@pytest.mark.parametrize("seed", range(40))
def test_the_same_values_come_out_with_watching_on_and_off(run, seed):
    code = random_program(seed)
    on, off = (run(code, STATE, watched=watched, may_fail=True) for watched in (True, False))
    assert on.answer
    assert seen(on) == seen(off), code


def test_python_means_what_it_meant(run):
    on, off = (run(PYTHON, watched=watched) for watched in (True, False))
    assert on.printed
    assert seen(on) == seen(off)


def test_pandas_is_left_as_it_was_even_when_a_merge_fails(run):
    assert run("pay.merge(sites, validate='1:1')", may_fail=True).errors
    assert pd.core.reshape.merge._MergeOperation._get_join_info.__module__ == "pandas.core.reshape.merge"


def test_no_table_is_kept_alive(run):
    code = "import weakref\nm = pay.merge(sites)\nr = weakref.ref(m)\nn = m.id.max()\ndel m\nfinal(not r())"
    assert run(code).answer is True


def test_a_function_of_a_step_runs_in_threads(run):
    code = """
from concurrent.futures import ThreadPoolExecutor
def total(payee):
    return pay[pay.payee == payee].gross.sum()
with ThreadPoolExecutor(2) as pool:
    sums = list(pool.map(total, "AB"))
final([round(x, 2) for x in sums])"""
    outcome = run(code)
    assert outcome.answer == [301.3, 300.8]
    assert outcome.unchecked
