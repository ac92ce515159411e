"""The root of every error. It lives in the lowest package so that all three can raise it."""

from contextfields.support.passwords import without_passwords


class RLMError(Exception):
    """Base of every error that rlm-jupyter raises on purpose."""


class InputError(RLMError, ValueError):
    """A bad argument or an unreadable input. The message names the cause and the remedy."""

    def __init__(self, *args: object) -> None:
        """Hide any password in the message, which may repeat a database's address that was misplaced."""
        super().__init__(*(without_passwords(arg) if isinstance(arg, str) else arg for arg in args))
