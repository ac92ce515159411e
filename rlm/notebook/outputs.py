"""What an agent's kernel may show in a notebook.

The model's code has run in that kernel, and can have changed how anything is displayed. So nothing that
the kernel sends may run a script in the notebook's page, whoever's cell it answers.
"""

import base64
from typing import Any

from markdown_it import MarkdownIt

from rlm.notebook.safe_html import safe_html

Content = dict[str, Any]

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
LEFT_OUT = "[Left out: {}, which could run scripts in this page. %trust shows such output.]"
_INERT = (
    "text/plain",
    "text/latex",
    "application/json",
    "image/png",
    "image/jpeg",
    "image/gif",
    "image/webp",
)


def safe_bundle(data: object) -> Content:
    """The forms of one value, by MIME type, less those that a front end would run."""
    if not isinstance(data, dict):
        return {}
    safe = {kind: data[kind] for kind in (*_INERT, WIDGET_VIEW) if kind in data}
    if (markup := _markup(data)) is not None:
        safe["text/html"] = safe_html(markup)
    elif safe.keys() <= {"text/plain"} and (others := data.keys() - safe.keys()):
        safe["text/plain"] = (
            f"{_text(data.get('text/plain', ''))}\n{LEFT_OUT.format(', '.join(sorted(others)))}".strip()
        )
    return safe


def safe_output(output: Content) -> Content:
    """A message or a stored output, with the value in its `data` made safe."""
    return {**output, "data": safe_bundle(output["data"])} if "data" in output else output


def safe_reply(reply: Content) -> Content:
    """The reply to a request: help on an object, and the pages and expressions of a cell."""
    safe = dict(safe_output(reply))
    if isinstance(payloads := safe.get("payload"), list):
        safe["payload"] = [safe_output(payload) for payload in payloads if isinstance(payload, dict)]
    if isinstance(values := safe.get("user_expressions"), dict):
        safe["user_expressions"] = {
            name: safe_output(value) for name, value in values.items() if isinstance(value, dict)
        }
    return safe


def _markup(data: Content) -> str | None:
    """A value's markup, from the form that JupyterLab prefers.

    An image's scripts never run, so SVG becomes one.
    """
    if "text/html" in data:
        return _text(data["text/html"])
    if "text/markdown" in data:
        return str(MarkdownIt().enable(["table", "strikethrough"]).render(_text(data["text/markdown"])))
    if "image/svg+xml" in data:
        drawing = _text(data["image/svg+xml"])
        if "xmlns=" not in drawing:
            drawing = drawing.replace("<svg", '<svg xmlns="http://www.w3.org/2000/svg"', 1)
        encoded = base64.b64encode(drawing.encode(errors="replace")).decode()
        return f'<img src="data:image/svg+xml;base64,{encoded}">'
    return None


def _text(value: object) -> str:
    """The text of an output, which a notebook may give as a list of lines."""
    return "".join(map(str, value)) if isinstance(value, list) else str(value)
