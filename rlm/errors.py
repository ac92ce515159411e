"""Errors that callers may catch."""

from typing import Any

from contextfields.errors import InputError, RLMError

__all__ = ["CellFailed", "InputError", "RLMError", "RunIncomplete", "StoreError"]


class RunIncomplete(RLMError):
    """`Result.output` was read, but the run has no accepted answer. `result` is that `Result`."""

    def __init__(self, result: Any) -> None:
        super().__init__(f"The run is {result.status}: {result.reason} (session {result.session_id})")
        self.result = result


class SandboxUnavailable(InputError):
    """Nothing here can contain a kernel. With `can_opt_out`, `RLM_SANDBOX=off` would let it run."""

    def __init__(self, message: str, *, can_opt_out: bool = False) -> None:
        super().__init__(message)
        self.can_opt_out = can_opt_out


class StoreError(RLMError):
    """A stored session cannot be opened or written."""


class CellFailed(RLMError):
    """Code given to `Session.execute` raised, timed out or ended the kernel."""
