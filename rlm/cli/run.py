"""`rlm run`."""

from __future__ import annotations

import argparse
from collections.abc import Mapping
from typing import TYPE_CHECKING

from rlm.cli import agent_flags, ask, driving, inspect
from rlm.cli.parser import Commands
from rlm.errors import InputError

if TYPE_CHECKING:
    from rlm.options.settings import Settings


_EXAMPLE = """\
export RLM_MODEL=anthropic/claude-sonnet-5-5    # and set the provider's key
rlm run "Which vendors were paid twice for one invoice?" ledger.csv
rlm run "Which invoices are unpaid?" invoices=in/ bank=june.xlsx --json"""


def register(commands: Commands) -> None:
    parser = commands.add(
        "run",
        "answer a question about some files",
        _run,
        driving.EXIT_CODES,
        arguments="QUESTION [[NAME=]PATH ...]",
        example=_EXAMPLE,
        common=ask.COMMON_FLAGS,
    )
    parser.add_argument("task", metavar="QUESTION", help="what you want to know, in plain words")
    ask.add_inputs_and_flags(parser)
    parser.flags_under("beyond this machine")(
        "--remote", action="append", metavar="[NAME=]PATH", help="an input on --kernel's machine; repeatable"
    )
    parser.flags_under("delivery")(
        "--trigger", metavar="NAME", help="name a series of runs; refused while its last run is unfinished"
    )


def _run(args: argparse.Namespace) -> int:
    from rlm.databases.address import refuse_as_text

    refuse_as_text(args.task, "Give the question first, and then the URL.")
    if args.detach:
        return driving.detach(args)
    inputs = _with_remote_inputs(args, inspect.read_inputs(args.inputs, args))
    settings = agent_flags.settings_for_new_session(args)
    if not settings.persist and (args.caller or args.trigger is not None):
        raise InputError("--detach and --trigger need a stored session, so they cannot go with --no-persist.")
    return _drive(args, settings, inputs) if args.trigger is None else _triggered(args, settings, inputs)


def _drive(args: argparse.Namespace, settings: Settings, inputs: Mapping[str, object]) -> int:
    from rlm.sessions import opening

    if args.interactive:
        return ask.converse(
            args, settings, {}, lambda watched: opening.open_ready(watched, inputs, None, open_models=True)
        )
    return driving.drive(args, settings, lambda watched: opening.run_once(watched, args.task, inputs))


def _triggered(args: argparse.Namespace, settings: Settings, inputs: Mapping[str, object]) -> int:
    from rlm.engine.listeners import Listeners
    from rlm.prompts import prompt
    from rlm.sessions import triggers

    if triggers.INPUT in inputs:
        raise InputError(f"With --trigger, {triggers.INPUT} is the last run's result. Rename that input.")
    with triggers.held(args.trigger) as trigger:
        inputs = {**inputs, triggers.INPUT: trigger.last_result()}
        instructions = f"{settings.instructions}\n{prompt('trigger')}".strip()
        settings = settings.updated(instructions=instructions, on_event=Listeners(trigger, settings.on_event))
        return _drive(args, settings, inputs)


def _with_remote_inputs(args: argparse.Namespace, local: Mapping[str, object]) -> dict[str, object]:
    if not args.remote:
        return dict(local)
    from rlm.options.inputs import Remote

    remote = {name: Remote(given) for name, given in inspect.read_inputs(args.remote, args).items()}
    if shared := remote.keys() & local.keys():
        name = min(shared)
        raise InputError(f"Two inputs are named {name!r}. Give each its own name.")
    return {**local, **remote}
