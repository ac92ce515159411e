"""`rlm doctor`."""

from __future__ import annotations

import argparse
import shutil
import time
import warnings
from collections.abc import Callable
from typing import Any

from rlm.errors import RLMError


class _Doubt(Exception):
    """Runs will work, but the user should know."""


def register(commands: argparse._SubParsersAction[Any]) -> None:
    about = "check the installation, kernel, sandbox, model and store"
    parser = commands.add_parser("doctor", help=about, description=about.capitalize() + ".")
    parser.add_argument("--model", metavar="M", help="default: RLM_MODEL, else local")
    parser.add_argument("--api-base", metavar="URL", help="where the model is served")
    parser.add_argument("--call", action="store_true", help="also send the model one short prompt")
    parser.set_defaults(handler=_examine)


def _examine(args: argparse.Namespace) -> int:
    checks: dict[str, Callable[[], str]] = {
        "install": _install,
        "kernel": _kernel,
        "sandbox": _sandbox,
        "model": lambda: _model(args),
        "store": _store,
    }
    failed = False
    for name, check in checks.items():
        try:
            verdict, detail = "ok", check()
        except _Doubt as doubt:
            verdict, detail = "warn", str(doubt)
        except (RLMError, OSError) as error:
            verdict, detail, failed = "FAIL", str(error), True
        print(f"{verdict:4}  {name:7}  {detail}", flush=True)
    return int(failed)


def _install() -> str:
    import platform
    from importlib import metadata

    if any(True for _ in metadata.distributions(name="rlms")):
        raise RLMError(
            "`rlms` is installed too, and both own the package `rlm`. Give each its own environment."
        )
    return f"rlm-jupyter {metadata.version('rlm-jupyter')} on Python {platform.python_version()}"


def _kernel() -> str:
    from rlm.agent import Agent

    started = time.monotonic()
    with warnings.catch_warnings(action="ignore"), Agent("local", persist=False).session() as session:
        version = session.execute("print(pd.__version__)").output
    return f"it started and imported pandas {version} in {time.monotonic() - started:.1f} s"


def _sandbox() -> str:
    from rlm_kernels.sandbox import obstacle

    if why := obstacle():
        raise _Doubt(f"{why}, so the model's code runs with your own access to files and the network")
    return "bubblewrap works"


def _model(args: argparse.Namespace) -> str:
    import asyncio

    from rlm.models.connect import connect, default_name
    from rlm.models.protocol import Message
    from rlm.models.spec import Model, is_local

    spec = Model(args.model or default_name(), api_base=args.api_base, retries=0, timeout=60)
    if is_local(spec) and not args.call:
        from rlm.models.local import installed

        if not installed():
            raise RLMError(f"{spec.name} needs the extra `local`.")
        raise _Doubt(f"{spec.name} runs on this machine, and was not loaded. The default one is often wrong")

    async def try_it() -> str:
        model = connect(spec)
        try:
            info = await model.open()
            if args.call:
                await model.complete([Message("user", "Reply with the word: ready")])
        finally:
            await model.close()
        window = f"a window of {info.context_window:,} tokens" if info.context_window else "an unknown window"
        called = "it answered" if args.call else "not called (see --call)"
        return f"{info.name}, with {window} and {'a known' if info.priced else 'an unknown'} price; {called}"

    return asyncio.run(try_it())


def _store() -> str:
    from rlm.store.folder import SessionFolder, home
    from rlm.store.listing import list_sessions

    shutil.rmtree(SessionFolder.create().path)
    sessions = list(list_sessions())
    if damaged := [session for session in sessions if session.state == "unreadable"]:
        raise _Doubt(f"{len(damaged)} of the sessions cannot be read. {damaged[0].task}")
    if (home() / "sessions").stat().st_mode & 0o077:
        raise _Doubt(f"other users can list {home() / 'sessions'}; run chmod 700 on it")
    if (free := shutil.disk_usage(home()).free / 2**30) < 1:
        raise _Doubt(f"only {free * 1024:.0f} MB are free in {home()}")
    return f"{home()} holds {len(sessions):,} sessions, with {free:,.0f} GB free"
