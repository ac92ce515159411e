"""Reports as HTML and Markdown, and figures as PNG.

Text given alone is the page's own source. Inside a table, a list or a mapping it is data, and is escaped.
"""

from __future__ import annotations

import base64
import html
import io
import re
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from rlm.guest.saving_tables import Written, as_frame, columns_of, in_memory, is_table
from rlm.presentation.figures import Column
from rlm.presentation.jsonable import encodable
from rlm_kernels.codec import record_fields

# The model's own HTML may have a ledger's text pasted into it, so no page runs a script or loads anything.
_HEAD = (
    '<!doctype html>\n<meta charset="utf-8">\n<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'none'\">\n"
)
_STYLE = (
    "<style>body{font:15px/1.5 system-ui,sans-serif;margin:2rem}p,td{white-space:pre-wrap}"
    "img{max-width:100%}table{border-collapse:collapse}"
    "td,th{border:1px solid #bbb;padding:.2rem .6rem;text-align:left}.number{text-align:right}</style>\n"
)
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~$]|^[#+=]|^-(?!\d)", re.MULTILINE)

Part = tuple[int, str] | pd.DataFrame | bytes | str
"""A heading with its level, a table, a PNG image or a paragraph."""


def as_html(value: Any) -> Written:
    body = (
        source_text(value)
        if isinstance(value, str)
        else _STYLE + "\n".join(map(_html, parts_of(value))) + "\n"
    )
    return Written(encodable(_HEAD + body).encode(), len(value) if is_table(value) else None)


def as_markdown(value: Any) -> Written:
    text = (
        source_text(value) if isinstance(value, str) else "\n\n".join(map(_markdown, parts_of(value))) + "\n"
    )
    return Written(encodable(text).encode(), len(value) if is_table(value) else None)


def as_png(value: Any) -> bytes:
    if isinstance(value, bytes):
        return value
    sink = io.BytesIO()
    if figure := _figure_of(value):
        figure.savefig(sink, format="png", dpi=150, bbox_inches="tight")
    elif type(value).__module__.startswith("PIL."):
        value.save(sink, format="PNG")
    else:
        raise TypeError(f"A .png file takes a matplotlib figure or axes, or an image, not {value!r:.60}.")
    return sink.getvalue()


def source_text(text: str) -> str:
    if not text.strip():
        raise ValueError("There is nothing to save: the text is empty.")
    return text


def _figure_of(value: Any) -> Any:
    if is_table(value):  # It may have a column called `figure`.
        return None
    return next(
        (candidate for candidate in (value, getattr(value, "figure", None)) if hasattr(candidate, "savefig")),
        None,
    )


def parts_of(value: Any, level: int = 2, name: str = "") -> Iterator[Part]:
    value = in_memory(value)
    value = record_fields(value) or value
    if is_table(value) or _is_rows(value):
        yield as_frame(value)
    elif isinstance(value, Mapping):
        for heading, content in value.items():
            yield min(level, 6), str(heading)
            yield from parts_of(content, level + 1, str(heading))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from parts_of(item, level)
    elif _figure_of(value):
        yield as_png(value)
    elif getattr(value, "ndim", 0):  # An array's own text leaves out its middle.
        yield as_frame(value)
    else:
        yield Column(name, [value]).texts[0]


def _is_rows(value: Any) -> bool:
    return (
        isinstance(value, list)
        and bool(value)
        and all(isinstance(record_fields(row) or row, Mapping) for row in value)
    )


def _image(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


def _html(part: Part) -> str:
    if isinstance(part, tuple):
        return f"<h{part[0]}>{html.escape(part[1])}</h{part[0]}>"
    if isinstance(part, bytes):
        return f'<img alt="A figure" src="{_image(part)}">'
    if isinstance(part, str):
        return f"<p>{html.escape(part)}</p>"
    rows = zip(*map(_html_cells, columns_of(part)), strict=True)
    return "<table>\n" + "".join(f"<tr>{''.join(row)}</tr>\n" for row in rows) + "</table>"


def _html_cells(column: Column) -> list[str]:
    side = ' class="number"' if column.is_numeric else ""
    cells = (f"<td{side}>{html.escape(text)}</td>" for text in column.texts)
    return [f"<th{side}>{html.escape(column.name)}</th>", *cells]


def _markdown(part: Part) -> str:
    if isinstance(part, tuple):
        return f"{'#' * part[0]} {_escaped(part[1])}"
    if isinstance(part, bytes):
        return f"![A figure]({_image(part)})"
    if isinstance(part, str):
        return _escaped(part)
    cells = (
        [_escaped(column.name), "---:" if column.is_numeric else "---", *map(_escaped, column.texts)]
        for column in columns_of(part)
    )
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*cells, strict=True))


def _escaped(text: str) -> str:
    return "<br>".join(_MARKDOWN.sub(r"\\\g<0>", text).splitlines())
