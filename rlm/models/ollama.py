"""Ollama has a small window of its own unless it is told one, and cuts what does not fit without a word."""

from collections.abc import Sequence
from dataclasses import replace

from rlm.errors import InputError
from rlm.models.protocol import Completion, Message
from rlm.models.spec import Model, provider_of
from rlm.models.tokens import estimate_tokens

_MODEST_WINDOW = 16_384
"""Ollama reserves memory for the whole window."""


def serves(model: Model) -> bool:
    return provider_of(model.name) == "ollama"


def as_called(model: Model, longest: int | None) -> Model:
    """With one window, for Ollama and for our budget. `longest` is the most that the weights allow."""
    asked = model.options.get("num_ctx")
    if asked is not None and (type(asked) is not int or asked < 2):
        raise InputError(f"The option num_ctx must be a whole number of tokens, not {asked!r}.")
    wanted = min(filter(None, (model.context_window, asked)), default=_MODEST_WINDOW)
    window = min(wanted, longest or wanted)
    body = {"truncate": False, **model.options.get("extra_body", {})}
    return replace(
        model,
        # On litellm's other route to Ollama, a reply that was cut passes for a whole one.
        name=f"ollama_chat/{model.name.partition('/')[2]}",
        context_window=window,
        options={**model.options, "num_ctx": asked or window, "extra_body": body},
    )


def cut_warning(model: Model, messages: Sequence[Message], reply: Completion) -> str | None:
    """For versions that ignore `truncate`."""
    text = " ".join(word for message in messages for word in message.content.split())
    fewest = min(estimate_tokens(text) / 2, len(text) / 5)
    if reply.estimated or reply.input_tokens >= fewest:
        return None
    return (
        f"{model.name} read far fewer tokens than it was sent, so Ollama may have cut the prompt. "
        "Upgrade Ollama, or give the window that it really has with --context-window (context_window=)."
    )
