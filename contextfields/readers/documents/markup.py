"""HTML as a tree, and as the text that a reader sees."""

import re
from typing import Any

from contextfields.errors import InputError

_BLOCKS = (
    "p",
    "div",
    "br",
    "tr",
    "li",
    "dt",
    "dd",
    "caption",
    "title",
    "pre",
    *(f"h{n}" for n in range(1, 7)),
)
_BREAK = "\u2029"


def visible_text(source: str, file: str) -> str:
    lines = parse(source, file).text_content().split(_BREAK)
    return "\n".join(filter(None, (" ".join(line.split()) for line in lines)))


def parse(source: str, file: str) -> Any:
    """With a mark after each block and a space after each cell, so that words do not run together."""
    from lxml import html

    parser = html.HTMLParser(encoding="utf-8", huge_tree=True, remove_comments=True)
    root = html.document_fromstring(source.encode(errors="replace") + b"<p>", parser)
    for error in parser.error_log.filter_from_fatals():
        raise InputError(f"{file}, line {error.line}: the page cannot be read to its end ({error.message}).")
    for element in list(root.iter("script", "style", "template")):
        element.drop_tree()
    for element in root.iter("td", "th", *_BLOCKS):
        element.tail = (" " if element.tag in ("td", "th") else _BREAK) + _storable(element.tail)
    return root


def _storable(text: str | None) -> str:
    """lxml reads control characters, and refuses to be given them."""
    return re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", " ", text or "")
