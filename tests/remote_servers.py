"""Real servers on loopback, each in a process of its own."""

import contextlib
import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import httpx

from rlm import JupyterServer
from rlm_kernels.sandbox import bubblewrap_obstacle
from tests.support import wait_until


@contextlib.contextmanager
def closed_port():
    """Bound, so that nobody else takes it, but not listening."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def write_kernelspec(data_folder, name, python=sys.executable, **env):
    folder = data_folder / "kernels" / name
    folder.mkdir(parents=True)
    argv = [str(python), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec = {"argv": argv, "display_name": name, "language": "python", "env": env}
    (folder / "kernel.json").write_text(json.dumps(spec))


def write_odd_kernelspecs(data_folder):
    """`bare` cannot import our package, and `old` has another pandas."""
    bare, old = data_folder / "bare", data_folder / "old"
    bare.mkdir(parents=True)
    (bare / "rlm_kernels.py").write_text("raise ModuleNotFoundError(\"No module named 'rlm_kernels'\")")
    (old / "pandas-1.5.3.dist-info").mkdir(parents=True)
    (old / "pandas-1.5.3.dist-info" / "METADATA").write_text("Name: pandas\nVersion: 1.5.3\n")
    write_kernelspec(data_folder, "bare", PYTHONPATH=str(bare))
    write_kernelspec(data_folder, "old", PYTHONPATH=str(old))


class Jupyter:
    """`jupyter server`, with a home and a root folder of its own. Where it can, it is denied `hidden`."""

    def __init__(self, hidden):
        self._hidden, self._held = hidden, contextlib.ExitStack()
        self.token = secrets.token_hex(16)

    def __enter__(self):
        home = Path(self._held.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        self.root, self.sessions, self.log = (
            home / "root",
            home / ".local/share/rlm-jupyter/remote",
            home / "log",
        )
        self.root.mkdir()
        write_odd_kernelspecs(home / "jupyter")
        env = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
        env |= {"HOME": str(home), "JUPYTER_DATA_DIR": str(home / "jupyter"), "JUPYTER_TOKEN": self.token}
        extensions = ("jupyterlab", "jupyter_lsp", "notebook", "notebook_shim", "jupyter_server_terminals")
        command = [
            *(sys.executable, "-m", "jupyter_server", "--ip=127.0.0.1", "--port=0", "--allow-root"),
            f"--ServerApp.root_dir={self.root}",
            f"--ServerApp.jpserver_extensions={dict.fromkeys(extensions, False)}",
            "--KernelRestarter.time_to_dead=0.3",
            "--KernelManager.shutdown_wait_time=1",
        ]
        if bubblewrap_obstacle() is None:
            apart = ("--unshare-pid", "--die-with-parent", "--tmpfs", str(self._hidden))
            command = ["bwrap", "--dev-bind", "/", "/", "--proc", "/proc", *apart, *command]
        log = self._held.enter_context(self.log.open("w"))
        process = self._held.enter_context(
            subprocess.Popen(command, env=env, cwd=home, stdout=log, stderr=log)
        )
        self._held.callback(process.terminate)
        try:
            self.port = wait_until(lambda: _port(home / "jupyter" / "runtime"))
        except BaseException:
            self._held.close()
            raise
        self.url = f"http://127.0.0.1:{self.port}/"
        self.address = JupyterServer(self.url, token=self.token)
        return self

    def __exit__(self, *_):
        self._held.close()

    def kernels(self):
        return [kernel["id"] for kernel in self.request("GET", "api/kernels").json()]

    def request(self, method, path):
        headers = {"Authorization": f"token {self.token}"}
        return httpx.request(method, self.url + path, headers=headers, trust_env=False, timeout=60)


def _port(runtime):
    with contextlib.suppress(StopIteration, ValueError):
        return json.loads(next(runtime.glob("jpserver-*.json")).read_text())["port"]


class Wire:
    """A TCP relay to one port, which a test can cut."""

    def __init__(self, port):
        self._port, self._sockets = port, []
        self.cuts, self.is_down = 0, False

    def __enter__(self):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}/"
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._sockets.append(self._listener)
        self.cut()

    def cut(self):
        """Whatever is on its way is lost."""
        self.cuts += 1
        sockets, self._sockets = self._sockets, []
        for one in sockets:
            with contextlib.suppress(OSError), one:
                one.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with contextlib.suppress(OSError):
            while near := self._listener.accept()[0]:
                if self.is_down:
                    near.close()
                    continue
                far = socket.create_connection(("127.0.0.1", self._port))
                self._sockets += [near, far]
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, sink):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)


class Dask:
    """A scheduler and two worker processes."""

    def __init__(self, folder):
        self._folder, self._held = folder, contextlib.ExitStack()

    def __enter__(self):
        self.address = self._spawn().stdout.readline().strip()
        self.workers = [self._spawn(self.address) for _ in range(2)]
        if not all([self.address, *(worker.stdout.readline() for worker in self.workers)]):
            self._held.close()
            raise RuntimeError((self._folder / "log").read_text())
        return self

    def __exit__(self, *_):
        self._held.close()

    def _spawn(self, *arguments):
        command = [sys.executable, Path(__file__).with_name("dask_node.py"), self._folder, *arguments]
        log = self._held.enter_context((self._folder / "log").open("a"))
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, cwd=self._folder)
        self._held.enter_context(process)
        self._held.callback(process.kill)
        return process
