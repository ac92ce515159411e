"""Errors that callers may catch."""

from __future__ import annotations

from typing import TYPE_CHECKING

from contextfields.errors import InputError, RLMError

if TYPE_CHECKING:
    from rlm.result import Result

__all__ = ["CellFailed", "InputError", "RLMError", "RunIncomplete", "StoreError"]


class RunIncomplete(RLMError):
    """`Result.output` was read, but the run has no accepted answer."""

    def __init__(self, result: Result) -> None:
        super().__init__(f"The run is {result.status}: {result.reason} (session {result.session_id})")
        self.result = result


class StoreError(RLMError):
    """A stored session cannot be opened or written."""


class CellFailed(RLMError):
    """Code given to `Session.execute` raised, timed out or ended the kernel."""
