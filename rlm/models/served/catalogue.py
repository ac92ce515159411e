"""What litellm's catalogue says of a model."""

import datetime
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Listing:
    """What a route knows about a model before the user's own settings apply."""

    context_window: int | None = None
    output_limit: int | None = None
    prices: tuple[float, float] | None = None
    takes_images: bool = False
    reasons: bool = False
    marks_cache: bool = False
    address: str | None = None
    retirement: str | None = None
    """A sentence, if the model is past its date."""
    withholds_key: bool = False
    """Whether the provider's own key is held back, because the address is not the provider's."""


def entry_for(
    litellm: Any, name: str, provider: str | None, api_base: str | None = None, key: str | None = None
) -> dict[str, Any]:
    """A model's entry in the catalogue, which is empty if it is not listed."""
    try:
        info = dict(litellm.get_model_info(name, provider, api_base=api_base, api_key=key))
    except Exception:  # A model that is not listed raises a bare Exception.
        return {}
    listed = litellm.model_cost.get(info.get("key"), {})
    return info | {field: listed.get(field) for field in ("deprecation_date", "successor_model")}


def retirement(name: str, entry: dict[str, Any]) -> str | None:
    date = entry.get("deprecation_date")
    if not date or str(date) > datetime.date.today().isoformat():
        return None
    text = f"{name} was due to be retired on {date}, by litellm's catalogue."
    if not (successor := entry.get("successor_model")):
        return text
    provider, slash, _ = name.partition("/")
    prefix = provider + slash if slash and not successor.startswith(provider + slash) else ""
    return f"{text} Its successor is {prefix}{successor}."
