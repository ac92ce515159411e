"""`%%rlm`, which `%load_ext rlm` adds to the user's own kernel."""

import argparse
import contextlib
from typing import Any

from IPython.core.error import StdinNotImplementedError, UsageError
from IPython.core.magic_arguments import MagicArgumentParser

from rlm.abilities.approvals import terminal
from rlm.agent import Agent
from rlm.errors import InputError
from rlm.options.declared import Options
from rlm.session import Session
from rlm.views.result import Result


def register(shell: Any) -> None:
    magic = _Magic(shell)

    def rlm(line: str, question: str) -> Result:
        return magic.run(line, question)

    rlm.__doc__ = magic.parser.format_help()
    shell.register_magic_function(rlm, "cell")


class _Magic:
    def __init__(self, shell: Any) -> None:
        self._shell, self.parser = shell, _parser()
        self._last: tuple[Agent, str] | None = None
        """The agent and the session of the latest cell. None if that cell ended before it had a session."""

    def run(self, line: str, question: str) -> Result:
        args = self.parser.parse_intermixed_args(line.split())
        if not args.goes_on:
            self._last = None  # Whatever becomes of this cell, --continue must not ask an older one.
        if args.to is not None and not args.to.isidentifier():
            raise UsageError(f"--to takes the name of a variable, not {args.to!r}.")
        if not question.strip():
            raise UsageError("Write the question below the %%rlm line.")
        inputs = {name: _variable(self._shell, name) for name in args.names}
        try:
            result = self._ask(args, question.strip(), inputs)
        except InputError as error:
            raise UsageError(str(error)) from None
        if args.to:
            self._shell.user_ns[args.to] = result
        return result

    def _ask(self, args: argparse.Namespace, question: str, inputs: dict[str, object]) -> Result:
        options: Options = {"keep_alive": True} if args.keep_alive else {}
        if args.goes_on and self._last is None:
            raise UsageError("--continue needs the session of the last %%rlm cell, and there is none.")
        if self._last and not (args.agent or args.model):
            agent = self._last[0]
        else:
            agent = _agent(self._shell, args.agent, args.model)
        if self._last:
            session, added = agent.session(resume=self._last[1], **options), inputs
        else:
            session, added = agent.session(inputs, **options), {}
        with session:
            self._last = agent, session.id
            return _decided_in_cell(session, session.run(question, added))


def _decided_in_cell(session: Session, result: Result) -> Result:
    """Put each request to the person, until the run ends or one is left for later."""
    with contextlib.suppress(StdinNotImplementedError, EOFError):
        while pending := result.pending:
            print(terminal.shown(pending))
            if not (line := input(terminal.prompt(pending)).strip()):
                break
            try:
                approve, answer = terminal.reply_in(line, pending)
                result = session.resume(approve=approve, answer=answer)
            except InputError as error:
                print(error)
    return result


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
