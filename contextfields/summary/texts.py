"""Text, and collections of documents, in words."""

import re
from collections import Counter
from itertools import islice
from pathlib import PurePath
from typing import Any

from contextfields.notes import listed
from contextfields.summary.outline import Line, Rank
from contextfields.summary.style import Style
from contextfields.support.safe_repr import literal
from contextfields.support.shape import counted
from contextfields.values.document import Document

_HEADING = re.compile(r"\n#{1,3} +(\S[^\r\n]{0,70})")
_LEVELS = ("DEBUG", "INFO", "WARN", "ERROR", "CRITICAL", "FATAL")
_LISTED_FILES = 40


def text_lines(name: str, text: str, style: Style) -> list[Line]:
    count = (text.count("\n") or text.count("\r")) + (text[-1:] not in "\r\n")
    lines = [Line(f"{name}: str, {counted(len(text), 'character')}, {counted(count, 'line')}", elastic=True)]
    if not (style.samples and style.preview and text):
        return lines
    if len(text) <= style.preview:
        return [*lines, Line(f"All of it:\n{text}", Rank.PREVIEW, noun="preview", elastic=True)]
    if sum(text.count(level, 0, 20_000) for level in _LEVELS) * 2 > text.count("\n", 0, 20_000) > 0:
        levels = [f"{level} {found:,}" for level in _LEVELS if (found := text.count(level))]
        lines.append(Line(f"Occurrences of log levels: {', '.join(levels)}", Rank.FINDING))
    elif headings := [match[1] for match in islice(_HEADING.finditer(text), 10_000)]:
        lines.append(
            Line(f"Headings: {listed(headings, 40 if style.full else 10)}", Rank.DETAIL, elastic=True)
        )
    start = f"It starts:\n{text[: style.preview]}..."
    return [*lines, Line(start, Rank.PREVIEW, noun="preview", elastic=True)]


def document_lines(name: str, document: Document, style: Style) -> list[Line]:
    head, *rest = text_lines(name, str(document), style)
    if document.html is not None:
        tables = len(re.findall(r"(?i)<table\b", document.html))
        use = f"It is a web page with {counted(tables, 'table tag')}. {name}.html is its source."
    else:
        use = f"It has {counted(len(document.pages), 'page')}, whose texts are {name}.pages."
    use += f" {name}.tables is a list of typed DataFrames, not read yet."
    return [head, Line(use, Rank.WARNING), *rest]


def corpus_lines(name: str, corpus: Any, style: Style) -> list[Line]:
    paths = [PurePath(path) for path in corpus]
    kinds = Counter(path.suffix.lower() or "no suffix" for path in paths)
    folders = Counter(f"{path.parts[0]}/" for path in paths if path.parts[1:])
    lines = [
        Line(f"{name}: corpus of {counted(len(paths), 'text file')}, read on demand", elastic=True),
        Line(
            f"{name}.search(regex) gives a DataFrame of file, line, text. {name}[path] is a file's text. "
            f"{name}.glob('*') lists paths.",
            Rank.WARNING,
        ),
    ]
    if kinds.keys() & {".pdf", ".docx"}:
        use = (
            f"search() also gives the page. {name}[path].pages and .tables are a document's texts and tables."
        )
        lines.append(Line(use, Rank.WARNING))
    for title, counts in (("Kinds", kinds), ("Folders", folders)):
        if counts:
            lines.append(
                Line(f"{title}: {listed([f'{k} ({n:,})' for k, n in counts.most_common()], 12)}", Rank.NAME)
            )
    shallow = [literal(str(path), 100) for path in sorted(paths, key=lambda path: len(path.parts))[:1000]]
    more = len(paths) - _LISTED_FILES
    files = ", ".join(shallow[:_LISTED_FILES]) + (f" and {more:,} more" if more > 0 else "")
    return [*lines, Line(f"Files: {files}", Rank.PREVIEW, noun="file list", elastic=True)]
