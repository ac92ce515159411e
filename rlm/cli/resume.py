"""`rlm resume`."""

from __future__ import annotations

import argparse
import sys

from rlm.cli import agent_flags, driving
from rlm.cli.parser import Commands
from rlm.errors import InputError, RLMError


def register(commands: Commands) -> None:
    parser = commands.add(
        "resume",
        "continue a run that crashed, halted or failed, or show again what it waits for",
        _handle,
        driving.EXIT_CODES,
        arguments="[ID]",
        example="rlm resume 3f9a --steps 60    # after it reached its limit of steps",
        common=(*driving.COMMON_FLAGS, "--all"),
    )
    parser.add_argument("id", nargs="?", help="a session id, or the start of one")
    parser.flags_under("running")("--all", action="store_true", help="resume every run whose process died")
    driving.add_flags(parser)
    agent_flags.add(parser)


def _handle(args: argparse.Namespace) -> int:
    if bool(args.id) == args.all:
        raise InputError("Give a session id or --all. `rlm ls` lists the sessions.")
    return _resume(args, args.id) if args.id else _resume_all(args)


def _resume(args: argparse.Namespace, session_id: str) -> int:
    from rlm.sessions import opening
    from rlm.store.folder import SessionFolder
    from rlm.views import session_state

    if args.detach and not session_state.is_finished(SessionFolder.find(session_id).read()):
        return driving.detach(argparse.Namespace(**{**vars(args), "id": session_id, "all": False}))
    settings, options = agent_flags.settings_for_stored_session(args, session_id)
    return driving.drive(args, settings, lambda watched: opening.resume(watched, session_id, **options))


def _resume_all(args: argparse.Namespace) -> int:
    from rlm.views.listing import list_sessions

    codes = []
    for session in reversed([stored for stored in list_sessions() if stored.state == "interrupted"]):
        try:
            codes.append(_resume(args, session.id))
        except RLMError as error:  # One bad session must not hold up the rest.
            print(f"rlm: {session.id}: {error}", file=sys.stderr)
            codes.append(2 if isinstance(error, InputError) else 1)
    if not codes:
        print("No run was interrupted.", file=sys.stderr)
    return next((code for code in codes if code), 0)
