"""The values of an agent's options, each checked once."""

from __future__ import annotations

import dataclasses
import difflib
import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NoReturn

from contextfields.options import ContextField
from rlm.errors import InputError
from rlm.models.spec import placed
from rlm.options.context_policy import ContextPolicy
from rlm.options.converters import converted
from rlm.options.declared import OPTIONS
from rlm.options.limits import Limits
from rlm.options.mcp_servers import MCP
from rlm.options.tools import Tool
from rlm.schema.contracts import Contract, contract_for
from rlm_kernels.sandbox import Sandbox

IDLE_SECONDS = 3600
"""How long `keep_alive=True` leaves an unused kernel up."""
_APPROVALS = ("plan_first", "approve_steps")
_INTERNAL = ("given", "insisted", "shared_budget", "rehearse", "origin", "replay", "wanting")


class Settings:
    """The frozen values of an agent's options, with an attribute for each option in `declared`.

    Those that are converted are typed here.
    """

    instructions: str
    tools: tuple[Tool, ...]
    context_fields: Mapping[str, ContextField]
    context_policy: ContextPolicy
    limits: Limits
    deliverables: tuple[str, ...]
    skills: tuple[str, ...]
    mcp: tuple[MCP, ...]
    """Their tools join `tools` when a session opens."""

    given: frozenset[str] = frozenset()
    """The options that the user passed. On resuming they win over the stored ones, even at their default."""
    insisted: tuple[str, ...] = ()
    """Approvals that one call asked of an agent that has them off, and must not lift them on resuming."""
    shared_budget: Any = None
    """The `Budget` of the batch that the run belongs to."""
    rehearse: DryRun | None = None
    """Set by `evaluate` and `optimize`, under which no external action is made."""
    origin: Mapping[str, str] | None = None
    """Where later commands find this agent: `agent` is `module:attribute`, importable from `folder`."""
    replay: Literal["", "alone", "with a model"] = ""
    """Set for a rerun, whose steps are planned. Only sub-calls can go to its model."""
    wanting: tuple[str, ...] = ()
    """Options that are code, which the run that a rerun repeats had and the rerun has not."""

    def __init__(self, **values: Any) -> None:
        """Takes values that are already converted."""
        vars(self).update(_defaults() | values)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("Settings are frozen. Use `updated`.")

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (*OPTIONS, *_INTERNAL)}

    def chosen(self, **options: Any) -> Settings:
        """Like `updated`, but for options that come from the user, whose names it checks and remembers."""
        if unknown := options.keys() - OPTIONS.keys():
            name = min(unknown)
            near = difflib.get_close_matches(name, OPTIONS, n=1)
            hint = f" Did you mean {near[0]!r}?" if near else ""
            raise InputError(f"There is no option {name!r}.{hint}")
        off = (name for name in _APPROVALS if name in self.given and not getattr(self, name))
        return self.updated(
            **options,
            given=self.given | {name for name, value in options.items() if value is not None},
            insisted=(*self.insisted, *(name for name in off if options.get(name))),
        )

    def updated(self, **options: Any) -> Settings:
        new = {
            name: value if name in _INTERNAL else converted(name, value) for name, value in options.items()
        }
        if "model" in new:
            new["model"] = placed(new["model"], self.model)
        for name in new.keys() & {"sub_model", "second_opinion"}:
            new[name] = placed(new[name], getattr(self, name), new.get("model", self.model))
        settings = Settings(**self.values() | new)
        if settings.keep_alive and not settings.persist:
            raise InputError("keep_alive needs a stored session, so it cannot go with persist=False.")
        _ = settings.contract
        return settings

    def for_child(self, **options: Any) -> Settings:
        """The settings of a child agent: the models, tools and limits, and nothing of this task."""
        kept = {name: getattr(self, name) for name, option in OPTIONS.items() if option.inherited}
        return Settings().updated(**kept | options)

    @functools.cached_property
    def contract(self) -> Contract:
        return contract_for(self.output)

    @property
    def keep_seconds(self) -> float | None:
        return IDLE_SECONDS if self.keep_alive is True else (self.keep_alive or None)


@functools.cache
def _defaults() -> dict[str, Any]:
    return {name: converted(name, option.default) for name, option in OPTIONS.items()}


@dataclass(frozen=True)
class DryRun:
    """The tool results and the answer that stand in for the world during `evaluate` and `optimize`.

    A journal cannot store it, so no such run resumes as a real one.
    """

    tool_results: Mapping[str, Any]
    answer: str | Callable[[str], str] | None

    def applied(self, settings: Settings) -> Settings:
        """Makes settings safe to rehearse.

        Nobody is asked for anything, and the kernel loses the network and its writable paths.
        """
        if isinstance(sandbox := settings.sandbox, Sandbox):
            sandbox = dataclasses.replace(
                sandbox, read=(*sandbox.read, *sandbox.write), write=(), network=False
            )
        return settings.updated(
            rehearse=self, sandbox=sandbox, plan_first=False, approve_steps=False, keep_alive=False, out=None
        )
