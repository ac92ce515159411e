"""Ranked search by words, on SQLite's FTS5."""

import re
import sqlite3
from collections.abc import Mapping

TOKENIZER = "porter unicode61 remove_diacritics 2"

_WORD = re.compile(r"[^\s!-/:-@\[-`{-~\x00\ud800-\udfff]+")
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")
_STOP_WORDS = frozenset(
    "a all an and any are as at be by did do does for from has have how i in is it its me many much my of on "  # noqa: SIM905
    "or our s that the their there these this to was we were what when where which who why with you".split()
)
_MOST_WORDS = 64


def words(query: str) -> list[str]:
    """Those worth searching for. A query of stop words alone is searched as it is."""
    found = list(dict.fromkeys(_WORD.findall(query.lower())))
    return ([word for word in found if word not in _STOP_WORDS] or found)[:_MOST_WORDS]


def match_expression(query: str) -> str:
    """Any of the words, each quoted, so that nothing in a query is FTS5 syntax."""
    return " OR ".join(f'"{word}"' for word in words(query)) or '""'


class Index:
    """Names with their descriptions, in memory."""

    def __init__(self, descriptions: Mapping[str, str]) -> None:
        self._names = list(descriptions)
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._db.execute(f"CREATE VIRTUAL TABLE entries USING fts5(name, about, tokenize='{TOKENIZER}')")
        self._db.executemany(
            "INSERT INTO entries (rowid, name, about) VALUES (?, ?, ?)",
            (
                (at, _CAMEL_CASE.sub(" ", name), about.encode(errors="replace").decode())
                for at, (name, about) in enumerate(descriptions.items())
            ),
        )

    def __del__(self) -> None:
        self._db.close()

    def search(self, query: str, limit: int) -> list[str]:
        """The best first. A word in a name counts for more than one in a description."""
        rows = self._db.execute(
            "SELECT rowid FROM entries WHERE entries MATCH ? ORDER BY bm25(entries, 3, 1) LIMIT ?",
            (match_expression(f"{query} {_CAMEL_CASE.sub(' ', query)}"), limit),
        )
        return [self._names[at] for (at,) in rows]
