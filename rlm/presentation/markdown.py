"""Reads a model's Markdown. Raw HTML stays text, and nothing is fetched."""

import functools
import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.rules_block.table import escapedSplit
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

EMBEDDED = "data:image/png;base64,"
_SIGNS = re.compile(r"\n|(\S+ ){8}|^(?=(\S+ ){4}|.*[.:]$|.*:\*\* ).*(\*\*\S.*\*\*|`.+`)")


def is_prose(text: str) -> bool:
    """Whether a text is to be read as Markdown. In a value such as `SQ *CAFE*`, the marks mean nothing."""
    return bool(_SIGNS.search(text))


def tokens_of(text: str) -> list[Token]:
    tokens = list(_with_whole_rows(_parser().parse(text), re.split(r"\r\n?|\n", text)))
    for token in tokens:
        if token.children:
            _keep_marks_in_words(token.children)
            token.children = list(_without_remote_images(token.children))
    return tokens


def as_html(text: str) -> str:
    """Markdown as HTML, whose headings rank below those of the page that it goes into."""
    tokens = tokens_of(text)
    for token in (token for token in tokens if token.type.startswith("heading")):
        token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
    return str(_parser().renderer.render(tokens, _parser().options, {}))


def plain_parts(text: str) -> Iterator[str | list[list[str]]]:
    """The paragraphs of some Markdown without their marks, and its tables as rows."""
    for node in SyntaxTreeNode(tokens_of(text)).children:
        if node.type == "table":
            yield [[_plain(cell) for cell in row.children] for part in node.children for row in part.children]
        elif plain := _plain(node):
            yield plain


def with_code_spans(text: str) -> str:
    """One of our own messages as HTML. Such messages quote data, so only backticks count as marks."""
    return str(_code_spans().renderInline(text))


def _plain(node: SyntaxTreeNode) -> str:
    parts = [_plain(child) for child in node.children]
    if node.type == "ordered_list":
        parts = [f"{at}. {part}" for at, part in enumerate(parts, int(node.attrs.get("start", 1)))]
    elif node.type == "bullet_list":
        parts = [f"• {part}" for part in parts]
    elif node.type == "link" and node.markup != "autolink":
        parts.append(f" ({node.attrs['href']})")
    elif not parts:
        return "\n" if node.type.endswith("break") else node.content.rstrip("\n")
    return ("\n" if node.block and node.type != "inline" else "").join(parts)


def _with_whole_rows(tokens: list[Token], lines: list[str]) -> Iterator[Token]:
    """Show a table as it was written if a row is wider than its header, since Markdown would cut that row."""
    remaining = iter(tokens)
    for token in remaining:
        rows = lines[slice(*token.map)] if token.type == "table_open" and token.map else []
        widths = [len(escapedSplit(row.lstrip("> \t").strip().strip("|"))) for row in rows]
        if rows and max(widths) > widths[1]:
            next(inner for inner in remaining if inner.type == "table_close")
            yield Token("code_block", "code", 0, content="\n".join(rows) + "\n", block=True)
        else:
            yield token


def _keep_marks_in_words(tokens: list[Token]) -> None:
    """Keep asterisks within a word as text, as in `SQ *CAFE*LONDON` or `2*3*4`."""
    opened = []
    for at, token in enumerate(tokens):
        if token.type == "em_open":
            opened.append(at)
        elif token.type == "em_close":
            start = opened.pop()
            before = tokens[start - 1].content[-1:] if start else ""
            if any(
                map(str.isalnum, before + "".join(after.content[:1] for after in tokens[at + 1 : at + 2]))
            ):
                tokens[start], tokens[at] = (Token("text", "", 0, content=token.markup) for _ in range(2))


def _without_remote_images(tokens: list[Token]) -> Iterator[Token]:
    for token in tokens:
        address = str(token.attrs.get("src", ""))
        if token.type == "image" and not address.startswith(EMBEDDED):
            yield Token("text", "", 0, content=f"[image not shown: {token.content} {address}]")
        else:
            yield token


@functools.cache
def _parser() -> MarkdownIt:
    """The Markdown parser. Its rule `reference` is off, since it makes a line like `[total]: 5` vanish."""
    parser = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable("table").disable("reference")
    parser.validateLink = lambda url: url.startswith(("https://", "http://", "mailto:", EMBEDDED))  # type: ignore[method-assign]
    return parser


@functools.cache
def _code_spans() -> MarkdownIt:
    return MarkdownIt("zero").enable("backticks")
