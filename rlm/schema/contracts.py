"""Checks a value from the kernel against a declared type, converting only where nothing is lost."""

import datetime as dt
import functools
import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal, DefaultContext
from numbers import Integral
from typing import Any

from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema

from contextfields.support.kinds import is_a
from rlm.errors import InputError
from rlm.presentation.amounts import Scale
from rlm.presentation.jsonable import as_json
from rlm.schema.annotations import annotation_for
from rlm.schema.exact_money import ExactMoney
from rlm_kernels.codec import record_fields

_SHOWN_ERRORS = 5
_FLOAT_HOLDS_CENTS = 10**13


class Mismatch(ValueError):
    """The value does not have the declared type. The message is written for the model."""


@dataclass(frozen=True)
class Checked:
    value: Any
    doubts: tuple[str, ...] = ()


class Contract:
    """What an answer must be. This base class takes any value that the codec can carry."""

    schema: dict[str, Any] | None = None

    def check(self, value: Any, scales: Sequence[Scale] = ()) -> Checked:
        """Checks and converts a value. `scales` are those of the amounts that `value` may be made of."""
        return Checked(value, _doubts(value, value))


class SchemaContract(Contract):
    """A contract for a type that this process does not have: a parent kernel's, or that of a script that has
    gone.
    """

    def __init__(self, schema: dict[str, Any]) -> None:
        self.schema = schema

    def check(self, value: Any, scales: Sequence[Scale] = ()) -> Checked:
        import jsonschema
        import referencing

        assert self.schema is not None
        if (name := self.schema.get("python")) and name != type(value).__name__:
            raise Mismatch(f"expected a {name}, got {_kind(value)}")
        # An empty registry: a schema from a kernel must not make the host fetch a URL.
        validator = jsonschema.Draft202012Validator(self.schema, registry=referencing.Registry())
        try:
            checked = self._converter.check(value, scales)
        except Mismatch:  # The schema has the last word, and says what is wrong.
            checked = super().check(value)
        if error := jsonschema.exceptions.best_match(validator.iter_errors(as_json(checked.value))):
            raise Mismatch(f"{_at(error.json_path[1:])}{error.message[-300:]}")
        return checked

    @functools.cached_property
    def _converter(self) -> Contract:
        """Gives the value as the declared type would, but with a dict for each record."""
        assert self.schema is not None
        return contract_for(annotation_for(self.schema, as_key=_key_text))


class TypeContract(Contract):
    def __init__(self, annotation: Any) -> None:
        self._adapter = _adapter(annotation)
        self.schema = self._adapter.json_schema(by_alias=False, schema_generator=_Schemas)

    def check(self, value: Any, scales: Sequence[Scale] = ()) -> Checked:
        money = ExactMoney(self.schema or {}, scales)
        try:
            return self._convert(money.within(_python(value, unframe=False)))
        except Mismatch as first:
            try:  # A frame may stand for a list of records, and a Series for a mapping.
                return self._convert(money.within(_python(value, unframe=True)))
            except Mismatch as second:
                is_list = (self.schema or {}).get("type") == "array"
                raise (second if is_list and _is_frame(value) else first) from None

    def _convert(self, given: Any) -> Checked:
        try:
            checked = self._adapter.validate_python(given, by_alias=True, by_name=True)
        except ValidationError as error:
            if _write_keys_as_text(given, error):
                return self._convert(given)
            raise Mismatch(_explain(error)) from None
        if problems := list(_losses(given, checked)):
            raise Mismatch("; ".join(problems[:_SHOWN_ERRORS]))
        return Checked(checked, _doubts(given, checked))


def contract_for(annotation: Any) -> Contract:
    if isinstance(annotation, Contract):
        return annotation
    if annotation is None or annotation is Any:
        return Contract()
    try:
        if isinstance(annotation, str | int | float | list | dict | tuple):
            raise TypeError("it is a value, not a type")
        return TypeContract(annotation)
    except (PydanticUserError, TypeError, NameError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"{annotation!r} is not a type that pydantic can validate: {reason}") from error


def _adapter(annotation: Any) -> TypeAdapter[Any]:
    try:
        return TypeAdapter(annotation, config=ConfigDict(arbitrary_types_allowed=True))
    except PydanticUserError as error:
        if error.code != "type-adapter-config-unused":
            raise
    return TypeAdapter(annotation)  # A record type brings a config of its own.


class _Schemas(GenerateJsonSchema):
    def is_instance_schema(self, schema: Any) -> dict[str, Any]:
        return {"python": schema["cls"].__name__}

    def decimal_schema(self, schema: Any) -> dict[str, Any]:
        return {**super().decimal_schema(schema), "format": "decimal"}

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> dict[str, Any]:
        return {}


