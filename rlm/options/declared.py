"""Every option of an agent, declared once.

The constructor and its help, the command's flags, storing, resuming and child agents all read this. A value
is checked against its type here, unless `converters` has a function for it. `rlm --help` imports this module,
so heavy types are quoted.
"""

import os
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict

from rlm.options.context_policy import ContextPolicy, Preset
from rlm.options.limits import Limits
from rlm_kernels.sandbox import Sandbox

if TYPE_CHECKING:
    from contextfields.options import ContextField
    from rlm.events import Event
    from rlm.models.protocol import ChatModel
    from rlm.models.spec import Model
    from rlm.options.mcp_servers import MCP
    from rlm.options.tools import AnyAgent
    from rlm.views.pending import Pending
    from rlm_kernels.remote.address import JupyterServer

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Option:
    default: Any
    about: str
    """The option's description in `help(Agent)` and `rlm run --help`."""
    _: KW_ONLY
    flag: str | None = None
    """The heading under which `rlm run` has a flag for it. The option's type gives the flag its form."""
    metavar: str | None = None
    inherited: bool = False
    """A child agent has its parent's."""
    stored: bool = True
    """A session keeps it for resuming. Of a function, only the fact that there was one is kept."""
    type: Any = None
    """Filled in from the annotation."""

    @property
    def alternatives(self) -> list[Any]:
        """The classes and the literal values that its type allows."""
        is_union = typing.get_origin(self.type) in (typing.Union, types.UnionType)
        found: list[Any] = []
        for member in typing.get_args(self.type) if is_union else [self.type]:
            if (origin := typing.get_origin(member)) is Literal:
                found += typing.get_args(member)
            else:
                found.append(None if member is types.NoneType else origin or member)
        return found


class RunOptions(TypedDict, total=False):
    """Options that each question of a session may set for itself."""

    distill: Annotated[bool, Option(False, "narrow the inputs first, without tools", flag="session")]
    plan_first: Annotated[bool, Option(False, "run nothing until you confirm a plan", flag="delivery")]
    approve_steps: Annotated[bool, Option(False, "run no cell until you approve it", flag="delivery")]
    deliverables: Annotated[Sequence[str], Option((), "names of files that must be saved with the answer")]
    horizon: Annotated[
        Literal["short", "long"] | None,
        Option(None, "long asks for a plan first, and has the answer reviewed", flag="long tasks"),
    ]
    review: Annotated[
        bool | None, Option(None, "have the answer reviewed; default: for long tasks", flag="long tasks")
    ]
    accept: Annotated[
        Callable[[Any], object] | None,
        Option(None, "gets the answer; returns True or None to accept it, or else what is missing"),
    ]


class Options(RunOptions, total=False):
    """Options of `Agent`, which `run` and `session` also take."""

    sub_model: Annotated[
        "str | Model | ChatModel | None",
        Option(None, "answers sub-calls and writes checkpoints; default: the model", inherited=True),
    ]
    instructions: Annotated[
        StrPath, Option("", "added to the system prompt", flag="session", metavar="TEXT", inherited=True)
    ]
    tools: Annotated[
        "Sequence[Callable[..., Any] | AnyAgent]",
        Option((), "functions and agents that the model's code can call; see `tool`", inherited=True),
    ]
    context_fields: Annotated[
        "Mapping[str, ContextField] | Sequence[str] | None",
        Option(None, "inputs that are only ever summarised, and how"),
    ]
    auto_upgrade: Annotated[
        bool | int, Option(True, "summarise large inputs; a number is the size, in characters, that is large")
    ]
    context_policy: Annotated[
        Preset | ContextPolicy,
        Option("checkpointed", "when old steps leave the prompt", flag="session", inherited=True),
    ]
    protocol: Annotated[
        Literal["guide", "observe", "off"],
        Option("guide", "plans, checks and reviews; observe only records", flag="long tasks", inherited=True),
    ]
    row_checks: Annotated[
        bool,
        Option(True, "watch what steps do to rows, and warn of mistakes", flag="checking", inherited=True),
    ]
    second_opinion: Annotated[
        "bool | str | Model | ChatModel",
        Option(
            False, "have it solved again, blind, by this or another model", flag="checking", metavar="MODEL"
        ),
    ]
    sandbox: Annotated[
        Literal["auto", "required", "off"] | Sandbox,
        Option(
            "auto",
            "with off, the model's code runs with all of your own access",
            flag="session",
            inherited=True,
        ),
    ]
    keep_alive: Annotated[
        bool | float, Option(False, "leave the kernel up afterwards, for `rlm attach`", flag="session")
    ]
    persist: Annotated[bool, Option(True, "store the session, to resume, show or export", flag="session")]
    out: Annotated[StrPath | None, Option(None, "a folder that gets a copy of each saved file")]
    on_event: Annotated[
        Callable[["Event"], object] | None, Option(None, "gets each event as it happens", stored=False)
    ]
    on_request: Annotated[
        Callable[["Pending"], object] | None,
        Option(None, "decides a request at once: True, False, an answer, or None for later", stored=False),
    ]
    redact: Annotated[
        Callable[[str], str] | None, Option(None, "rewrites all text before a model sees it", inherited=True)
    ]
    context_map: Annotated[
        StrPath | None,
        Option(None, "keep notes on this data for later runs, in YAML", flag="knowledge", metavar="FILE"),
    ]
    playbook: Annotated[
        StrPath | None,
        Option(None, "keep rules drawn from failures, in YAML", flag="knowledge", metavar="FILE"),
    ]
    memory: Annotated[
        object, Option(None, "facts to recall and remember", flag="knowledge", metavar="FILE", inherited=True)
    ]
    skills: Annotated[
        StrPath | Sequence[StrPath] | None,
        Option(None, "folders of SKILL.md skills, or `builtin`", inherited=True),
    ]
    mcp: Annotated[
        "StrPath | MCP | Sequence[StrPath | MCP] | None",
        Option(None, "MCP servers, each a command, a URL or an mcpServers .json file"),
    ]
    kernel: Annotated[
        "str | JupyterServer | None",
        Option(
            None,
            "a Jupyter Server (token: RLM_KERNEL_TOKEN), or a kernelspec",
            flag="beyond this machine",
            metavar="URL|NAME",
            inherited=True,
        ),
    ]
    cluster: Annotated[
        str | None,
        Option(
            None,
            "a Dask scheduler for large tables; its workers have no sandbox",
            flag="beyond this machine",
            metavar="ADDRESS",
            inherited=True,
        ),
    ]


class _Parameters(TypedDict, total=False):
    """Options that `Agent`'s methods name in their signatures."""

    model: Annotated[
        "str | Model | ChatModel | None",
        Option(None, "a litellm name, `local` or a `Model`; default: RLM_MODEL, else local", inherited=True),
    ]
    output: Annotated[Any, Option(None, "the answer's type: any that pydantic validates", stored=False)]
    limits: Annotated[Limits | None, Option(None, "what one run may spend", inherited=True)]


OPTIONS: dict[str, Option] = {
    name: replace(declared.__metadata__[0], type=declared.__origin__)
    for name, declared in (_Parameters.__annotations__ | Options.__annotations__).items()
}
