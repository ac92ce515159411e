"""`describe`, `sql` and `source`, tied to the kernel's variables."""

import sys
from typing import Any

import contextfields
from rlm_kernels.guest import host, reading, service


class _Text(str):
    """Shows as itself when it is a step's last expression."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


def describe(value: object, **options: Any) -> str:
    return _Text(contextfields.describe(value, **options))


def describe_without_samples(value: object, **options: Any) -> str:
    return describe(value, **{**options, "samples": False})


def sql(query: str) -> Any:
    reading.note_query(str(query))
    caller = sys._getframe(2)  # Past the `KernelFunction` that forwards here.
    return contextfields.sql(query, {**service.current().namespace.variables(), **caller.f_locals})


def hand_over(evidence: object, note: str = "") -> None:
    """Leave `evidence` in the kernel for the executor, which is told only its shape."""
    service.current().namespace.values["evidence"] = evidence
    host.call("hand_over", contextfields.describe(evidence, samples=False, budget=1500), str(note))
