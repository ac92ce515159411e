"""The flags that set a new session's options. Most are made from the options' declarations."""

from __future__ import annotations

import argparse
import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlm.cli.parser import Parser
from rlm.errors import InputError
from rlm.options.declared import OPTIONS, Option
from rlm_kernels.sandbox import Sandbox, obstacle

if TYPE_CHECKING:
    from rlm.options.mcp_servers import MCP
    from rlm.options.settings import Settings


def add(parser: Parser) -> None:
    for name, option in OPTIONS.items():
        if option.flag:
            negation, denial = ("no-", "do not ") if option.default is True else ("", "")
            flag = f"--{negation}{name.replace('_', '-')}"
            parser.flags_under(option.flag)(flag, dest=name, help=denial + option.about, **_form(option))

    flag_in = {title: parser.flags_under(title) for title in ("session", "delivery", "knowledge")}
    flag_in["session"]("--instructions-file", type=Path, metavar="FILE", help="text, or tuned instructions")
    flag_in["session"]("--allow-network", action="store_true", help="open the sandbox's network")
    for title, flag, name, metavar in (
        ("delivery", "--deliverable", "deliverables", "FILE"),
        ("knowledge", "--skills", "skills", "FOLDER"),
        ("knowledge", "--mcp", "mcp", "SERVER"),
    ):
        about = f"{OPTIONS[name].about}; repeatable"
        flag_in[title](flag, dest=name, action="append", metavar=metavar, help=about)
    flag_in["knowledge"]("--mcp-approval", choices=["all", "effects"], help="which calls a person confirms")


def applied(args: argparse.Namespace, settings: Settings) -> Settings:
    names = ["deliverables", *(name for name, option in OPTIONS.items() if option.flag)]
    given = {name: value for name in names if (value := getattr(args, name)) is not None}
    if isinstance(model := args.second_opinion, str) and (
        " " in model or "=" in model or Path(model).is_file() or Path((args.task or "")[:200]).is_file()
    ):
        raise InputError(
            f"--second-opinion took {model!r} for a model. Put the flag after the task and the inputs."
        )
    if args.instructions_file:
        if args.instructions is not None:
            raise InputError("Give --instructions or --instructions-file, not both.")
        given["instructions"] = args.instructions_file
    if args.skills:
        given["skills"] = [*settings.skills, *args.skills]
    if args.mcp or args.mcp_approval:
        given["mcp"] = _servers(args, settings)
    settings = settings.chosen(**given)
    return _with_network(settings) if args.allow_network else settings


def _form(option: Option) -> dict[str, Any]:
    """The argparse form of an option's flag. Left out, a flag gives None, so the agent's own value stays."""
    kinds = option.alternatives
    if option.default is False and option.metavar:
        return {"nargs": "?", "const": True, "metavar": option.metavar}
    if bool in kinds and option.default is None:
        return {"action": argparse.BooleanOptionalAction}
    if bool in kinds:
        return {"action": "store_const", "const": not option.default}
    if choices := [kind for kind in kinds if isinstance(kind, str)]:
        return {"choices": choices}
    return {"metavar": option.metavar, "type": next((kind for kind in (float, int) if kind in kinds), None)}


def _servers(args: argparse.Namespace, settings: Settings) -> list[MCP]:
    servers = list(settings.updated(mcp=[*settings.mcp, *(args.mcp or ())]).mcp)
    if not servers:
        raise InputError("--mcp-approval needs a server: pass --mcp.")
    return [_asking(server, args.mcp_approval) for server in servers] if args.mcp_approval else servers


def _asking(server: MCP, which: str) -> MCP:
    """The server with `--mcp-approval` applied. The flag only adds to the approvals that it already has."""
    asks_for_more = which == "all" or server.approval not in (False, "effects")
    return dataclasses.replace(server, approval=True if asks_for_more else "effects")


def _with_network(settings: Settings) -> Settings:
    from rlm.options import opting_out

    if isinstance(settings.sandbox, Sandbox):
        return settings.updated(sandbox=dataclasses.replace(settings.sandbox, network=True))
    mode = opting_out.with_environment(settings).sandbox
    if mode == "required" or (mode == "auto" and obstacle() is None):
        return settings.updated(sandbox=Sandbox(network=True))
    return settings
