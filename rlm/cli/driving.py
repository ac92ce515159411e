"""Drives a run from the terminal: progress on stderr, the answer on stdout, and the exit code."""

from __future__ import annotations

import argparse
import contextlib
import functools
import json
import signal
import sys
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlm.cli import telemetry_flags
from rlm.cli.parser import Parser
from rlm.errors import InputError

if TYPE_CHECKING:
    from rlm.events import Event
    from rlm.options.settings import Settings
    from rlm.views.result import Result

_TERMINAL_ROWS = 200
EXIT_CODES = "Exit codes: 0 completed, 1 failed, 2 bad input, 3 uncertain, 4 waiting, 5 halted."


COMMON_FLAGS = ("--json", "--quiet", "--out", "--model", "--steps")
"""The flags that open the help of every command that drives a run."""


def add_flags(parser: Parser) -> None:
    flag = parser.flags_under("running")
    flag("--json", action="store_true", help="print the result as one JSON object")
    flag("-q", "--quiet", action="store_true", help="show only the answer and any warnings")
    flag("--out", metavar="DIR", help="copy each file that the run saves into this folder")
    flag("--detach", action="store_true", help="run in the background, and print the session's id")
    flag("--no-input", action="store_true", help="never ask at the terminal; exit as waiting instead")
    flag("--announce", dest="caller", action="store_const", const=_announce, help=argparse.SUPPRESS)
    telemetry_flags.add(parser)


def detach(args: argparse.Namespace) -> int:
    """Run the same command in a process of its own, which builds its agent and listeners itself."""
    from rlm.sessions import host

    if getattr(args, "interactive", False):
        raise InputError("--interactive needs this terminal, so it cannot go with --detach.")
    session_id, pid = host.launch(functools.partial(_as_host, args))
    started = {"status": "running", "session_id": session_id, "pid": pid}
    print(json.dumps(started) if args.json else session_id)
    if not args.quiet:
        print(f"It runs as process {pid}. To watch: rlm show --follow {session_id}", file=sys.stderr)
    return 0


def drive(
    args: argparse.Namespace, settings: Settings, work: Callable[[Settings], Coroutine[Any, Any, Result]]
) -> int:
    with Terminal(args, settings) as terminal:
        return terminal.drive(work(terminal.settings))


class Terminal(contextlib.ExitStack):
    """Shows runs in the terminal. Start each with `settings`, whose listeners draw its progress."""

    def __init__(self, args: argparse.Namespace, settings: Settings) -> None:
        from rlm.cli.progress import Progress
        from rlm.engine.listeners import Listeners
        from rlm.support.threads import LoopThread
        from rlm.views.pending import decide_later

        super().__init__()
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        self._args, self._progress = args, Progress(quiet=args.quiet)
        self.settings = settings.updated(
            on_event=Listeners(
                args.caller, self._progress, *telemetry_flags.listeners(args), settings.on_event
            ),
            on_request=settings.on_request or (decide_later if args.no_input else None),
            out=args.out or settings.out,
        )
        self.loop = self.enter_context(LoopThread())

    def drive(self, work: Coroutine[Any, Any, Result]) -> int:
        from rlm.views.result import EXIT_CODES

        args, progress, stored = self._args, self._progress, self.settings.persist
        with contextlib.redirect_stdout(sys.stderr), progress:  # A tool may print.
            try:
                result = self.loop.call(work)
            except KeyboardInterrupt:
                if (halted := progress.result()) is None:
                    raise
                result = halted
        if args.out and progress.result() is None:  # It had already finished, so nothing was driven.
            _collect(result, Path(args.out))
        progress.conclude(result, stored=stored)
        _print_handover(args, result, stored=stored)
        _print_answer(args, result)
        return EXIT_CODES[result.status]


def _as_host(args: argparse.Namespace, caller: Callable[[Event], None]) -> None:
    args.detach, args.caller = False, caller
    args.handler(args)


def _announce(event: Event) -> None:
    """Tells a notebook which run is its own, and where in the journal it begins."""
    from rlm.events import RunResumed, RunStarted

    if isinstance(event, RunStarted | RunResumed):
        print(json.dumps({"session": event.session_id, "seq": event.seq}), file=sys.__stdout__, flush=True)


def _collect(result: Result, out: Path) -> None:
    from rlm.abilities.deliverables.files import collect

    result.warnings.extend(
        filter(None, (collect(result._events, artifact, out) for artifact in result.artifacts))
    )


def _print_handover(args: argparse.Namespace, result: Result, *, stored: bool) -> None:
    if stored and not args.quiet:
        for artifact in result.artifacts:
            print(f"file: {artifact.path}", file=sys.stderr)
    if result.pending:
        from rlm.abilities.approvals.terminal import shown
        from rlm.views.pending import next_commands

        advice = "The session was not stored, so it cannot be resumed."
        advice = f"To resume: {next_commands(result.pending)}" if stored else advice
        print(f"\n{shown(result.pending)}\n{advice}", file=sys.stderr)


def _print_answer(args: argparse.Namespace, result: Result) -> None:
    from rlm.presentation.jsonable import as_text

    if args.json:
        print(json.dumps(result.to_dict()))
    elif result.answered and sys.stdout.isatty():
        _draw_answer(result)
    elif result.answered:
        text = as_text(result.output)
        print(text.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))


def _draw_answer(result: Result) -> None:
    from rlm.presentation.screen import Screen
    from rlm.views.report import blocks, drawing, run_report

    screen, answer = Screen(), run_report.RunReport(result).bare_answer(_TERMINAL_ROWS)
    drawing.draw(screen, answer)
    if any(
        isinstance(block, blocks.Grid) and block.total > len(block.rows)
        for _, block in blocks.parts_of(answer)
    ):
        screen.say(f"For every row: rlm show {result.session_id} --all", "dim")
