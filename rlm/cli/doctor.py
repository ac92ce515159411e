"""`rlm doctor`."""

from __future__ import annotations

import argparse
import shutil
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from contextfields.extras import require_extra
from rlm.cli import model_flags
from rlm.cli.parser import Commands
from rlm.errors import RLMError

if TYPE_CHECKING:
    from rlm.models.protocol import ModelInfo
    from rlm.models.spec import Model


class _Doubt(Exception):
    """Runs will work, but the user should know."""


def register(commands: Commands) -> None:
    parser = commands.add("doctor", "check the installation, kernel, sandbox, model and store", _examine)
    model_flags.add(parser)
    parser.add_argument("--call", action="store_true", help="also send the model one short prompt")


def _examine(args: argparse.Namespace) -> int:
    checks: dict[str, Callable[[], str]] = {
        "install": _install,
        "kernel": _kernel,
        "sandbox": _sandbox,
        "model": lambda: _model(args, "model"),
        **({"sub": lambda: _model(args, "sub_model")} if args.sub_model else {}),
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
    from rlm_kernels.sandbox import obstacle

    started = time.monotonic()
    # It runs no model's code, and the next check reports a missing sandbox.
    with Agent("local", persist=False, sandbox="off" if obstacle() else "auto").session() as session:
        version = session.execute("print(pd.__version__)").output
    return f"it started and imported pandas {version} in {time.monotonic() - started:.1f} s"


def _sandbox() -> str:
    from rlm.options import opting_out
    from rlm.options.settings import Settings
    from rlm_kernels import sandbox

    if opting_out.is_off_in_environment():
        raise _Doubt(
            "The model's code runs without a sandbox, with your own access to files and the network, "
            f"since {opting_out.VARIABLE} is off"
        )
    if why := sandbox.obstacle():
        raise opting_out.refusal(why, Settings())
    if sandbox.mechanism() == "Landlock":
        return f"Landlock works, and is used since {sandbox.bubblewrap_obstacle()}"
    return "bubblewrap works"


def _model(args: argparse.Namespace, role: str) -> str:
    import asyncio
    import dataclasses

    from rlm.models.connect import connect, default_name
    from rlm.models.protocol import Message
    from rlm.models.spec import Model, is_local

    spec = model_flags.options(args, None, None).get(role) or Model(default_name())
    spec = dataclasses.replace(spec, retries=args.retries or 0, timeout=args.timeout or 60)
    if is_local(spec) and not args.call:
        require_extra("local", spec.name, "torch", "transformers")
        raise _Doubt(
            f"{spec.name} runs on this machine, and was not loaded (see --call). A small one often errs"
        )

    async def try_it() -> str:
        model = connect(spec)
        try:
            info = await model.open()
            if args.call:
                await model.complete([Message("user", "Reply with the word: ready")])
        finally:
            await model.close()
        heading = f"{info.name}; {'it answered' if args.call else 'not called (see --call)'}"
        text = f"\n{' ' * 15}".join([heading, *_terms(spec, info), *info.notices])
        if info.notices:
            raise _Doubt(text)
        return text

    return asyncio.run(try_it())


def _terms(spec: Model, info: ModelInfo) -> list[str]:
    from rlm.models.spec import is_local

    window = f"{info.context_window:,} tokens" if info.context_window else "unknown (see --context-window)"
    price = "unknown (see --input-price and --output-price)"
    if info.prices:
        price = "${:g} in and ${:g} out, for a million tokens".format(*info.prices)
    own = "this process" if is_local(spec) else "the provider's own service"
    return [
        f"address     {info.address or own}",
        f"window      {window}",
        f"output cap  {info.max_output_tokens:,} tokens",
        f"price       {price}",
    ]


def _store() -> str:
    from rlm.store.folder import SessionFolder, home
    from rlm.views.listing import list_sessions

    shutil.rmtree(SessionFolder.create().path)
    sessions = list(list_sessions())
    if damaged := [session for session in sessions if session.state == "unreadable"]:
        raise _Doubt(f"{len(damaged)} of the sessions cannot be read. {damaged[0].task}")
    if (home() / "sessions").stat().st_mode & 0o077:
        raise _Doubt(f"other users can list {home() / 'sessions'}; run chmod 700 on it")
    if (free := shutil.disk_usage(home()).free / 2**30) < 1:
        raise _Doubt(f"only {free * 1024:.0f} MB are free in {home()}")
    return f"{home()} holds {len(sessions):,} sessions, with {free:,.0f} GB free"
