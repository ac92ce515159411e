"""Pins the names that the manual shows, so that none is changed by accident.

Each line of `public_interface.txt` has a name, and then its parameters, its members, or the commands that
take it. The fixtures in `tests/store` guard what is stored.
"""

import argparse
import dataclasses
import inspect
import re
from collections import defaultdict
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
from tests.support import ROOT

MODULES = ("rlm", "rlm.evidence", "rlm.telemetry", "rlm.testing", "contextfields")
RETURNED = ("Pending", "Result", "Session", "Verification")
"""Users get these, and never make them."""
UNNAMED = (Action, Artifact, Batch, DetachedRun, EventStream, Evidence, Fact, Step, Trial, Tuned, Usage)
"""Users get these too, but cannot import them."""


PINNED = Path(__file__).with_name("public_interface.txt")
PLAIN = int | float | str | tuple | None
COMMON = {"seq", "time", "session_id", "run"}  # Every event has these.


def words_in_the_manual():
    text = "\n".join(page.read_text() for page in (ROOT / "README.md", *(ROOT / "docs").glob("*/*.md")))
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL))
    return set(re.findall(r"\w+", code)) | set(re.findall(r"(?<!\S)--?\w[\w-]*", code.replace("`", " ")))


SHOWN = words_in_the_manual()


def with_default(name, default):
    return f"{name}={default!r}".replace(" ", "") if isinstance(default, PLAIN) else name


def parameters(label, function):
    named = [found for found in inspect.signature(function).parameters.values() if found.name != "self"]
    for position, parameter in enumerate(named):
        if parameter.name in SHOWN:
            place = f"{position}:" if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else ""
            yield f"{label}()", place + with_default(parameter.name, parameter.default)


def members(label, kind):
    fields = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    ours = [base for base in kind.__mro__ if base.__module__.startswith(("rlm", "contextfields"))]
    for name in SHOWN & {*fields, *(name for base in ours for name in vars(base) if name[0] != "_")}:
        yield label, name
        if inspect.isfunction(member := getattr(kind, name, None)):
            yield from parameters(f"{label}.{name}", member)


def python_names():
    for module in map(import_module, MODULES):
        for name in module.__all__:
            value, label = getattr(module, name), f"{module.__name__}.{name}"
            yield module.__name__, name
            if inspect.isclass(value):
                yield from members(label, value)
            if not (inspect.isclass(value) and (name in RETURNED or issubclass(value, Exception))):
                yield from parameters(label, value)
    for name in Options.__annotations__:
        yield "options", with_default(name, getattr(Settings(), name))
    for kind in UNNAMED:
        yield from members(kind.__name__, kind)
    for kind in KINDS.values():
        if kind.__name__ in SHOWN:
            yield "rlm.events", kind.__name__
            yield from (
                (f"rlm.events.{kind.__name__}", field) for field in SHOWN & kind.model_fields.keys() - COMMON
            )


def usage(flag, action):
    words = [flag]
    if action.choices:
        words.append("|".join(action.choices))
    elif action.nargs != 0:
        words.append(action.type.__name__ if action.type in (int, float) else "text")
    if isinstance(action, argparse._AppendAction) or action.nargs == "*":
        words.append("...")
    return " ".join(words)


def flags():
    for name, command in build_parser()._subparsers._group_actions[0].choices.items():
        yield "commands", name
        for action in command._actions:
            yield from ((usage(flag, action), name) for flag in SHOWN.intersection(action.option_strings))


def interface():
    return {*python_names(), *flags(), *(("reserved", name) for name in RESERVED)}


def documented():
    named = [getattr(module, name) for module in map(import_module, MODULES) for name in module.__all__]
    for value in (*named, *UNNAMED):
        yield value.__name__, value
        for name, member in vars(value).items() if inspect.isclass(value) else ():
            if name[0] != "_" and (inspect.isfunction(member) or isinstance(member, property)):
                yield f"{value.__name__}.{name}", member


def test_the_public_interface_is_as_pinned():
    lines = [line.split(": ") for line in PINNED.read_text().splitlines()]
    pinned, now = {(owner, name) for owner, names in lines for name in names.split()}, interface()
    assert sorted(pinned - now) == [], "programs rely on these"
    assert sorted(now - pinned) == [], "these would be promised: run python -m tests.test_public_interface"


def test_the_manual_shows_every_exported_name_and_option():
    exported = {name for module in map(import_module, MODULES) for name in module.__all__}
    assert sorted({*exported, *Options.__annotations__} - SHOWN) == []


def test_everything_public_has_a_docstring():
    """A dataclass without one gets its signature."""
    assert not [name for name, value in documented() if (value.__doc__ or f"{name}(").startswith(f"{name}(")]


if __name__ == "__main__":
    names = defaultdict(list)
    for owner, name in sorted(interface()):
        names[owner].append(name)
    PINNED.write_text("".join(f"{owner}: {' '.join(found)}\n" for owner, found in names.items()))
