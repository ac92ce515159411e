"""Reads the tables back out of a file that a run saved."""

from __future__ import annotations

import contextlib
from decimal import Decimal
from typing import Any

import pandas as pd

from rlm.views.artifacts import Artifact, digest

_NUMBER = r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e-?\d+)?"
_DATE = r"\d{4}-\d\d-\d\d(?: \d\d:\d\d:\d\d)?"


def tables_in(file: Artifact) -> dict[str, pd.DataFrame]:
    """The tables in a saved file, by sheet.

    There are none in a page, a picture or a workbook that the step laid out itself.
    """
    kind = file.path.suffix.lower()
    if file.rows is None or kind not in (".csv", ".parquet", ".xlsx"):
        return {}
    if digest(file.path) != file.sha256:
        raise ValueError("it has changed since it was saved")
    if kind == ".xlsx":
        return pd.read_excel(
            file.path, None, engine="calamine", dtype=object, keep_default_na=False, na_values=[""]
        )
    if kind == ".parquet":
        return {"": pd.read_parquet(file.path)}
    texts = pd.read_csv(file.path, dtype=str, keep_default_na=False, na_values=[""], skip_blank_lines=False)
    return {"": pd.DataFrame({name: _typed(column) for name, column in texts.items()})}


def _typed(texts: pd.Series[Any]) -> pd.Series[Any]:
    """A column of CSV text as numbers or dates, if it holds those.

    Only what `save` itself writes for a number or a date is one, so `00417` stays text.
    """
    given = texts.dropna()
    if given.str.fullmatch(_NUMBER).all():
        return pd.Series([_number(text) if isinstance(text, str) else None for text in texts], dtype=object)
    with contextlib.suppress(ValueError):
        if given.str.fullmatch(_DATE).all():
            return pd.to_datetime(texts, format="ISO8601")
    return texts


def _number(text: str) -> int | float | Decimal:
    if text.lstrip("-").isdecimal():
        return int(text)
    return float(text) if repr(float(text)) == text else Decimal(text)
