"""Where a database is, and what a query may take."""

from __future__ import annotations

import os
import re
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from contextfields.extras import require_extra
from rlm.errors import InputError

if TYPE_CHECKING:
    from sqlalchemy import URL

URL_START = re.compile(r"[A-Za-z][\w+]*://")
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SECRET_OPTION = re.compile("pass|pwd|secret|token", re.IGNORECASE)
_DRIVERS = {"postgres": "postgresql+psycopg", "postgresql": "postgresql+psycopg"}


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
            if url.database in (None, "", ":memory:"):
                raise InputError("A SQLite URL must name a file, as in sqlite:///books.db.")
            object.__setattr__(self, "url", f"sqlite:///{Path(url.database or '').expanduser().absolute()}")

    def __repr__(self) -> str:
        return f"Database({self._storable()['url']!r})"

    def _parsed(self) -> URL:
        import sqlalchemy

        try:
            url = sqlalchemy.make_url(self.url)
        except (sqlalchemy.exc.ArgumentError, ValueError):  # Its message would repeat the password.
            raise InputError("Database takes a URL, as in postgresql://user@host/name.") from None
        if "@" in (url.host or ""):
            raise InputError("The database's password has an @ in it. Write that as %40, or use ${NAME}.")
        return url.set(drivername=_DRIVERS.get(url.drivername, url.drivername))

    def _resolved(self) -> URL:
        url = self._parsed()
        if not (variable := _VARIABLE.fullmatch(url.password or "")):
            return url
        if variable[1] not in os.environ:
            raise InputError(f"The database's password is to come from {variable[1]}, which is not set.")
        return url.set(password=os.environ[variable[1]])

    def _storable(self) -> dict[str, Any]:
        """With no secret. The name of a variable is none."""
        url = self._parsed()
        url = url._replace(password=url.password if _VARIABLE.fullmatch(url.password or "") else None)
        url = url.difference_update_query([key for key in url.query if _SECRET_OPTION.search(key)])
        return {**vars(self), "url": url.render_as_string(hide_password=False)}
