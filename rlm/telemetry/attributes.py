"""What a span or a metric says of an event."""

import json
from typing import Any, Literal, get_args, get_origin

from rlm import events as e
from rlm.presentation.jsonable import as_json
from rlm_kernels import codec

Attributes = dict[str, Any]

CONTENT_CHARS = 16_000
_PROVIDERS = {
    "azure": "azure.ai.openai",
    "azure_ai": "azure.ai.inference",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "vertex_ai": "gcp.vertex_ai",
    "watsonx": "ibm.watsonx.ai",
    "xai": "x_ai",
}
"""The providers whose name in the conventions differs from litellm's."""


def of_model(call: e.Spending) -> Attributes:
    provider, slash, model = call.model.partition("/")
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": _PROVIDERS.get(provider, provider) if slash else "unknown",
        "gen_ai.request.model": model or call.model,
        "rlm.role": call.role,
    }


def of_usage(calls: list[e.Spending]) -> Attributes:
    """The attributes for tokens and cost. An unknown price is left out, since 0 would be wrong."""
    prices = [call.dollars for call in calls if call.dollars is not None]
    return {
        "gen_ai.usage.input_tokens": sum(call.input_tokens for call in calls),
        "gen_ai.usage.output_tokens": sum(call.output_tokens for call in calls),
        "gen_ai.usage.cache_read.input_tokens": sum(call.cached_tokens for call in calls),
        "gen_ai.usage.cache_creation.input_tokens": sum(call.cache_write_tokens for call in calls),
        "rlm.usage.estimated": any(call.estimated for call in calls),
        **({"rlm.usage.dollars": float(sum(prices))} if len(prices) == len(calls) else {}),
    }


def of_event(event: e.Event, *, content: bool) -> Attributes:
    """Any event's own fields. Without `content`: only numbers, flags, fixed words and the sizes of lists."""
    found: Attributes = {}
    for name, value in event.model_dump(exclude=set(e.Event.model_fields), exclude_none=True).items():
        annotation = type(event).model_fields[name].annotation
        if (isinstance(value, int | float) and _is_count(annotation)) or value in _words(annotation):
            found[f"rlm.{name}"] = value
        elif content:
            found[f"rlm.{name}"] = text(value)
        elif isinstance(value, tuple):
            found[f"rlm.{name}.count"] = len(value)
    return found


def input_messages(task: str) -> str:
    return json.dumps([{"role": "user", "parts": _parts(task)}])


def output_messages(reply: str, finish_reason: str) -> str:
    return json.dumps([{"role": "assistant", "parts": _parts(reply), "finish_reason": finish_reason}])


def _parts(content: str) -> list[Attributes]:
    return [{"type": "text", "content": text(content)}]


def decoded(value: object) -> str:
    return text(as_json(codec.decode(value)))


def text(value: object) -> str:
    whole = value if isinstance(value, str) else json.dumps(value, default=str)
    if (excess := len(whole) - CONTENT_CHARS) > 0:
        whole = f"{whole[:CONTENT_CHARS]}[… {excess:,} characters left out]"
    return whole.encode(errors="replace").decode()


def _is_count(annotation: Any) -> bool:
    """Whether a field's type makes it a count. In a field typed `Any`, a number is the user's data."""
    return bool({annotation, *get_args(annotation)} & {bool, int, float})


def _words(annotation: Any) -> list[object]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [word for part in get_args(annotation) for word in _words(part)]
