"""`rlm ask`, and the conversation of `--interactive`."""

from __future__ import annotations

import argparse
import contextlib
import shlex
import sys
from collections.abc import Callable, Coroutine, Mapping
from typing import TYPE_CHECKING, Any

from rlm.cli import agent_flags, driving, inspect, option_flags
from rlm.cli.parser import Commands, Parser
from rlm.errors import InputError

if TYPE_CHECKING:
    from rlm.engine.open_session import OpenSession
    from rlm.options.settings import Settings

_ADD = "/add "
_FIXED = {"sandbox": "--sandbox or --allow-network", "persist": "--no-persist"}


COMMON_FLAGS = (
    *driving.COMMON_FLAGS,
    *("--interactive", "--api-base", "--dollars", "--sandbox", "--sheet", "--dayfirst", "--expect-total"),
)
_EXAMPLE = """\
rlm ask 3f9a "And by month?"
rlm ask 3f9a --take-over    # after a rerun that failed"""


def register(commands: Commands) -> None:
    parser = commands.add(
        "ask",
        "ask a follow-up question in a session",
        _ask,
        driving.EXIT_CODES,
        arguments="ID QUESTION [[NAME=]PATH ...]",
        example=_EXAMPLE,
        common=(*COMMON_FLAGS, "--take-over"),
    )
    parser.add_argument("id", metavar="ID", help="a session id, or the start of one")
    parser.add_argument("task", metavar="QUESTION", nargs="?", help="what you want to know, in plain words")
    parser.flags_under("running")(
        "--take-over", action="store_true", help="in place of a question: let a model finish a failed rerun"
    )
    add_inputs_and_flags(parser)


def add_inputs_and_flags(parser: Parser) -> None:
    """Adds the arguments that `rlm ask` and `rlm run` share."""
    parser.add_argument(
        "inputs", nargs="*", default=[], metavar="[NAME=]PATH", help="a file, a folder or a database's URL"
    )
    parser.flags_under("running")(
        "-i", "--interactive", action="store_true", help="afterwards, take follow-up questions at a prompt"
    )
    driving.add_flags(parser)
    agent_flags.add(parser)
    option_flags.add(parser)
    inspect.add_table_flags(parser)


def _ask(args: argparse.Namespace) -> int:
    from rlm.sessions import asking
    from rlm.sessions.taking_over import take_over
    from rlm.store.folder import SessionFolder
    from rlm.views.listing import listed

    if args.take_over and (args.task is not None or args.interactive):
        raise InputError("--take-over finishes the rerun's own task, so it takes no question and no -i.")
    if not args.take_over and args.task is None:
        raise InputError('Give a question, as in: rlm ask ID "And by month?"')
    if args.detach:
        return driving.detach(args)
    inputs = inspect.read_inputs(args.inputs, args)
    settings, options = agent_flags.settings_for_further_question(args, args.id)
    if fixed := options.keys() & _FIXED.keys():
        raise InputError(f"{_FIXED[min(fixed)]} cannot change in a session that has begun.")
    if not args.agent:
        options = asking.FOR_ONE_TASK | options
    if args.take_over:
        return driving.drive(args, settings, lambda watched: take_over(watched, args.id, inputs, options))
    if args.interactive:
        return converse(
            args, settings, inputs, lambda watched: asking.open_for_questions(watched, args.id, **options)
        )
    if not args.quiet and listed(folder := SessionFolder.find(args.id)).state == "running":
        print(f"Session {folder.id} is answering another question. This one waits its turn.", file=sys.stderr)
    return driving.drive(
        args, settings, lambda watched: asking.ask(watched, args.id, args.task, inputs, options)
    )


def converse(
    args: argparse.Namespace,
    settings: Settings,
    inputs: Mapping[str, object],
    open_session: Callable[[Settings], Coroutine[Any, Any, OpenSession]],
) -> int:
    """Answers the first question and then each one typed at the prompt. Gives the last one's exit code."""
    from rlm.sessions import asking
    from rlm.sessions.visitors import Visitors

    async def opened() -> tuple[OpenSession, Visitors]:
        session = await open_session(terminal.settings)
        return session, Visitors(session)

    with driving.Terminal(args, settings) as terminal:
        session, visitors = terminal.loop.call(opened())
        terminal.callback(lambda: terminal.loop.call(visitors.close()))
        code = terminal.drive(session.ask(args.task, inputs))
        print(
            f"\nAsk another question, or type {_ADD}[NAME=]PATH for another input. Ctrl-D ends it.",
            file=sys.stderr,
        )
        while (line := _next_line()) is not None:
            try:
                if line.startswith(_ADD):
                    added = inspect.read_inputs(shlex.split(line.removeprefix(_ADD)), args)
                    terminal.loop.call(session.add_inputs(added))
                elif line:
                    code = terminal.drive(visitors.after(session.ask(line, None, asking.FOR_ONE_TASK)))
            except (InputError, ValueError) as error:
                print(f"rlm: {error}", file=sys.stderr)
        return code


def _next_line() -> str | None:
    sys.stdout.flush()
    with contextlib.suppress(EOFError, KeyboardInterrupt), contextlib.redirect_stdout(sys.stderr):
        line = input("ask> ").strip()
        return None if line in ("exit", "quit") else line
    print(file=sys.stderr)
    return None
