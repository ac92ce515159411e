"""`rlm attach` and `rlm install-kernel`."""

from __future__ import annotations

import argparse
import signal
import subprocess
import sys
from pathlib import Path

from contextfields.extras import require_extra
from rlm.cli.parser import Commands


def register(commands: Commands) -> None:
    parser = commands.add("attach", "work in a session's kernel, from a console or JupyterLab", _attach)
    parser.add_argument("id", nargs="?", help="default: RLM_SESSION, else the newest live session")
    parser.add_argument("--lab", action="store_true", help="open JupyterLab on the notebook rlm-ID.ipynb")

    about = "register the Jupyter kernel `rlm`, which attaches a notebook to a session"
    parser = commands.add("install-kernel", about, _install)
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--prefix", metavar="DIR", help="under DIR/share/jupyter, instead of for this user")
    where.add_argument(
        "--sys-prefix", dest="prefix", action="store_const", const=sys.prefix, help="in this environment"
    )


def _install(args: argparse.Namespace) -> int:
    from rlm.notebook import kernelspec

    print(f"Installed the kernel `{kernelspec.NAME}` in {kernelspec.install(args.prefix)}")
    return 0


def _attach(args: argparse.Namespace) -> int:
    import asyncio

    from rlm.notebook import kernelspec, sessions
    from rlm.presentation.jsonable import printable

    program = "jupyterlab" if args.lab else "jupyter_console"
    folder = sessions.choose(args.id)
    require_extra("notebook", "rlm attach", program)
    asyncio.run(sessions.reach(folder))
    print(printable(sessions.greeting(folder)), flush=True)
    if args.lab:
        flags, arguments = [], [str(_notebook_for(folder.id))]
    else:
        flags, arguments = ["--greeted"], ["--kernel", kernelspec.NAME, "--no-confirm-exit"]
        if not sys.stdin.isatty():
            arguments.append("--simple-prompt")
    with kernelspec.temporary(folder.id, *flags) as env:
        return _hand_over([sys.executable, "-P", "-m", program, *arguments], env)


def _hand_over(command: list[str], env: dict[str, str]) -> int:
    """Runs the front end, which handles Ctrl-C itself and does not outlive this command."""
    with subprocess.Popen(command, env=env) as front_end:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, lambda *_: front_end.terminate())
        return front_end.wait()


def _notebook_for(session_id: str) -> Path:
    """Makes a notebook for the session in the current folder, unless one is there already."""
    import nbformat

    path = Path(f"rlm-{session_id}.ipynb").absolute()
    if not path.exists():
        spec = {"name": "rlm", "display_name": "rlm (attach to an agent)", "language": "python"}
        cells = [nbformat.v4.new_code_cell(f"%session {session_id}"), nbformat.v4.new_code_cell("")]
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": spec}), path)
    return path
