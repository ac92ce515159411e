"""A column of amounts gives the same figures in everyday pandas, wherever it came from."""

import io
import json
import math
import sqlite3
from contextlib import closing
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from contextfields import Table, load, sql
from rlm import Database
from rlm.databases.reading import Query
from tests import postgres
from tests.support import require, require_module

ROWS = [
    ("Acme", "May", "1", "19.99", "0.175", 3, 0.5),
    ("Acme", "May", "2", "0.10", "0.200", 1, 0.25),
    ("Bolt", "May", "2", "-1250.37", "0.050", 4, 2.0),
    ("Acme", "June", "1", None, "0.175", 1, 1.5),
    ("Bolt", "June", "7", "980.01", "0.200", 5, 0.125),
    ("Cole", "June", "3", "19.99", "0.000", 9, 4.0),
    ("Cole", "May", "12", "0.02", "0.050", 2, 0.75),
    ("Dunn", "May", "5", None, "0.200", 6, 1.25),
]
NAMES = ["vendor", "month", "qty", "price", "rate", "n", "weight"]
COLUMNS = "vendor text, month text, qty {}, price {}, rate {}, n bigint, weight double precision"
DECLARED = COLUMNS.format("decimal(38, 0)", "decimal(38, 2)", "decimal(9, 3)")
VALUES = ", ".join(str(row).replace("None", "NULL") for row in ROWS)


def arrow_table():
    kinds = [pa.string(), pa.string(), pa.decimal128(38, 0), pa.decimal256(50, 2), pa.decimal64(9, 3)]
    columns = [pa.array(column) for column in zip(*ROWS, strict=True)]
    return pa.table([*(c.cast(kind) for c, kind in zip(columns, kinds, strict=False)), *columns[5:]], NAMES)


def csv(folder, **options):
    pd.DataFrame(ROWS, columns=NAMES).to_csv(folder / "lines.csv", index=False)
    return load(Table(folder / "lines.csv", decimal=".", **options)).value


def parquet(folder, **options):
    pq.write_table(arrow_table(), folder / "lines.parquet", row_group_size=3)
    return load(Table(folder / "lines.parquet", **options)).value


def parquet_of_pandas(folder):
    arrow_table().to_pandas().to_parquet(folder / "lines.parquet")
    return load(folder / "lines.parquet").value


def arrow(folder):
    pyarrow.feather.write_feather(arrow_table(), folder / "lines.arrow", chunksize=3)
    return load(folder / "lines.arrow").value


def duckdb_file(folder):
    with duckdb.connect(folder / "books.duckdb") as books:
        books.execute(f"CREATE TABLE lines ({DECLARED}); INSERT INTO lines VALUES {VALUES}")
    return load(folder / "books.duckdb").value.query("SELECT * FROM lines")


def sqlite_file(folder, **options):
    with closing(sqlite3.connect(folder / "books.db")) as books:
        books.executescript(f"CREATE TABLE lines ({DECLARED}); INSERT INTO lines VALUES {VALUES}")
    return load(Table(folder / "books.db", sheet="lines", **options)).value


def live_sqlite(folder):
    require_module("sqlalchemy")
    sqlite_file(folder)
    return Query(Database(f"sqlite:///{folder}/books.db"), "SELECT * FROM lines").run()


def live_postgres(folder):
    require_module("psycopg")
    require(postgres.programs(), "PostgreSQL is not installed")
    with postgres.postgres() as server:
        columns = COLUMNS.format("numeric", "money", "numeric(9, 3)")
        server.execute(f"CREATE TABLE lines ({columns}); INSERT INTO lines VALUES {VALUES}")
        return Query(Database(server.reader), "SELECT * FROM lines").run()


EXACT_SOURCES = {
    "exact_decimals": lambda folder: csv(folder, exact_decimals=True),
    "Parquet": parquet,
    "Parquet saved by pandas": parquet_of_pandas,
    "Arrow": arrow,
    "DuckDB": duckdb_file,
    "SQLite with exact_decimals": lambda folder: sqlite_file(folder, exact_decimals=True),
    "PostgreSQL": live_postgres,
    "a lazy CSV": lambda folder: sql("FROM lines", {"lines": csv(folder, lazy=True)}),
}
SOURCES = EXACT_SOURCES | {"SQLite": sqlite_file, "live SQLite": live_sqlite}

