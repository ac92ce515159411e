"""`rlm approve`, `reject`, `answer`, `steer` and `cancel`."""

from __future__ import annotations

import argparse
import sys

from rlm.cli import agent_flags, driving, inspect
from rlm.cli.parser import Commands, Parser

_SESSION = "a session id, or the start of one"


def register(commands: Commands) -> None:
    def deciding(name: str, arguments: str, about: str, *, approve: bool | None) -> Parser:
        parser = commands.add(
            name, about, _decide, driving.EXIT_CODES, arguments=arguments, common=driving.COMMON_FLAGS
        )
        parser.add_argument("id", help="a request's id, or a session's for whichever request is open")
        parser.set_defaults(approve=approve, text=None)
        driving.add_flags(parser)
        agent_flags.add(parser)
        return parser

    deciding("approve", "ID", "approve the plan, step or call that a run waits for", approve=True)
    reject = deciding("reject", "ID [REASON]", "reject what a run waits for; it continues", approve=False)
    reject.add_argument("text", nargs="?", metavar="reason", help="why, for the model to read")
    answer = deciding("answer", "ID ANSWER", "answer the question that a run waits for", approve=None)
    answer.add_argument("text", metavar="answer", help="text, or one of the choices")
    steer = commands.add("steer", "add a correction or more files to an unfinished run", _steer)
    steer.add_argument("id", help=_SESSION)
    steer.add_argument("text", help="it stays in the prompt for the rest of the run")
    steer.add_argument("inputs", nargs="*", default=[], metavar="[NAME=]PATH", help="a file or a folder")
    inspect.add_table_flags(steer)
    cancel = commands.add("cancel", "stop a run and any kept kernel, and keep the state", _cancel)
    cancel.add_argument("id", help=_SESSION)


def _decide(args: argparse.Namespace) -> int:
    from rlm.sessions import resuming

    # From here on the decision is tied to this request, whatever the session goes on to ask meanwhile.
    args.id = resuming.checked(args.id, args.approve, args.text).request
    if args.detach:
        return driving.detach(args)
    settings, options = agent_flags.settings_for_stored_session(args, resuming.session_of(args.id))
    return driving.drive(
        args, settings, lambda watched: resuming.resume(watched, args.id, args.approve, args.text, **options)
    )


def _steer(args: argparse.Namespace) -> int:
    from rlm.sessions import control
    from rlm.store.folder import SessionFolder
    from rlm.views.listing import listed

    control.steer(args.id, args.text, inspect.read_inputs(args.inputs, args))
    session = listed(SessionFolder.find(args.id))
    when = "at its next step" if session.state == "running" else f"when it goes on; it is {session.state} now"
    print(f"Session {session.id} gets this {when}.", file=sys.stderr)
    return 0


def _cancel(args: argparse.Namespace) -> int:
    from rlm.sessions import control

    stopped = control.cancel(args.id)
    advice = f" To resume: rlm resume {args.id}" if "run" in stopped else ""
    print(f"Stopped the {' and the '.join(stopped)}. The session's state is kept.{advice}", file=sys.stderr)
    return 0
