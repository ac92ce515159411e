"""How a user opts out of the sandbox, and what is said where there is none and they have not."""

import os
import sys

from rlm.errors import InputError, SandboxUnavailable
from rlm.options.settings import Settings

VARIABLE = "RLM_SANDBOX"


def is_off_in_environment() -> bool:
    value = os.environ.get(VARIABLE, "").strip().lower()
    if value not in ("", "auto", "off"):
        raise InputError(f"{VARIABLE} must be 'off' or 'auto', not {os.environ[VARIABLE]!r}.")
    return value == "off"


def has_chosen(settings: Settings) -> bool:
    return bool(settings.sandbox != "auto") or "sandbox" in settings.given


def with_environment(settings: Settings) -> Settings:
    """Applies `RLM_SANDBOX=off` to the settings, unless the caller has chosen a sandbox."""
    if not has_chosen(settings) and is_off_in_environment():
        return settings.updated(sandbox="off")
    return settings


def refusal(why: str, settings: Settings) -> SandboxUnavailable:
    """The error for a local kernel on a machine that cannot contain it."""
    remedy = "Install bubblewrap to get one. " if sys.platform == "linux" else ""
    risk = "To run it with your own access to files and the network, pass --sandbox off (sandbox='off')"
    if has_chosen(settings):
        return SandboxUnavailable(
            f"A sandbox is required for the model's code, but {why}. {remedy}{risk}. "
            f"{VARIABLE}=off does not override a sandbox that was asked for."
        )
    return SandboxUnavailable(
        f"The model's code runs only in a sandbox, but {why}. {remedy}{risk} or set {VARIABLE}=off.",
        can_opt_out=True,
    )
