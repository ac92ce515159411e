"""The forms in which earlier releases stored values, which must keep opening.

Up to `READING` 2, a web page's string was its source. It stays so in their sessions, whose steps expect that.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from contextfields.errors import InputError
from contextfields.markup.html import visible_text
from contextfields.notes import Notes
from contextfields.support.kinds import lazy_kind
from contextfields.values.corpus import Corpus

_ADDED_IN_VERSION_2 = {"root": None, "others": (), "contents": (), "plan": None}
_ADDED_LATER: dict[str, object] = {"set_aside": {}, "units": {}, **_ADDED_IN_VERSION_2}
_WEB_PAGE = re.compile(r"(?i)\.(html?|xhtml)(\.(gz|gzip|bz2|xz|zstd?|zip))?$")


def in_oldest_form(packed: Mapping[str, Any]) -> dict[str, Any]:
    """A packed input as the earliest release that could hold it would have written it.

    A recorded call to a child agent is known by its inputs' bytes, so a replay must give the same ones.
    """
    oldest = {name: part for name, part in packed.items() if name not in _ADDED_LATER or part}
    return oldest if oldest.keys() & _ADDED_IN_VERSION_2.keys() else oldest | {"version": 1}


def with_every_field(packed: Mapping[str, Any]) -> dict[str, Any]:
    """A packed input with an empty value for each field that its form lacks."""
    return {**_ADDED_LATER, **packed}


def document_state(text: str, state: Mapping[str, Any]) -> dict[str, Any]:
    """The attributes of a stored document. A web page of those releases gets its `html` and its `pages`."""
    upgraded = dict(state)
    if state["_is_html"] and "html" not in state:
        upgraded["html"] = text
        with suppress(InputError):  # A page that cannot be parsed had no `pages` then either.
            upgraded["pages"] = [visible_text(text, state["_path"])]
    return upgraded


class SourceCorpus(Corpus):
    """A corpus in which each web page gives its source, and is searched by the lines of that source."""

    def __getitem__(self, path: str) -> str:
        text: str = with_html_source(super().__getitem__(path))
        return text

    def _lines(self, path: str, notes: Notes) -> Iterator[tuple[int, str]]:
        if not _WEB_PAGE.search(path):
            return super()._lines(path, notes)
        return ((1, line.decode()) for line in self[path].encode().splitlines())


def with_html_source(value: Any) -> Any:
    """A web page, or a corpus that has some, as those releases gave it. Any other value as it is."""
    if lazy_kind(value) == "document" and value.html is not None:
        page = type(value)(value.html)
        vars(page).update(vars(value))
        return page
    if type(value) is Corpus and any(map(_WEB_PAGE.search, value)):
        return SourceCorpus(value.root, value)
    return value


def corpus_form(corpus: Corpus) -> dict[str, object]:
    """What marks the recipe of a corpus whose web pages give their text. Any other keeps its old bytes."""
    gives_text = type(corpus) is Corpus and any(map(_WEB_PAGE.search, corpus))
    return {"html": "text"} if gives_text else {}


def as_stored(corpus: Corpus, recipe: Mapping[str, Any]) -> Corpus:
    """A corpus whose web pages are read as they were when its recipe was written."""
    return corpus if "html" in recipe else with_html_source(corpus)
