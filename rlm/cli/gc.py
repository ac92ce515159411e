"""`rlm gc`: the only thing that deletes journals and artifacts."""

from __future__ import annotations

import argparse
import shutil
import sys
import time
from typing import TYPE_CHECKING

from rlm.cli.parser import Commands
from rlm.errors import InputError

if TYPE_CHECKING:
    from rlm.store.folder import SessionFolder

_RESUMABLE = ("waiting", "interrupted")


def register(commands: Commands) -> None:
    about = "delete stored sessions, with their journals and artifacts; with no argument, show what is stored"
    kept = "A session in use is never deleted, and a waiting or interrupted one only by its id."
    parser = commands.add("gc", about, _collect, kept)
    parser.add_argument("ids", nargs="*", default=[], metavar="ID", help="these sessions")
    parser.add_argument("--older-than", type=float, metavar="DAYS", help="those untouched for this long")
    parser.add_argument("--all", action="store_true", help="all that have ended")
    parser.add_argument("--variables", action="store_true", help="delete only their inputs and snapshots")
    parser.add_argument("--dry-run", action="store_true", help="delete nothing, and say what would go")


def _collect(args: argparse.Namespace) -> int:
    from rlm.store.folder import SessionFolder, home
    from rlm.store.retention import size_of

    if args.ids and (args.all or args.older_than is not None):
        raise InputError("Give session ids, or --older-than or --all, but not both.")
    if args.older_than is not None and not args.older_than >= 0:
        raise InputError(f"--older-than takes a number of days, not {args.older_than}.")
    if not (args.ids or args.all or args.older_than is not None):
        print(f"{len(SessionFolder.all()):,} sessions take {size_of(home()) / 2**20:,.1f} MB in {home()}.")
        print("Nothing was deleted. Give session ids, --older-than DAYS or --all.")
        return 0
    named = list(dict.fromkeys(map(SessionFolder.find, args.ids)))
    outcomes = [_delete(folder, args) for folder in named or _ended(args.older_than or 0)]
    return 2 if named and not all(outcomes) else 0


def _ended(days: float) -> list[SessionFolder]:
    from rlm.store.folder import SessionFolder
    from rlm.views.listing import listed

    chosen = []
    for folder in SessionFolder.all():
        session = listed(folder)
        if time.time() - session.updated < days * 86_400:
            continue
        if session.state in (*_RESUMABLE, "unreadable"):
            print(f"kept {folder.id}: it is {session.state}", file=sys.stderr)
        else:
            chosen.append(folder)
    return chosen


def _delete(folder: SessionFolder, args: argparse.Namespace) -> bool:
    from rlm.store import retention

    if folder.is_driven() or folder.live_kernel():
        print(f"kept {folder.id}: it is in use", file=sys.stderr)
        return False
    parts = (folder.kernel.inputs, folder.kernel.state) if args.variables else (folder.path,)
    megabytes = sum(map(retention.size_of, parts)) / 2**20
    if not args.dry_run:
        with folder.lock():
            retention.drop_variables(folder) if args.variables else shutil.rmtree(folder.path)
        retention.release(folder)
    what = f"the variables of {folder.id}" if args.variables else folder.id
    print(f"{'would delete' if args.dry_run else 'deleted'} {what} ({megabytes:,.1f} MB)")
    return True
