"""The inputs that a caller names, checked before any is read."""

import difflib
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from contextfields.options import Table
from rlm.errors import InputError
from rlm.options.settings import Settings
from rlm.support.names import require_usable
from rlm.views.result import Result

Inputs = Mapping[str, object]


def check_names(inputs: object, settings: Settings) -> Inputs:
    if not isinstance(inputs, Mapping | None):
        raise InputError(
            f'inputs maps names to values, as in {{"ledger": frame}}; it is a {type(inputs).__name__}.'
        )
    for name in inputs or {}:
        if require_usable(name, "input") in (tool.name for tool in settings.tools):
            raise InputError(f"The input {name!r} has the name of a tool. Choose another.")
    return {name: _answer_of(name, value) for name, value in (inputs or {}).items()}


def _answer_of(name: str, value: object) -> object:
    if not isinstance(value, Result):
        return value
    if not value.answered:
        raise InputError(f"The input {name!r} is a result with no answer: its run is {value.status}.")
    return value.output


def unused_fields(settings: Settings, inputs: Collection[str]) -> list[str]:
    """Warns of each name in `context_fields` that is no input, since not all runs have every input.

    A likely misspelling is an error.
    """
    warnings, without_field = [], set(inputs) - settings.context_fields.keys()
    for name, policy in settings.context_fields.items():
        if name not in inputs:
            warnings.append(f"context_fields names {name!r}, which is not one of the inputs.")
            if not policy.samples or difflib.get_close_matches(name, without_field, cutoff=0.8):
                raise InputError(warnings[-1])
    return warnings


def path_of(value: object) -> Path | None:
    if isinstance(value, Table):
        return Path(value.path).absolute()
    return value.absolute() if isinstance(value, Path) else None


@dataclass(frozen=True)
class Remote:
    """An input that is already on the Jupyter Server's machine, and is loaded there.

    A relative path starts at the server's root folder. A `Table` also says how to read it.
    """

    path: str | os.PathLike[str] | Table

    def __post_init__(self) -> None:
        if not isinstance(self.path, str | os.PathLike | Table) or self.path == "":
            raise InputError(f"Remote takes a path on the Jupyter Server, or a Table, not {self.path!r}.")
