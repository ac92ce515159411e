"""Seeded audit samples: their size, their rows, and the error that they imply for the whole table."""

import bisect
import heapq
import itertools
import math
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from rlm.skills import column_of, require_numbers

_SCALE = 10_000  # No currency has more than four decimal places.
_LARGEST_SIZE = 100_000


def attribute_size(*, tolerable_rate: float, expected_rate: float = 0, confidence: float = 0.95) -> int:
    """How many rows a test of a control needs. Rates are fractions: 0.05 is 5%."""
    _check_fraction("tolerable_rate", tolerable_rate)
    _check_plan(tolerable_rate, expected_rate, confidence)
    sizes = np.arange(1, _LARGEST_SIZE + 1)
    allowed = np.ceil(np.round(sizes * expected_rate, 9))  # As floats, 400 * 0.035 is just over 14.
    return _first_size(stats.binom.cdf(allowed, sizes, tolerable_rate) <= 1 - confidence)


def monetary_size(
    *, book_value: float, tolerable: float, expected: float = 0, confidence: float = 0.95
) -> int:
    """The size of a monetary-unit sample. `book_value` is the total of the positive amounts."""
    _check_plan(tolerable, expected, confidence)
    if not tolerable < book_value < math.inf:
        raise ValueError(f"book_value ({book_value}) must be more than the tolerable error ({tolerable}).")
    if tolerable < 1 < book_value / 100:
        raise ValueError(f"tolerable is an amount of money, but {tolerable} looks like a rate.")
    return _first_size(_suffices(_LARGEST_SIZE, book_value, tolerable, expected, confidence))


def random_size(
    ledger: pd.DataFrame,
    *,
    amount: str,
    tolerable: float,
    expected: float = 0,
    by: str | None = None,
    confidence: float = 0.95,
) -> int:
    """The size of a random sample that tests amounts, or of a stratified one if `by` is given."""
    _check_plan(tolerable, expected, confidence)
    strata = _strata(_population(ledger, amount, by))
    rows, exposure = int(strata["rows"].sum()), (strata["rows"] * strata["largest"]).sum()
    enough = _suffices(rows, exposure, tolerable, expected, confidence) if exposure else np.array([True])
    # Each further stratum may need one row more, since its share is rounded up.
    return min(_first_size(enough) + len(strata) - 1, rows) if enough.any() else rows


def random_sample(ledger: pd.DataFrame, *, size: int, seed: int, amount: str | None = None) -> dict[str, Any]:
    """Draws a sample in which every row has the same chance.

    Give `amount` if errors in money are to be projected.
    """
    return _sample_of_rows(ledger, "random", None, size, seed, amount)


def stratified_sample(
    ledger: pd.DataFrame, *, by: str, size: int | Mapping[Any, int], seed: int, amount: str | None = None
) -> dict[str, Any]:
    """A random sample of each value of `by`. `size` is a total, or a size for each value (None for null)."""
    return _sample_of_rows(ledger, "stratified", by, size, seed, amount)


