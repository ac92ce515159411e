"""Tools: the user's functions, which run on the host when the kernel calls them."""

from __future__ import annotations

import contextlib
import functools
import inspect
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol, runtime_checkable

from rlm.errors import InputError
from rlm.options.mcp_servers import MCP
from rlm.schema.contracts import Contract, Mismatch, contract_for
from rlm.schema.type_text import type_text
from rlm.support.names import require_usable

IDEMPOTENCY_KEY = "idempotency_key"
"""A parameter of this name on an `effect` tool is filled in by the host, not by the model."""
_SECRET = re.compile(r"_key|apikey|token|secret|passw|auth|credential", re.IGNORECASE)


class AgentSettings(Protocol):
    """The part of an agent's `Settings` that is needed of it as a tool.

    Settings hold tools, and a tool may hold an agent's settings, so this module cannot name that class.
    """

    instructions: str
    tools: tuple[Tool, ...]
    mcp: tuple[MCP, ...]


@runtime_checkable
class AnyAgent(Protocol):
    """An `Agent`, as the layers below it see one: the owner of a `Settings`."""

    _settings: Any


@dataclass(frozen=True)
class Tool:
    function: Callable[..., Any]
    name: str
    description: str
    approval: bool = False
    effect: bool = False
    reconcile: Callable[..., Any] | None = None
    agent: AgentSettings | None = None
    """Set where the tool is another agent; `function` then gives only the signature."""
    server: str | None = None
    """Set where an MCP server has the tool. A session that reopens asks the server for it again."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    @functools.cached_property
    def _declared(self) -> inspect.Signature:
        try:
            return inspect.signature(self.function)
        except ValueError:  # Some built-in functions declare none.
            return inspect.signature(lambda *args, **kwargs: None)

    @property
    def takes_key(self) -> bool:
        return self.effect and IDEMPOTENCY_KEY in self._declared.parameters

    @functools.cached_property
    def _signature(self) -> inspect.Signature:
        """The signature as the model sees it."""
        hidden = IDEMPOTENCY_KEY if self.takes_key else None
        shown = [parameter for parameter in self._declared.parameters.values() if parameter.name != hidden]
        return self._declared.replace(parameters=shown)

    @functools.cached_property
    def _contracts(self) -> dict[str, Contract]:
        return {name: self._contract(p.annotation) for name, p in self._signature.parameters.items()}

    def _contract(self, annotation: Any) -> Contract:
        if isinstance(annotation, str):
            target = inspect.unwrap(getattr(self.function, "func", self.function))
            module = sys.modules.get(getattr(target, "__module__", ""))
            try:
                annotation = eval(annotation, getattr(target, "__globals__", vars(module) if module else {}))
            except (NameError, AttributeError):
                raise InputError(
                    f"The tool {self.name} has the annotation {annotation!r}, which cannot be resolved. "
                    "Define or import that type at the top level of its module."
                ) from None
        return contract_for(None if annotation is inspect.Parameter.empty else annotation)

    @functools.cached_property
    def doc(self) -> str:
        """The tool's signature and description, for the prompt."""
        parameters = [self._parameter_text(parameter) for parameter in self._signature.parameters.values()]
        returns = ""
        with contextlib.suppress(InputError):
            returns = type_text(self._contract(self._signature.return_annotation).schema)
        heading = f"{self.name}({', '.join(parameters)})" + (f" -> {returns}" if returns else "")
        return f"{heading}: {self.description}" if self.description else heading

    def _parameter_text(self, parameter: inspect.Parameter) -> str:
        stars = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")  # type: ignore[call-overload]
        kind = type_text(self._contracts[parameter.name].schema)
        text = f"{stars}{parameter.name}" + (f": {kind}" if kind else "")
        if parameter.default is parameter.empty:
            return text
        # A text default may be a key, named so or bound with functools.partial, and keys stay on the host.
        suspect = hasattr(self.function, "keywords") or _SECRET.search(parameter.name)
        safe = isinstance(parameter.default, int | float | None) or not suspect
        if safe and len(shown := repr(parameter.default)) < 40:
            return f"{text} = {shown}"
        return f"{text} = ..."

    def bind(self, args: Iterable[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """Validates a call's arguments, and returns them by name. Raises `Mismatch`."""
        try:
            given = self._signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise Mismatch(str(error)) from None
        return self.validate(given)

    def validate(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Validates arguments that are given by name, such as those of a stored request."""
        return {
            name: self._check(self._signature.parameters[name], value) for name, value in arguments.items()
        }

    def _check(self, parameter: inspect.Parameter, value: Any) -> Any:
        check = self._contracts[parameter.name].check
        try:
            if parameter.kind is parameter.VAR_POSITIONAL:
                return tuple(check(item).value for item in value)
            if parameter.kind is parameter.VAR_KEYWORD:
                return {key: check(item).value for key, item in value.items()}
            return check(value).value
        except Mismatch as error:
            raise Mismatch(f"{parameter.name}: {error}") from None

    def spread(self, arguments: Mapping[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Turns arguments by name into the `args` and `kwargs` for `function`."""
        bound = inspect.BoundArguments(self._declared, dict(arguments))
        return bound.args, bound.kwargs


@dataclass(frozen=True)
class ToolCall:
    """A call to a tool, with its arguments validated and by name."""

    tool: Tool
    arguments: Mapping[str, Any]


def tool(
    function: Callable[..., Any] | AnyAgent,
    *,
    name: str | None = None,
    description: str | None = None,
    approval: bool = False,
    effect: bool = False,
    reconcile: Callable[..., Any] | None = None,
) -> Tool:
    """Make a tool of a function or an agent. A plain function in `tools=` needs no wrapping.

    With `approval`, a person confirms each call. With `effect`, each call is an external action:
    journalled before it is made, and never repeated by the runtime. `reconcile` finds out after a
    crash whether such an action took place.
    """
    if reconcile is not None and not (effect and callable(reconcile)):
        raise InputError("reconcile= takes a function, and is for a tool with effect=True.")
    if isinstance(function, Tool):
        made = function
    elif isinstance(function, AnyAgent) and not callable(function):
        purpose = function._settings.instructions.partition("\n")[0][:200]
        about = f"Gives a task to another agent. {purpose}".strip()
        made = Tool(_delegate, "ask_agent", about, agent=function._settings)
    elif callable(function):
        inner = getattr(function, "func", function)
        made = Tool(function, getattr(inner, "__name__", type(inner).__name__), inspect.getdoc(inner) or "")
    else:
        raise InputError(f"A tool is a function or an Agent, not {type(function).__name__}.")
    return replace(
        made,
        name=require_usable(name or made.name, "tool"),
        description=made.description if description is None else description,
        approval=approval or made.approval,
        effect=effect or made.effect,
        reconcile=reconcile or made.reconcile,
    )


def _delegate(task: str, inputs: dict[str, Any] | None = None) -> Any:
    raise InputError("A tool made of an Agent runs only inside another agent's run.")
