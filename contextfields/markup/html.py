"""HTML as a tree, and as the text that a reader sees."""

import re
from typing import Any

from contextfields.errors import InputError
from contextfields.markup.marks import marked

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
_SECTIONS = (
    *("table", "ul", "ol", "dl", "blockquote", "address", "center", "hr", "form", "option"),
    *("header", "footer", "main", "nav", "section", "article", "aside", "figure", "figcaption", "summary"),
)
_BREAK = "\u2029"
_HIDDEN = re.compile(r"display\s*:\s*none", re.IGNORECASE)


def visible_text(source: str, file: str) -> str:
    """A page's text, with a line for each paragraph, each row of a table and each line of a `pre`."""
    root = parse(source, file)
    for block in root.iter("pre"):
        for element in block.iter():
            element.text = _storable(element.text).replace("\n", _BREAK)
            element.tail = _storable(element.tail).replace("\n", _BREAK)
    for element in hidden_in(root, "//body"):
        if element.text_content().strip():  # Unmarked, a key for sorting would run into the figure beside it.
            element.text, element.tail = (
                f" [hidden: {_storable(element.text)}",
                f"] {_storable(element.tail)}",
            )
    for element in root.iter(*_BLOCKS, *_SECTIONS):
        opens_cell = element.getparent().tag in ("td", "th") and not element.getparent().text
        element.text = ("" if opens_cell else _BREAK) + _storable(element.text)
        element.tail = _BREAK + _storable(element.tail)
    return "\n".join(filter(None, (" ".join(line.split()) for line in lines_in(root))))


def hidden_in(root: Any, place: str) -> list[Any]:
    """The elements that their own attributes hide, within those that the XPath `place` selects."""
    styled = root.xpath(f"{place}//*[@style or @hidden]")
    return [found for found in styled if "hidden" in found.attrib or _HIDDEN.search(found.get("style", ""))]


def lines_in(element: Any) -> list[str]:
    return str(element.text_content()).split(_BREAK)


def parse(source: str, file: str) -> Any:
    """A page's tree, with a mark after each block and a space after each cell to keep words apart."""
    from lxml import html

    parser = html.HTMLParser(encoding="utf-8", huge_tree=True, remove_comments=True)
    root = html.document_fromstring(source.encode(errors="replace") + b"<p>", parser)
    if fatal := parser.error_log.filter_from_fatals():
        error = fatal[0]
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
    """Text without control characters, which lxml reads but refuses to be given."""
    return re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", " ", text or "")