def monetary_sample(ledger: pd.DataFrame, *, amount: str, size: int, seed: int) -> dict[str, Any]:
    """Draws a sample in which a row's chance is in proportion to its amount.

    A row of one interval or more is certain.
    """
    _check_whole("size", size, least=1)
    size, amounts = int(size), _amounts(column_of(ledger, amount))
    if (amounts < 0).sum() > (amounts > 0).sum() or not (amounts > 0).any():
        raise ValueError(f"{amount!r} is mostly negative or has no positive amount. Sample credits negated.")
    order = _shuffled(len(ledger), seed)
    order = order[amounts[order] > 0]
    units = [round(value * _SCALE) for value in amounts[order].tolist()]
    ends = list(itertools.accumulate(units))
    total = ends[-1]
    start = int(np.random.PCG64(seed).jumped().random_raw()) * total >> 64
    hit = {bisect.bisect(ends, (start + step * total) // size) for step in range(size)}
    chosen = sorted(hit, key=lambda at: order[at])
    positions, certain = order[chosen], [units[at] * size >= total for at in chosen]
    interval = total / size / _SCALE
    weights = np.where(certain, 1.0, interval / amounts[positions])
    summary = {
        "method": "monetary-unit",
        "seed": seed,
        "population_rows": len(order),
        "book_value": total / _SCALE,
        "interval": interval,
        "selected_rows": len(chosen),
        "certain_rows": sum(certain),
        **_odd_amounts(amounts),
    }
    left_out = ledger.iloc[np.flatnonzero(~(amounts > 0))]
    if len(left_out):
        print(
            f"Not sampled, and in left_out: {summary['negative_rows']:,} negative rows (total "
            f"{summary['negative_total']:,.2f}), {summary['zero_rows']:,} of zero and "
            f"{summary['rows_without_amount']:,} with no amount. Test them apart."
        )
    design = {"book": amounts[positions], "weight": weights, "certain": certain}
    rows = ledger.iloc[positions]
    return {
        "rows": rows,
        "design": pd.DataFrame(design, rows.index),
        "left_out": left_out,
        "summary": summary,
    }


def deviation_limit(*, size: int, deviations: int, confidence: float = 0.95) -> dict[str, float]:
    """`rate` and `upper_rate` for a random sample of `size` rows, by the exact binomial limit."""
    _check_whole("size", size, least=1)
    _check_whole("deviations", deviations, least=0)
    _check_confidence(confidence)
    if deviations > size:
        raise ValueError(f"A sample of {size} rows cannot have {deviations} deviations.")
    upper = stats.beta.ppf(confidence, deviations + 1, size - deviations) if deviations < size else 1
    return {"rate": deviations / size, "upper_rate": float(upper), "confidence": confidence}


def project(
    sample: Mapping[str, Any], audited: pd.Series | Mapping[Any, float], *, confidence: float = 0.95
) -> dict[str, Any]:
    """The most likely error and its upper limit, from the right amount of each selected row, by label."""
    _check_confidence(confidence)
    design, summary = sample["design"], sample["summary"]
    if "book" not in design:
        raise ValueError("This sample has no amounts. Draw it with amount=, or use deviation_limit.")
    errors = np.round(design["book"].to_numpy() - _audited(audited, design.index), 4)
    projected, certain = errors * design["weight"].to_numpy(), design["certain"].to_numpy()
    over = projected[(errors > 0) & ~certain]
    if summary["population_rows"] == summary["certain_rows"]:
        limit = 0.0
    elif summary["method"] == "monetary-unit":
        limit = _stringer_limit(over, summary["interval"], confidence)
    else:
        found = errors[(errors > 0) & ~certain].sum()
        limit = _gamma_limit(over, found, sample["strata"], confidence)
    notes = []
    if left_out := len(sample["left_out"]):
        notes.append(f"The figures say nothing of the {left_out:,} rows in left_out.")
    if (errors < 0).any():
        notes.append("Understatements were found. The upper limit is for overstatement alone.")
    if beyond := int(((errors > design["book"].abs().to_numpy()) & ~certain).sum()):
        notes.append(f"{beyond:,} errors exceed their row's amount, so the upper limit may be too low.")
    for note in notes:
        print(note)
    return {
        "most_likely_error": _estimate(projected.sum()),
        "overstatement": _estimate(projected[errors > 0].sum()),
        "understatement": _estimate((-projected[errors < 0]).sum()),
        "upper_limit": _estimate(limit + errors[(errors > 0) & certain].sum()),
        "known_error": _money(errors.sum()),
        "rows_in_error": int(np.count_nonzero(errors)),
        "confidence": confidence,
        "notes": notes,
    }


def _stringer_limit(projected: Any, interval: float, confidence: float) -> float:
    """The Stringer bound on the total error.

    Each error, the largest first, is raised by the step from one confidence factor to the next.
    """
    factors = np.asarray(stats.gamma.ppf(confidence, np.arange(1, len(projected) + 2)))
    return float(factors[0] * interval + np.diff(factors) @ np.sort(projected)[::-1])


def _gamma_limit(projected: Any, found: float, strata: pd.DataFrame, confidence: float) -> float:
    """An upper limit on the total error, which allows for one more error, of the worst size.

    A normal limit would be zero where none was found.
    """
    sampled = strata[strata["selected"] < strata["rows"]]
    worst = max([*(sampled["largest"] * sampled["rows"] / sampled["selected"]), *projected])
    if not worst:
        return 0.0
    mean, variance = projected.sum() + worst, (projected**2).sum() + worst**2
    limit = stats.gamma.ppf(confidence, mean**2 / variance, scale=variance / mean)
    all_wrong = found + sampled["unexamined"].sum()
    return float(max(min(limit, all_wrong), projected.sum()))


def _audited(audited: pd.Series | Mapping[Any, float], labels: pd.Index) -> Any:
    if not isinstance(audited, pd.Series | Mapping):
        raise TypeError(
            "audited must be a Series or a dict, from each row's index label to its right amount."
        )
    given = pd.Series(audited)
    if not given.index.equals(labels):
        if not (given.index.is_unique and labels.is_unique):
            raise ValueError("Index labels repeat. Give audited exactly the index of the sample's rows.")
        given = given.reindex(labels)
    values = _amounts(given.rename("audited"))
    if len(absent := labels[np.isnan(values)]):
        raise ValueError(
            f"{len(absent):,} selected rows have no audited amount, such as {absent[:5].tolist()}. "
            "Give the book amount for a row that is right, and 0 for one that has no support."
        )
    return values


def _sample_of_rows(
    ledger: pd.DataFrame,
    method: str,
    by: str | None,
    size: int | Mapping[Any, int],
    seed: int,
    amount: str | None,
) -> dict[str, Any]:
    population = _population(ledger, amount, by)
    strata = _strata(population)
    strata["selected"] = _given_sizes(strata, size) if isinstance(size, Mapping) else _shared(strata, size)
    shuffled = population.iloc[_shuffled(len(population), seed)]
    taken = shuffled.groupby("code").cumcount() < shuffled["code"].map(strata["selected"])
    chosen = shuffled[taken].sort_index()
    weights = chosen["code"].map(strata["rows"] / strata["selected"])
    rows = ledger.iloc[chosen.index]
    design = chosen[["stratum", "book"]].assign(weight=weights, certain=weights == 1).set_axis(rows.index)
    summary = {
        "method": method,
        "seed": seed,
        "population_rows": len(population),
        "selected_rows": len(rows),
        "certain_rows": int(design["certain"].sum()),
    }
    if by is not None:
        summary["rows_without_stratum"] = unplaced = int(population["stratum"].isna().sum())
        if unplaced:
            print(f"{unplaced:,} rows have no {by!r}. They are sampled as a stratum of their own.")
    if amount is None:
        design, strata = design.drop(columns="book"), strata.drop(columns=["book_value", "largest"])
    else:
        unexamined = shuffled["book"].abs().where(~taken, 0)
        strata["unexamined"] = unexamined.groupby(shuffled["code"]).sum()
        summary["book_value"] = _money(math.fsum(population["book"]))
        summary |= _odd_amounts(_amounts(ledger[amount]))
    left_out = ledger.iloc[np.setdiff1d(np.arange(len(ledger)), population.index)]
    if len(left_out):
        print(f"Not sampled, and in left_out: {len(left_out):,} rows with no amount. Test them apart.")
    return {"rows": rows, "design": design, "strata": strata, "left_out": left_out, "summary": summary}


def _population(ledger: pd.DataFrame, amount: str | None, by: str | None) -> pd.DataFrame:
    """The rows that can be drawn, indexed by position. With no `amount`, each counts as 1."""
    book = np.ones(len(ledger)) if amount is None else _amounts(column_of(ledger, amount))
    values = "all" if by is None else column_of(ledger, by).to_numpy(dtype=object)
    rows = pd.DataFrame({"book": book, "stratum": values}).dropna(subset="book")
    if rows.empty:
        raise ValueError("There is nothing to sample: the table is empty, or no row has an amount.")
    return rows.assign(code=pd.factorize(rows["stratum"], use_na_sentinel=False)[0])


def _strata(population: pd.DataFrame) -> pd.DataFrame:
    groups = population.assign(size=population["book"].abs()).groupby("code")
    return groups.agg(
        stratum=("stratum", "first"),
        rows=("book", "size"),
        book_value=("book", "sum"),
        largest=("size", "max"),
    ).rename_axis(None)


def _shared(strata: pd.DataFrame, size: int) -> list[int]:
    """Shares a sample's rows among the strata.

    Each gets one. Every further row goes where a selected row would stand for the most.
    """
    _check_whole("size", size, least=1)
    rows, largest = strata["rows"].tolist(), strata["largest"].tolist()
    if size > sum(rows):
        raise ValueError(f"size is {size:,}, but only {sum(rows):,} rows can be drawn.")
    if size < len(rows):
        raise ValueError(f"size is {size:,}, but each of the {len(rows):,} strata needs a row.")
    sizes = [1] * len(rows)
    queue = sorted((-count * largest[at], at) for at, count in enumerate(rows) if count > 1)
    for _ in range(size - len(rows)):
        _, at = heapq.heappop(queue)
        sizes[at] += 1
        if sizes[at] < rows[at]:
            heapq.heappush(queue, (-rows[at] * largest[at] / sizes[at], at))
    return sizes


def _given_sizes(strata: pd.DataFrame, sizes: Mapping[Any, int]) -> list[int]:
    names = [None if pd.isna(name) else name for name in strata["stratum"]]
    if set(sizes) != set(names):
        raise ValueError(f"size must name exactly the strata {names}, but it names {list(sizes)}.")
    for name, rows in zip(names, strata["rows"], strict=True):
        _check_whole(f"The size for {name!r}", sizes[name], least=1)
        if sizes[name] > rows:
            raise ValueError(f"The size for {name!r} is {sizes[name]:,}, but it has only {rows:,} rows.")
    return [sizes[name] for name in names]


def _shuffled(count: int, seed: int) -> Any:
    """The positions in a seeded random order.

    It comes from the raw stream, which NumPy keeps the same across releases. Its `permutation` may change.
    """
    _check_whole("seed", seed, least=0)
    return np.argsort(np.random.PCG64(seed).random_raw(count), kind="stable")


def _suffices(most: int, book_value: float, tolerable: float, expected: float, confidence: float) -> Any:
    """For each size from 1, whether the limit would be tolerable if the errors were as expected."""
    shares = np.arange(1, most + 1) / float(book_value)
    return stats.gamma.cdf(shares * float(tolerable), 1 + shares * float(expected)) >= confidence


def _first_size(suffices: Any) -> int:
    if not suffices.any():
        raise ValueError(
            f"No sample of up to {len(suffices):,} is enough: the tolerable error is too small, "
            "or too near the expected one. Test every row."
        )
    return int(suffices.argmax()) + 1


def _amounts(column: pd.Series) -> Any:
    require_numbers(column)
    values = pd.to_numeric(column).to_numpy(dtype=float, na_value=np.nan)
    if np.isinf(values).any():
        raise ValueError(f"{column.name!r} holds an infinite amount.")
    return values.round(4)


def _odd_amounts(amounts: Any) -> dict[str, Any]:
    return {
        "negative_rows": int((amounts < 0).sum()),
        "negative_total": _money(math.fsum(amounts[amounts < 0])),
        "zero_rows": int((amounts == 0).sum()),
        "rows_without_amount": int(np.isnan(amounts).sum()),
    }


def _estimate(value: float) -> float:
    return _money(round(value, 2))


def _money(value: float) -> float:
    return round(float(value), 4)


def _check_whole(name: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of {least} or more, not {value!r}.")


def _check_fraction(name: str, value: float) -> None:
    if not 0 < value < 1:
        raise ValueError(f"{name} must be between 0 and 1, as 0.05 is for 5%, not {value!r}.")


def _check_confidence(confidence: float) -> None:
    if not 0.5 <= confidence < 1:
        raise ValueError(f"confidence must be from 0.5 to under 1, as 0.95 is for 95%, not {confidence!r}.")


def _check_plan(tolerable: float, expected: float, confidence: float) -> None:
    _check_confidence(confidence)
    if not 0 <= expected < tolerable:
        raise ValueError(
            f"The expected error ({expected}) must be from 0 to under the tolerable ({tolerable})."
        )
