"""The flags of the long-task protocol."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rlm.settings import Settings


def add(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument_group("long tasks").add_argument
    flag("--protocol", choices=["guide", "observe", "off"], help="observe only records; default: guide")
    flag(
        "--horizon", choices=["short", "long"], help="long asks for a plan first, and has the answer reviewed"
    )
    flag("--review", action=argparse.BooleanOptionalAction, help="review the answer; default: for long tasks")


def options(args: argparse.Namespace, settings: Settings) -> dict[str, Any]:
    return {
        name: value
        for name in ("protocol", "horizon", "review")
        if (value := getattr(args, name)) is not None
    }
