"""What the model's code can reach, under each mechanism. Every file, server and process is the test's own."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import psutil
import pytest

from rlm import Agent, InputError, Sandbox
from rlm.errors import CellFailed
from rlm.evidence import rerun, verify
from rlm.store.folder import SessionFolder
from tests.sandboxes import MECHANISMS, can, contained_by, output_of
from tests.support import ROOT, require_module, scripted, wait_until


@pytest.fixture(scope="module", params=MECHANISMS)
def mechanism(request, tmp_path_factory):
    with contained_by(request.param, tmp_path_factory) as name:
        yield name


@pytest.fixture(scope="module")
def root(mechanism, tmp_path_factory):
    root = tmp_path_factory.mktemp("world")
    for name in ("input.txt", "beside.txt", "reference/a.txt", "out/a.txt", "user/.secret"):
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text("x")
    return root


@pytest.fixture(scope="module")
def others_data():
    (path := SessionFolder.create().path / "inputs" / "data").write_text("x")
    return path


@pytest.fixture(scope="module")
def closed(root):
    """A session in the default sandbox."""
    with contextlib.ExitStack() as held:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("HOME", str(root / "user"))
            session = held.enter_context(Agent(scripted()).session({"text": root / "input.txt"}))
        yield session


@pytest.fixture(scope="module")
def opened(root):
    sandbox = Sandbox(read=[root / "reference", "/etc"], write=root / "out", network=True)
    with Agent(scripted(), sandbox=sandbox).session() as session:
        yield session


@pytest.fixture
def bystander():
    """A process of the same user, with a secret in its environment and on its command line."""
    line = [sys.executable, "-c", "input()", "secret"]
    with subprocess.Popen(
        line, stdin=subprocess.PIPE, env={"KEY": "secret"}, start_new_session=True
    ) as process:
        yield process
        process.kill()


def test_by_default_only_the_inputs_and_the_workspace_are_there(closed, root, others_data):
    folder = SessionFolder.find(closed.id)
    assert can(closed, f"open('{root}/input.txt').read()") and can(closed, "open('made.txt', 'w').close()")
    assert (folder.kernel.workspace / "made.txt").exists()
    unreadable = (root / "beside.txt", root / "user/.secret", others_data, folder.path / "journal.sqlite")
    for path in (*unreadable, ROOT / "LICENSE"):
        assert path.exists() and not can(closed, f"open('{path}', 'rb').read()"), path
    assert not can(closed, f"os.listdir('{root}/user')")
    for path in (
        root / "input.txt",
        root / "new.txt",
        folder.kernel.inputs / "new",
        ROOT / "rlm" / "py.typed",
    ):
        assert not can(closed, f"open('{path}', 'a').close()"), path


@pytest.mark.parametrize("name", ["input.txt", "beside.txt"])
def test_a_file_that_cannot_be_written_cannot_be_changed_in_any_other_way(closed, root, name):
    path = root / name
    before = path.stat()
    changes = (
        "os.chmod({}, 0o777)",
        "os.chown({}, os.getuid(), os.getgid())",
        "os.utime({}, (1, 1))",
        "os.truncate({}, 0)",
        "os.setxattr({}, 'user.note', b'x')",
    )
    closed.execute(f"import os; os.symlink('{path}', 'link-{name}')")
    for target in (f"'{path}'", f"'link-{name}'", f"os.open('{path}', os.O_RDONLY)"):
        for change in changes:
            assert not can(closed, change.format(target)), (change, target)
    for change in (
        "os.open({}, os.O_TRUNC)",
        "os.remove({})",
        "os.rename({}, 'taken')",
        "os.link({}, 'taken')",
    ):
        assert not can(closed, change.format(f"'{path}'")), change
    assert path.stat().st_ctime_ns == before.st_ctime_ns and path.read_text() == "x"


def test_its_own_files_take_modes_and_times(closed):
    code = """
        import os, shutil, subprocess
        open("tool", "w").write("#!/bin/sh\\necho ran\\nrest")
        os.truncate("tool", 19); os.chmod("tool", 0o750); os.chown("tool", -1, os.getgid())
        os.utime(os.open("tool", os.O_RDONLY), ns=(5, 7_000_000_001))
        status = os.stat(shutil.copy2("tool", "copy"))
        print(oct(status.st_mode), status.st_mtime_ns, subprocess.check_output("./copy", text=True))
    """
    assert output_of(closed, code).split() == ["0o100750", "7000000001", "ran"]


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM], ids=["tcp", "udp"])
def test_the_network_is_closed_until_it_is_opened(closed, opened, kind):
    with socket.socket(type=kind) as server:
        server.bind(("127.0.0.1", 0))
        server.settimeout(0)
        if kind == socket.SOCK_STREAM:
            server.listen()
        arrival = server.accept if kind == socket.SOCK_STREAM else lambda: server.recv(1)
        send = f"((s := socket.socket(type={int(kind)})).connect({server.getsockname()}), s.send(b'x'))"
        can(closed, send)
        with pytest.raises(BlockingIOError):
            arrival()
        server.settimeout(30)
        assert can(opened, send) and arrival()


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM], ids=["stream", "datagram"])
def test_no_unix_socket_of_another_process_is_reached(closed, opened, root, kind):
    named, abstract = str(root / f"{int(kind)}"), f"\0rlm-test-{uuid.uuid4().hex}"
    with contextlib.ExitStack() as held:
        for address in (named, abstract):
            server = held.enter_context(socket.socket(socket.AF_UNIX, kind))
            server.bind(address)
            if kind == socket.SOCK_STREAM:
                server.listen()
        link = f"socket-{int(kind)}"
        closed.execute(f"import os; os.symlink({named!r}, {link!r})")
        for session, address in ((closed, named), (closed, link), (closed, abstract), (opened, named)):
            assert not can(session, f"socket.socket(socket.AF_UNIX, {int(kind)}).connect({address!r})")
            assert not can(session, f"socket.socketpair(type={int(kind)})[0].connect({address!r})")


def test_its_own_unix_sockets_work_and_wait_their_turn(closed):
    code = """
        import socket, threading
        server = socket.socket(socket.AF_UNIX)
        server.bind("own"); server.listen(0)
        def call():
            with socket.socket(socket.AF_UNIX) as client:
                client.connect("own"); client.send(b"x")
        for _ in range(5):
            threading.Thread(target=call).start()
        print(server.getsockname(), b"".join(server.accept()[0].recv(1) for _ in range(5)))
    """
    assert output_of(closed, code) == "own b'xxxxx'"


def test_other_processes_are_out_of_reach_and_sight(closed, bystander):
    pid = bystander.pid
    closed.execute("import fcntl, resource, signal")
    for action in (
        f"os.kill({pid}, signal.SIGTERM)",
        f"os.killpg({pid}, signal.SIGTERM)",
        f"signal.pidfd_send_signal(os.pidfd_open({pid}), signal.SIGTERM)",
        f"fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, {pid})",
        f"resource.prlimit({pid}, resource.RLIMIT_NOFILE, (1, 1))",
        f"os.setpriority(os.PRIO_PROCESS, {pid}, 19)",
        f"os.sched_setaffinity({pid}, os.sched_getaffinity(0))",
        *(f"open('/proc/{pid}/{name}', 'rb')" for name in ("environ", "cmdline", "mem", "fd/0")),
        f"open('/proc/self/../{pid}/cmdline', 'rb')",
    ):
        assert not can(closed, action), action
    attach = f"import ctypes; ctypes.CDLL(None).ptrace(16, {pid}, 0, 0)"
    assert closed.execute(attach).output == "-1" and bystander.poll() is None


def test_shared_memory_and_terminals_of_other_processes_are_closed(closed):
    from multiprocessing.shared_memory import SharedMemory

    memory, (master, terminal) = SharedMemory(create=True, size=1), os.openpty()
    try:
        for flags in ("os.O_RDONLY", "os.O_RDWR", "os.O_RDWR | os.O_NOFOLLOW"):
            assert not can(closed, f"os.open('/dev/shm/{memory.name}', {flags})")
        assert not can(closed, f"os.unlink('/dev/shm/{memory.name}')")
        assert not can(closed, f"os.open('{os.ttyname(terminal)}', os.O_RDWR)")
    finally:
        memory.unlink()
        os.close(master)
        os.close(terminal)


def test_no_program_that_it_runs_has_roots_powers(closed):
    status = closed.execute("import subprocess; print(subprocess.getoutput('cat /proc/self/status'))").output
    fields = dict(line.split(":", 1) for line in status.splitlines())
    opening_others_files = 0b10
    assert int(fields["CapPrm"], 16) & ~opening_others_files == 0 and int(fields["NoNewPrivs"]) == 1


@pytest.fixture
def near_the_root(mechanism, monkeypatch):
    """multiprocessing puts its sockets in the session's folder, and a socket's path ends near 107 bytes."""
    with tempfile.TemporaryDirectory() as home:
        monkeypatch.setenv("RLM_HOME", home)
        with Agent(scripted()).session() as session:
            yield session


def test_its_own_processes_start_share_memory_and_take_signals(near_the_root):
    code = """
        import math, multiprocessing, os, psutil, subprocess
        from multiprocessing.shared_memory import SharedMemory
        for how in ("fork", "forkserver"):
            with multiprocessing.get_context(how).Pool(2) as pool:
                print(*pool.map(math.isqrt, [4, 9]))
        with multiprocessing.Manager() as manager:
            print(manager.list([4])[0])
        (memory := SharedMemory(create=True, size=1)).buf[0] = 5
        print((again := SharedMemory(memory.name)).buf[0]); memory.unlink()
        alone, leader = (subprocess.Popen(["sleep", "60"], process_group=0) for _ in range(2))
        print(psutil.Process(alone.pid).name())
        alone.terminate(); os.killpg(leader.pid, 9)
        print(alone.wait(), leader.wait())
        get_ipython().system("echo shell")
    """
    printed = output_of(near_the_root, code).split()
    assert printed == ["2", "3", "2", "3", "4", "5", "sleep", "-15", "-9", "shell"]


def test_duckdb_spills_to_disk_and_runs_in_a_child_process(closed):
    code = """
        import duckdb, subprocess, sys
        small = duckdb.connect(config={"memory_limit": "30MB", "threads": 1})
        small.sql("CREATE TABLE t AS SELECT hash(range) h FROM range(6000000)")
        print(small.sql("SELECT count(*) > 0 FROM duckdb_temporary_files()").fetchall()[0][0])
        small.close()
        child = "import duckdb; print(duckdb.sql('SELECT 7').fetchall()[0][0])"
        print(subprocess.check_output([sys.executable, "-c", child], text=True))
    """
    assert output_of(closed, code).split() == ["True", "7"]


def test_a_chart_is_drawn(closed):
    require_module("matplotlib")
    assert closed.execute("import matplotlib.pyplot as plt; plt.plot([1, 2]); plt.show()").plots


def test_a_missing_package_is_an_error_that_says_none_can_be_installed(closed):
    with pytest.raises(CellFailed, match=r"(?s)ModuleNotFoundError.*there is no network or pip"):
        closed.execute("import no_such_package")


def test_a_sandbox_opens_what_is_named(opened, root):
    assert can(opened, f"open('{root}/reference/a.txt').read()")
    assert can(opened, f"open('{root}/out/b.txt', 'w').close()") and (root / "out/b.txt").exists()
    assert can(opened, f"os.chmod('{root}/out/a.txt', 0o600)")
    assert not can(opened, f"open('{root}/reference/a.txt', 'a').close()")
    assert not can(opened, f"os.chmod('{root}/reference/a.txt', 0o600)")


def test_the_store_stays_closed_inside_an_opened_folder(mechanism, home, tmp_path):
    (tmp_path / "notes.txt").write_text("x")
    (other := SessionFolder.create().path / "inputs" / "data").write_text("x")
    with Agent(scripted("final(len('a'))"), sandbox=Sandbox(write=tmp_path)).session() as session:
        assert can(session, f"open('{tmp_path}/notes.txt', 'r+').read()")
        assert not can(session, f"open('{other}').read()") and not can(session, f"os.chmod('{other}', 0)")
        can_add, warnings = can(session, f"open('{tmp_path}/new.txt', 'w')"), session.run("Go.").warnings
    assert can_add == (mechanism == "bubblewrap") == (not any("RLM_HOME" in text for text in warnings))


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["kernel", "supervisor"])
def test_no_process_outlives_the_kernel(mechanism, victim):
    mark = f"600.{uuid.uuid4().int % 10**9}"

    def daemons():
        return [
            found for found in psutil.process_iter(["cmdline"]) if found.info["cmdline"] == ["sleep", mark]
        ]

    with Agent(scripted()).session() as session:
        session.execute(f"import os; os.system('setsid sleep {mark} &')")
        ancestors = wait_until(daemons)[0].parents()
        supervisor = next(found for found in ancestors if "rlm_kernels.local.supervisor" in found.cmdline())
        if victim == "supervisor":
            supervisor.send_signal(signal.SIGKILL)
        else:
            with pytest.raises(CellFailed):
                session.execute("os._exit(1)")
        wait_until(lambda: not daemons())


@pytest.mark.slow
def test_a_run_with_a_child_agent_and_a_crash_is_verified_and_rerun(mechanism, tmp_path):
    for name, amount in (("may", 2), ("june", 5)):
        (tmp_path / f"{name}.csv").write_text(f"who,amount\nAcme,1\nBolt,{amount}\n")
    steps = ("total = int(pay.amount.sum())", "import os; os._exit(1)", "final(total)")
    result = Agent(scripted(*steps)).run("Total?", {"pay": tmp_path / "may.csv"})
    assert result.output == 3 and verify(result.session_id)
    assert rerun(result.session_id, {"pay": tmp_path / "june.csv"}).output == 6
    child = f"import os; final(os.system('cat {tmp_path}/june.csv') != 0)"
    assert Agent(scripted("final(rlm_query('Is it closed?'))", child)).run("Go.").output is True


@pytest.mark.slow
def test_a_second_solver_cannot_write_where_the_first_could(mechanism, tmp_path):
    code = "import os; os.system('touch {}'); final(len('a'))".format
    second = scripted(code(tmp_path / "second"))
    agent = Agent(scripted(code(tmp_path / "first")), sandbox=Sandbox(write=tmp_path), second_opinion=second)
    assert agent.run("Go.").output == 1 and second.calls
    assert [path.name for path in tmp_path.iterdir()] == ["first"]


def test_a_forked_process_has_a_channel_that_needs_no_network(closed):
    """This fails when ipykernel renames what `fork_pipe` replaces."""
    code = "import sys; sys.stdout.pub_thread._pipe_in.socket.last_endpoint[:4]"
    assert closed.execute(code).output == "b'ipc:'"


def test_a_path_that_does_not_exist_is_refused():
    with pytest.raises(InputError, match="does not exist"):
        Sandbox(read=[Path("no-such-folder")])
