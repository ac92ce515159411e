"""`rlm run`."""

from __future__ import annotations

import argparse
from typing import Any

from rlm.cli import agent_flags, driving, inspect, scale_flags


def register(commands: argparse._SubParsersAction[Any]) -> None:
    about = "answer a question about some files"
    parser = commands.add_parser(
        "run", help=about, description=about.capitalize() + ".", epilog=driving.EXIT_CODES
    )
    parser.add_argument("task", help="the question")
    parser.add_argument("inputs", nargs="*", default=[], metavar="[NAME=]PATH", help="a file or a folder")
    driving.add_flags(parser)
    agent_flags.add(parser)
    agent_flags.add_for_new_session(parser)
    inspect.add_table_flags(parser)
    parser.set_defaults(handler=_run)


def _run(args: argparse.Namespace) -> int:
    from rlm.engine import opening

    inputs = scale_flags.with_remote_inputs(args, inspect.read_inputs(args.inputs, args))
    settings = agent_flags.settings_for_new_session(args)
    return driving.drive(args, settings, lambda watched: opening.run_once(watched, args.task, inputs))
