"""`rlm ls`."""

from __future__ import annotations

import argparse
import dataclasses
import itertools
import json
import sys
import time
from typing import Any

_SHOWN = 20


def register(commands: argparse._SubParsersAction[Any]) -> None:
    about = "list sessions, the latest first"
    parser = commands.add_parser("ls", help=about, description=about.capitalize() + ".")
    parser.add_argument("--all", action="store_true", help=f"not only the latest {_SHOWN}")
    parser.add_argument("--json", action="store_true", help="print all of them as a JSON list")
    parser.set_defaults(handler=_list)


def _list(args: argparse.Namespace) -> int:
    from rlm.context.wording import one_line
    from rlm.plain import printable
    from rlm.store.folder import SessionFolder, home
    from rlm.store.listing import list_sessions

    sessions = list(itertools.islice(list_sessions(), None if args.all or args.json else _SHOWN))
    if args.json:
        print(json.dumps([dataclasses.asdict(session) for session in sessions]))
        return 0
    if not sessions:
        print(f"There are no sessions in {home()}. Start one with `rlm run`.", file=sys.stderr)
        return 0
    print(f"{'ID':12}  {'STATE':11}  {'KERNEL':6}  {'STEPS':>5}  {'UPDATED':16}  TASK")
    for one in sessions:
        updated = time.strftime("%Y-%m-%d %H:%M", time.localtime(one.updated))
        kernel, task = "alive" if one.kernel_alive else "-", printable(one_line(one.task, 60))
        print(f"{one.id:12}  {one.state:11}  {kernel:6}  {one.steps:5}  {updated}  {task}")
    if (more := len(SessionFolder.all()) - len(sessions)) > 0:
        print(f"and {more:,} more: rlm ls --all", file=sys.stderr)
    return 0
