"""Where a database is, and what a query may take."""

from __future__ import annotations

import os
import re
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from contextfields.extras import require_extra
from contextfields.support.passwords import without_passwords
from rlm.errors import InputError

if TYPE_CHECKING:
    from sqlalchemy import URL

URL_START = re.compile(
    r"""jdbc: | odbc: | (?:[a-z][\w+]*:)+//
      | (?!\w+=[a-z][\w+]*:)  # That is NAME=URL.
        (?: .*[\s;](?:password|pwd)\s*= | (?:password|pwd)\s*=.*[\s;]\w+\s*= )""",
    re.IGNORECASE | re.VERBOSE,
)
"""The start of a database's address, in our form or another tool's. `Database` never repeats one."""
_DATABASE_URL = re.compile(r"(?:\w+=)?(?:jdbc:|postgres(?:ql)?(?:\+\w+)?://)\S+")
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SECRET_OPTION = re.compile("pass|pwd|secret|token|_key$", re.IGNORECASE)
_SECRET_INSIDE = re.compile(r"(?:pass|pwd|secret|token)\w*\s*=|://.*@", re.IGNORECASE)
"""Matches a secret inside an option's value, such as `sslmode=require;password=...`."""
_TAKES_A_URL = "Database takes a URL, as in postgresql://user@host/name."


@dataclass(frozen=True)
class Database:
    """A live database as an input. Steps read it with `db["table"]` and `db.query(sql)`.

    Attributes:
        url: As SQLAlchemy writes it, for `postgresql` or `sqlite`. A password of `${NAME}` is taken from that
            variable. With none, PostgreSQL's own `PGPASSWORD` and `~/.pgpass` hold.
        seconds: The time limit of one query.
        max_mb: The largest result. One that is larger is refused, never cut.
    """

    url: str = field(repr=False)
    _: KW_ONLY
    seconds: float = 120
    max_mb: float = 256

    def __post_init__(self) -> None:
        require_extra("database", "Database", "sqlalchemy")
        for name in ("seconds", "max_mb"):
            if (
                isinstance(most := getattr(self, name), bool)
                or not isinstance(most, int | float)
                or not most > 0
            ):
                raise InputError(f"Database's {name} must be a number above 0, not {most!r}.")
        url = self._parsed()
        if url.get_backend_name() not in ("postgresql", "sqlite"):
            raise InputError(
                f"Database takes postgresql and sqlite, which it can hold to reading, not {url.drivername}."
            )
        if url.get_backend_name() == "sqlite":
            object.__setattr__(self, "url", url.create("sqlite", database=_file_of(url)).render_as_string())

    def __repr__(self) -> str:
        return f"Database({self._storable()['url']!r})"

    def _parsed(self) -> URL:
        import sqlalchemy

        if str(self.url).lower().startswith("jdbc:"):
            raise InputError(f"{_TAKES_A_URL} Leave out the jdbc: at its start.")
        try:
            url = sqlalchemy.make_url(self.url)
        except (sqlalchemy.exc.ArgumentError, ValueError):  # Its message would repeat the password.
            raise InputError(_TAKES_A_URL) from None
        if url.get_backend_name() not in ("postgres", "postgresql"):
            return url
        # Any of these would leave a password in a part of the address that is shown and stored.
        shown = (url.host, url.database, *url.query)
        if any("@" in (part or "") for part in shown):
            raise InputError("The database's password has an @ in it. Write that as %40, or use ${NAME}.")
        if any("=" in (part or "") for part in (url.host, url.database, url.username)):
            raise InputError(f"{_TAKES_A_URL} Options follow a ?, and are parted by &.")
        return url.set(drivername="postgresql+psycopg")

    def _resolved(self) -> URL:
        url = self._parsed()
        if not (variable := _VARIABLE.fullmatch(url.password or "")):
            return url
        if variable[1] not in os.environ:
            raise InputError(f"The database's password is to come from {variable[1]}, which is not set.")
        return url.set(password=os.environ[variable[1]])

    def _storable(self) -> dict[str, Any]:
        """The address as it is stored, with no secret. The name of an environment variable is not one."""
        url = self._parsed()
        url = url._replace(password=url.password if _VARIABLE.fullmatch(url.password or "") else None)
        secret = [
            key
            for key, value in url.query.items()
            if _SECRET_OPTION.search(key) or _SECRET_INSIDE.search(str(value))
        ]
        return {
            **vars(self),
            "url": url.difference_update_query(secret).render_as_string(hide_password=False),
        }


def refuse_as_text(text: object, advice: str) -> None:
    """Raise for text that is only a database's URL with a password, since text is shown and stored."""
    if isinstance(text, str) and _DATABASE_URL.fullmatch(text) and without_passwords(text) != text:
        raise InputError(
            f"A database's URL with a password was given as text, which the model would read. {advice}"
        )


def _file_of(url: URL) -> str:
    """The absolute path of a SQLite URL, which may hold SQLite's own `file:` URI."""
    path = url.database or ""
    if path.startswith("file:"):
        path = unquote(urlsplit(path).path)
    if path in ("", ":memory:") or url.query.get("mode") == "memory":
        raise InputError("A SQLite URL must name a file, as in sqlite:///books.db.")
    return str(Path(path).expanduser().absolute())
