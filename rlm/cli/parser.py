"""The argument parser behind every command, which lists a command's common flags before the rest."""

import argparse
import textwrap
from collections.abc import Callable, Collection
from typing import Any, NoReturn

from contextfields.support.passwords import without_passwords

Handler = Callable[[argparse.Namespace], int]


class Parser(argparse.ArgumentParser):
    """Lets flags stand between positional arguments, and keeps passwords out of its errors."""

    def __init__(self, *, common: Collection[str] = (), **options: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, add_help=False, **options)
        self._common = common
        self._first = self.add_argument_group("common options") if common else self
        self._headings: dict[str, Any] = {}
        self._mixing = False
        self._first.add_argument("-h", "--help", action="help", help="show this help and exit")

    def flags_under(self, heading: str, about: str | None = None) -> Callable[..., None]:
        """Gives an `add_argument` for flags that the help lists under `heading`, unless they are common."""
        if heading not in self._headings:
            self._headings[heading] = self.add_argument_group(heading, about)

        def add(*names: str, **form: Any) -> None:
            group = self._first if names[-1] in self._common else self._headings[heading]
            group.add_argument(*names, **form)

        return add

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


class Commands:
    """The subcommands of `rlm`. Each module of this package adds its own in a function `register`."""

    def __init__(self, parser: Parser) -> None:
        self._subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add(
        self,
        name: str,
        about: str,
        handler: Handler,
        epilog: str | None = None,
        *,
        arguments: str | None = None,
        example: str | None = None,
        common: Collection[str] = (),
    ) -> Parser:
        """Declares a command.

        One with many flags also names its positional `arguments`, so that its usage is a single line, and
        gives an `example` and the `common` flags that its help opens with.
        """
        description = textwrap.fill(f"{about[0].upper()}{about[1:]}.", 78)
        if example:
            description += f"\n\nexample:\n{textwrap.indent(example, '  ')}"
        parser = self._subparsers.add_parser(
            name,
            help=about,
            usage=arguments and f"rlm {name} {arguments} [options]",
            description=description,
            epilog=epilog and textwrap.fill(epilog, 78),
            common=common,
        )
        parser.set_defaults(handler=handler)
        return parser
