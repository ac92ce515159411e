"""A JSON schema as the short Python-like text that a model reads best."""

from typing import Any

_SIMPLE = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
_FORMATS = {
    "date": "date",
    "date-time": "datetime",
    "time": "time",
    "duration": "timedelta",
    "binary": "bytes",
}
_BOUNDS = {"minimum": ">=", "maximum": "<=", "exclusiveMinimum": ">", "exclusiveMaximum": "<"}


def type_text(schema: dict[str, Any] | None) -> str:
    return _text(schema, schema.get("$defs", {}), ()) if schema else ""


def _text(schema: Any, definitions: dict[str, Any], inside: tuple[str, ...]) -> str:
    if not isinstance(schema, dict):
        return "any"
    if reference := schema.get("$ref"):
        name = reference.rpartition("/")[2]
        return name if name in inside else _text(definitions.get(name), definitions, (*inside, name))

    def nested(part: Any) -> str:
        return _text(part, definitions, inside)

    match schema:
        case {"python": name}:
            return str(name)
        case {"const": value}:
            return repr(value)
        case {"enum": values}:
            return " | ".join(map(repr, values))
        case {"format": "decimal"}:
            return "number"  # A float or a Decimal will do.
        case {"anyOf": options} | {"oneOf": options}:
            return " | ".join(map(nested, options))
        case {"properties": properties}:
            required = schema.get("required", ())
            fields = (
                f'"{key}": {nested(part)}{_remark(part, key in required)}' for key, part in properties.items()
            )
            return "{" + ", ".join(fields) + "}"
        case {"type": "object"}:
            return f"dict[str, {nested(schema.get('additionalProperties'))}]"
        case {"prefixItems": parts}:
            return f"tuple[{', '.join(map(nested, parts))}]"
        case {"type": "array"}:
            return f"list[{nested(schema.get('items'))}]"
        case {"type": [*kinds]}:
            return " | ".join(nested({**schema, "type": kind}) for kind in kinds)
    name = _FORMATS.get(schema.get("format", ""), _SIMPLE.get(schema.get("type", ""), "any"))
    return " ".join([name, *(f"{sign} {schema[key]}" for key, sign in _BOUNDS.items() if key in schema)])


def _remark(schema: Any, required: bool) -> str:
    description = schema.get("description") if isinstance(schema, dict) else None
    remarks = [remark for remark in (None if required else "optional", description) if remark]
    return f" ({'; '.join(remarks)})" if remarks else ""