OPERATIONS = """
d.price.sum(), d.price.mean(), d.qty.mean(), d.price.median(), d.price.min(), d.price.max(), d.price.count()
d.price.std(), d.price.var(), d.price.sem(), d.price.skew(), d.price.kurt(), (1 + d.rate).prod()
d.price.sum(skipna=False), d.price.sum(min_count=7), d.price[:0].sum(), d.price[:0].mean(), d.price[:0].max()
d.price.idxmax(), d.price.idxmin(), d.price.argmax(), d.price.nunique(), d.price.any(), d.rate.all()
d.price.describe()
d.describe()
d.describe(include="all").loc["mean"]
d.sum(numeric_only=True), d.mean(numeric_only=True), d.std(numeric_only=True), d.max(numeric_only=True)
d[["price", "rate"]].sum(axis=1), d[["price", "n", "weight"]].mean(axis=1), d[["price", "qty"]].max(axis=1)
d[["price", "rate"]].idxmax(axis=1), d[["price", "rate"]].cumsum(axis=1), d[["price", "rate"]].idxmax()
d.price.agg(["sum", "mean", "std", "count"]), d.agg({"price": "sum", "weight": "mean"})
d.select_dtypes("number").columns, d.corr(numeric_only=True), d.price.corr(d.qty), d.price.cov(d.weight)
d.price.quantile(0.9), d.price.quantile([0, 0.25, 1 / 3, 1]), d.quantile(0.3, numeric_only=True)
[d.price.quantile(0.3, interpolation=way) for way in ("lower", "higher", "nearest", "midpoint")]
d.price.cumsum(), d.price.cumsum(skipna=False), d.price.cummax(), d.price.cummin(), (1 + d.rate).cumprod()
d.price.diff(), d.price.shift(), d.price.shift(fill_value=0), d.qty.pct_change(), d[["price", "n"]].diff()
d.price.rolling(2).sum(), d.price.expanding().mean(), d.price.ewm(span=2).mean()
d.price.nlargest(3), d.price.nsmallest(2), d.nlargest(2, "price"), d.nlargest(3, ["rate", "price"])
d.price.rank(), d.price.rank(method="dense", ascending=False)
d.price.rank(pct=True), d.rank(numeric_only=True)
d.sort_values("price"), d.sort_values(["rate", "price"], ascending=False), d.sort_values("price", key=abs)
d.price.round(1), d.price.round(-1), round(d.price), (d.price * d.rate).round(2), d.round(1), d.price.round(5)
d.price.abs(), -d.price, abs(d.price), d.price.clip(0, 100.5), d.price.clip(upper=d.price.std())
d.price % 10, d.price // 10, d.price % 0.25, d.price // d.qty, 100 % d.qty, divmod(d.price, 7)
d.qty * d.price * d.rate, d.qty * d.price * (1 + d.rate) * d.weight * d.n, d.price**2, d.rate**0.5, 2**d.qty
d.price / d.price.sum(), d.price / d.price.sum() * 100, d.price / 100, d.price / d.qty, 1 / d.qty
d.price / d.rate, d.price / 0, d.price // 0, d.price % 0, d.rate / d.rate
(d.n * d.price.mean()).nlargest(2), d.n > d.rate.sum()
d.n.astype("Int64") * d.price[0], d.n.clip(d.qty.mean())
d[["price"]].assign(ratio=d.price / 0).iloc[0], d[["price"]].assign(ratio=d.price / 0).max()
d.rate.values.sum(), d.rate.values.std(), np.max(d.rate.values), np.mean(d.rate.to_numpy())
d.price + 1, d.price - 0.01, 1.2 * d.price, d.price * (1 / 3), d.price * 1e-9, d.price * np.nan, 5 - d.price
d.price + d.weight, d.weight * d.price, d.n * d.price, d.n.astype("Int64") * d.price, d.weight / 7 - d.price
d.price * np.float64(1.5), np.int64(2) * d.price, d.price * d.n.to_numpy(), d.price * (d.vendor == "Acme")
d.price.add(d.rate, fill_value=0), d.price[:3] + d.price[1:5], d[["price", "rate"]].div(d.qty, axis=0)
d[["price", "rate"]] * 2, d[["price", "rate"]] / d[["price", "rate"]].sum(), d.qty @ d.rate
d.price == 19.99, d.price != 19.99, d.price >= 0.1, d.price > 0
~(d.price > 0), d.price < math.inf, d.price == "x"
d.price > d.weight, d.weight <= d.price, d.n == d.qty, d.price > d.price.mean(), d.price > d.rate / 7
d.price.between(0.1, 19.99), d.price.isin([19.99, 0.1, 3, "x"]), d.qty.isin(d.n), d.n.isin(d.qty)
d[d.price != 0], d.query("price > 0.1 and qty < 7"), d.eval("price * qty"), d.price.isna(), d.dropna()
d.price.sum() * 1.2, d.price.sum() / 1e3, d.price.mean() + 3 * d.price.std(), round(d.price.sum() / 7, 2)
d.price[0] == 19.99, d.price[1] >= 0.1, d.price[2] % 100, d.price[2] // 100, d.price.sum().round(1)
d.weight * d.price.sum(), d.n / d.price.max(), d.n.sum() * d.price[0], d.weight.sum() - d.price[0]
(d.price - d.price.mean()) / d.price.std(), sum(d.rate), max(d.rate)
math.fsum(d.rate), f"{d.price.sum():,.2f}"
d.price.apply(lambda price: price * 1.2 if price > 0 else 0), d.price.map("{:.1f}".format), d.price.map(float)
d.apply(lambda row: row.price * row.qty * 1.1, axis=1)
d[["price", "weight"]].apply(lambda c: c.max() - c.min())
d.rate.map({0.175: "old", 0.2: "new"}), d.qty.map({1: "one"}), d.price.replace(19.99, 20.005)
d.price.fillna(0), d.price.fillna(0.005), d.price.fillna(d.price.mean())
d.price.fillna(d.weight), d.fillna(0)
d.price.ffill(), d.price.bfill(), d.price.interpolate(), d.price.combine_first(d.rate)
d.price.where(d.price > 0), d.price.where(d.price > 0, 0), d.price.mask(d.n > 3, -d.price / 3)
d.weight.where(d.n > 3, d.price), d.price.case_when([(d.n > 3, d.rate)])
assigned(d, d.n > 3, 0.125), assigned(d, 1, None), assigned(d, d.n > 3, d.price * d.rate), assigned(d, 9, 1.5)
d.groupby("vendor").price.agg(["sum", "mean", "median", "min", "max", "std", "first", "last", "count"])
d.groupby("vendor").qty.mean(), d.groupby("vendor").sum(numeric_only=True)
d.groupby("month").price.describe()
d.groupby("vendor").price.sum(min_count=1), d.groupby("vendor").price.sum(skipna=False)
d.groupby("month").price.quantile([0.25, 0.9]), d.groupby("month").price.idxmax()
d.groupby("month").price.any()
d.groupby("vendor").price.transform("sum"), d.price / d.groupby("month").price.transform("mean")
d.groupby("vendor").price.cumsum(), d.groupby("vendor").price.cummax(), d.groupby("month").price.rank()
d.groupby("month").price.diff(), d.groupby("month").price.nlargest(2), d.groupby("month").price.nunique()
d.groupby("month").price.agg(lambda p: p.sum() / 3), d.groupby("month").price.agg(lambda p: (p > 0).sum())
d.groupby("month").price.transform(lambda p: p - p.mean()), d.groupby("month").price.agg(lambda p: p.std())
d.groupby("month").apply(lambda g: (g.price * g.qty).sum() / g.qty.sum())
d.groupby("price").n.sum(), d.groupby(["rate", "month"]).price.sum(), d.groupby("price", dropna=False).size()
d.groupby(d.vendor.where(d.n > 1)).price.sum(), d.groupby(d.vendor.where(d.n > 1)).price.cumsum()
d.set_index(pd.date_range("2025-01-20", periods=8, freq="9D")).price.resample("MS").mean()
d.pivot_table("price", "vendor", "month"), d.pivot_table("price", "vendor", "month", "sum", fill_value=0)
d.pivot_table(["price", "qty"], "vendor", "month", "sum", margins=True)
pd.crosstab(d.vendor, d.month, d.price, aggfunc="sum", normalize="columns")
d.groupby(["vendor", "month"]).price.sum().unstack(), d[["price", "rate"]].stack(), d[["price", "rate"]].T
d.melt("vendor", ["price", "rate", "weight"]), d.set_index("rate").loc[0.2], d.set_index("price").sort_index()
d.merge(d, on="price"), d.merge(d, "left", left_on="qty", right_on="n"), d.merge(d, "outer", ["qty", "rate"])
d.merge(floats, on="price", how="left"), floats.merge(d, on="rate"), d.price - floats.price
d.merge(d.astype({"n": "Int64"}), left_on="n", right_on="qty", how="outer")
d[["qty"]].merge(floats, on="qty")
d.join(floats.groupby("price").n.sum().rename("m"), on="price"), floats.rate.map(d.groupby("rate").n.sum())
d.groupby("rate").n.sum() - floats.groupby("rate").n.sum(), floats.price.isin(d.price[:3])
d.groupby(d.vendor.where(d.n > 1)).price.quantile(0.3), d.groupby("rate").n.sum().to_dict()
pd.concat([d, d]), pd.concat([d.price, d.rate]), pd.concat([d, floats]).price.sum(), pd.concat([d, d[["n"]]])
d.price.value_counts(), d.price.value_counts(dropna=False, normalize=True), d.price.unique(), d.rate.mode()
d.price.duplicated(), d.drop_duplicates("price", keep="last")
d.duplicated(["rate", "qty"]), d.equals(d.copy())
pd.cut(d.price, [-2000, 0, 0.1, 1000], labels=False), pd.cut(d.qty, 3, labels=False)
pd.qcut(d.qty, 2, labels=False)
d.groupby(pd.cut(d.price, [-2000, 0, 1000])).price.sum().tolist(), pd.qcut(d.price, 2).value_counts().tolist()
d.price.astype(float), d.qty.astype(int), d.qty.astype("Int64")
d.price.astype("Float64"), d.rate.astype(bool)
(d.price * 100).round().astype("Int64"), d.price.astype(str)[0]
d.price.astype(object), pd.to_numeric(d.price)
d.price.astype("category").cat.codes, d.convert_dtypes().price, d.price.to_numpy(float), d.price.tolist()
np.sum(d.price), np.mean(d.price), np.abs(d.price), np.round(d.price, 1), np.sign(d.price), np.isnan(d.price)
np.sqrt(d.qty), np.log10(d.price.abs()), np.floor(d.price), np.ceil(d.price), np.maximum(d.price, 0)
np.where(d.price > 0, d.price, -d.price), np.select([d.n > 3], [d.price], 0), np.cumsum(d.rate)
np.isclose(d.price, floats.price), np.allclose(d.rate, floats.rate), np.isclose(d.price.sum(), -230.26)
np.percentile(d.rate, 90), np.nanmedian(d.price), np.std(d.rate), np.average(d.rate, weights=d.qty)
np.histogram(d.rate, 3), np.corrcoef(d.qty, d.rate), np.polyfit(d.qty, d.rate, 1), np.sqrt(d.qty.sum())
d.to_dict("records"), d.groupby("vendor").price.sum().to_dict(), list(d.itertuples()), d.iloc[2], d.to_numpy()
json.loads(d.to_json()), pd.read_csv(io.StringIO(d.to_csv())), pd.read_parquet(io.BytesIO(d.to_parquet()))
pd.DataFrame(d.to_dict("records")).groupby("vendor").sum(numeric_only=True)
pd.DataFrame(list(d.itertuples())).describe(), pd.Series(d.price.tolist()).round(1)
totals(d).sum(numeric_only=True), totals(d).nlargest(1, "total"), totals(d).round(1), totals(d).describe()
by_month(d, lambda g: {"t": g.price.sum(), "m": g.price.mean(), "n": len(g)}).round(1).nlargest(1, "m")
by_month(d, lambda g: {"t": g.price.sum(), "v": g.vendor.max()}).sum(numeric_only=True)
d.groupby("month").apply(lambda g: g.price.sum()).nlargest(1)
pd.Series([d.price.sum(), 1 / 3, None]).round(1)
d.apply(lambda row: row.price * row.qty, axis=1).nlargest(2), d.n.map(lambda n: d.price[0] * n).nlargest(2)
d.apply(lambda row: [row.price, row.vendor], axis=1, result_type="expand").sum(numeric_only=True)
d.vendor.map(d.groupby("vendor").price.sum().to_dict()).round(1), d.T.T.infer_objects().max(numeric_only=True)
d.assign(total=d.price.sum()).sum(numeric_only=True), pd.Series(d.price.sum(), [1, 2]).round(1)
pd.DataFrame({"total": d.price.sum(), "n": [1]}).round(1), pd.DataFrame([[d.price.sum(), 1]]).round(1)
pd.Series([d.price.sum(), np.inf]).round(1), pd.Series([d.price.sum(), 1e-60]).nsmallest(1) * 1e60
d.weight.shift().fillna(d.price.sum()).round(1), d.n.where(d.n > 3, d.price.sum()).round(1)
d[["n", "weight"]].where(d.n > 3, d.price.sum(), axis=0).round(1)
d.n.replace(1, d.price.sum()).round(1), d.weight.shift(fill_value=d.price.sum()).round(1)
d.weight.clip(upper=d.rate.sum()).round(1)
d.select_dtypes(["float64", "int64"]).sum(), d.select_dtypes("float").price, d.select_dtypes(np.floating).rate
d.drop(columns="qty").select_dtypes("number", float), d.drop(columns="qty").select_dtypes(exclude="float64")
assigned(d, d.price > 5, d.price * 0.02, "weight"), assigned(d, 1, d.price.mean(), "weight")
assigned(d, slice(None), d.price, "weight"), assigned(d, [0, 1], d.price[:2].tolist(), "weight")
assigned(d, 1, d.price.sum(), "weight", "at"), assigned(d, 1, d.qty.sum(), "n"), assigned(d, 9, d.qty[0], "n")
assigned(d, d.n > 3, d.price, "new").round(1), assigned(d, 1, d.price.sum(), "new").round(1)
assigned(d, d.n > 3, d[["rate", "price"]].to_numpy()[d.n > 3], ["weight", "price"])
floats.price.isin(d.price.tolist()), floats.price.isin(set(d.price)), floats.price.isin([d.price[0], "x"])
floats.price.isin(iter(d.price)), pd.Index(floats.price).isin(d.price.to_numpy())
floats.price.replace({d.price[0]: 0}), floats.price.map(dict(zip(d.price.dropna(), d.price.dropna())))
np.errstate(all="ignore")(lambda: (d.price.sum() / 0, d.price[0] // 0, 0 / d.rate[5], 1 % d.rate[5]))()
d.price.values.reshape(-1, 1), d.price.values.cumsum(), d.rate.values.var(), d.rate.values.flatten()
d.rate.to_numpy().round(), d.rate.to_numpy().round(1)
f"{d.qty.sum():,d}", range(d.qty[1])
sql("SELECT vendor, sum(price * qty * rate), avg(qty) - 1 FROM d GROUP BY 1 ORDER BY 1", {"d": d})
sql("SELECT median(price), quantile_cont(qty, 0.3), median(vendor), mad(price) FROM d", {"d": d})
sql("SELECT percentile_cont(0.3) WITHIN GROUP (ORDER BY price DESC), median(DISTINCT qty) FROM d", {"d": d})
sql("SELECT median(price) OVER (PARTITION BY month), price / qty FROM d ORDER BY weight", {"d": d})
sql("SELECT sum(price) FROM d", {"d": d[["price"]].assign(mixed=[1, "a"] * 4)})
""".strip().splitlines()


