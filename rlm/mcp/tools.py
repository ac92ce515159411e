"""An MCP server's tools as `Tool` values, with signatures made from their JSON schemas."""

from __future__ import annotations

import base64
import builtins
import functools
import inspect
import keyword
import logging
import re
import unicodedata
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from rlm.errors import InputError, RLMError
from rlm.options.mcp_servers import MCP
from rlm.options.tools import Tool
from rlm.presentation.jsonable import as_json
from rlm.schema.contracts import Mismatch, SchemaContract
from rlm.schema.type_text import type_text
from rlm.support.names import RESERVED

if TYPE_CHECKING:
    from mcp import types

Call = Callable[[str, dict[str, Any]], Awaitable["types.CallToolResult"]]

_TAKEN = RESERVED | vars(builtins).keys()
"""The names that a server's tool cannot take.

A server's `sum` or `list` must not replace Python's in the kernel.
"""

_log = logging.getLogger("rlm")


class ToolFailed(RLMError):
    """The server answered that the call failed."""


@dataclass(frozen=True)
class ServerTool(Tool):
    schema: Mapping[str, Any] = field(default_factory=dict, compare=False)
    returns: str = ""

    @property
    def takes_key(self) -> bool:
        return False  # A parameter of that name is the server's, with a meaning that we do not know.

    @functools.cached_property
    def _declared(self) -> inspect.Signature:
        make, required = inspect.Parameter, self.schema.get("required", ())
        parameters = [
            make(name, make.POSITIONAL_OR_KEYWORD, default=make.empty if key in required else None)
            for name, key in _parameters(self.schema).items()
        ]
        if self.schema.get("additionalProperties") or "properties" not in self.schema:
            parameters.append(make("_more", make.VAR_KEYWORD))
        return inspect.Signature(parameters)

    def validate(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        plain: dict[str, Any] = as_json(arguments)
        args, kwargs = self.spread(plain)
        try:
            SchemaContract(dict(self.schema)).check(_for_server(self.schema, args, kwargs))
        except Mismatch:
            raise
        except Exception as error:  # A schema of another draft, or with remote parts. The server checks it.
            _log.debug("The schema of %s cannot be checked here: %r", self.name, error)
        return plain

    @functools.cached_property
    def doc(self) -> str:
        properties = self.schema.get("properties", {})
        definitions = self.schema.get("$defs") or self.schema.get("definitions", {})
        parameters, remarks = [], []
        for name, key in _parameters(self.schema).items():
            part = properties[key] if isinstance(properties.get(key), dict) else {}
            default = f" = {part['default']!r}" if "default" in part else " = ..."
            kind = type_text({**part, "$defs": definitions})
            parameters.append(f"{name}: {kind}{'' if key in self.schema.get('required', ()) else default}")
            if part.get("description"):
                remarks.append(f"{name}: {part['description']}")
        heading = f"{self.name}({', '.join(parameters)})" + (f" -> {self.returns}" if self.returns else "")
        about = "\n  ".join(filter(None, (self.description, *remarks)))
        return f"{heading}: {about}" if about else heading


def tools_of(server: MCP, listing: Sequence[types.Tool], call: Call) -> list[Tool]:
    names = [listed.name for listed in listing]
    for chosen in (server.only, server.read_only, server.approval):
        # A misspelt name would leave a tool without its approval.
        if isinstance(chosen, tuple) and (unknown := [name for name in chosen if name not in names]):
            raise InputError(
                f"The MCP server {server._label!r} has no tool {unknown[0]!r}. "
                f"It has: {', '.join(names)[:500]}"
            )
    offered = [listed for listed in listing if server.only is None or listed.name in server.only]
    return [_tool(server, listed, call) for listed in offered]


def _tool(server: MCP, listed: types.Tool, call: Call) -> Tool:
    wrapped = _wraps_one_value(listed.output_schema)

    async def function(*args: Any, **kwargs: Any) -> Any:
        result = await call(listed.name, as_json(_for_server(listed.input_schema, args, kwargs)))
        return _value(result, wrapped=wrapped)

    marked = bool(listed.annotations and listed.annotations.read_only_hint)
    effect = not (marked if server.read_only is None else listed.name in server.read_only)
    name = _identifier(server.prefix + listed.name)
    output = listed.output_schema or {}
    return ServerTool(
        function,
        f"{name}_tool" if name in _TAKEN else name,
        inspect.cleandoc(listed.description or ""),
        approval=_needs_approval(server, listed.name, effect=effect),
        effect=effect,
        server=server._label,
        schema=listed.input_schema,
        returns=type_text(
            {**output["properties"]["result"], "$defs": output.get("$defs", {})} if wrapped else output
        ),
    )


def _needs_approval(server: MCP, name: str, *, effect: bool) -> bool:
    if isinstance(server.approval, tuple):
        return name in server.approval
    return effect if server.approval == "effects" else bool(server.approval)


def _identifier(name: str) -> str:
    name = re.sub(r"\W", "_", unicodedata.normalize("NFKC", name)).lstrip("_")
    if not name.isidentifier():
        return f"x_{name}"
    return f"{name}_" if keyword.iskeyword(name) else name


def _parameters(schema: Mapping[str, Any]) -> dict[str, str]:
    """The server's name for each Python parameter, the required ones first."""
    required = schema.get("required", ())
    keys = dict.fromkeys([*schema.get("properties", {}), *required])
    names: dict[str, str] = {}
    for key in sorted(keys, key=lambda key: key not in required):
        name = _identifier(key)
        while name in names:
            name += "_"
        names[name] = key
    return names


def _for_server(schema: Mapping[str, Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    keys = _parameters(schema)
    given = {**dict(zip(keys, args, strict=False)), **kwargs}
    return {keys.get(name, name): value for name, value in given.items()}


def _wraps_one_value(schema: Mapping[str, Any] | None) -> bool:
    """Whether a result is a plain value in a wrapper.

    Structured results are objects, so servers send any other value as {"result": value}.
    """
    properties = (schema or {}).get("properties", {})
    return list(properties) == ["result"] and isinstance(properties["result"], dict)


def _value(result: types.CallToolResult, *, wrapped: bool) -> Any:
    parts = [_part(block) for block in result.content]
    if result.is_error:
        raise ToolFailed(" ".join(part for part in parts if isinstance(part, str)) or "no reason was given")
    if result.structured_content is not None:
        return result.structured_content.get("result") if wrapped else result.structured_content
    return parts[0] if len(parts) == 1 else parts or None


def _part(block: Any) -> Any:
    match fields := block.model_dump(mode="json", exclude_none=True):
        case {"text": text} | {"resource": {"text": text}}:
            return text
        case {"data": data} | {"resource": {"blob": data}}:
            return base64.b64decode(data)
    return fields
