"""What a provider's own documents say of how a reply ended, in each provider's format."""

import json
import re
from enum import IntEnum
from typing import Any

from rlm.models.served.failures import Failure


class Ending(IntEnum):
    """How a reply ended.

    Where a reply has several, the highest counts: a filter's signal may follow `stop`.
    """

    UNSTATED = 0
    UNKNOWN = 1
    WHOLE = 2
    CUT = 3
    BROKEN = 4
    REFUSED = 5


_REASONS = {
    Ending.UNSTATED: "null none",
    Ending.WHOLE: "stop stop_sequence end_turn eos eos_token complete completed "
    "function_call tool_call tool_calls tool_use",
    Ending.CUT: "length max_tokens max_output_tokens model_length model_context_window_exceeded token_limit "
    "compaction continuation pause_turn",
    Ending.BROKEN: "error abort cancelled failed timeout time_limit network_error other "
    "insufficient_system_resource malformed_function_call malformed_response malformed_model_output "
    "malformed_tool_use missing_thought_signature too_many_tool_calls unexpected_tool_call",
    Ending.REFUSED: "content_filter content_filtered refusal safety recitation language blocklist spii "
    "prohibited_content escalation sensitive error_toxic guardrail_intervened",
}
_ENDINGS = {reason: ending for ending, reasons in _REASONS.items() for reason in reasons.split()}
_TELLING = ("finish_reason", "native_finish_reason", "provider_specific_fields", "error", "message")


def ending_of(reason: object) -> Ending:
    return _ENDINGS.get(str(reason).lower(), Ending.UNKNOWN) if reason else Ending.UNSTATED


def is_plain_chunk(document: Any) -> bool:
    """A quick test for most chunks of an OpenAI stream: those that say nothing of the end."""
    try:
        choice = document["choices"][0]
        return not (document.get("error") or choice["delta"].get("refusal") or any(map(choice.get, _TELLING)))
    except (LookupError, TypeError, AttributeError):
        return False


def reasons_in(document: Any) -> list[object] | None:
    """The finish reasons that one document states, nulls included. None if its format is not known."""
    match document:
        case {"choices": [{"provider_specific_fields": {"native_finish_reason": str(native)}}, *_]}:
            return [native]  # litellm, also as a gateway, turns a reason that it does not know into "stop".
        case {"choices": [dict(choice), *_]}:  # OpenAI. The second is OpenRouter's.
            return [choice.get("finish_reason"), choice.get("native_finish_reason")]
        case {"type": "message_start"}:  # Anthropic
            return []
        case {"type": "message_delta", "delta": dict(message)} | ({"type": "message"} as message):
            return [message.get("stop_reason")]
        case {"candidates": [dict(candidate), *_]}:  # Gemini
            return [candidate.get("finishReason")]
        case {"promptFeedback": {"blockReason": str()}}:
            return ["content_filter"]
        case {"done": bool(done)}:  # Ollama, whose older versions give no reason.
            return [document.get("done_reason") or "stop"] if done else []
        case {"stopReason": reason}:  # Bedrock
            return [reason]
        case {"type": "message-end", "delta": {"finish_reason": reason}} | {"finish_reason": str(reason)}:
            return [reason]  # Cohere
        case {"response": {"object": "response"} as response} | ({"object": "response"} as response):
            match response:  # OpenAI's Responses API, which litellm uses for some models.
                case {"incomplete_details": {"reason": reason}}:
                    return [reason]
                case {"status": status} if status not in ("queued", "in_progress"):
                    return [status]
            return []
    return None


def error_in(document: Any) -> Failure | None:
    """An error that was sent under status 200, as it must be once a stream has begun."""
    match document:
        case {"error": error} if error:
            pass
        case {"choices": [{"error": error}, *_]} | {"response": {"error": error}} if error:
            pass
        case {"choices": _}:
            return None
        case {"object": "error"} | {"type": "error"}:
            error = document
        case {"code": code, "message": str()} if code and code != 200:
            error = document
        case {"detail": error} if error:
            pass
        case _:
            return None
    stated = str(error.get("code")) if isinstance(error, dict) else ""
    status = int(stated) if re.fullmatch("[45][0-9][0-9]", stated) else None
    return Failure(json.dumps({"error": error}, ensure_ascii=False), status)