def assigned(frame, rows, value, column="price", by="loc"):
    frame = frame[["price", "n", "weight"]].copy()
    getattr(frame, by)[rows, column] = value
    return frame


def totals(frame):
    return pd.DataFrame([{"v": name, "total": rows.price.sum()} for name, rows in frame.groupby("vendor")])


def by_month(frame, cells):
    return frame.groupby("month").apply(lambda rows: pd.Series(cells(rows)))


def figures(value):
    """Labels and values in order, with each number as a float and each missing value as None."""
    if isinstance(value, pd.DataFrame):
        return [*figures(value.columns), *figures([column for _, column in value.items()])]
    if isinstance(value, pd.Series):
        return [*figures(value.index), *figures(list(value))]
    if isinstance(value, dict):
        return figures(list(value.items()))
    if pd.api.types.is_list_like(value):
        return [figure for item in value for figure in figures(item)]
    return [None if pd.isna(value) else value if isinstance(value, str | pd.Timestamp) else float(value)]


def close_to(wanted):
    return [pytest.approx(f, rel=1e-12) if isinstance(f, float) else f for f in wanted]


@pytest.fixture(scope="module")
def floats(tmp_path_factory):
    return csv(tmp_path_factory.mktemp("floats"))


@pytest.fixture(scope="module")
def lines(request, tmp_path_factory):
    return SOURCES[request.param](tmp_path_factory.mktemp("lines"))


