"""The flags for maps, memory, skills, MCP servers and tuned instructions."""

from __future__ import annotations

import argparse
import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlm.errors import InputError

if TYPE_CHECKING:
    from rlm.knowledge.servers import MCP
    from rlm.settings import Settings


def add(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument_group("knowledge").add_argument
    flag("--context-map", metavar="FILE", help="keep notes on this data for later runs, in YAML")
    flag("--playbook", metavar="FILE", help="keep rules drawn from failures for later runs, in YAML")
    flag("--memory", metavar="FILE", help="facts to recall and remember, in SQLite")
    flag("--skills", action="append", metavar="FOLDER", help="of SKILL.md skills, or `builtin`; repeatable")
    flag(
        "--mcp", action="append", metavar="SERVER", help="a command, a URL or an mcpServers .json; repeatable"
    )
    flag("--mcp-approval", choices=["all", "effects"], help="which of their calls a person confirms")
    flag("--instructions-file", type=Path, metavar="FILE", help="text, or what agent.optimize saved")


def options(args: argparse.Namespace, settings: Settings) -> dict[str, Any]:
    names = ("context_map", "playbook", "memory")
    given = {name: value for name in names if (value := getattr(args, name)) is not None}
    if args.skills:
        given["skills"] = [*settings.skills, *args.skills]
    if args.mcp or args.mcp_approval:
        given["mcp"] = _servers(args, settings)
    if args.instructions_file:
        if args.instructions is not None:
            raise InputError("Give --instructions or --instructions-file, not both.")
        given["instructions"] = args.instructions_file
    return given


def _servers(args: argparse.Namespace, settings: Settings) -> list[MCP]:
    from rlm.knowledge.servers import servers_from

    servers = [*settings.mcp, *(one for text in args.mcp or () for one in servers_from(text))]
    if not servers:
        raise InputError("--mcp-approval needs a server: pass --mcp.")
    if args.mcp_approval is None:
        return servers
    return [_asking(server, args.mcp_approval) for server in servers]


def _asking(server: MCP, which: str) -> MCP:
    """The flag only adds to the approvals that a server already has."""
    asks_for_more = which == "all" or server.approval not in (False, "effects")
    return dataclasses.replace(server, approval=True if asks_for_more else "effects")
