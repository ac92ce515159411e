"""Finds the `rlm_query` calls that commits 4c86770 and 79dac95 recorded.

Those releases knew a call by the bytes of its pickled inputs and by the text of their summary. So neither the
pickles nor the summary that are made here may ever change. The child agent sees neither of them.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from contextfields import ContextField, load, summarize
from contextfields.support import migrations
from contextfields.support.shape import shape
from contextfields.values import portable
from contextfields.values.document import Document
from contextfields.values.table_set import TableSet
from rlm_kernels import pickles
from rlm_kernels.blobs import Namer


def is_earlier(terms: Mapping[str, Any]) -> bool:
    """Whether the result of `_child_terms` was recorded by one of those releases."""
    return "version" not in terms


def earlier_identity(inputs: Mapping[str, Any], terms: Mapping[str, Any], namer: Namer) -> list[object]:
    """The pickles and the summary that stood for these inputs in the call's key."""
    is_first = "rows" not in terms
    values = {name: _plain(value) if is_first else value for name, value in inputs.items()}
    loaded = {name: replace(load(value), units={}) for name, value in values.items()}
    fields = {} if terms["samples"] else dict.fromkeys(loaded, ContextField(samples=False))
    token = migrations.summary_rules.set(migrations.COMMIT_4C86770 if is_first else migrations.COMMIT_79DAC95)
    try:
        summary = summarize(loaded, fields, budget=terms["budget"])
    finally:
        migrations.summary_rules.reset(token)
    pickled = {
        name: {"parcel": pickles.pack(portable.pack(given), namer).parcel, "shape": shape(given.value)}
        for name, given in loaded.items()
    }
    return [pickled, summary]


def _plain(value: Any) -> Any:
    """The value as commit 4c86770 held it, which had no types for a document or for a set of tables."""
    if isinstance(value, Document):
        return str(value)
    return dict(value) if isinstance(value, TableSet) else value
