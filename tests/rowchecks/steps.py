"""Runs steps under the row checks in this process, with small stand-ins for an agent's functions."""

import contextlib
import io
import warnings
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

import contextfields
from contextfields.provenance import row_sources
from rlm.rowchecks import Host, RowWatcher


@dataclass
class Outcome:
    answer: object = None
    printed: str = ""
    warned: list = field(default_factory=list)
    errors: list = field(default_factory=list)
    reports: list = field(default_factory=list)

    @property
    def entries(self):
        """The operations behind all that the last step handed over."""
        return [entry for value in self.reports[-1].handed_over for entry in value.entries]

    @property
    def concerns(self):
        return [entry.concern for entry in self.entries if entry.concern]

    @property
    def unchecked(self):
        return [entry.operation.name for entry in self.entries if not entry.operation.checked]


@contextlib.contextmanager
def tracked(inputs):
    """Gives the inputs' values, loaded so that their rows can be cited."""
    loaded = {name: contextfields.load(given) for name, given in inputs.items()}
    for name, table in loaded.items():
        row_sources.track(name, table)
    try:
        yield {name: table.value for name, table in loaded.items()}
    finally:
        for name in loaded:
            row_sources.forget(name)


def run(tables, *steps, watched=True, may_fail=False):
    """Runs the steps on fresh copies of the tables. A rule or a check that raises fails the test."""
    outcome, files = Outcome(), []

    def final(value):
        outcome.answer = value

    def save(value, filename):
        """Saves nothing. The row checks only look at what it is given."""

    def check(claim, condition):
        return bool(condition)

    def source(rows):
        return watcher.source(rows)

    def load(path):
        files.append(path)
        row_sources.track_recent(path, loaded := contextfields.load(Path(path)))
        return loaded.value

    roles = {final: "final", save: "save", check: "check", source: "source", load: "other"}
    variables = {"pd": pd, "np": np, "sql": contextfields.sql}
    variables |= {function.__name__: function for function in roles}
    variables |= {name: table.copy() for name, table in tables.items()}
    watcher = RowWatcher(Host(variables, tables, roles), strict=True)
    with (
        contextlib.ExitStack() as cleanup,
        contextlib.redirect_stdout(io.StringIO()) as printed,
        warnings.catch_warnings(record=True, action="always") as warned,
    ):
        cleanup.callback(lambda: list(map(row_sources.forget, files)))
        for code in steps:
            try:
                outcome.reports.append(watcher.run(code) if watched else exec(code, variables))
            except Exception as error:
                if not may_fail:
                    raise
                outcome.errors.append(repr(error))
    outcome.printed, outcome.warned = printed.getvalue(), [str(warning.message) for warning in warned]
    return outcome
