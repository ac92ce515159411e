"""Checks of a table's quality, gaps in a numbered series, and a Benford screen."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from rlm.skills import text_of

_PLACEHOLDERS = {
    "",
    "-",
    "--",
    "?",
    "n/a",
    "#n/a",
    "null",
    "none",
    "nan",
    "unknown",
    "tbd",
    "#ref!",
    "#value!",
}
_BANDS = {1: (0.006, 0.012, 0.015), 2: (0.0012, 0.0018, 0.0022)}
_VERDICTS = ("close conformity", "acceptable conformity", "marginal conformity", "nonconformity")
_LEAST_AMOUNTS = {1: 1000, 2: 3000}
_NUMBERED = re.compile(r"(.*?)(\d+)")


def issues(table: pd.DataFrame, key: str | Sequence[str] | None = None) -> pd.DataFrame:
    """Checks a table's quality, and gives one row per finding: `check`, `column`, `rows` and `examples`."""
    found: list[tuple[str, object, pd.Series]] = [("repeated row", None, table.duplicated())]
    if key is not None:
        keys = table[[key] if isinstance(key, str) else list(key)]
        found.append(
            ("repeated key", ", ".join(map(str, keys)), keys.duplicated() & keys.notna().all(axis=1))
        )
    found += [(check, name, rows) for name, column in table.items() for check, rows in _checks(column)]
    masks = ((check, name, rows.to_numpy(dtype=bool, na_value=False)) for check, name, rows in found)
    findings = [(check, name, int(mask.sum()), table.index[mask][:5].tolist()) for check, name, mask in masks]
    return pd.DataFrame(
        [finding for finding in findings if finding[2]], columns=["check", "column", "rows", "examples"]
    )


def _checks(column: pd.Series) -> Iterator[tuple[str, pd.Series]]:
    yield "missing", column.isna()
    kind = pd.api.types.infer_dtype(column)
    if kind in ("datetime64", "datetime", "date"):
        dates = pd.to_datetime(column, utc=True)
        # The zero days of Unix and of spreadsheets stand in for a missing date.
        zero = (dates.dt.year <= 1900) | (dates.dt.normalize() == pd.Timestamp(0, tz="UTC"))
        yield "implausible date", zero | (dates > pd.Timestamp.now("UTC") + pd.DateOffset(years=1))
    elif kind in ("integer", "floating", "decimal", "mixed-integer-float"):
        yield "outlier", _outliers(column.astype(float))
    elif kind != "boolean":
        yield from _text_checks(column.astype(object).map(str, na_action="ignore").astype("str"))


def _text_checks(text: pd.Series) -> Iterator[tuple[str, pd.Series]]:
    folded = text.str.casefold().str.replace(r"\s+", " ", regex=True).str.strip()
    placeholder = folded.isin(_PLACEHOLDERS)
    yield "placeholder", placeholder
    real = text.notna() & ~placeholder
    counts = pd.DataFrame({"folded": folded[real].array, "text": text[real].array}).value_counts()
    yield "variant spelling", real & ~text.isin(counts.reset_index().drop_duplicates("folded")["text"])
    numeric = pd.to_numeric(text, errors="coerce").notna()
    if numeric.sum() >= 0.8 * real.sum():
        yield "text among numbers", real & ~numeric


def _outliers(values: pd.Series) -> pd.Series:
    """Marks the values that are far above the rest, and ten times the median.

    They are judged by magnitude, since honest amounts are skewed.
    """
    size = np.log10(values.abs().where(values != 0))
    low, middle, high = size[np.isfinite(size)].quantile([0.25, 0.5, 0.75])
    return pd.Series(size > max(high + 3 * (high - low), middle + 1))


def gaps(numbers: pd.Series) -> pd.DataFrame:
    """The ranges absent from a series such as 1001, 1002 or INV-007, INV-008."""
    series, skipped = defaultdict(set), 0
    for value in numbers:
        if match := _NUMBERED.fullmatch(text_of(value).strip()):
            series[match[1]].add(int(match[2]))
        else:
            skipped += 1
    if skipped:
        print(f"{skipped:,} values do not end in a number, and were not tested.")
    found = [
        (prefix, before + 1, after - 1, after - before - 1)
        for prefix, present in series.items()
        for before, after in itertools.pairwise(sorted(present))
        if after - before > 1
    ]
    return pd.DataFrame(found, columns=["prefix", "first", "last", "missing"])


def benford(amounts: pd.Series, digits: int = 1) -> dict[str, Any]:
    """Tests the leading digits of amounts against Benford's law.

    The result has `verdict`, `mad`, `tested`, `excluded` and the table `digits`.
    """
    if digits not in _BANDS:
        raise ValueError("digits must be 1 or 2.")
    given = pd.to_numeric(pd.Series(amounts)).astype(float).to_numpy()
    values = given[np.isfinite(given) & (given >= 10)]
    leading = np.arange(10 ** (digits - 1), 10**digits)
    counts = np.bincount(_leading_digits(values, digits), minlength=10**digits)[leading]
    tested = max(len(values), 1)
    expected, observed = np.log10(1 + 1 / leading), counts / tested
    z = (observed - expected) / np.sqrt(expected * (1 - expected) / tested)
    mad, obstacle = float(np.abs(observed - expected).mean()), _obstacle(values, digits)
    flagged = (z > NormalDist().inv_cdf(1 - 0.01 / len(leading))) & (observed >= 1.1 * expected)
    table = {"count": counts, "observed": observed, "expected": expected, "z": z}
    return {
        "verdict": obstacle or _VERDICTS[int(np.searchsorted(_BANDS[digits], mad))],
        "mad": mad if len(values) else None,
        "tested": len(values),
        "excluded": len(given) - len(values),
        "digits": pd.DataFrame(
            {**table, "flagged": flagged & (not obstacle)}, pd.Index(leading, name="digit")
        ),
    }


def _leading_digits(values: Any, digits: int) -> Any:
    """The leading digits of each value, taken from its decimal text.

    A logarithm, or a sum that gave 299.99999999999994, would be off by one.
    """
    return np.array([int(f"{value:.12e}".replace(".", "")[:digits]) for value in values.tolist()], dtype=int)


def _obstacle(values: Any, digits: int) -> str | None:
    if len(values) < _LEAST_AMOUNTS[digits]:
        return f"not applicable: it needs {_LEAST_AMOUNTS[digits]:,} amounts, and there are {len(values):,}"
    low, high = np.quantile(values, [0.01, 0.99])
    return "not applicable: the amounts span less than a factor of 100" if high < 100 * low else None
