"""Finds the step in a model's reply."""

from __future__ import annotations

import ast
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from rlm.syntax import tree_of

_OPENING = re.compile(
    r"(?:^[ \t]*(?P<any>`{3,}|~{3,})"  # A fence that starts its line,
    r"|(?P<late>`{3,})(?=\w+\s*$))"  # or a labelled one after prose.
    r"[ \t]*(?P<label>[^`\n]*)\n",
    re.MULTILINE,
)
_PYTHON = re.compile(r"\{?(i?python3?|py3?|repl)\b", re.IGNORECASE)
_TAGGED = re.compile(r"<python[ a-z]*>(.*?)</python[ a-z]*>", re.DOTALL)
_THINKING = re.compile(r"\A\s*<(think|thinking)>.*?(</\1>|\Z)|\A.*?\n</think>(?=\n)", re.DOTALL)
"""Some chat templates put the opening tag in the prompt, so that the reply has only the closing one."""

_NO_CODE = "Nothing ran, because your reply had no ```python block. Use this form:\n```python\n# code\n```"
_UNCLOSED = "Nothing ran, because the ```python block was not closed. Send it again, whole."
_CUT = "Nothing ran, because your reply was cut off at the length limit. Send a shorter step, with no prose."


@dataclass(frozen=True)
class Parsed:
    code: str = ""
    problem: str | None = None
    """Why nothing can run, written for the model."""
    more_blocks: int = 0


@dataclass(frozen=True)
class _Block:
    code: str | None
    """None if it is never closed."""
    end: int


def parse(text: str, *, cut: bool = False) -> Parsed:
    if cut:
        return Parsed(problem=_CUT)
    blocks = list(_python_blocks(without_thinking(text)))
    if not blocks or blocks[0].code == "":
        return Parsed(problem=_NO_CODE)
    if blocks[0].code is None:
        return Parsed(problem=_UNCLOSED)
    return Parsed(blocks[0].code, more_blocks=len(blocks) - 1)


def as_replayed(text: str) -> str:
    """The reply up to the end of its step. What follows is often an invented output."""
    text = without_thinking(text)
    first = next(_python_blocks(text), None)
    return text[: first.end if first else None].strip()


def without_thinking(text: str) -> str:
    return _THINKING.sub("", text).strip()


def _python_blocks(text: str) -> Iterator[_Block]:
    """Small models sometimes write tags for a fence, or none, however they are corrected."""
    tagged = [_Block(_tidy(match[1]), match.end()) for match in _TAGGED.finditer(text)]
    return iter(list(_fenced_blocks(text)) or tagged or _bare_code(text))


def _bare_code(text: str) -> list[_Block]:
    """Only a whole reply that parses and computes. A lone `final(5)` is a claim in prose, not a step."""
    tree = tree_of(text)
    kinds = {type(node) for node in ast.walk(tree)} if tree else set()
    computes = ast.Call in kinds and kinds & {ast.Attribute, ast.Subscript}
    return [_Block(_tidy(text), len(text))] if computes else []


def _fenced_blocks(text: str) -> Iterator[_Block]:
    at = 0
    while opening := _OPENING.search(text, at):
        fence = opening["any"] or opening["late"]
        closings = list(
            re.compile(rf"{fence}{fence[0]}*[ \t\r]*$", re.MULTILINE).finditer(text, opening.end())
        )
        if not _PYTHON.match(opening["label"]):
            at = closings[0].end() if closings else len(text)
            continue
        options = [
            _Block(_tidy(text[opening.end() : closing.start()]), closing.end()) for closing in closings[:20]
        ]
        # Code parses past a fence only where that lies in a string or a comment, so the longest is right.
        block = next(
            (one for one in reversed(options) if tree_of(one.code or "")),
            options[0] if options else _Block(None, len(text)),
        )
        yield block
        at = block.end


def _tidy(code: str) -> str:
    return textwrap.dedent(code.replace("\r\n", "\n")).strip("\n").rstrip()
