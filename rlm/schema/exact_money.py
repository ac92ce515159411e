"""Where a type declares `Decimal`, takes the float noise out of what is given for it."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from rlm.presentation.amounts import Scale, exact

_NUMBER = re.compile(r"-?\d+\.\d+([eE]-?\d+)?")
_LAST_BITS, _NOISE_AFTER_CANCELLING = 256, 1e-9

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
                key: self._at(item, [_of_key(option, key) for option in options])
                for key, item in value.items()
            }
        if type(value) in (list, tuple):
            items = (
                self._at(item, [_of_item(option, at) for option in options]) for at, item in enumerate(value)
            )
            return type(value)(items)
        kinds = {option.get("format") or str(option.get("type")) for option in options}
        if "decimal" not in kinds or ("number" if isinstance(value, float) else "string") in kinds:
            return value
        if not (isinstance(value, float) or (type(value) in (Decimal, str) and _spells_a_float(str(value)))):
            return value
        figure = exact(float(value), self._scales)
        if figure is None or figure == Decimal(str(value)):
            return value
        return figure if isinstance(value, float) or _is_last_bits(float(value), figure) else value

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


def _spells_a_float(text: str) -> bool:
    """Whether it is what `str(x)` or `Decimal(x)` makes of a float that has run out of digits."""
    if not _NUMBER.fullmatch(text) or abs(value := float(text)) >= 1e12:
        return False
    is_noisy = float(f"{value:.15g}") != value
    return Decimal(text) == Decimal(value) or (is_noisy and Decimal(text) == Decimal(repr(value)))


def _is_last_bits(value: float, figure: Decimal) -> bool:
    """Whether a value differs from a round figure only in a float's last bits.

    An exact product may look like a float by chance, but is then not this near to a round figure.
    """
    return abs(value - float(figure)) <= max(_LAST_BITS * math.ulp(value), _NOISE_AFTER_CANCELLING)


def _of_key(schema: Schema, key: object) -> Any:
    return schema.get("properties", {}).get(key, schema.get("additionalProperties"))


def _of_item(schema: Schema, at: int) -> Any:
    fixed = schema.get("prefixItems", ())
    return fixed[at] if at < len(fixed) else schema.get("items")
