"""The OpenAI chat format, which the direct route sends and litellm translates for other providers."""

from __future__ import annotations

import base64
import json
from collections.abc import Sequence
from typing import Any

from rlm.models.failures import Failure
from rlm.models.protocol import Completion, Message
from rlm.models.tokens import estimate_tokens

_MOST_CACHE_MARKERS = 4  # Anthropic refuses a fifth.


def encode(messages: Sequence[Message], *, cache_markers: bool = False) -> list[dict[str, Any]]:
    marked = [index for index, message in enumerate(messages) if message.cache and cache_markers]
    # The first is shared by every run, and the latest cover the most of this one.
    kept = {*marked[:1], *marked[1 - _MOST_CACHE_MARKERS :]}
    return [
        {"role": message.role, "content": _content(message, marked=index in kept)}
        for index, message in enumerate(messages)
    ]


def without_images(message: Message) -> Message:
    if not message.images:
        return message
    note = f"[{len(message.images)} image(s) left out: this model takes only text.]"
    return Message(message.role, f"{message.content}\n{note}", cache=message.cache)


def encodable(text: str) -> str:
    """Escape lone surrogates, as from an undecodable file name, which UTF-8 cannot carry."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def decode(body: Any, messages: Sequence[Message]) -> Completion:
    """Read a reply, or raise `Failure`: gateways also report errors under status 200."""
    if isinstance(body, dict) and body.get("error"):
        code = body["error"].get("code") if isinstance(body["error"], dict) else None
        raise Failure(json.dumps(body), code if isinstance(code, int) and 400 <= code < 600 else None)
    try:
        choice = body["choices"][0]
        text, finish = _text(choice["message"]), choice.get("finish_reason")
        # litellm turns a reason that it does not know into "stop".
        native = (choice.get("provider_specific_fields") or {}).get("native_finish_reason")
    except (LookupError, TypeError, AttributeError):
        raise Failure(f"the reply is not a chat completion: {json.dumps(body, default=str)}") from None
    if finish in ("content_filter", "refusal"):
        raise Failure("the provider's content filter stopped the reply", final=True)
    if any(reason in ("error", "abort", "insufficient_system_resource") for reason in (finish, native)):
        raise Failure("the provider failed partway through the reply")
    cut = finish in ("length", "max_tokens", "model_length", "model_context_window_exceeded")
    return _counted(text, cut, body.get("usage"), messages)


def _counted(text: str, cut: bool, usage: Any, messages: Sequence[Message]) -> Completion:
    sent = _count(usage, "prompt_tokens")
    # Some servers count reasoning tokens, which are billed as output, in the total alone.
    written = max(_count(usage, "completion_tokens"), _count(usage, "total_tokens") - sent)
    if not sent or (text and not written):
        sent = sent or sum(estimate_tokens(message.content) for message in messages)
        return Completion(text, sent, estimate_tokens(text), cut=cut, estimated=True)
    cached = _count(usage.get("prompt_tokens_details"), "cached_tokens")
    cached = cached or _count(usage, "prompt_cache_hit_tokens")
    return Completion(text, sent, written, min(sent, cached), cut=cut)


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


def _text(message: dict[str, Any]) -> str:
    content = message.get("content") or message.get("refusal") or ""
    if isinstance(content, str):
        return encodable(content)
    return encodable("".join(part["text"] for part in content if part.get("type") == "text"))


def _count(usage: object, name: str) -> int:
    value = usage.get(name) if isinstance(usage, dict) else None
    return value if isinstance(value, int) and value > 0 else 0
