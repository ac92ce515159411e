"""Puts the sessions that commit 79dac95 stored into a test's own store."""

import contextlib
import shutil
import sqlite3
import zlib
from pathlib import Path

FIXTURES = Path(__file__).parent / "fixtures"


def install(fixture, home, places):
    """`places` maps each folder that the release wrote under to the one that stands in for it."""

    def moved(text):
        for old, new in places.items():
            text = text.replace(f"{old}/", f"{new}/")
        return text

    shutil.copytree(FIXTURES / fixture / "sessions", home / "sessions")
    files = shutil.copytree(FIXTURES / fixture / "files", home.parent / "files")
    for file in (*files.glob("*.txt"), *home.glob("sessions/*/databases.json")):
        file.with_name(file.name.removesuffix(".txt")).write_text(moved(file.read_text()))
    for file in home.glob("sessions/*/journal.sqlite"):
        with contextlib.closing(sqlite3.connect(file)) as journal, journal:
            journal.execute("PRAGMA synchronous = OFF")
            for seq, data in journal.execute("SELECT seq, data FROM events").fetchall():
                row = (moved(data), zlib.crc32(moved(data).encode()), seq)
                journal.execute("UPDATE events SET data = ?, crc = ? WHERE seq = ?", row)
    return files
