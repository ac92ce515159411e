"""The flags that make an agent, shared by every command that drives a run."""

from __future__ import annotations

import argparse
import dataclasses
import pkgutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlm.cli import model_flags, option_flags
from rlm.cli.parser import Parser
from rlm.errors import InputError
from rlm.options.declared import OPTIONS

if TYPE_CHECKING:
    from rlm.options.settings import Settings
    from rlm.store.journal import Events

_LIMITS: dict[str, tuple[type, str]] = {
    "steps": (int, "stop after this many steps (default: 30)"),
    "step_seconds": (float, "interrupt a step after this many seconds (default: 300)"),
    "seconds": (float, "stop after this many seconds"),
    "tokens": (int, "stop after this many tokens, in and out"),
    "dollars": (float, "stop after spending this many dollars"),
    "sub_calls": (int, "allow this many model calls from steps (default: 10000)"),
    "memory_mb": (float, "allow the kernel this many megabytes of memory"),
}


def add(parser: Parser) -> None:
    """Adds the flags that also apply to a stored session: its models, its agent and its limits."""
    model_flags.add(parser)
    flag = parser.flags_under("tools")
    flag("--agent", metavar="MODULE:NAME", help="use this Agent, with its tools, output type and options")
    flag = parser.flags_under("limits")
    for name, (kind, about) in _LIMITS.items():
        flag(f"--{name.replace('_', '-')}", type=kind, metavar="N", help=about)


def settings_for_new_session(args: argparse.Namespace) -> Settings:
    settings = load_agent(args.agent)
    return option_flags.applied(args, settings.updated(**model_and_limits(args, settings)))


def settings_for_stored_session(args: argparse.Namespace, session_id: str) -> tuple[Settings, dict[str, Any]]:
    """The session's agent, and the options that the flags replace. Both are for `opening.resume`."""
    from rlm.sessions.opening import settings_of

    journal, agent = _stored_session(args, session_id)
    return agent, model_and_limits(args, settings_of(journal, agent, for_run=True))


def settings_for_further_question(
    args: argparse.Namespace, session_id: str
) -> tuple[Settings, dict[str, Any]]:
    from rlm.sessions.opening import settings_of

    journal, agent = _stored_session(args, session_id)
    stored = settings_of(journal, agent, for_run=False)
    flagged = option_flags.applied(args, stored)
    changed = {name: value for name in OPTIONS if (value := getattr(flagged, name)) != getattr(stored, name)}
    if settings_of(journal, agent, for_run=True).approve_steps:
        changed["approve_steps"] = True  # A gate that the user set must not lapse for want of its flag.
    return agent, changed | model_and_limits(args, stored)


def _stored_session(args: argparse.Namespace, session_id: str) -> tuple[Events, Settings]:
    """A stored session's journal, and the settings of the agent that `--agent` or the journal names."""
    from rlm.events import SessionStarted
    from rlm.store.folder import SessionFolder

    journal = SessionFolder.find(session_id).read()
    started = journal.last(SessionStarted)
    if started is None:
        raise InputError(f"Session {journal.session_id} ended before anything was recorded.")
    origin = None if args.agent else started.settings.get("origin")
    return journal, load_agent(args.agent or (origin and origin["agent"]), origin and origin["folder"])


def model_and_limits(args: argparse.Namespace, base: Settings) -> dict[str, Any]:
    options: dict[str, Any] = model_flags.options(args, base.model, base.sub_model)
    if limits := {name: value for name in _LIMITS if (value := getattr(args, name)) is not None}:
        options["limits"] = dataclasses.replace(base.limits, **limits)
    return options


def load_agent(reference: str | None, folder: str | None = None) -> Settings:
    from rlm.agent import Agent
    from rlm.options.settings import Settings

    if reference is None:
        return Settings()
    sys.path.insert(0, folder := folder or str(Path.cwd()))
    try:
        agent = pkgutil.resolve_name(reference)
    except Exception as error:
        raise InputError(f"--agent {reference} cannot be loaded from {folder}: {error!r}") from error
    if not isinstance(agent, Agent):
        raise InputError(
            f"--agent takes MODULE:NAME of an Agent, but {reference} is a {type(agent).__name__}."
        )
    return agent._settings.updated(origin={"agent": reference, "folder": folder})
