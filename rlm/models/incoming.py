"""A reply in the OpenAI chat format, put together from the chunks of a stream or from one whole body."""

import json
import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from rlm.models.failures import Failure
from rlm.models.protocol import Completion, Message
from rlm.models.replies import fenced
from rlm.models.tokens import estimate_tokens
from rlm.models.watching import Activity
from rlm.models.wire import encodable

_CUT = ("length", "max_tokens", "model_length", "model_context_window_exceeded")
_BROKEN = ("error", "abort", "insufficient_system_resource")
_THINKING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks")
_CODE_ARGUMENTS = ("code", "python", "source", "script", "cell")


class Incoming:
    def __init__(self, messages: Sequence[Message], active: Callable[[Activity], object]) -> None:
        self._messages, self.active = messages, active
        self._text: list[str] = []
        self._thinking: list[str] = []
        self._refusal: list[str] = []
        self._tool_calls: defaultdict[object, dict[str, str]] = defaultdict(lambda: defaultdict(str))
        self._stop_details: dict[str, Any] = {}
        self._thinks_aloud = False
        self.asked_at = time.perf_counter()
        self.started = False
        """Some of the reply has arrived, so the provider may bill the call."""
        self.finish: str | None = None
        self.usage: Any = None
        self.service_tier: str | None = None

    def add(self, chunk: Any, *, whole: bool = False) -> None:
        """Raises `Failure`: gateways also report errors under status 200."""
        if isinstance(chunk, dict) and chunk.get("error"):
            code = chunk["error"].get("code") if isinstance(chunk["error"], dict) else None
            raise Failure(json.dumps(chunk), code if isinstance(code, int) and 400 <= code < 600 else None)
        try:
            self.usage = chunk.get("usage") or self.usage
            self.service_tier = chunk.get("service_tier") or self.service_tier
            if whole or chunk.get("choices"):
                choice = chunk["choices"][0]
                self._add_content(choice["message"] if whole else choice.get("delta") or {})
                self._add_ending(choice, whole)
        except (LookupError, TypeError, AttributeError):
            raise Failure(f"the reply is not a chat completion: {json.dumps(chunk, default=str)}") from None

    def completion(self) -> Completion:
        """Of a reply that has ended. Raises `Failure` if it is no answer."""
        if self._refusal or self.finish in ("content_filter", "refusal"):
            raise Failure(self._why_refused(), final=True, kind="refusal")
        if self.finish in _BROKEN:
            raise Failure("the provider failed partway through the reply")
        if self.finish is None:
            raise Failure("the connection ended before the reply did", kind="connection")
        return self.so_far()

    def so_far(self) -> Completion:
        """With the provider's own counts where it gave them."""
        text = "\n".join(filter(None, ("".join(self._text), self._tool_text())))
        # A stream may split a surrogate pair between two chunks.
        text = encodable(text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass"))
        usage = self.usage if isinstance(self.usage, dict) else {}
        sent = _count(usage, "prompt_tokens")
        # Some servers count reasoning tokens, which are billed as output, in the total alone.
        written = max(_count(usage, "completion_tokens"), _count(usage, "total_tokens") - sent)
        details = usage.get("prompt_tokens_details")
        cached = min(sent, _count(details, "cached_tokens") or _count(usage, "prompt_cache_hit_tokens"))
        stored = _count(usage, "cache_creation_input_tokens") or _count(details, "cache_write_tokens")
        counted = Completion(
            text,
            sent,
            written,
            cached,
            cut=self.finish in _CUT,
            cache_write_tokens=min(sent - cached, stored),
        )
        if sent and self.finish and (written or not text):
            return replace(counted, dollars=_reported_cost(usage))
        return replace(
            counted,
            input_tokens=sent or sum(estimate_tokens(message.content) for message in self._messages),
            output_tokens=max(written if sent else 0, estimate_tokens("".join(self._thinking) + text)),
            estimated=True,
        )

    def _add_content(self, part: dict[str, Any]) -> None:
        content = part.get("content") or ""
        if not isinstance(content, str):
            content = "".join(piece["text"] for piece in content if piece.get("type") == "text")
        self.started = True
        if content:
            self._text.append(content)
            self._thinks_aloud = ("<think" in content or self._thinks_aloud) and "</think" not in content
            self.active("thinking" if self._thinks_aloud else "writing")
        elif thought := next(filter(None, map(part.get, _THINKING_FIELDS)), None):
            self._thinking.append(thought if isinstance(thought, str) else "")
            self.active("thinking")
        if part.get("refusal"):
            self._refusal.append(str(part["refusal"]))
        for position, call in enumerate(part.get("tool_calls") or ()):
            for name in ("name", "arguments"):
                piece = (call.get("function") or {}).get(name) or ""
                known = self._tool_calls[call.get("index", position)]
                known[name] += piece if isinstance(piece, str) else json.dumps(piece)
        details = (part.get("provider_specific_fields") or {}).get("stop_details")
        self._stop_details = part.get("stop_details") or details or self._stop_details

    def _add_ending(self, choice: dict[str, Any], whole: bool) -> None:
        # litellm turns a reason that it does not know into "stop".
        native = (choice.get("provider_specific_fields") or {}).get("native_finish_reason")
        stated = native if native in _BROKEN else choice.get("finish_reason")
        self.finish = stated or self.finish or ("stop" if whole else None)

    def _why_refused(self) -> str:
        words = dict.fromkeys(filter(None, ("".join(self._refusal), self._stop_details.get("explanation"))))
        filtered = self.finish in ("content_filter", "refusal")
        who = "the provider's content filter stopped the reply" if filtered else "the model refused"
        category = f" ({category})" if (category := self._stop_details.get("category")) else ""
        return ": ".join([who + category, *words])

    def _tool_text(self) -> str:
        """No tool is offered, yet some models call one. A lone call's code is what they mean as the step."""
        calls = list(self._tool_calls.values())
        if len(calls) == 1 and (code := _code_in(calls[0])):
            return fenced(code)
        return "\n".join(f"<tool_call>{json.dumps(call)}</tool_call>" for call in calls)


def _code_in(call: dict[str, str]) -> str | None:
    try:
        arguments = json.loads(call["arguments"])
    except ValueError:  # A tool named python takes its code bare.
        return call["arguments"] if call["name"] == "python" else None
    found = [arguments.get(name) for name in _CODE_ARGUMENTS] if isinstance(arguments, dict) else []
    return next((code for code in found if isinstance(code, str)), None)


def _count(usage: object, name: str) -> int:
    value = usage.get(name) if isinstance(usage, dict) else None
    return value if isinstance(value, int) and value > 0 else 0


def _reported_cost(usage: dict[str, Any]) -> float | None:
    """As OpenRouter gives it. With the user's own key there, `cost` is only its fee."""
    parts = [usage.get("cost")]
    if usage.get("is_byok") and isinstance(details := usage.get("cost_details"), dict):
        parts.append(details.get("upstream_inference_cost"))
    amounts = [part for part in parts if isinstance(part, int | float) and 0 <= part < math.inf]
    return float(sum(amounts)) if len(amounts) == len(parts) else None
