"""Corrects DuckDB's quantiles of decimals.

It cuts them to their column's own places, so that its median of 1 and 2 is not 1.5.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

import duckdb

from contextfields.query.connection import identifier

_INTERPOLATING = re.compile(r"\b(?:median|quantile_cont|percentile_cont|mad)\b", re.IGNORECASE)
_AFTER_A_VALUE = (",", "ASC", "DESC", "NULLS", "ORDER BY")


def with_true_quantiles(
    database: duckdb.DuckDBPyConnection, query: str, result: duckdb.DuckDBPyRelation
) -> duckdb.DuckDBPyRelation:
    """A query's result with its quantiles of numbers taken on floats, as DuckDB takes their mean."""
    if not _INTERPOLATING.search(query):
        return result
    if [statement.type for statement in database.extract_statements(query)] != [duckdb.StatementType.SELECT]:
        return result  # It has run already.
    names, mended = result.columns, result
    for end in sorted(_ends_of_values(query), reverse=True):
        with suppress(duckdb.BinderException, duckdb.ParserException):  # It is a date or text.
            mended = database.sql(attempt := f"{query[:end]} + 0::DOUBLE{query[end:]}")
            query = attempt
    return mended.project(", ".join(f"#{at} AS {identifier(name)}" for at, name in enumerate(names, 1)))


def _ends_of_values(query: str) -> Iterator[int]:
    """For each quantile function in a query, the position at which its first argument ends."""
    import sqlglot

    try:
        tokens = sqlglot.tokenize(query, "duckdb")
    except sqlglot.errors.TokenError:
        return
    words = ["" if query[token.start] in "'\"" else token.text.upper() for token in tokens]
    for at, word in enumerate(words):
        if not _INTERPOLATING.fullmatch(word) or words[at + 1 : at + 2] != ["("]:
            continue
        is_ordered = word == "PERCENTILE_CONT" and "ORDER BY" in words[at:]
        start, depth = words.index("ORDER BY", at) + 1 if is_ordered else at + 2, 0
        for place in range(start, len(words)):
            depth += (words[place] in ("(", "[")) - (words[place] in (")", "]"))
            if depth < 0 or (not depth and words[place] in _AFTER_A_VALUE):
                yield tokens[place - 1].end + 1
                break
