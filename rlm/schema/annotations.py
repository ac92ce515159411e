"""The Python type that a stored JSON schema stands for, as nearly as plain types can say it."""

import datetime as dt
import functools
import operator
from collections.abc import Callable
from decimal import Decimal
from typing import Annotated, Any, NotRequired

from pydantic import BeforeValidator, ConfigDict, with_config
from typing_extensions import TypedDict

_FORMATS = {
    "decimal": Decimal,
    "date": dt.date,
    "date-time": dt.datetime,
    "time": dt.time,
    "duration": dt.timedelta,
}
_PLAIN = {"integer": int, "number": float, "boolean": bool, "string": str, "null": type(None)}
_DEPTH = 12
"""How deep a schema is followed, since a type may refer to itself."""


def annotation_for(schema: dict[str, Any], as_key: Callable[[object], object]) -> Any:
    """The Python type for a JSON schema.

    A schema does not tell text keys from whole numbers, so both stay. `as_key` converts any other.
    """
    any_key = Annotated[Any, BeforeValidator(lambda key: key if isinstance(key, int) else as_key(key))]

    def of(part: Any, depth: int = 0) -> Any:
        if not isinstance(part, dict) or depth > _DEPTH:
            return Any
        inner = functools.partial(of, depth=depth + 1)
        match part:
            case {"format": str(name)} if name in _FORMATS:
                return _FORMATS[name]
            case {"$ref": str(reference)}:
                return inner(schema.get("$defs", {}).get(reference.rpartition("/")[2]))
            case {"anyOf": [_, *_] as members} | {"oneOf": [_, *_] as members}:
                return functools.reduce(operator.or_, map(inner, members))
            case {"prefixItems": list(items)}:
                return tuple.__class_getitem__(tuple(map(inner, items)))
            case {"type": "array"}:
                return (set if part.get("uniqueItems") else list).__class_getitem__(inner(part.get("items")))
            case {"properties": dict(fields)}:
                optional = {name: NotRequired[inner(field)] for name, field in fields.items()}
                record = TypedDict("Record", optional)  # type: ignore[misc]
                return with_config(ConfigDict(extra="allow"))(record)
            case {"type": "object"}:
                key = inner(part["propertyNames"]) if "propertyNames" in part else any_key
                return dict.__class_getitem__((key, inner(part.get("additionalProperties"))))
        return _PLAIN.get(str(part.get("type")), Any)

    return of(schema)
