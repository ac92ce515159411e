"""Decimal columns in a real kernel: answers, row checks, saved files and snapshots."""

import base64
import re
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest

from rlm import Agent, Table
from rlm.evidence import verify
from rlm.store.folder import SessionFolder
from tests import payments
from tests.support import scripted


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """The result of a run that kept decimals in its variables and answered with some."""
    pay = Table(payments.tables(tmp_path_factory.mktemp("pay"))["pay"], exact_decimals=True)
    keep = "net = pay.gross * 0.8; total = net.sum(); cells = list(net); kinds = pay.dtypes"
    answer = "final({'total': pay.gross.sum() * 1.2, 'each': pay.groupby('payee')[['gross']].sum()})"
    return Agent(scripted(f"{keep}\n{answer}")).run("?", {"pay": pay})


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("out")


@pytest.fixture(scope="module")
def bench(tmp_path_factory, out):
    """A session with `pay` as decimals."""
    inputs = payments.tables(folder := tmp_path_factory.mktemp("decimals"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            payments, "tables", lambda _: inputs | {"pay": Table(inputs["pay"], exact_decimals=True)}
        )
        with payments.bench(folder, out=out) as decimals:
            assert decimals.run("final(pay.gross.dtype.name)").output == "decimal"
            yield decimals


def test_an_answer_is_a_plain_decimal_or_a_frame_that_still_computes(finished):
    total, each = finished.output.values()
    assert (type(total), total, each.gross[:2].mean()) == (Decimal, Decimal("1233.6"), Decimal("301.05"))
    assert verify(finished.session_id, run=1)


def test_a_callers_frame_of_arrow_decimals_gets_a_true_mean(bench):
    cents = pd.Series([Decimal("0.01"), Decimal("0.02")], dtype=pd.ArrowDtype(pa.decimal128(9, 2)))
    result = bench.run("final(small.gross.mean())", inputs={"small": cents.to_frame("gross")})
    assert result.output == Decimal("0.015")


def test_a_mean_will_do_for_a_float(bench):
    assert bench.run("final(pay.gross.mean())", output=float).output == 1028 / 6


def test_a_restored_session_computes_alike_and_stores_no_name_of_ours(finished):
    folder = SessionFolder.find(finished.session_id).path
    stored = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    encoded = re.compile(rb"gAWV(?:[A-Za-z0-9+/]{4})+")  # A small pickle is kept as base64.
    inline = [base64.b64decode(text) for data in stored for text in encoded.findall(data)]
    assert any(b"decimal column" in data for data in inline)
    assert not any(b"contextfields.decimals" in data for data in (*stored, *inline))
    again = "final([net[:2].mean(), total * 0.5, cells[0] * 0.5, kinds['gross'] == net.dtype])"
    with Agent(scripted(again)).session(resume=finished.session_id) as session:
        assert session.run("?").output == [Decimal("120.52"), Decimal("411.2"), Decimal("40.24"), True]


def test_saved_files_hold_the_same_figures(bench, out):
    names = ["pay.csv", "pay.parquet", "pay.xlsx"]
    saving = "save(pay.assign(gross=pay.gross * 3)[['payee', 'gross']], name)"
    code = f"for name in {[*names, 'pay.md']}: {saving}\nfinal(1)"
    bench.run(code)
    for name, read in zip(names, (pd.read_csv, pd.read_parquet, pd.read_excel), strict=True):
        options = {"engine": "calamine"} if name.endswith("xlsx") else {}
        found = read(out / name, **options).gross
        assert list(map(float, found)) == [301.8, 602.1, 902.4, 1202.7, 150, -75]
    assert "1,202.70" in (out / "pay.md").read_text()


@pytest.mark.parametrize(
    ("slip", "hint"),
    [
        ("import json; json.dumps({'t': pay.gross.sum()})", "default=float"),
        ("np.issubdtype(pay.gross.dtype, np.number)", "is_numeric_dtype"),
        ("np.percentile(pay.gross.to_numpy(), 90)", "to_numpy(float)"),
        ("np.isnan(pay[['gross']].values)", "to_numpy(float)"),
        ("np.log(pay.gross.to_numpy())", "to_numpy(float)"),
        ("pay.groupby('gross').get_group(100.6)", "Decimal('100.6')"),
        ("fees = pd.Series([0.0], dtype='Float64'); fees[0] = pay.gross.sum()", "astype('decimal')"),
        ("fees = pd.Series([0.0]); fees[:] = pay.gross[:1] * 10**15", "astype('decimal')"),
    ],
)
def test_what_decimals_cannot_do_gets_a_hint(bench, slip, hint):
    assert hint in bench.run(slip, "final(1)").steps[-2].error


def test_the_row_checks_see_a_test_for_floats(bench):
    [concern] = payments.concerns(bench.run("final(sum(x for x in pay.gross if isinstance(x, float)))"))
    assert "passed over exact decimals" in concern
