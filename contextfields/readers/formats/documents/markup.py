"""HTML as a tree, and as the text that a reader sees."""

import re
from typing import Any

from contextfields.errors import InputError
from contextfields.readers.formats.documents.marks import marked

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
    return "\n".join(filter(None, (" ".join(line.split()) for line in lines_in(parse(source, file)))))


def lines_in(element: Any) -> list[str]:
    return str(element.text_content()).split(_BREAK)


def parse(source: str, file: str) -> Any:
    """With a mark after each block and a space after each cell, so that words do not run together."""
    from lxml import html

    parser = html.HTMLParser(encoding="utf-8", huge_tree=True, remove_comments=True)
    root = html.document_fromstring(source.encode(errors="replace") + b"<p>", parser)
    for error in parser.error_log.filter_from_fatals():
        raise InputError(f"{file}, line {error.line}: the page cannot be read to its end ({error.message}).")
    for element in list(root.iter("script", "style", "template")):
        element.drop_tree()
    for element in root.iter("sup", "s", "strike", "del"):
        if not len(element):
            element.text = marked(
                _storable(element.text), raised=element.tag == "sup", struck=element.tag != "sup"
            )
    for element in root.iter("td", "th", *_BLOCKS):
        element.tail = (" " if element.tag in ("td", "th") else _BREAK) + _storable(element.tail)
    return root


def _storable(text: str | None) -> str:
    """lxml reads control characters, and refuses to be given them."""
    return re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", " ", text or "")
