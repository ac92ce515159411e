"""Puts the row checks to work in the kernel, and turns what they find into fields of a step's report."""

from collections.abc import Container
from typing import Any

from rlm.guest.checking import Check
from rlm.rowchecks import Host, RowWatcher
from rlm.rowchecks.backends.pandas import internals
from rlm.rowchecks.host import Hooks, Role
from rlm.rowchecks.traces import Concern
from rlm.rowchecks.value_reports import Entry, HandedOver
from rlm_kernels.blobs import digest
from rlm_kernels.guest import service, watching
from rlm_kernels.guest.namespace import KernelFunction, Namespace

_ROLES: dict[str, Role] = {"final": "final", "save": "save", "sql": "sql", "source": "source"}


def install() -> None:
    if watching.current is None:
        watching.current = KernelWatcher(service.current().namespace)


class KernelHost(Host):
    hooks = Hooks(watching.SEEN, watching.PLAIN)

    def __init__(self, namespace: Namespace) -> None:
        super().__init__(namespace.values, inputs={})
        self._namespace = namespace

    def input_names(self) -> Container[str]:
        return list(self._namespace.inputs)

    def input(self, name: str) -> Any:
        return self._namespace.inputs[name]

    def role_of(self, function: object) -> Role | None:
        if type(function) is KernelFunction:
            return _ROLES.get(function.__name__, "other")
        return "check" if type(function) is Check else None

    def name_of(self, library: str, function: str) -> str:
        return f"{library.removeprefix('skill_')}.{function}" if library.startswith("skill_") else function


class KernelWatcher(RowWatcher):
    def __init__(self, namespace: Namespace) -> None:
        super().__init__(KernelHost(namespace))

    def end(self) -> dict[str, Any]:
        report = self.finish()
        return {
            "concerns": list(map(str, report.concerns)),
            "findings": list(map(finding_fields, report.concerns)),
            "accounts": list(map(_value_report, report.handed_over)),
            "needs_watching": self.cited_by_trace,
            "missing_internals": internals.missing(),
        }


def _value_report(value: HandedOver) -> dict[str, Any]:
    return {
        "to": value.to,
        "name": value.name,
        "operations": list(map(_row_operation, value.entries)),
        "flows": value.flows,
        "row_citations": {key: vars(citations) for key, citations in value.row_citations.items()},
    }


def _row_operation(entry: Entry) -> dict[str, Any]:
    fields = dict(vars(entry.operation))
    fields["operation"] = fields.pop("name")
    if concern := entry.concern:
        fields |= {"concern": str(concern), "kind": concern.kind, "finding": finding_fields(concern)}
    return fields


def finding_fields(concern: Concern) -> dict[str, Any]:
    names = ("kind", "problem", "figures", "columns", "examples")
    return {name: getattr(concern.finding, name) for name in names} | {
        "digest": digest(concern.without_step.encode())
    }
