"""`rlm ls`."""

from __future__ import annotations

import argparse
import itertools
import json
import sys
import time
from typing import TYPE_CHECKING

from rlm.cli.parser import Commands

if TYPE_CHECKING:
    from rlm.views.listing import Listed

_SHOWN = 20


def register(commands: Commands) -> None:
    parser = commands.add("ls", "list sessions, the latest first, and who owns the next step", _list)
    parser.add_argument("--all", action="store_true", help=f"not only the latest {_SHOWN}")
    parser.add_argument("--json", action="store_true", help="print all of them as a JSON list")


def _list(args: argparse.Namespace) -> int:
    from rlm.presentation.jsonable import as_json, printable
    from rlm.store.folder import SessionFolder, home
    from rlm.views.listing import list_sessions

    sessions = list(itertools.islice(list_sessions(), None if args.all or args.json else _SHOWN))
    if args.json:
        print(json.dumps(as_json(sessions)))
        return 0
    if not sessions:
        print(f"There are no sessions in {home()}. Start one with `rlm run`.", file=sys.stderr)
        return 0
    print(f"{'ID':12}  {'STATE':11}  {'NEXT':5}  {'KERNEL':6}  {'STEPS':>5}  {'UPDATED':16}  TASK")
    for session in sessions:
        print(printable("\n    ".join([_row(session), *_details(session)])))
    if (more := len(SessionFolder.all()) - len(sessions)) > 0:
        print(f"and {more:,} more: rlm ls --all", file=sys.stderr)
    return 0


def _row(session: Listed) -> str:
    from rlm.support.text import one_line

    updated = time.strftime("%Y-%m-%d %H:%M", time.localtime(session.updated))
    owner, kernel = session.owner or "-", "alive" if session.kernel_alive else "-"
    task = one_line(session.task, 60)
    return f"{session.id:12}  {session.state:11}  {owner:5}  {kernel:6}  {session.steps:5}  {updated}  {task}"


def _details(session: Listed) -> list[str]:
    """What a session that is not over has to show so far, and what it needs."""
    from rlm.support.text import one_line
    from rlm.views.pending import next_commands

    if session.owner is None:
        return []
    lines = [
        f"action {act.number}, {act.tool}(): unknown" for act in session.actions if act.state == "unknown"
    ]
    if session.artifacts:
        lines.append(f"files: {one_line(', '.join(artifact.name for artifact in session.artifacts), 100)}")
    if session.pending:
        choices = f" [{' | '.join(session.pending.choices)}]" if session.pending.choices else ""
        lines += [
            f"{session.pending.reason} {one_line(session.pending.text, 200)}{choices}",
            next_commands(session.pending),
        ]
    return lines