def outcome(operation, frame, floats):
    return figures(
        eval(operation, globals() | {"d": frame, "floats": floats, "json": json, "io": io, "np": np})
    )


@pytest.fixture(scope="module")
def expected(floats):
    assert floats.price.dtype == "float64"
    return {operation: close_to(outcome(operation, floats, floats)) for operation in OPERATIONS}


@pytest.fixture(scope="module")
def outcomes(floats):
    """Gives the figures of every operation on a frame. Frames that are stored alike are worked out once."""
    known = {}

    def outcomes(frame):
        if (key := storage_of(frame)) not in known:
            known[key] = {operation: outcome(operation, frame, floats) for operation in OPERATIONS}
        return known[key]

    return outcomes


def storage_of(frame):
    """A frame's index, its dtypes, and the Arrow type and the values of each chunk of each column."""
    table = pa.Table.from_pandas(frame)
    chunks = [(str(column.type), [chunk.to_pylist() for chunk in column.chunks]) for column in table.columns]
    return repr((frame.index, list(frame.dtypes.items()), chunks))


def each_of(sources):
    """Parametrize a test over these sources. Starting a database server is slow."""
    cases = [pytest.param(name, marks=pytest.mark.slow if name == "PostgreSQL" else ()) for name in sources]
    return pytest.mark.parametrize("lines", cases, indirect=True)


@each_of(SOURCES)
def test_everyday_pandas_gives_the_figures_that_it_gives_on_a_csv_file(lines, outcomes, expected):
    for operation, found in outcomes(lines).items():
        assert found == expected[operation], operation


@each_of(EXACT_SOURCES)
def test_cells_and_totals_are_exact_decimals(lines):
    net = (lines.qty * lines.price * (1 - lines.rate)).sum()
    found = [lines.price[0], lines.price.sum(), net, (lines.price * Decimal("1.1")).cumsum()[1]]
    assert all(isinstance(figure, Decimal) for figure in found)
    assert found == [Decimal("19.99"), Decimal("-230.26"), Decimal("3189.20275"), Decimal("22.099")]
    assert (lines.price == Decimal("19.99")).sum() == 2
    assert math.isnan(lines.price[3])
