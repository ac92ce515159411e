"""A PDF, Word or HTML file as a value."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


class Document(str):
    """The text of a PDF or Word file, or the source of a web page, with its `pages` and its `tables`."""

    _path: str
    _is_html: bool
    _options: dict[str, Any]

    @classmethod
    def _of(cls, text: str, path: str, options: Mapping[str, Any], pages: list[str] | None) -> Document:
        """Without `pages` it is HTML, which is parsed only when asked."""
        document = cls(text)
        document._path, document._options, document._is_html = path, dict(options), pages is None
        if pages is not None:
            document.pages = pages
        return document

    @cached_property
    def pages(self) -> list[str]:
        """The text of each page. A web page has one, without its markup."""
        from contextfields.readers.formats.documents.markup import visible_text

        return [visible_text(self, self._path)]

    @cached_property
    def tables(self) -> list[pd.DataFrame]:
        """Its tables in order, typed as a CSV's are. They are read on first use, which is slow for a PDF."""
        from contextfields.values import deferred

        request = deferred.Request((self._path,), self._options, is_tables=True)
        tables: Any = deferred.read(request, self if self._is_html else None).value
        return list(tables.values())
