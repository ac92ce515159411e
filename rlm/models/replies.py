"""Finds the step, or the data, in a model's reply."""

import ast
import contextlib
import io
import itertools
import json
import re
import textwrap
import tokenize
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from rlm.support.syntax import tree_of

_OPENING = re.compile(
    r"(?:^[ \t]*(?P<any>`{3,}|~{3,})"  # A fence that starts its line,
    r"|(?P<late>`{3,})(?=\w+\s*$))"  # or a labelled one after prose.
    r"[ \t]*(?P<label>[^`\n]*)\n",
    re.MULTILINE,
)
_PYTHON = re.compile(r"\{?(i?python3?|py3?|repl)\b", re.IGNORECASE)
_UNLABELLED = re.compile(r"\s*$")
_TAGGED = re.compile(r"<python[ a-z]*>(.*?)</python[ a-z]*>", re.DOTALL)
_FENCED_DATA = re.compile(r"```\w*\s*(.*?)\s*```", re.DOTALL)
_THINKING = re.compile(r"\A\s*<(think|thinking)>.*?(</\1>|\Z)|\A.*?\n</think>(?=\n)", re.DOTALL)
"""Matches the thinking at the start of a reply.

Some chat templates put the opening tag in the prompt, so that the reply has only the closing one.
"""

_NO_CODE = "Nothing ran, because your reply had no ```python block. Use this form:\n```python\n# code\n```"
_UNCLOSED = "Nothing ran, because the ```python block was not closed. Send it again, whole."
_CUT = "Nothing ran, because your reply was cut off at the length limit. Send a shorter step, with no prose."
_CUT_THINKING = (
    "Nothing ran, because you were still thinking at the length limit. Think less, then send a step."
)
_TOOL_CALL = "Nothing ran, because tool calls are not read here. Put the code in a ```python block."


@dataclass(frozen=True)
class Parsed:
    code: str = ""
    problem: str | None = None
    """Why nothing can run, written for the model."""
    more_blocks: int = 0


@dataclass(frozen=True)
class _Block:
    code: str | None
    """The block's code, or None if the block is never closed."""
    end: int


def parse(text: str, *, cut: bool = False) -> Parsed:
    if cut:
        return Parsed(problem=_CUT if without_thinking(text) else _CUT_THINKING)
    blocks = _python_blocks(without_thinking(text))
    if not blocks or blocks[0].code == "":
        return Parsed(problem=_TOOL_CALL if "<tool_call>" in text else _NO_CODE)
    if blocks[0].code is None:
        return Parsed(problem=_UNCLOSED)
    return Parsed(blocks[0].code, more_blocks=len(blocks) - 1)


def step_is_whole(text: str) -> bool:
    """Whether a model that has written this much may be stopped: nothing after the first block runs."""
    text = _THINKING.sub("", text).lstrip()
    first = next(_fenced_blocks(text, _PYTHON), None)
    if first is None or first.code is None or _ends_in_string(first.code):
        return False
    # Backticks that follow code on their line may yet turn out to be in a string or a comment.
    return first.end < len(text) or not text.rpartition("\n")[2].strip(" \t\r`~")


def fenced(code: str) -> str:
    """A reply that runs `code`."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}python\n{code}\n{fence}"


def as_replayed(text: str) -> str:
    """The reply up to the end of its step. What follows is often an invented output."""
    text = without_thinking(text)
    blocks = _python_blocks(text)
    return text[: blocks[0].end].strip() if blocks else text


def without_thinking(text: str) -> str:
    return _THINKING.sub("", text).strip()


def unfenced(text: str) -> str:
    """A reply that is one value. Replays parse recorded replies again, so what this accepts is fixed."""
    blocks: list[str] = _FENCED_DATA.findall(text)
    return blocks[0] if len(blocks) == 1 else text.strip()


def json_objects(text: str) -> Iterator[dict[str, Any]]:
    """Each JSON object in a text, outer before inner, whatever prose or fences are around it."""
    text, decoder = without_thinking(text), json.JSONDecoder()
    for opening in re.finditer("{", text):
        with contextlib.suppress(ValueError, RecursionError):
            yield decoder.raw_decode(text, opening.start())[0]


def _python_blocks(text: str) -> list[_Block]:
    """The blocks of Python in a reply.

    Small models sometimes write tags for a fence, or none, however they are corrected.
    """
    tagged = [_Block(_tidy(match[1]), match.end()) for match in _TAGGED.finditer(text)]
    return list(_fenced_blocks(text, _PYTHON)) or tagged or _bare_code(text) or _lone_unlabelled(text)


def _lone_unlabelled(text: str) -> list[_Block]:
    """A reply's only unlabelled block, if that is its step.

    Other unlabelled blocks may hold a table, or the output that the model expects.
    """
    blocks = [block for block in _fenced_blocks(text, _UNLABELLED) if _computes(block.code or "")]
    return blocks if len(blocks) == 1 else []


def _bare_code(text: str) -> list[_Block]:
    return [_Block(_tidy(text), len(text))] if _computes(text) else []


def _computes(text: str) -> bool:
    """Whether it is Python that acts on a variable or a function. `final(5)` is a claim, not a step."""
    nodes = list(ast.walk(tree)) if (tree := tree_of(text)) else []
    read = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    uses = read - {"final"} or any(isinstance(node, ast.Attribute) for node in nodes)
    return bool(uses) and any(isinstance(node, ast.Call | ast.Assign) for node in nodes)


def _fenced_blocks(text: str, label: re.Pattern[str]) -> Iterator[_Block]:
    at = 0
    while opening := _OPENING.search(text, at):
        fence = opening["any"] or opening["late"]
        closing_fence = re.compile(rf"{fence}{fence[0]}*[ \t\r]*$", re.MULTILINE)
        closings = list(closing_fence.finditer(text, opening.end()))
        if not label.match(opening["label"]):
            at = closings[0].end() if closings else len(text)
            continue
        options = [
            _Block(_tidy(text[opening.end() : closing.start()]), closing.end()) for closing in closings[:20]
        ]
        # Code parses past a fence only where that lies in a string or a comment, so the longest is right.
        ranked = itertools.chain(
            (option for option in reversed(options) if tree_of(option.code or "")),
            (option for option in options if not _ends_in_string(option.code or "")),
            options,
        )
        block = next(ranked, _Block(None, len(text)))
        yield block
        at = block.end


def _ends_in_string(code: str) -> bool:
    # Indentation has no bearing on strings, and a fault in it would end the scan early.
    flat = "".join(line.lstrip(" \t") for line in code.splitlines(keepends=True))
    try:
        list(tokenize.generate_tokens(io.StringIO(flat).readline))
    except tokenize.TokenError as error:
        return "multi-line string" in error.args[0] or "triple-quoted" in error.args[0]
    return False


def _tidy(code: str) -> str:
    return textwrap.dedent(code.replace("\r\n", "\n")).strip("\n").rstrip()
