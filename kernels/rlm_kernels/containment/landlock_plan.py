"""Containment by Landlock: what a kernel may reach, as rules for the program `confine`."""

import contextlib
import json
import mimetypes
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from rlm_kernels.containment import confine, landlock
from rlm_kernels.containment.access import Access, system_paths
from rlm_kernels.containment.confine import Plan
from rlm_kernels.containment.landlock import LIST, READ, WRITE, Rule

_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx")
_READ_IF_PRESENT = (*mimetypes.knownfiles, "/etc/ssl/openssl.cnf")
"""Files that libraries read if they exist.

Landlock does not hide that a file exists, so these must be readable.
"""


def command(plan: Plan, python: str, plan_file: Path) -> list[str]:
    """The start of a command line that runs the rest under Landlock.

    The plan is written to `plan_file`, where no kernel may write.
    """
    plan_file.write_text(json.dumps(plan))
    return [python, "-P", "-m", confine.__name__, str(plan_file)]


def alone(access: Access) -> Plan:
    """The plan for a machine without bubblewrap, where Landlock does all the work."""
    hidden = [path.resolve() for path in access.hide]
    readable = [*system_paths(network=access.network), *map(Path, _READ_IF_PRESENT), *access.python]
    writable = [*_around(access.write, WRITE, hidden), *_rules(access.own_write, WRITE)]
    rules = [
        *_around(readable, READ, [*hidden, *access.closed_in_system()]),
        *_around(access.read, READ, hidden),
        *_rules(access.own_read, READ),
        *_rules((f"/dev/{name}" for name in _DEVICES), WRITE),
        Rule("/proc", LIST),
        *writable,
        *_input_rules(access),
    ]
    places = [os.path.realpath(rule.path) for rule in writable if rule.rights == WRITE]
    around = sorted({os.path.realpath(path.parent) for path in access.python})
    return Plan(
        landlock.version(),
        rules,
        filtered=True,
        writable=places,
        around_python=around,
        network=access.network,
    )


def within_bubblewrap(access: Access) -> Plan:
    """The plan for Landlock inside bubblewrap, which closes only the unlisted files in the inputs'
    folders.
    """
    rules = [
        Rule("/", LIST),
        *_around([*system_paths(network=access.network), *access.python], READ, access.closed_in_system()),
        *_rules([*access.read, *access.own_read], READ),
        *_rules(["/proc", "/dev", *access.write, *access.own_write], WRITE),
        *_input_rules(access),
    ]
    return Plan(landlock.version(), rules)


def _rules(paths: Iterable[str | Path], rights: int) -> list[Rule]:
    return [Rule(str(path), rights) for path in paths]


def _input_rules(access: Access) -> list[Rule]:
    files = (Rule(path, READ, inode) for path, inode in access.input_files().items())
    return [*_rules(access.inputs.folders, LIST), *files]


def _around(paths: Iterable[Path], rights: int, hidden: list[Path]) -> Iterator[Rule]:
    """Rules for `paths` less the `hidden` folders.

    Landlock can only grant, so a folder above a hidden one is opened entry by entry.
    """
    for path in map(Path.resolve, paths):
        if any(path in folder.parents for folder in hidden):
            yield Rule(str(path), LIST)
            with contextlib.suppress(OSError):
                yield from _around(
                    [entry for entry in path.iterdir() if not entry.is_symlink()], rights, hidden
                )
        elif path not in hidden:
            yield Rule(str(path), rights)
