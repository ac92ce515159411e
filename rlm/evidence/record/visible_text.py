"""What an exported notebook or script shows its reader besides code: the summary at its top, and outputs.

The export's record has a digest of each part, so that `verify` can name one that was edited. A digest is no
signature, since whoever edits the file can edit the record too.
"""

import hashlib
import html
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rlm.presentation.jsonable import printable

Sections = list[tuple[str, str]]
"""The summary, as headings and text."""


@dataclass(frozen=True, kw_only=True)
class Shown:
    """The summary and the outputs of an exported notebook or script.

    Attributes:
        outputs: What a notebook has under each step, by number, or 0 for any other cell: its text, and a
            digest of that and its plots.
        run_again: The steps whose outputs a reader has replaced by running the notebook.
        digests: From the record, by heading or step. Empty for an export of a release that took none.
    """

    is_notebook: bool
    sections: Sections
    outputs: Mapping[int, tuple[str, str]] = field(default_factory=dict)
    run_again: frozenset[int] = frozenset()
    digests: Mapping[str, str] = field(default_factory=dict)

    def section(self, heading: str) -> str | None:
        return next((text for name, text in self.sections if name == heading), None)

    def as_read(self, text: str) -> str:
        """What a section with this text would be, once written to this kind of file and read again."""
        if self.is_notebook:
            return in_markdown(as_markdown([("Text", text)]))[0][1]
        return in_comments(as_comments([("Text", text)]))[0][1]

    def own_digests(self) -> dict[str, str]:
        """The digest of each section and each output as it stands now."""
        texts: dict[str, list[str]] = {}
        for heading, text in self.sections:
            texts.setdefault(heading, []).append(text)
        outputs = {f"Step {step}": digest for step, (_, digest) in self.outputs.items()}
        return {heading: _digest(alike) for heading, alike in texts.items()} | outputs

    def printed_digests(self) -> dict[str, str]:
        """The digest of each step's printed text, by which `verify` knows a step that prints the same."""
        return {f"Printed {step}": printed_digest(printed) for step, (printed, _) in self.outputs.items()}


def printed_digest(printed: str) -> str:
    return _digest(printed.split())


def as_comments(sections: Sections) -> str:
    return comment("\n\n".join(f"{heading}:\n{textwrap.indent(text, '  ')}" for heading, text in sections))


def comment(text: str) -> str:
    return "\n".join(f"# {line}".rstrip() for line in printable(text).splitlines())


def in_comments(comments: str) -> Sections:
    """Reads the summary from a script's comments.

    A line that lost its indentation still belongs to the section above it.
    """
    lines = "\n".join(line.removeprefix("#").removeprefix(" ") for line in comments.split("\n"))
    _, *parts = re.split(r"(?m)^(\S.*):[ \t]*$", lines)
    return [
        (heading, _tidy(re.sub(r"(?m)^  ", "", text)))
        for heading, text in zip(parts[::2], parts[1::2], strict=True)
    ]


def as_markdown(sections: Sections) -> str:
    return "\n\n".join(f"### {heading}\n\n{_as_block(text)}" for heading, text in sections)


def in_markdown(markdown: str) -> Sections:
    """Reads the summary from a notebook's Markdown.

    Words that were added beside a section's block count as part of it.
    """
    _, *parts = re.split(r"(?m)^### (.*)$", markdown)
    texts = (re.sub(r"<pre[^>]*>|</pre>", "", text).replace("<br>", "\n") for text in parts[1::2])
    return [(heading, _tidy(html.unescape(text))) for heading, text in zip(parts[::2], texts, strict=True)]


def of_outputs(outputs: Sequence[Mapping[str, Any]]) -> tuple[str, str]:
    """What a notebook's cell printed, and a digest of all that is shown under it."""
    printed = "".join("".join(output["text"]) for output in outputs if output.get("name") == "stdout")
    parts = (
        "".join(part)
        for output in outputs
        for part in (output.get("text", ""), *output.get("data", {}).values(), output.get("traceback", ""))
    )
    return printed, _digest(part.strip() for part in parts)


def _as_block(text: str) -> str:
    """The text as an HTML block with no blank line, so that none of it is read as Markdown or mathematics."""
    safe = html.escape(printable(text)).replace("$", "&#36;").replace("\\", "&#92;").replace("`", "&#96;")
    return f'<pre class="tex2jax_ignore mathjax_ignore">{safe.replace(chr(10), "<br>")}</pre>'


def _tidy(text: str) -> str:
    """The text without the spaces at the ends of its lines, which editors strip."""
    return "\n".join(line.rstrip() for line in text.split("\n")).strip("\n")


def _digest(texts: Iterable[str]) -> str:
    return hashlib.sha256(ascii(list(texts)).encode()).hexdigest()[:16]
