"""Words a failed call for the user: its cause, and the setting that fixes it."""

import os

from rlm.models.protocol import ContextOverflow, ModelError, ModelUnusable
from rlm.models.secrets import holds_secret, public_url, scrub
from rlm.models.served.catalogue import Listing
from rlm.models.served.failures import Failure
from rlm.models.served.retry import GaveUp
from rlm.models.spec import Model, provider_of

_LONGEST_ERROR = 1000


def plainly(model: Model, failure: Failure) -> str:
    """The provider's words on one line, without any secret."""
    settings = vars(model) | {"api_key_env": os.environ.get(model.api_key_env or "", "").strip()}
    detail = " ".join(scrub(failure.describe(), settings).split()).removesuffix(".")
    excess = len(detail) - _LONGEST_ERROR
    return f"{detail[:_LONGEST_ERROR]} [{excess:,} more characters]" if excess > 0 else detail


def explain(model: Model, listing: Listing, gave_up: GaveUp) -> ModelError:
    failure, address = gave_up.failure, model.api_base or listing.address
    who = f"{model.name} at {public_url(address)}" if address else model.name
    if failure.overflow:
        return ContextOverflow(
            f"The prompt is too long for {who}: {plainly(model, failure)}. Give the window that the server "
            "really has with --context-window (context_window=), or start it with a larger one."
        )
    tries = f" after {gave_up.attempts} attempts" if gave_up.attempts > 1 else ""
    text = f"The call to {who} failed{tries}: {plainly(model, failure)}. {_advice(model, listing, failure)}"
    return (ModelUnusable if failure.hopeless else ModelError)(text.rstrip())


def _advice(model: Model, listing: Listing, failure: Failure) -> str:
    if failure.retry_after:
        return f"The server asks for a wait of {failure.retry_after:,.0f} s."
    match failure.status or failure.kind:
        case 401 | 403 if listing.withholds_key and not holds_secret(vars(model)):
            return (
                "No key was sent, since a provider's key goes only to that provider. Name the variable that "
                "holds this server's key with --api-key-env (api_key_env=), "
                "or --sub-api-key-env for a sub-model."
            )
        case 401:
            return (
                f"Check the key: {_key_source(model)}. --api-key-env (api_key_env=) names another variable."
            )
        case 403:
            return "Check that the key may use this model."
        case 404:
            check = (
                "Check the model's name (--model), and any --api-base (api_base=), which often ends in /v1."
            )
            return " ".join(filter(None, (listing.retirement, check)))
        case "unreachable":
            return "Check that the server is running, and its address: --api-base (api_base=)."
        case 301 | 302 | 303 | 307 | 308:
            return "If the data may go there, give that address with --api-base (api_base=)."
        case "unfinished" | "unknown_ending":
            return (
                "So it may be half a reply. If this server always ends its replies that way, "
                "give --trust-endings (trust_endings=True)."
            )
        case "timeout":
            return "To wait longer, give --timeout (timeout=)."
        case 400 | 422:
            return _refused_setting(model, failure.text)
    return ""


def _key_source(model: Model) -> str:
    if model.api_key_env:
        return model.api_key_env
    if holds_secret(vars(model)):
        return "the one in the model's settings"
    provider = provider_of(model.name)
    return f"{provider.upper()}_API_KEY" if provider else "the usual variable of the provider"


def _refused_setting(model: Model, complaint: str) -> str:
    if model.temperature is not None and "temperature" in complaint:
        return "Leave out --temperature (temperature=) for this model."
    if model.reasoning and ("reasoning" in complaint or "think" in complaint):
        return "Leave out --reasoning (reasoning=) for this model, or choose another effort."
    if "max_tokens" in complaint or "max_completion_tokens" in complaint:
        return "Give a lower --max-output-tokens (max_output_tokens=)."
    return ""
