"""Flags for where a session's work runs, and for where its events go."""

from __future__ import annotations

import argparse
import dataclasses
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from rlm.cli import inspect
from rlm.errors import InputError

if TYPE_CHECKING:
    from rlm.events import Event
    from rlm.settings import Settings


def add(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument_group("beyond this machine").add_argument
    flag(
        "--cluster", metavar="ADDRESS", help="a Dask scheduler for large tables; its workers have no sandbox"
    )
    flag("--allow-network", action="store_true", help="open the sandbox's network, as --cluster needs")
    flag("--kernel", metavar="URL|NAME", help="a Jupyter Server (token: RLM_KERNEL_TOKEN), or a kernelspec")
    flag("--remote", action="append", metavar="[NAME=]PATH", help="an input on that server; repeatable")


def options(args: argparse.Namespace, settings: Settings) -> dict[str, Any]:
    chosen = {name: value for name in ("cluster", "kernel") if (value := getattr(args, name)) is not None}
    if args.allow_network and settings.sandbox != "off":
        from rlm_kernels.sandbox import Sandbox, obstacle

        if isinstance(settings.sandbox, Sandbox):
            chosen["sandbox"] = dataclasses.replace(settings.sandbox, network=True)
        elif settings.sandbox == "required" or obstacle() is None:
            chosen["sandbox"] = Sandbox(network=True)
    return chosen


def with_remote_inputs(args: argparse.Namespace, local: Mapping[str, object]) -> dict[str, object]:
    if not args.remote:
        return dict(local)
    from rlm.cluster.options import Remote

    remote = {name: Remote(given) for name, given in inspect.read_inputs(args.remote, args).items()}
    for name in remote.keys() & local.keys():
        raise InputError(f"Two inputs are named {name!r}. Give each its own name.")
    return {**local, **remote}


def add_telemetry(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument_group("telemetry").add_argument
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
