"""Where a type declares `Decimal`, takes the float noise out of what is given for it."""

import json
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from rlm.support.amounts import Scale, exact

_NOISY = re.compile(r"-?[\d.]{15,}([eE]-?\d+)?")
"""So many digits are those of a float, even in a `Decimal` or in text."""

Schema = dict[str, Any]


class ExactMoney:
    def __init__(self, schema: Schema, scales: Sequence[Scale]) -> None:
        self._schema, self._scales = schema, scales

    def within(self, value: Any) -> Any:
        declared = '"format": "decimal"' in json.dumps(self._schema, default=str)
        return self._at(value, [self._schema]) if declared else value

    def _at(self, value: Any, schemas: list[Any]) -> Any:
        options = [option for schema in schemas for option in self._options(schema)]
        if type(value) is dict:
            return {
                key: self._at(item, [_of_key(one, key) for one in options]) for key, item in value.items()
            }
        if type(value) in (list, tuple):
            items = (self._at(item, [_of_item(one, at) for one in options]) for at, item in enumerate(value))
            return type(value)(items)
        kinds = {option.get("format") or str(option.get("type")) for option in options}
        if "decimal" not in kinds or ("number" if isinstance(value, float) else "string") in kinds:
            return value
        if not (isinstance(value, float) or (type(value) in (Decimal, str) and _is_noisy(str(value)))):
            return value
        figure = exact(float(value), self._scales)
        return value if figure is None or figure == Decimal(str(value)) else figure

    def _options(self, schema: Any) -> Iterator[Schema]:
        if not isinstance(schema, dict):
            return
        members = [] if schema.get("format") == "decimal" else schema.get("anyOf") or schema.get("oneOf")
        if "$ref" in schema:
            members = [self._schema.get("$defs", {}).get(schema["$ref"].rpartition("/")[2])]
        for member in members or ():
            yield from self._options(member)
        if not members:
            yield schema


def _is_noisy(text: str) -> bool:
    """One that a float cannot come near, such as an 18-digit amount, was never a float."""
    return bool(_NOISY.fullmatch(text)) and text.count(".") == 1 and abs(float(text)) < 1e12


def _of_key(schema: Schema, key: object) -> Any:
    return schema.get("properties", {}).get(key, schema.get("additionalProperties"))


def _of_item(schema: Schema, at: int) -> Any:
    fixed = schema.get("prefixItems", ())
    return fixed[at] if at < len(fixed) else schema.get("items")
