"""Puts a test's kernels under one mechanism of the sandbox, or under none."""

import contextlib
import os
import textwrap

import pytest

from rlm_kernels import sandbox
from rlm_kernels.containment import landlock
from tests.support import require

MECHANISMS = ["bubblewrap", "Landlock", pytest.param("Landlock 1", marks=pytest.mark.slow)]
"""The last uses only what the first version of Landlock had."""

_TRY = """
import os, socket
def can(action):
    try:
        action()
    except OSError:
        return False
    return True
"""


def path_with_broken_bubblewrap(folder):
    """A PATH on which bubblewrap fails, as it does without user namespaces."""
    (folder / "bwrap").write_text("#!/bin/sh\necho 'bwrap: no user namespaces in this test' >&2\nexit 1\n")
    (folder / "bwrap").chmod(0o700)
    return f"{folder}{os.pathsep}{os.environ['PATH']}"


@contextlib.contextmanager
def contained_by(name, tmp_path_factory):
    mechanism, _, version = name.partition(" ")
    with pytest.MonkeyPatch.context() as patch:
        if mechanism == "Landlock":
            patch.setenv("PATH", path_with_broken_bubblewrap(tmp_path_factory.mktemp("bin")))
        require(sandbox.mechanism() == mechanism, f"{mechanism} does not work here")
        if version:
            patch.setattr(landlock, "version", lambda: int(version))
        yield mechanism


def can(session, action):
    """Whether the expression `action` runs in the session's kernel without an `OSError`."""
    return session.execute(f"{_TRY}\ncan(lambda: {action})").output == "True"


def output_of(session, code):
    return session.execute(textwrap.dedent(code)).output
