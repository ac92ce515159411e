"""`rlm show`, `rlm export`, `rlm verify` and `rlm rerun`."""

from __future__ import annotations

import argparse
import contextlib
import json
import sys
import time
from pathlib import Path

from rlm.cli import agent_flags, driving, inspect
from rlm.cli.parser import Commands, Parser
from rlm.errors import InputError

_POLL_SECONDS = 0.2


def register(commands: Commands) -> None:
    parser = commands.add(
        "show", "show a run: its inputs, the steps behind its answer, and the answer", _show
    )
    _add_run(parser)
    parser.add_argument("--all", action="store_true", help="fold no step away, and cut no output")
    parser.add_argument("-f", "--follow", action="store_true", help="stream the run until it ends or waits")
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")

    about = "write a run as an HTML report, a workpaper, a notebook or a script"
    _add_run(parser := commands.add("export", about, _export))
    parser.add_argument(
        "-o", "--output", required=True, metavar="FILE", help="ends in .html, .xlsx, .ipynb or .py"
    )
    parser.add_argument(
        "--all-cells", action="store_true", help="keep people's cells that the run does not use"
    )

    about = "run the steps again with no model, and compare the answer"
    parser = commands.add("verify", about, _verify, "Exit codes: 0 verified, 1 not verified, 2 bad input.")
    _add_run_and_inputs(parser)
    flag = parser.add_argument
    flag("--readings", action="store_true", help="also try the other reading of each ambiguous input")
    flag("--same-access", action="store_true", help="let the steps write and use the network as they could")
    flag("--json", action="store_true", help="print the outcome as one JSON object")

    parser = commands.add(
        "rerun",
        "run the steps on other data, as a new session",
        _rerun,
        driving.EXIT_CODES,
        arguments="ID [NAME=PATH ...]",
        example="rlm rerun 3f9a ledger=june.csv",
        common=driving.COMMON_FLAGS,
    )
    _add_run_and_inputs(parser)
    driving.add_flags(parser)
    agent_flags.add(parser)
    inspect.add_table_flags(parser)


def _add_run(parser: Parser, about_id: str = "a session id, or the start of one") -> None:
    parser.add_argument("id", help=about_id)
    parser.add_argument("--run", type=int, metavar="N", help="the session's Nth question, not its latest")


def _add_run_and_inputs(parser: Parser) -> None:
    _add_run(parser, "a session id or the start of one, or an exported .ipynb or .py")
    flag = parser.add_argument
    flag("inputs", nargs="*", default=[], metavar="NAME=PATH", help="replaces the run's input of that name")
    flag("--sandbox", choices=["required", "off"], default="required", help="for an export's code")


def _show(args: argparse.Namespace) -> int:
    from rlm.evidence.record.lookup import report_of
    from rlm.views.report.terminal import View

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
    """Shows the latest run from its start, as `rlm run` does, for as long as a process works on it."""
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

    replaced = ", replacing the file that was there" if Path(args.output).exists() else ""
    path = export(args.id, args.output, run=args.run, all_cells=args.all_cells)
    print(f"Wrote {path}{replaced}", file=sys.stderr)
    return 0


def _verify(args: argparse.Namespace) -> int:
    from rlm.evidence import verify
    from rlm.presentation.jsonable import as_json, printable

    inputs: dict[str, object] = {}
    for name, _, path in (spec.partition("=") for spec in args.inputs):
        if not path or name in inputs:
            raise InputError(f"{name!r}: give each input once, as NAME=PATH.")
        inputs[name] = (
            found[1] if (found := inspect.database_in(f"{name}={path}")) else Path(path).expanduser()
        )
    options = {name: getattr(args, name) for name in ("run", "same_access", "readings", "sandbox")}
    outcome = verify(args.id, inputs, **options)
    print(
        json.dumps({"verified": bool(outcome), **as_json(outcome)}) if args.json else printable(str(outcome))
    )
    return 0 if outcome else 1


def _rerun(args: argparse.Namespace) -> int:
    from rlm.evidence.record import lookup
    from rlm.evidence.reruns import rerun

    if args.detach:
        return driving.detach(args)
    work, inputs = lookup.recorded_run(args.id, args.run), inspect.read_inputs(args.inputs, args)
    if len(args.inputs) == len(work.latest_inputs({})) == 1 and "=" not in args.inputs[0]:
        inputs = dict(zip(work.latest_inputs({}), inputs.values(), strict=True))
    if work.events:
        agent, options = agent_flags.settings_for_stored_session(args, work.session_id)
    else:
        agent = agent_flags.load_agent(args.agent)
        options = agent_flags.model_and_limits(args, agent)
    settings = rerun.settings_for(work, agent, args.sandbox, options)
    return driving.drive(args, settings, lambda watched: rerun.replay(work, watched, inputs))
