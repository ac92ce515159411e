"""A PDF, Word or HTML file as a value."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from contextfields.support.kinds import LazyValue
from contextfields.values import deferred, migrations

if TYPE_CHECKING:
    import pandas as pd


class Document(str, LazyValue):
    """The text of a PDF, a Word file or a web page.

    Attributes:
        pages: The text of each page. A web page has one.
        html: The source of a web page, and None for any other document.
    """

    _kind = "document"
    _path: str
    _options: dict[str, Any]
    _is_html: bool
    pages: list[str]
    html: str | None = None

    @classmethod
    def _of(
        cls, pages: list[str], path: str, options: Mapping[str, Any], html: str | None = None
    ) -> Document:
        document = cls("\n".join(pages))
        # These attributes are stored with a session, in this order.
        document._path, document._options, document._is_html = path, dict(options), html is not None
        document.pages = pages
        if html is not None:
            document.html = html
        return document

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        vars(self).update(migrations.document_state(str(self), state))

    @cached_property
    def tables(self) -> list[pd.DataFrame]:
        """Its tables in order, typed as a CSV's are. They are read on first use, which is slow for a PDF."""
        request = deferred.Request((self._path,), self._options, is_tables=True)
        tables: Any = deferred.fetcher.read(request, self.html).value
        return list(tables.values())
