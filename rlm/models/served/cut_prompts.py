"""Notices a server that cuts a prompt to fit its window, where it should refuse it."""

from collections.abc import Sequence

from rlm.models.protocol import Completion, Message
from rlm.models.served import ollama
from rlm.models.spec import Model
from rlm.models.tokens import estimate_tokens

_SMALLEST_WINDOW = 1024
"""The smallest count of tokens that is taken for a window.

A lower count, from a server that we do not know, is more likely a gateway's placeholder.
"""


def is_cut(model: Model, messages: Sequence[Message], reply: Completion) -> bool:
    """Whether the server counted fewer tokens than any tokenizer would make of the prompt."""
    # Some gateways leave cached tokens out of their count.
    is_telling = model.api_base and reply.input_tokens >= _SMALLEST_WINDOW and not reply.cached_tokens
    if reply.estimated or not (is_telling or ollama.serves(model)):
        return False
    text = " ".join(word for message in messages for word in message.content.split())
    return reply.input_tokens < min(estimate_tokens(text) / 2, len(text) / 5)


def warning(model: Model) -> str:
    upgrade = "Upgrade Ollama, or give" if ollama.serves(model) else "Give"
    return (
        f"{model.name} read far fewer tokens than it was sent, so its server may have cut the prompt. "
        f"{upgrade} the window that it really has with --context-window (context_window=)."
    )
