"""Words a failed call for the user: its cause, and the setting that mends it."""

from rlm.models.catalogue import Listing
from rlm.models.failures import Failure
from rlm.models.protocol import ContextOverflow, ModelError, ModelUnusable
from rlm.models.retry import GaveUp
from rlm.models.secrets import public_url, scrub
from rlm.models.spec import Model, provider_of

_LONGEST_ERROR = 1000


def plainly(model: Model, failure: Failure) -> str:
    """The provider's words on one line, without any secret."""
    detail = " ".join(scrub(failure.describe(), vars(model)).split()).removesuffix(".")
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
        case 401:
            variable = f"{provider.upper()}_API_KEY" if (provider := provider_of(model.name)) else None
            return f"Check the key: {variable or 'the usual variable of the provider'}, or api_key=."
        case 403:
            return "Check that the key may use this model."
        case 404:
            check = (
                "Check the model's name (--model), and any --api-base (api_base=), which often ends in /v1."
            )
            return " ".join(filter(None, (listing.retirement, check)))
        case "unreachable":
            return "Check that the server is running, and its address: --api-base (api_base=)."
        case "timeout":
            return "To wait longer, give --timeout (timeout=)."
        case 400 | 422:
            return _refused_setting(model, failure.text)
    return ""


def _refused_setting(model: Model, complaint: str) -> str:
    if model.temperature is not None and "temperature" in complaint:
        return "Leave out --temperature (temperature=) for this model."
    if model.reasoning and ("reasoning" in complaint or "think" in complaint):
        return "Leave out --reasoning (reasoning=) for this model, or choose another effort."
    if "max_tokens" in complaint or "max_completion_tokens" in complaint:
        return "Give a lower --max-output-tokens (max_output_tokens=)."
    return ""
