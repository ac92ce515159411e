"""A reply in the OpenAI chat format, put together from the chunks of a stream or from one whole body."""

import json
import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from rlm.models.protocol import Completion, Message
from rlm.models.replies import fenced
from rlm.models.served.endings import Ending, ending_of, error_in, is_plain_chunk, reasons_in
from rlm.models.served.failures import Failure
from rlm.models.served.framing import DONE
from rlm.models.tokens import estimate_tokens
from rlm.models.watching import Activity
from rlm.models.wire import encodable

_THINKING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks")
_CODE_ARGUMENTS = ("code", "python", "source", "script", "cell")


class Incoming:
    """A reply as it arrives.

    It is whole only if the provider says that it finished it, or sends it in one body.

    Args:
        max_tokens: The room that the reply was given.
        trusting: Take a reply with no finish reason, or an unknown one, as whole.
    """

    def __init__(
        self,
        messages: Sequence[Message],
        active: Callable[[Activity], object],
        *,
        max_tokens: float = math.inf,
        trusting: bool = False,
    ) -> None:
        self._messages, self.active = messages, active
        self._max_tokens, self._trusting = max_tokens, trusting
        self._text: list[str] = []
        self._thinking: list[str] = []
        self._refusal: list[str] = []
        self._tool_calls: defaultdict[object, dict[str, str]] = defaultdict(lambda: defaultdict(str))
        self._stop_details: dict[str, Any] = {}
        self._thinks_aloud = False
        self.asked_at = time.perf_counter()
        self.started = False
        """Whether some of the reply has arrived, so that the provider may bill the call."""
        self.ending = Ending.UNSTATED
        self._reason: object = None
        self._times_ended = 0
        self.is_done = False
        """Whether the stream was closed with `[DONE]`."""
        self.has_known_format = False
        self.is_whole_body = False
        """Whether it came as one chat completion, and not as a stream."""
        self.usage: Any = None
        self.service_tier: str | None = None

    def add(self, chunk: Any, *, whole: bool = False) -> None:
        """Adds a chunk that is just as the server sent it, by `hear` and then `take`."""
        self.hear(chunk, whole=whole)
        if chunk is not DONE:
            self.take(chunk, whole=whole)

    def hear(self, document: Any, *, whole: bool = False) -> None:
        """Note what a provider's document, in any format, says of the end. Raises `Failure` for an error."""
        if is_plain_chunk(document):
            self.has_known_format = True
            return
        self.is_done |= document is DONE
        if failure := error_in(document):
            raise failure
        if (reasons := reasons_in(document)) is None:
            return
        self.has_known_format = True
        self._times_ended += any(map(ending_of, reasons))
        for reason in reasons:
            if (ending := ending_of(reason)) > self.ending:
                self.ending, self._reason = ending, reason
        match document:
            case {"choices": [{"delta": {"refusal": str(words)}}, *_]} if words:
                self._refusal.append(words)
            case {"choices": [{"message": dict(message)}, *_]} if whole:
                self.is_whole_body = True
                self._refusal += [str(message["refusal"])] if message.get("refusal") else []

    def take(self, chunk: Any, *, whole: bool = False) -> None:
        """Add the content and the usage of a chunk in the OpenAI format. Raises `Failure` if it is not."""
        try:
            self.usage = chunk.get("usage") or self.usage
            self.service_tier = chunk.get("service_tier") or self.service_tier
            if whole or chunk.get("choices"):
                choice = chunk["choices"][0]
                self._add_content(choice["message"] if whole else choice.get("delta") or {})
        except (LookupError, TypeError, AttributeError):
            raise Failure(f"the reply is not a chat completion: {json.dumps(chunk, default=str)}") from None

    @property
    def is_over(self) -> bool:
        """Whether only the usage can still be missing.

        A finish reason that comes with every chunk proves nothing.
        """
        return self.is_done or (self.ending >= Ending.WHOLE and self._times_ended == 1)

    def failure(self) -> Failure | None:
        """Why a reply that has ended is no answer."""
        if self._refusal or self.ending is Ending.REFUSED:
            return Failure(self._why_refused(), final=True, kind="refusal")
        if self.ending is Ending.BROKEN:
            return Failure(f"the provider failed partway through the reply ({self._reason})")
        if self.ending >= Ending.WHOLE or (self._trusting and self.started):
            return None
        if self.ending is Ending.UNKNOWN:
            return Failure(f"the reply has the unknown finish reason {self._reason!r}", kind="unknown_ending")
        if self.is_whole_body:
            return None
        return Failure("the reply ended with no finish reason", kind="unfinished")

    def completion(self) -> Completion:
        """The completion of a reply that has ended. Raises `Failure` if it is no answer."""
        if failure := self.failure():
            raise failure
        completion = self.so_far()
        if self.ending < Ending.WHOLE and completion.output_tokens >= self._max_tokens:
            return replace(completion, cut=True)
        return completion

    def so_far(self) -> Completion:
        """What has arrived so far, with the provider's own counts where it gave them."""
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
            cut=self.ending is Ending.CUT,
            cache_write_tokens=min(sent - cached, stored),
        )
        if sent and (self.ending or self.is_whole_body or self._trusting) and (written or not text):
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
        for position, call in enumerate(part.get("tool_calls") or ()):
            for name in ("name", "arguments"):
                piece = (call.get("function") or {}).get(name) or ""
                known = self._tool_calls[call.get("index", position)]
                known[name] += piece if isinstance(piece, str) else json.dumps(piece)
        details = (part.get("provider_specific_fields") or {}).get("stop_details")
        self._stop_details = part.get("stop_details") or details or self._stop_details

    def _why_refused(self) -> str:
        words = dict.fromkeys(filter(None, ("".join(self._refusal), self._stop_details.get("explanation"))))
        filtered = self.ending is Ending.REFUSED
        who = "the provider's content filter stopped the reply" if filtered else "the model refused"
        cause = self._stop_details.get("category") or (self._reason if filtered else None)
        category = f" ({cause})" if cause else ""
        return ": ".join([who + category, *words])

    def _tool_text(self) -> str:
        """The text of a reply's tool calls.

        No tool is offered, yet some models call one. A lone call's code is what they mean as the step.
        """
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
    """The cost as OpenRouter reports it. With the user's own key there, `cost` is only its fee."""
    parts = [usage.get("cost")]
    if usage.get("is_byok") and isinstance(details := usage.get("cost_details"), dict):
        parts.append(details.get("upstream_inference_cost"))
    amounts = [part for part in parts if isinstance(part, int | float) and 0 <= part < math.inf]
    return float(sum(amounts)) if len(amounts) == len(parts) else None
