"""`%%rlm`, which `%load_ext rlm` adds to the user's own kernel."""

import argparse
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic_arguments import MagicArgumentParser

from rlm.agent import Agent
from rlm.errors import InputError
from rlm.options.declared import Options
from rlm.views.result import Result


def register(shell: Any) -> None:
    parser = _parser()
    last: tuple[Agent, str] | None = None

    def rlm(line: str, question: str) -> Result:
        nonlocal last
        args = parser.parse_intermixed_args(line.split())
        if args.to is not None and not args.to.isidentifier():
            raise UsageError(f"--to takes the name of a variable, not {args.to!r}.")
        inputs = {name: _variable(shell, name) for name in args.names}
        options: Options = {"keep_alive": True} if args.keep_alive else {}
        try:
            if not args.goes_on:
                agent = _agent(shell, args.agent, args.model)
                result = agent.run(question.strip(), inputs, **options)
            elif last is None:
                raise UsageError("--continue follows an earlier %%rlm cell, and none has run in this kernel.")
            else:
                agent = _agent(shell, args.agent, args.model) if args.agent or args.model else last[0]
                with agent.session(resume=last[1], **options) as session:
                    result = session.run(question.strip(), inputs)
        except InputError as error:
            raise UsageError(str(error)) from None
        last = agent, result.session_id
        if args.to:
            shell.user_ns[args.to] = result
        return result

    rlm.__doc__ = parser.format_help()
    shell.register_magic_function(rlm, "cell")


def _parser() -> argparse.ArgumentParser:
    about = "Ask an agent the question in this cell's body, about some of this notebook's variables."
    parser: argparse.ArgumentParser = MagicArgumentParser("%rlm", description=about, add_help=False)
    flag = parser.add_argument
    flag("names", nargs="*", help="the variables that the agent gets a copy of")
    flag("--agent", metavar="NAME", help="a variable that holds an Agent, with its tools and output type")
    flag("--model", metavar="M", help="for a plain agent; default: RLM_MODEL, else local")
    flag(
        "--continue",
        dest="goes_on",
        action="store_true",
        help="ask the last cell's session, with its variables",
    )
    flag("--to", metavar="NAME", help="also keep the Result in this variable")
    flag("--keep-alive", action="store_true", help="leave the agent's kernel up, to attach to")
    return parser


def _agent(shell: Any, name: str | None, model: str | None) -> Agent:
    if name is None:
        return Agent(model)
    if model:
        raise UsageError("Give --agent or --model: an Agent has its own model.")
    if not isinstance(agent := _variable(shell, name), Agent):
        raise UsageError(f"--agent takes an Agent, but `{name}` is a {type(agent).__name__}.")
    return agent


def _variable(shell: Any, name: str) -> object:
    if name not in shell.user_ns:
        raise UsageError(f"This notebook has no variable `{name}`. The question goes below the %%rlm line.")
    return shell.user_ns[name]
