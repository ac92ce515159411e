"""Drives a run from the terminal: progress on stderr, the answer on stdout, and the exit code."""

from __future__ import annotations

import argparse
import contextlib
import json
import signal
import sys
import warnings
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any

from rlm.cli import scale_flags

if TYPE_CHECKING:
    from rlm.result import Result
    from rlm.settings import Settings

EXIT_CODES = "Exit codes: 0 completed, 1 failed, 2 bad input, 3 uncertain, 4 waiting, 5 halted."


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    parser.add_argument("-q", "--quiet", action="store_true", help="show only the answer and any warnings")
    scale_flags.add_telemetry(parser)


def drive(
    args: argparse.Namespace, settings: Settings, work: Callable[[Settings], Coroutine[Any, Any, Result]]
) -> int:
    from rlm.cli.progress import Progress
    from rlm.engine.links import UNCONTAINED
    from rlm.engine.listeners import Listeners
    from rlm.plain import as_text, printable
    from rlm.result import EXIT_CODES
    from rlm.threads import Portal

    warnings.filterwarnings("ignore", UNCONTAINED)  # The result's own warning says so.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    progress = Progress(quiet=args.quiet)
    watched = settings.updated(on_event=Listeners(progress, *scale_flags.listeners(args), settings.on_event))
    with contextlib.redirect_stdout(sys.stderr), progress, Portal() as portal:  # A tool may print.
        try:
            result = portal.call(work(watched))
        except KeyboardInterrupt:
            if (halted := progress.result()) is None:
                raise
            result = halted
    progress.conclude(result, stored=settings.persist)
    if args.json:
        print(json.dumps(result.to_dict()))
    elif result.answered:
        text = as_text(result.output)
        text = printable(text) if sys.stdout.isatty() else text
        print(text.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))
    return EXIT_CODES[result.status]
