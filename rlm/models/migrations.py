"""Reads a model's settings as any release stored them."""

from collections.abc import Mapping
from typing import Any

from rlm.models.spec import Model


def model_from_stored(stored: Mapping[str, Any]) -> Model:
    """Rebuilds a stored model.

    Commits 4c86770 and 79dac95 stored the default timeout as the integer 300. A timeout that the user
    gave is stored as a float.
    """
    had_default = type(stored["timeout"]) is int and stored["timeout"] == 300
    return Model(**{**stored, "timeout": None} if had_default else stored)
