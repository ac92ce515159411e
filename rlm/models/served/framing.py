"""Splits the body of a reply into its JSON documents: server-sent events, JSON lines, or one whole."""

import codecs
import contextlib
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from rlm.models.served.failures import Failure

DONE = object()
"""The value of the event `[DONE]`, which closes a stream but says nothing of how the reply ended."""

_IGNORED_FIELDS = (b"", b"id", b"retry")


class Frame(NamedTuple):
    value: Any
    text: bytes
    """The document as it was sent, on one line."""
    event: bytes | None
    """The event's name, which may be empty. None for a document that came in no event."""

    def encode(self) -> bytes:
        """The frame in the plainest form that means the same, which every parser reads."""
        if self.event is None:
            return self.text + b"\n"
        name = b"event: %s\n" % self.event if self.event else b""
        return b"%sdata: %s\n\n" % (name, self.text)


class Frames:
    """Splits a stream into frames.

    It follows the WHATWG rules for events, and also takes events with no blank line between them.

    An `error` event, or an `error:` line, gives a document with the key "error". Raises `Failure` for
    what is not JSON.
    """

    def __init__(self) -> None:
        self._unended = b""
        self._after_return = False
        self._event = b""
        self._data: list[bytes] = []
        self._loose: list[bytes] = []
        self._has_framed = False

    def feed(self, data: bytes) -> Iterator[Frame]:
        if not data:
            return
        if self._after_return:
            data = data.removeprefix(b"\n")
        self._after_return = data.endswith(b"\r")
        # As bytes, because text has more kinds of line break than a stream of events does.
        lines = (self._unended + data).splitlines()
        self._unended = lines.pop() if data and not data.endswith((b"\r", b"\n")) else b""
        for line in lines:
            yield from self._read(line.removeprefix(codecs.BOM_UTF8))

    def end(self) -> Iterator[Frame]:
        yield from self.feed(b"\n\n\n")
        text = b" ".join(self._loose)
        if not self._has_framed or text.startswith(b"{"):  # Gemini ends a stream with an error in no event.
            yield Frame(_json(text), text, None)

    def _read(self, line: bytes) -> Iterator[Frame]:
        if not line:
            yield from self._dispatch()
            return
        field, _, value = line.partition(b":")
        if field in (b"data", b"error", b"event"):
            self._has_framed = True
            follows_event = field != b"event" or self._event
            if self._data and follows_event and _is_json(b" ".join(self._data)):
                yield from self._dispatch()
            if field == b"event":
                self._event = value.strip()
            elif value.strip() == b"[DONE]":
                yield from self._dispatch()
                yield Frame(DONE, b"[DONE]", b"")
            else:
                self._event = b"error" if field == b"error" else self._event
                self._data.append(value.strip())
        elif line.startswith(b"{") and (self._has_framed or not self._loose) and _is_json(line):
            yield from self._dispatch()
            self._has_framed = True
            yield Frame(json.loads(line), line, None)
        elif field not in _IGNORED_FIELDS:
            self._loose.append(line)

    def _dispatch(self) -> Iterator[Frame]:
        event, text = self._event, b" ".join(self._data).strip()
        self._event, self._data = b"", []
        if event == b"error":
            error = json.loads(text) if _is_json(text) else text.decode(errors="replace")
            is_wrapped = isinstance(error, dict) and error.get("error")
            yield Frame(error if is_wrapped else {"error": error or "an error with no details"}, text, event)
        elif text and (event in (b"", b"message") or text.startswith(b"{")):  # Others keep the line alive.
            yield Frame(_json(text), text, event)


def _json(text: bytes) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        raise Failure(f"the reply is not JSON: {text.decode(errors='replace')}") from None


def _is_json(text: bytes) -> bool:
    with contextlib.suppress(ValueError):
        json.loads(text)
        return True
    return False
