"""`rlm show`, `rlm export` and `rlm verify`."""

from __future__ import annotations

import argparse
import contextlib
import json
import sys
import time
from pathlib import Path

from rlm.cli import Command
from rlm.errors import InputError

_POLL_SECONDS = 0.2


def register(command: Command) -> None:
    def on_run(*declaration: object) -> argparse.ArgumentParser:
        parser = command(*declaration)
        parser.add_argument("id", help="a session id, or the start of one")
        parser.add_argument("--run", type=int, metavar="N", help="the session's Nth question, not its latest")
        return parser

    parser = on_run("show", "show a run: its inputs, the steps behind its answer, and the answer", _show)
    parser.add_argument("--all", action="store_true", help="fold no step away, and cut no output")
    parser.add_argument("-f", "--follow", action="store_true", help="stream the run until it ends or waits")
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")

    parser = on_run("export", "write a run as an HTML report, a notebook or a script", _export)
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="ends in .html, .ipynb or .py")

    codes = "Exit codes: 0 verified, 1 not verified, 2 bad input."
    parser = on_run("verify", "run the steps again with no model, and compare the answer", _verify, codes)
    parser.add_argument(
        "inputs", nargs="*", default=[], metavar="NAME=PATH", help="an input that was in memory, or has moved"
    )
    parser.add_argument(
        "--same-access", action="store_true", help="let the steps write and use the network as they could"
    )
    parser.add_argument("--json", action="store_true", help="print the outcome as one JSON object")


def _show(args: argparse.Namespace) -> int:
    from rlm.evidence.reading import report_of
    from rlm.evidence.terminal import View

    if args.follow:
        if args.run is not None:
            raise InputError("--follow follows the latest run, so it cannot go with --run.")
        with contextlib.suppress(KeyboardInterrupt):  # It stops the watching, not the run.
            _follow(args.id)
    report = report_of(args.id, args.run)
    if args.json:
        print(json.dumps({**report.result.to_dict(), "status": report.state, "reason": report.reason}))
    elif args.follow:
        View(report, everything=args.all).conclude()
    else:
        View(report, everything=args.all).show()
    return 0


def _follow(session_id: str) -> None:
    """The latest run from its start, as `rlm run` shows it, for as long as a process works on it."""
    from rlm.cli.progress import Progress
    from rlm.store.folder import SessionFolder
    from rlm.views.listing import state_of

    folder = SessionFolder.find(session_id)
    with contextlib.closing(folder.journal()) as journal, Progress() as progress:
        since = 0 if journal.run == 1 else journal.run  # The session's opening goes with its first run.
        news = [event for event in journal.events if event.run >= since]
        while True:
            driven = folder.is_driven()  # First, so that the last events are read too.
            for event in (*news, *journal.refresh()):
                progress(event)
            if state_of(journal, driven=driven) not in ("running", "open"):
                return
            news = []
            time.sleep(_POLL_SECONDS)


def _export(args: argparse.Namespace) -> int:
    from rlm.evidence import export

    print(f"Wrote {export(args.id, args.output, run=args.run)}", file=sys.stderr)
    return 0


def _verify(args: argparse.Namespace) -> int:
    from rlm.evidence import verify
    from rlm.support.plain import as_json, printable

    inputs: dict[str, Path] = {}
    for name, _, path in (spec.partition("=") for spec in args.inputs):
        if not path or name in inputs:
            raise InputError(f"{name!r}: give each input once, as NAME=PATH.")
        inputs[name] = Path(path).expanduser()
    outcome = verify(args.id, inputs, run=args.run, same_access=args.same_access)
    print(
        json.dumps({"verified": bool(outcome), **as_json(outcome)}) if args.json else printable(str(outcome))
    )
    return 0 if outcome else 1
