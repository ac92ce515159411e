"""Ollama has a small window of its own unless it is told one, and cuts what does not fit without a word."""

from dataclasses import replace

from rlm.errors import InputError
from rlm.models.spec import Model, provider_of

_MODEST_WINDOW = 16_384
"""The window that Ollama is given by default. It is modest, since Ollama reserves memory for all of it."""


def serves(model: Model) -> bool:
    return provider_of(model.name) == "ollama"


def as_called(model: Model, longest: int | None) -> Model:
    """The model with one window, for Ollama and for our budget.

    `longest` is the most that the weights allow.
    """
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


def text_in(document: object) -> str | None:
    """The text of one line of Ollama's reply. litellm's copy lacks the tags that mark thinking as a draft."""
    match document:
        case {"done": _, "message": {"content": str(text)}}:
            return text
    return None
