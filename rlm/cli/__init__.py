"""The `rlm` command. Its modules import nothing heavy until their handler runs."""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import NoReturn

from contextfields.support.passwords import without_passwords
from rlm.errors import InputError, RLMError, SandboxUnavailable

Handler = Callable[[argparse.Namespace], int]
Command = Callable[..., argparse.ArgumentParser]
"""Each module's `register` declares its commands with this: `(name, about, handler, epilog=None)`."""

_COMMANDS = ("run", "ask", "inspect", "ls", "evidence", "attach", "resume", "delivery", "gc", "doctor")


class _Parser(argparse.ArgumentParser):
    """Lets flags stand between a command's positional arguments."""

    _mixing = False

    def parse_known_args(self, args=None, namespace=None):  # type: ignore[no-untyped-def]
        if self._mixing or self._subparsers is not None:
            return super().parse_known_args(args, namespace)
        self._mixing = True
        try:
            return self.parse_known_intermixed_args(args, namespace)
        finally:
            self._mixing = False

    def error(self, message: str) -> NoReturn:
        super().error(without_passwords(message))


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> None:
        from importlib.metadata import version

        print(f"rlm-jupyter {version('rlm-jupyter')}")
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="rlm", description="Exact answers from data too large for a prompt.")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(
        name: str, about: str, handler: Handler, epilog: str | None = None
    ) -> argparse.ArgumentParser:
        own = commands.add_parser(
            name, help=about, description=f"{about[0].upper()}{about[1:]}.", epilog=epilog
        )
        own.set_defaults(handler=handler)
        return own

    for name in _COMMANDS:
        import_module(f"{__name__}.{name}").register(command)
    return parser


def _handle(args: argparse.Namespace) -> int:
    """Where nothing can contain the model's code, a person at the terminal may let it run all the same."""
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
