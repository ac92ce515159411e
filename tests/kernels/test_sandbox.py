"""What the model's code can reach. Every file and server here is the test's own."""

import socket
from pathlib import Path

import pytest

from rlm import Agent, InputError, Sandbox
from rlm.engine import links
from rlm.store.folder import SessionFolder, home
from rlm_kernels.sandbox import obstacle
from tests.support import ROOT, require, scripted

TRY = """
import socket
def can(action):
    try:
        action()
    except OSError:
        return False
    return True
"""


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    require(obstacle() is None, obstacle())
    root = tmp_path_factory.mktemp("world")
    for name in ("input.txt", "beside.txt", "reference/a.txt", "out/a.txt", "user/.secret"):
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text("x")
    other = SessionFolder.create().path / "inputs" / "data"
    other.write_text("x")
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield root, other, f"socket.create_connection({server.getsockname()}, 5).close()"


def can(session, action):
    return session.execute(f"{TRY}\ncan(lambda: {action})").output == "True"


def test_by_default_only_the_inputs_and_the_workspace_are_there(world, monkeypatch):
    root, other, connect = world
    monkeypatch.setenv("HOME", str(root / "user"))
    with Agent(scripted()).session({"text": root / "input.txt"}) as session:
        folder = SessionFolder.find(session.id)
        assert can(session, f"open('{root}/input.txt').read()") and can(
            session, "open('made.txt', 'w').close()"
        )
        assert (folder.kernel.workspace / "made.txt").exists()
        for path in (
            root / "beside.txt",
            root / "user/.secret",
            other,
            folder.path / "journal.sqlite",
            ROOT / "LICENSE",
        ):
            assert path.exists() and not can(session, f"open('{path}', 'rb').read()"), path
        for path in (
            root / "input.txt",
            root / "new.txt",
            folder.kernel.inputs / "new",
            ROOT / "rlm" / "py.typed",
        ):
            assert not can(session, f"open('{path}', 'a').close()"), path
        assert not can(session, connect)


def test_a_sandbox_opens_what_is_named_but_never_the_store(world):
    root, other, connect = world
    opened = Sandbox(read=[root / "reference", home().parent, "/etc"], write=root / "out", network=True)
    with Agent(scripted(), sandbox=opened).session() as session:
        assert can(session, f"open('{root}/reference/a.txt').read()") and can(session, connect)
        assert can(session, f"open('{root}/out/b.txt', 'w').close()") and (root / "out/b.txt").exists()
        assert not can(session, f"open('{root}/reference/a.txt', 'a').close()")
        assert not can(session, f"open('{other}').read()")


def test_snapshots_load_only_as_contained_as_they_were_written(world, monkeypatch):
    first = Agent(scripted("final([])")).run("Go.")
    with Agent(scripted(), sandbox="off").session(resume=first.session_id) as session:
        assert not can(session, f"open('{world[0]}/beside.txt').read()")
    monkeypatch.setattr(links, "obstacle", lambda: "bubblewrap is gone")
    with pytest.raises(InputError, match="load only in one"):
        Agent(scripted()).session(resume=first.session_id)


def test_without_bubblewrap_auto_warns_and_required_refuses(monkeypatch):
    monkeypatch.setattr(links, "obstacle", lambda: "there is none in this test")
    with pytest.warns(RuntimeWarning, match="without a sandbox"):
        result = Agent(scripted("final([])")).run("Go.")
    assert result.status == "completed" and "without a sandbox" in result.warnings[0]
    for required in ("required", Sandbox()):
        with pytest.raises(InputError, match="sandbox is required"):
            Agent(scripted(), sandbox=required).run("Go.")


def test_a_path_that_does_not_exist_is_refused():
    with pytest.raises(InputError, match="does not exist"):
        Sandbox(read=[Path("no-such-folder")])
