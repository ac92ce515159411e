"""Every option of an agent, checked once, as one frozen value."""

from __future__ import annotations

import dataclasses
import difflib
import functools
import os
import pkgutil
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from contextfields.options import ContextField
from rlm.cluster.options import accept_cluster, accept_kernel
from rlm.context.policy import ContextPolicy, Preset
from rlm.contracts import Contract, contract_for
from rlm.delivery.filenames import format_of
from rlm.delivery.pending import Pending
from rlm.errors import InputError
from rlm.events import Event
from rlm.limits import Limits
from rlm.models.protocol import ChatModel
from rlm.models.spec import Model, placed
from rlm.tools import Tool, tool
from rlm_kernels.remote.address import JupyterServer
from rlm_kernels.sandbox import Sandbox

if TYPE_CHECKING:
    from rlm.knowledge.servers import MCP
    from rlm.tuning.rehearsal import Pretence

StrPath = str | os.PathLike[str]

IDLE_SECONDS = 3600
"""How long `keep_alive=True` leaves an unused kernel up."""


class RunOptions(TypedDict, total=False):
    """Options that each question of a session may set for itself."""

    distill: bool
    plan_first: bool
    approve_steps: bool
    deliverables: Sequence[str]
    horizon: Literal["short", "long"] | None
    review: bool | None
    accept: Callable[[Any], object] | None


class Options(RunOptions, total=False):
    """Further options of `Agent`, which `run` and `session` also take. See docs/reference.md."""

    redact: Callable[[str], str] | None
    kernel: str | JupyterServer | None
    cluster: str | None
    keep_alive: bool | float
    persist: bool
    context_map: StrPath | None
    playbook: StrPath | None
    mcp: StrPath | MCP | Sequence[StrPath | MCP] | None
    on_request: Callable[[Pending], object] | None
    out: str | Path | None


@dataclass(frozen=True, kw_only=True)
class Settings:
    model: str | Model | ChatModel | None = None
    sub_model: str | Model | ChatModel | None = None
    output: Any = None
    instructions: str = ""
    tools: tuple[Tool, ...] = ()
    context_fields: Mapping[str, ContextField] = field(default_factory=dict)
    auto_upgrade: bool | int = True
    context_policy: ContextPolicy = field(default_factory=ContextPolicy)
    protocol: Literal["guide", "observe", "off"] = "guide"
    limits: Limits = field(default_factory=Limits)
    sandbox: Literal["auto", "required", "off"] | Sandbox = "auto"
    on_event: Callable[[Event], object] | None = None
    redact: Callable[[str], str] | None = None
    distill: bool = False
    keep_alive: bool | float = False
    persist: bool = True
    plan_first: bool = False
    approve_steps: bool = False
    on_request: Callable[[Pending], object] | None = None
    out: str | None = None
    """The folder that gets a copy of each saved file."""
    deliverables: tuple[str, ...] = ()
    horizon: Literal["short", "long"] | None = None
    review: bool | None = None
    accept: Callable[[Any], object] | None = None
    kernel: str | JupyterServer | None = None
    """A `str` names a local kernelspec: a URL has become a `JupyterServer` by now."""
    cluster: str | None = None
    shared_budget: Any = None
    """The `Budget` of the batch that the run belongs to."""
    skills: tuple[str, ...] = ()
    memory: Any = None
    """The path of the embedded store, or the user's own."""
    context_map: str | None = None
    playbook: str | None = None
    mcp: tuple[MCP, ...] = ()
    """Their tools join `tools` when a session opens."""
    rehearse: Pretence | None = None
    """Set by `evaluate` and `optimize`, under which no external action is made."""
    origin: Mapping[str, str] | None = None
    """Where later commands find this agent: `agent` is `module:attribute`, importable from `folder`."""

    def chosen(self, **options: Any) -> Settings:
        """`updated`, with options that come from the user."""
        known = [spec.name for spec in dataclasses.fields(self) if spec.name not in _INTERNAL]
        for name in options.keys() - known:
            near = difflib.get_close_matches(name, known, n=1)
            raise InputError(
                f"There is no option {name!r}." + (f" Did you mean {near[0]!r}?" if near else "")
            )
        return self.updated(**options)

    def updated(self, **options: Any) -> Settings:
        accepted = {name: _accept(name, value) for name, value in options.items()}
        if "model" in accepted:
            accepted["model"] = placed(accepted["model"], self.model)
        if "sub_model" in accepted:
            accepted["sub_model"] = placed(
                accepted["sub_model"], self.sub_model, accepted.get("model", self.model)
            )
        settings = dataclasses.replace(self, **accepted)
        if settings.keep_alive and not settings.persist:
            raise InputError("keep_alive needs a stored session, so it cannot go with persist=False.")
        _ = settings.contract
        return settings

    @functools.cached_property
    def contract(self) -> Contract:
        return contract_for(self.output)

    @property
    def keep_seconds(self) -> float | None:
        return IDLE_SECONDS if self.keep_alive is True else (self.keep_alive or None)