def _is_frame(value: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return bool(pandas and isinstance(value, pandas.DataFrame))


def _python(value: Any, *, unframe: bool) -> Any:
    pandas, numpy = sys.modules.get("pandas"), sys.modules.get("numpy")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    if unframe and pandas and isinstance(value, pandas.Series | pandas.DataFrame):
        value = _unframed(value)
    elif unframe and numpy and isinstance(value, numpy.ndarray):
        value = value.tolist()
    if type(value) is dict:
        return {key: _python(item, unframe=unframe) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_python(item, unframe=unframe) for item in value)
    return value


def _unframed(table: Any) -> Any:
    """A table as plain Python, unless repeated labels would overwrite each other."""
    labelled = any(table.index.names) or table.index.dtype.kind not in "iu"
    if table.ndim == 2 and labelled and not set(table.index.names) <= set(table.columns):
        table = table.reset_index(allow_duplicates=True)  # Such as the keys of a groupby.
    if not table.axes[-1].is_unique:
        return table
    table = table.astype(object).where(table.notna(), None)
    return table.to_dict("records") if table.ndim == 2 else table.to_dict()


def _write_keys_as_text(given: Any, error: ValidationError) -> bool:
    """Turns keys into text, in place, where the type wants `str` keys. Returns whether any key changed."""
    refused = (item["loc"] for item in error.errors() if item["type"] == "string_type")
    places = {place[:-2] for place in refused if place[-1:] == ("[key]",)}
    changed = False
    for mapping in (_at_place(given, place) for place in sorted(places, key=len, reverse=True)):
        if type(mapping) is dict:
            written = {_key_text(key): item for key, item in mapping.items()}
            if len(written) < len(mapping):
                raise Mismatch("some keys become equal when written as text")
            changed |= written.keys() != mapping.keys()
            mapping.clear()
            mapping.update(written)
    return changed


def _at_place(value: Any, place: tuple[int | str, ...]) -> Any:
    """The part of a value at the place that a pydantic error names.

    That place may also name the member of a union, and gives an unusual key by its `repr`.
    """
    for part in place:
        if type(value) is dict:
            value = next((item for key, item in value.items() if part in (key, repr(key))), value)
        elif type(value) in (list, tuple) and isinstance(part, int):
            value = value[part]
    return value


def _key_text(key: object) -> object:
    if key != key:  # NaT passes for a date.
        return key
    if isinstance(key, dt.datetime) and key.tzinfo is None and key == dt.datetime.combine(key, dt.time()):
        return str(key.date())
    is_whole = isinstance(key, Integral) and not isinstance(key, bool)
    return str(key) if is_whole or isinstance(key, dt.date) or is_a(key, "pandas", "Period") else key


def _pairs(given: Any, checked: Any, path: str) -> Iterator[tuple[Any, Any, str]]:
    """Every part of `given`, with what it became."""
    yield given, checked, path
    parts = record_fields(checked)
    parts = checked if parts is None else parts
    if isinstance(given, Mapping) and isinstance(parts, Mapping):
        for key in given:
            if key in parts:
                yield from _pairs(given[key], parts[key], f"{path}.{key}")
    elif isinstance(parts, list | tuple) and hasattr(given, "__len__") and len(given) == len(parts):
        for at, (before, after) in enumerate(zip(given, parts, strict=True)):
            yield from _pairs(before, after, f"{path}[{at}]")


def _losses(given: Any, checked: Any) -> Iterator[str]:
    """Conversions that pydantic allows, but that turn a mistake into a plausible answer."""
    for before, after, where in _pairs(given, checked, ""):
        if _is_frame(before) and isinstance(after, list | tuple | set | frozenset):
            yield f"{_at(where)}expected a list, got a DataFrame. Pick a column and call .tolist()"
        elif type(before).__name__ == "bool" and type(after) in (int, float, Decimal):
            yield f"{_at(where)}expected a number, got {before}"
        elif is_a(before, "numpy", "ndarray") and before.ndim and type(after) in (int, float, bool):
            yield f"{_at(where)}expected one value, got {_kind(before)}"  # Older numpy lets this through.
        elif type(after) is bool and type(before) in (int, float):
            yield f"{_at(where)}expected True or False, got {before}"
        elif isinstance(after, dt.date | dt.time | dt.timedelta) and type(before) in (int, float, Decimal):
            yield f"{_at(where)}expected a {type(after).__name__}, got the number {before}"
        elif (
            type(after) is float
            and type(before) in (int, Decimal)
            and Decimal(repr(after)) != before != after
            and not _is_rounded_quotient(before)
        ):
            yield f"{_at(where)}a float cannot hold {before} exactly. Round it first"
        elif isinstance(before, dict) and isinstance(after, dict) and _merged_keys(before, after):
            yield f"{_at(where)}some keys become equal when converted to the declared type"


def _is_rounded_quotient(number: int | Decimal) -> bool:
    """Whether a decimal has all the digits that Python keeps, as a mean or a share does, and so was never
    exact.
    """
    figure = Decimal(number)
    return len(figure.as_tuple().digits) >= DefaultContext.prec and abs(figure) < _FLOAT_HOLDS_CENTS


def _merged_keys(before: dict[Any, Any], after: dict[Any, Any]) -> bool:
    return len(after) < len(before) and len({str(key) for key in before}) < len(before)


def _doubts(given: Any, checked: Any) -> tuple[str, ...]:
    found: dict[str, str] = {}
    for before, after, where in _pairs(given, checked, ""):
        if isinstance(after, float) and not math.isfinite(after):
            found.setdefault("finite", f"The answer holds a value that is no number ({_at(where)}{after}).")
        fields = record_fields(after) or (after if isinstance(after, dict) else None)
        if isinstance(before, dict) and isinstance(fields, dict) and len(before) > len(fields):
            extra = ", ".join(repr(key) for key in before if key not in fields)[:200]
            found.setdefault("extra", f"The declared type has no place for {extra}, which was left out.")
    return tuple(found.values())


def _explain(error: ValidationError) -> str:
    problems = [
        _at(".".join(map(str, item["loc"])))
        + item["msg"]
        + ("" if item["type"] == "missing" else f", got {_kind(item['input'])}")
        for item in error.errors()[:_SHOWN_ERRORS]
    ]
    more = error.error_count() - len(problems)
    return "; ".join(problems) + (f"; and {more} more" if more else "")


def _kind(value: Any) -> str:
    name = type(value).__name__
    if name in ("Series", "ndarray"):
        advice = " (.item() gives its one value)" if value.size == 1 else ""
        return f"a {name} of length {len(value)}{advice}"
    return repr(value) if isinstance(value, int | float | None) else f"a {name}"


def _at(path: str) -> str:
    return f"{path.lstrip('.')}: " if path else ""
