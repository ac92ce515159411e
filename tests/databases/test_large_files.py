"""A file that is too large to hash is known by its size and its time of change."""

import os
import sqlite3
from contextlib import closing

from contextfields import load
from contextfields.identity.fingerprint import fingerprint
from contextfields.readers import source_files


def test_a_commit_that_is_only_in_the_log_counts_as_a_change(tmp_path, monkeypatch):
    monkeypatch.setattr(source_files, "LAZY_BYTES", 0)
    with closing(sqlite3.connect(path := tmp_path / "books.db")) as books:
        books.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (n); INSERT INTO t VALUES (1)")
        for file in tmp_path.glob("books.db*"):
            os.utime(file, (1, 1))
        before = load(path)
        assert (before.files[0].sha256, fingerprint(load(path))) == (None, fingerprint(before))
        books.executescript("UPDATE t SET n = 2")
        assert fingerprint(load(path)) != fingerprint(before)