def _accept(name: str, value: Any) -> Any:
    if name in _KNOWLEDGE:
        is_off = value is None or (isinstance(value, list | tuple) and not value)
        return (
            getattr(Settings, name)
            if is_off
            else pkgutil.resolve_name(f"rlm.knowledge.options:{name}")(value)
        )
    if name == "instructions" and isinstance(value, os.PathLike):
        return pkgutil.resolve_name("rlm.tuning.tuned:read_instructions")(value)
    if convert := _CONVERTERS.get(name):
        return convert(value)
    if name in _CHOICES and not any(_is(value, choice) for choice in _CHOICES[name]):
        shown = (choice.__name__ if isinstance(choice, type) else repr(choice) for choice in _CHOICES[name])
        raise InputError(f"{name} must be {' or '.join(shown)}, not {value!r}.")
    if name in _CALLBACKS and not (value is None or callable(value)):
        raise InputError(f"{name} must be a function, not {value!r}.")
    if isinstance(value, int | float) and not value >= 0:
        raise InputError(f"{name} cannot be {value!r}.")
    return value


def _is(value: object, choice: object) -> bool:
    return (
        isinstance(value, choice)
        if isinstance(choice, type)
        else type(value) is type(choice) and value == choice
    )


def _tools(given: Any) -> tuple[Tool, ...]:
    if not isinstance(given, Sequence) or isinstance(given, str):
        raise InputError("tools must be a list of functions.")
    tools = tuple(item if isinstance(item, Tool) else tool(item) for item in given)
    for name, count in Counter(made.name for made in tools).items():
        if count > 1:
            raise InputError(f"Two tools are named {name!r}. Rename one with tool(function, name=).")
    return tools


def _fields(given: Any) -> dict[str, ContextField]:
    if isinstance(given, list | tuple | set):
        given = dict.fromkeys(given, ContextField())
    given = given or {}
    if not isinstance(given, Mapping) or not all(isinstance(item, ContextField) for item in given.values()):
        raise InputError("context_fields must be a list of input names, or map names to ContextField(...).")
    return dict(given)


def _policy(given: Preset | ContextPolicy) -> ContextPolicy:
    return given if isinstance(given, ContextPolicy) else ContextPolicy(given)


def _deliverables(given: Any) -> tuple[str, ...]:
    if not isinstance(given, list | tuple):
        raise InputError('deliverables must be a list of file names, such as ["findings.csv"].')
    for name in given:
        format_of(name)
    return tuple(dict.fromkeys(given))


def _out(given: Any) -> str | None:
    if given is None:
        return None
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"out must be the path of a folder, not {given!r}.")
    folder = Path(given).expanduser().absolute()
    if not (nearest := next(path for path in (folder, *folder.parents) if path.exists())).is_dir():
        raise InputError(f"Files cannot be collected in {folder}, because {nearest} is not a folder.")
    return str(folder)


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "deliverables": _deliverables,
    "out": _out,
    "tools": _tools,
    "kernel": accept_kernel,
    "cluster": accept_cluster,
    "context_fields": _fields,
    "context_policy": _policy,
}
_INTERNAL = ("shared_budget", "rehearse", "origin")
_KNOWLEDGE = ("skills", "memory", "context_map", "playbook", "mcp")
_CALLBACKS = ("on_event", "redact", "on_request", "accept")
_CHOICES: dict[str, tuple[object, ...]] = {
    "instructions": (str,),
    "auto_upgrade": (bool, int),
    "protocol": ("guide", "observe", "off"),
    "limits": (Limits,),
    "sandbox": ("auto", "required", "off", Sandbox),
    "distill": (bool,),
    "keep_alive": (bool, int, float),
    "persist": (bool,),
    "plan_first": (bool,),
    "approve_steps": (bool,),
    "horizon": ("short", "long", None),
    "review": (bool, None),
}
