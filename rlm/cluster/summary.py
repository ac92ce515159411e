"""A Dask DataFrame in words: from its metadata, and from one pass over a few of its partitions."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import Any

import pandas as pd
from dask.base import compute, get_scheduler
from dask.callbacks import Callback
from dask.delayed import delayed

from contextfields.summary.profile import CATEGORIES, TableProfile, profile_frame
from contextfields.summary.style import Style
from contextfields.summary.tables import table_lines
from contextfields.support.kinds import is_a
from contextfields.support.shape import counted
from rlm.prompts import prompt

PASS_SECONDS = 30.0
PARTITIONS = 8
ROWS = 100_000


def summarise(frame: Any, *, samples: bool = True) -> str:
    frame = frame.to_frame() if frame.ndim == 1 else frame
    style = Style(samples)
    try:
        rows, is_whole = _sample(frame)
        profile = profile_frame(rows, style.most_columns)
        basis = f"All {counted(len(rows), 'row')} were read for these figures."
        if not is_whole:
            # A category's values are all listed, or the model would guess their spelling.
            columns = [
                replace(column, sampled=column.count) if (column.distinct or 0) > CATEGORIES else column
                for column in profile.columns
            ]
            profile = TableProfile(profile.rows, profile.names, columns)
            basis = (
                f"Ranges, nulls and values are from a sample of {counted(len(rows), 'row')}. "
                "There may be others: check with value_counts(dropna=False)."
            )
        lines = [line.text for line in table_lines("", "", profile, style)[1:]]
    except Exception as error:
        is_slow = isinstance(error, TimeoutError)
        cause = f"it took over {PASS_SECONDS:g} s" if is_slow else type(error).__name__
        detail = f" ({str(error)[:200]})" if samples and error.args else ""
        basis = f"No sample could be read: {cause}{detail}."
        lines = [f"- {name!r}: {dtype}" for name, dtype in frame.dtypes.items()]
    size = f"{counted(len(frame.columns), 'column')} in {counted(frame.npartitions, 'partition')}"
    return "\n".join([prompt("dask", size=size), basis, *lines])


def _sample(frame: Any) -> tuple[pd.DataFrame, bool]:
    """Rows spread over partitions that are spread over the frame, and whether they are all of it."""
    count = frame.npartitions
    chosen = sorted({round(n * (count - 1) / (PARTITIONS - 1)) for n in range(PARTITIONS)})
    share = ROWS // len(chosen)

    def thin(part: pd.DataFrame) -> tuple[pd.DataFrame, bool]:  # Nested, so that it travels by value.
        return (part, True) if len(part) <= share else (part.sample(share, random_state=0), False)

    parts = _compute([delayed(thin)(part) for part in frame.partitions[chosen].to_delayed()])
    return pd.concat([rows for rows, _ in parts]), len(chosen) == count and all(whole for _, whole in parts)


def _compute(tasks: list[Any]) -> list[Any]:
    """Computes the tasks within a time limit, since even one partition may need a shuffle of them all."""
    client: Any = getattr(get_scheduler(), "__self__", None)
    if is_a(client, "distributed", "Client"):
        from distributed import wait

        futures = client.compute(tasks)
        try:
            wait(futures, timeout=PASS_SECONDS)
            return list(client.gather(futures))
        finally:
            client.cancel(futures)
    deadline = time.monotonic() + PASS_SECONDS

    def in_time(*_: object) -> None:
        if time.monotonic() > deadline:
            raise TimeoutError

    with Callback(pretask=in_time):
        return list(compute(*tasks))
