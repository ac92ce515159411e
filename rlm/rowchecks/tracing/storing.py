"""Traces as plain data, for a snapshot."""

import dataclasses
import itertools
import weakref
from collections.abc import Iterator, Mapping
from typing import Any

from rlm.rowchecks.findings import Finding
from rlm.rowchecks.traces import Concern, Mark, Numbered, Operation, RowLink, Rows, Side, Trace, Used, current
from rlm.rowchecks.tracing.migrations import Record, upgraded

FORMAT = 2
_KINDS: dict[str, type[Any]] = {
    "concern": Concern,
    "link": RowLink,
    "mark": Mark,
    "operation": Operation,
    "rows": Rows,
    "side": Side,
    "trace": Trace,
    "used": Used,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}

_known: weakref.WeakKeyDictionary[Numbered, tuple[Record, list[Numbered]]] = weakref.WeakKeyDictionary()
"""None of them ever changes, so each is made plain once."""


def to_stored(traces: Mapping[str, Trace]) -> dict[str, Any]:
    found: dict[Numbered, Record] = {}
    pending: list[Numbered] = list(traces.values())
    while pending:
        if (part := pending.pop()) not in found:
            if part not in _known:
                record = _NAMES[type(part)], {name: _plain(value) for name, value in vars(part).items()}
                _known[part] = record, list(_referred(list(vars(part).values())))
            found[part], referred = _known[part]
            pending += referred
    records = sorted(found.values(), key=lambda record: record[1]["number"])
    return {
        "format": FORMAT,
        "records": records,
        "variables": {name: part.number for name, part in traces.items()},
    }


def from_stored(stored: Mapping[str, Any]) -> dict[str, Trace]:
    if stored["format"] > FORMAT:
        raise ValueError("The traces were stored by a newer release.")
    made: dict[int, Any] = {}
    for kind, fields in upgraded(stored):
        given = {spec.name for spec in dataclasses.fields(_KINDS[kind]) if spec.init} & fields.keys()
        part = made[fields["number"]] = _KINDS[kind](**{name: _rebuilt(fields[name], made) for name in given})
        vars(part)["number"] = fields["number"]
    current.numbers = itertools.count(max([next(current.numbers), *made]) + 1)
    return {name: made[number] for name, number in stored["variables"].items()}


def _referred(value: object) -> Iterator[Numbered]:
    if isinstance(value, Numbered):
        yield value
    elif isinstance(value, list | tuple | frozenset | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _referred(item)


def _plain(value: Any) -> Any:
    match value:
        case Numbered():
            return {"number": value.number}
        case Finding():
            return {"finding": dict(vars(value))}
        case frozenset():
            return {"facts": sorted(fact.number for fact in value)}
        case dict():
            return {"parts": [(key, _plain(facts)) for key, facts in value.items() if facts]}
        case tuple():
            return tuple(map(_plain, value))
    return value


def _rebuilt(value: Any, made: Mapping[int, Any]) -> Any:
    match value:
        case {"number": number}:
            return made[number]
        case {"finding": fields}:
            return Finding(**fields)
        case {"facts": numbers}:
            return frozenset(made[number] for number in numbers)
        case {"parts": parts}:
            return {key: _rebuilt(facts, made) for key, facts in parts}
        case tuple():
            return tuple(_rebuilt(item, made) for item in value)
    return value
