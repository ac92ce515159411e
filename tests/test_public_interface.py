"""Pins what users may rely on. Lines of `public_interface.txt` may be added, but not changed or removed."""

import argparse
import dataclasses
import inspect
from importlib import import_module
from pathlib import Path

from rlm.cli import build_parser
from rlm.events.base import KINDS
from rlm.options.declared import Options
from rlm.options.settings import Settings
from rlm.sessions.batches import Batch
from rlm.sessions.detaching import DetachedRun
from rlm.sessions.stream import EventStream
from rlm.store.memory import Fact
from rlm.support.names import RESERVED
from rlm.tuning.tasks import Trial
from rlm.tuning.tuned import Tuned
from rlm.views.actions import Action
from rlm.views.artifacts import Artifact
from rlm.views.evidence import Evidence
from rlm.views.steps import Step
from rlm.views.usage import Usage

MODULES = ("rlm", "rlm.evidence", "rlm.telemetry", "rlm.testing", "contextfields")
RETURNED = ("Pending", "Result", "Session", "Verification")
"""Users get these, and never make them."""
UNNAMED = (Action, Artifact, Batch, DetachedRun, EventStream, Evidence, Fact, Step, Trial, Tuned, Usage)
"""Users get these too, but cannot import them."""


def parameters(label, function):
    yield label
    named = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for position, parameter in enumerate(named):
        place = f" at {position}" if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else ""
        yield f"{label}({parameter.name}){place}"
        if isinstance(parameter.default, int | float | str | tuple | None):
            yield f"{label}({parameter.name}) = {parameter.default!r}"


def members(label, kind):
    fields = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    for name in {*fields, *vars(kind)}:
        if not name.startswith("_"):
            member = getattr(kind, name, None)
            yield from (
                parameters(f"{label}.{name}", member) if inspect.isfunction(member) else [f"{label}.{name}"]
            )


def python_names():
    for module in map(import_module, MODULES):
        for name in module.__all__:
            value, label = getattr(module, name), f"{module.__name__}.{name}"
            is_class = inspect.isclass(value)
            made_by_us = is_class and (name in RETURNED or issubclass(value, Exception))
            yield from [label] if made_by_us else parameters(label, value)
            yield from members(label, value) if is_class else []
    for name in Options.__annotations__:
        yield f"option {name}"
        if isinstance(default := getattr(Settings(), name), int | float | str | tuple | None):
            yield f"option {name} = {default!r}"
    for kind in UNNAMED:
        yield from members(kind.__name__, kind)


def usages(action):
    if action.nargs == 0:
        yield "is a switch"
    elif action.choices:
        yield from (f"takes {choice}" for choice in action.choices)
    else:
        yield f"takes {action.type.__name__ if action.type in (int, float) else 'text'}"
    if isinstance(action, argparse._AppendAction) or action.nargs == "*":
        yield "repeats"
    if action.option_strings and action.default not in (None, False, True, argparse.SUPPRESS):
        yield f"= {action.default!r}"


def documented():
    named = [getattr(module, name) for module in map(import_module, MODULES) for name in module.__all__]
    for value in (*named, *UNNAMED):
        yield value.__name__, value
        for name, member in vars(value).items() if inspect.isclass(value) else ():
            if name[0] != "_" and (inspect.isfunction(member) or isinstance(member, property)):
                yield f"{value.__name__}.{name}", member


def interface():
    yield from python_names()
    yield from (f"reserved {name}" for name in RESERVED)
    for name, kind in KINDS.items():
        yield from (
            f"event {name}.{field}" for field in kind.model_fields.keys() - {"time", "session_id", "run"}
        )
    for name, command in build_parser()._subparsers._group_actions[0].choices.items():
        for action in command._actions:
            for flag in action.option_strings or [action.dest.upper()]:
                yield f"rlm {name} {flag}"
                yield from (f"rlm {name} {flag} {usage}" for usage in usages(action))


PIN = "python -m tests.test_public_interface > tests/public_interface.txt"


def test_the_public_interface_is_as_pinned():
    pinned, now = (
        set(Path(__file__).with_name("public_interface.txt").read_text().splitlines()),
        set(interface()),
    )
    assert sorted(pinned - now) == [], "programs rely on these"
    assert sorted(now - pinned) == [], f"these would be promised for good: make them private, or run {PIN}"


def test_everything_public_has_a_docstring():
    """A dataclass without one gets its signature."""
    assert not [name for name, value in documented() if (value.__doc__ or f"{name}(").startswith(f"{name}(")]


if __name__ == "__main__":
    print("\n".join(sorted(set(interface()))))
