"""`describe`, `sql` and `source`, tied to the kernel's variables."""

import linecache
import sys
from typing import Any

import contextfields
from contextfields.notes import without_values
from contextfields.provenance import row_sources
from contextfields.support.kinds import is_a, is_frame
from rlm.support.cell_values import marked, words_in
from rlm_kernels.guest import host, reading, service


class _Text(str):
    """Text that shows as itself, without quotes, when it is a step's last expression."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


def describe(value: object, **options: Any) -> str:
    return _Text(contextfields.describe(value, **options))


def describe_without_samples(value: object, **options: Any) -> str:
    """Describes a value with no cell values.

    The labels of a derived table or dict may be cell values, as a pivot's are. Those are left out too.
    """
    text, namespace = describe(value, **{**options, "samples": False}), service.current().namespace
    is_input = any(namespace.values.get(name) is value for name in namespace.inputs)
    is_nested = isinstance(value, dict | list | tuple) and not is_input
    if not (is_nested or is_a(value, "pandas", "DataFrame", "Series")):
        return text
    tables = [*row_sources.copies(), *(namespace.inputs[name] for name in namespace.inputs)]
    columns = [str(column) for table in tables if is_frame(table) for column in table.columns]
    steps = [label for label in list(linecache.cache) if label.startswith("<step")]
    code = [line for label in steps for line in linecache.getlines(label)]
    return _Text(without_values(marked(text, words_in(" ".join([*columns, *code])))))


def sql(query: str) -> Any:
    reading.note_query(str(query))
    caller = sys._getframe(2)  # Past the `KernelFunction` that forwards here.
    return contextfields.sql(query, {**service.current().namespace.variables(), **caller.f_locals})


def hand_over(evidence: object, note: str = "") -> None:
    """Leave `evidence` in the kernel for the executor, which is told only its shape."""
    service.current().namespace.values["evidence"] = evidence
    host.call("hand_over", contextfields.describe(evidence, samples=False, budget=1500), str(note))
