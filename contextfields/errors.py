"""The root of every error. It lives in the lowest package so that all three can raise it."""


class RLMError(Exception):
    """Base of every error that rlm-jupyter raises on purpose."""


class InputError(RLMError, ValueError):
    """A bad argument or an unreadable input. The message names the cause and the remedy."""
