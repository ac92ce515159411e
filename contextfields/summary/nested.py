"""Lists, dicts and records as the paths of their fields, with types taken from every record."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from contextfields.summary.outline import Line, Rank
from contextfields.summary.style import Style
from contextfields.support.safe_repr import SCALARS, SEQUENCES, fields_of, literal
from contextfields.support.shape import shape

# Past these, the rest is sampled or left out, and the summary says so.
_MOST_VALUES = 10_000_000
_SAMPLE = 2_000
_MOST_PATHS = 500
_DEEPEST = 12
_RECORD_KEYS = 50
_CATEGORIES = 8


@dataclass(frozen=True)
class _Field:
    path: str
    values: list[Any]
    absent: int = 0
    depth: int = 0
    sampled: bool = False


def nested_lines(name: str, value: object, style: Style) -> list[Line]:
    lines = [Line(f"{name}: {shape(value)}", elastic=True)]
    waiting, allowance = deque([_Field(name, [value])]), _MOST_VALUES
    found: list[tuple[tuple[int, ...], Line]] = []
    places: dict[str, tuple[int, ...]] = {name: (0,)}
    while waiting and len(found) < _MOST_PATHS:
        field = waiting.popleft()
        if field.depth:
            found.append((places[field.path], _line(field, style)))
        for number, child in enumerate(_children(field, max(allowance, _SAMPLE), style)):
            allowance -= len(child.values)
            places.setdefault(child.path, (*places[field.path], number))
            waiting.append(child)
    lines += [line for _, line in sorted(found, key=lambda pair: pair[0])]
    if waiting:
        lines.append(Line(f"At least {len(waiting):,} more fields are not listed.", Rank.WARNING))
    return lines


def _children(field: _Field, most: int, style: Style) -> Iterator[_Field]:
    kinds = set(map(type, field.values)) - SCALARS
    if not kinds or field.depth >= _DEEPEST:
        return
    records, mappings, sequences = [], [], []
    for value in field.values:
        if issubclass(type(value), dict):
            mappings.append(value)
        elif (fields := fields_of(value)) is not None:
            records.append(fields)
        elif type(value) in SEQUENCES:
            sequences.append(value)
    if mappings and _keys_are_data(mappings, style):
        yield _gathered(field, "[key]", [dict.values(mapping) for mapping in mappings], most)
    else:
        yield from _by_key(field, mappings, "[{}]")
    yield from _by_key(field, records, ".{}")
    if any(sequences):
        yield _gathered(field, "[i]", sequences, most)


def _keys_are_data(mappings: list[dict[Any, Any]], style: Style) -> bool:
    """Whether a dict's keys name things and not fields, as in {"Acme": 120.5, ...}."""
    keys = Counter(islice(chain.from_iterable(mappings), 100_000))
    are_shared = keys.total() > len(keys) * 1.5
    if len(keys) > (_MOST_PATHS if are_shared else _RECORD_KEYS) or not all(type(k) is str for k in keys):
        return True
    if style.samples or are_shared:
        return False
    kinds = {type(value) for mapping in mappings[:1000] for value in dict.values(mapping)}
    return len(keys) > 1 and len({float if kind is int else kind for kind in kinds}) == 1


def _by_key(field: _Field, records: list[dict[Any, Any]], step: str) -> Iterator[_Field]:
    columns: dict[Any, list[Any]] = defaultdict(list)
    for record in records:
        for key, value in dict.items(record):
            columns[key].append(value)
    for key, values in columns.items():
        path = field.path + step.format(literal(key, 60) if step.startswith("[") else key)
        yield _Field(path, values, len(records) - len(values), field.depth + 1, field.sampled)


def _gathered(field: _Field, step: str, groups: list[Any], most: int) -> _Field:
    values = list(islice(chain.from_iterable(groups), most // 2 + 1))
    return _Field(field.path + step, values, 0, field.depth + 1, field.sampled or len(values) > most // 2)


def _line(field: _Field, style: Style) -> Line:
    kinds = Counter(map(type, field.values))
    names = {kind: "None" if kind is type(None) else kind.__name__ for kind in kinds}
    types = " or ".join(names[k] + (f" ({n:,})" if len(kinds) > 1 else "") for k, n in kinds.most_common(6))
    brief = f"- {field.path}: {types}"
    facts = [f"absent in {field.absent:,}"] if field.absent else []
    if len(field.values) == 1 and ", " in (size := shape(field.values[0])) and kinds.keys() != {str}:
        facts.append(size.partition(", ")[2])
    if style.samples:
        facts += _values(field.values, kinds)
    if field.sampled:
        facts.append(f"in a sample of the first {len(field.values):,}")
    if field.depth >= _DEEPEST and kinds.keys() - SCALARS:
        facts.append("nested deeper")
    return Line(", ".join([brief, *facts]), Rank.NAME, brief, "field", field.depth)


def _values(values: list[Any], kinds: Counter[type]) -> list[str]:
    facts = []
    has_numbers = int in kinds or float in kinds
    if has_numbers and (numbers := [v for v in values if type(v) in (int, float) and v == v]):
        low, high = literal(min(numbers), 30), literal(max(numbers), 30)
        facts.append(low if low == high else f"{low} to {high}")
    if str in kinds:
        counts = Counter(value for value in values if type(value) is str)
        few = len(counts) <= _CATEGORIES
        shown = ", ".join(literal(value, 50) for value, _ in counts.most_common(_CATEGORIES if few else 2))
        facts.append(shown if few else f"{len(counts):,} distinct, e.g. {shown}")
    return facts
