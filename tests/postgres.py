"""A real PostgreSQL server on loopback, for as long as a `with` lasts."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

PASSWORD = "s3cret-of-the-reader"


def programs():
    """Debian keeps them off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


class Postgres:
    def __init__(self, port):
        self.admin = f"postgresql://postgres:{PASSWORD}@127.0.0.1:{port}/postgres"
        self.reader = f"postgresql://reader:{PASSWORD}@127.0.0.1:{port}/postgres"
        self.port = port

    def execute(self, text):
        import psycopg

        with psycopg.connect(self.admin, autocommit=True) as connection:
            cursor = connection.execute(text)
            return cursor.fetchall() if cursor.description else None


@contextlib.contextmanager
def postgres():
    """`reader` may read and write every table, so that only our own guards stop a write."""
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port, user = probe.getsockname()[1], "nobody" if os.getuid() == 0 else None  # It refuses root.
        probe.close()
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs() / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run(
            "initdb",
            "-U",
            "postgres",
            "-A",
            "scram-sha-256",
            "--pwfile=password",
            "-E",
            "UTF8",
            "--no-locale",
            "-N",
        )
        run("pg_ctl", "-w", "-l", "log", "-o", f"-p {port} -h 127.0.0.1 -k {folder} -F", "start")
        try:
            server = Postgres(port)
            server.execute(
                f"CREATE ROLE reader LOGIN PASSWORD '{PASSWORD}' IN ROLE pg_read_all_data, pg_write_all_data"
            )
            yield server
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
