"""The `rlm` command. Its modules import nothing heavy until their handler runs."""

import argparse
import os
import sys
from collections.abc import Sequence

from rlm.cli import ask, attach, delivery, doctor, evidence, gc, inspect, ls, resume, run
from rlm.cli.parser import Commands, Parser
from rlm.errors import InputError, RLMError, SandboxUnavailable

_EXAMPLE = 'example:\n  rlm run "What was each vendor paid in total?" ledger.csv'


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> None:
        from importlib.metadata import version

        print(f"rlm-jupyter {version('rlm-jupyter')}")
        parser.exit()


def build_parser() -> Parser:
    parser = Parser(prog="rlm", description=f"Exact answers from data too large for a prompt.\n\n{_EXAMPLE}")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = Commands(parser)
    for module in (run, ask, inspect, ls, evidence, attach, resume, delivery, gc, doctor):
        module.register(commands)
    return parser


def _handle(args: argparse.Namespace) -> int:
    """Runs the command. On a machine with no sandbox, a person at the terminal may let it run without one."""
    try:
        return int(args.handler(args))
    except SandboxUnavailable as refusal:
        from rlm.abilities.approvals.terminal import is_attended
        from rlm.options import opting_out
        from rlm.presentation.jsonable import printable

        if not refusal.can_opt_out or getattr(args, "no_input", False) or not is_attended():
            raise
        print(
            printable(f"{refusal}\nRun it without a sandbox this once? [y/N] "),
            end="",
            file=sys.stderr,
            flush=True,
        )
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise InputError("Nothing was run.") from None
    os.environ[opting_out.VARIABLE] = "off"
    return int(args.handler(args))


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    try:
        code = _handle(args)
        sys.stdout.flush()
        return code
    except BrokenPipeError:  # As in `rlm show | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (RLMError, OSError) as error:
        from rlm.presentation.jsonable import printable

        print(printable(f"rlm: {error}"), file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("rlm: cancelled", file=sys.stderr)
        return 5
