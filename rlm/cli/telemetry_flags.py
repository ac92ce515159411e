"""The flags that say where a run's events go."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import TYPE_CHECKING

from rlm.cli.parser import Parser
from rlm.errors import InputError

if TYPE_CHECKING:
    from rlm.events import Event


def add(parser: Parser) -> None:
    flag = parser.flags_under("telemetry")
    flag("--events", metavar="FILE", help="append every event to this file, as JSON Lines")
    flag("--otel", metavar="URL", help="send spans and metrics to this OTLP/HTTP collector")
    flag("--otel-content", action="store_true", help="put tasks, code and data in the spans too")


def listeners(args: argparse.Namespace) -> list[Callable[[Event], object]]:
    if args.otel_content and args.otel is None:
        raise InputError("--otel-content needs --otel URL.")
    if args.events is None and args.otel is None:
        return []
    from rlm.telemetry import JsonLines, OpenTelemetry

    exporter = [] if args.otel is None else [OpenTelemetry(args.otel, content=args.otel_content)]
    return [*exporter, *([] if args.events is None else [JsonLines(args.events)])]
