"""The OpenAI chat format, which the direct route sends and litellm translates for other providers."""

import base64
from collections.abc import Sequence
from typing import Any

from rlm.models.protocol import Message

_MOST_CACHE_MARKERS = 4  # Anthropic refuses a fifth.


def encode(messages: Sequence[Message], *, cache_markers: bool = False) -> list[dict[str, Any]]:
    marked = [index for index, message in enumerate(messages) if message.cache and cache_markers]
    # The first is shared by every run, and the latest cover the most of this one.
    kept = {*marked[:1], *marked[1 - _MOST_CACHE_MARKERS :]}
    encoded: list[dict[str, Any]] = []
    for index, message in enumerate(messages):
        content = _content(message, marked=index in kept)
        if index - 1 in kept and messages[index - 1].role == message.role:  # A marked start, and the rest.
            parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
            encoded[-1]["content"] += parts
        else:
            encoded.append({"role": message.role, "content": content})
    return encoded


def without_images(message: Message) -> Message:
    if not message.images:
        return message
    note = f"[{len(message.images)} image(s) left out: this model takes only text.]"
    return Message(message.role, f"{message.content}\n{note}", cache=message.cache)


def encodable(text: str) -> str:
    """Escape lone surrogates, as from an undecodable file name, which UTF-8 cannot carry."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def _content(message: Message, *, marked: bool) -> str | list[dict[str, Any]]:
    # A model's own empty reply comes back as history, and several providers refuse an empty message.
    text = encodable(message.content) if message.content.strip() else "(empty)"
    if not message.images and not marked:
        return text
    parts: list[dict[str, Any]] = [{"type": "text", "text": text}]
    for image in message.images:
        url = f"data:image/png;base64,{base64.b64encode(image).decode()}"
        parts.append({"type": "image_url", "image_url": {"url": url}})
    if marked:
        parts[-1]["cache_control"] = {"type": "ephemeral"}
    return parts
