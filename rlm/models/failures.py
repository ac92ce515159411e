"""What a failed attempt means: try again, shorten the prompt, or give up."""

import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Literal

Kind = Literal["unreachable", "connection", "timeout", "bad_reply", "no_stream", "refusal"]

# There is no standard for this error, so each server's wording is listed.
_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|string_above_max_length|model_max_prompt_tokens_exceeded"
    r"|ContextWindowExceeded|maximum (context|prompt|model) length"
    r"|(exceed|greater than|longer than|larger than|overflow)[^.]{0,60}context[ _](length|window|limit|size)"
    r"|context[ _](length|window|limit|size)[^.]{0,30}exceed"
    r"|(prompt|input|request)( is| was)?[ _]too[ _](long|large)"
    r"|input token(s| count)[^.]{0,30}exceed|too many (input )?tokens|exceeded model token limit"
    r"|reduce the length of (the|your) (messages|prompt)|max_new_tokens` must be <=",
    re.I,
)
# One request above the account's tokens a minute: waiting cannot help, but a shorter prompt does.
_OVER_ALLOWANCE = re.compile("request too large", re.I)
_OUT_OF_CREDIT = re.compile("insufficient_quota|insufficient balance|credit balance", re.I)


class Failure(Exception):
    """One attempt failed. Its text is the provider's, and may hold a key."""

    def __init__(
        self,
        text: str,
        status: int | None = None,
        headers: Mapping[str, str] | None = None,
        *,
        kind: Kind = "bad_reply",
        final: bool = False,
    ) -> None:
        super().__init__(text)
        self.text = text
        self.status = status
        self.retry_after = retry_after(headers or {})
        self.kind = kind
        self.final = final

    @property
    def overflow(self) -> bool:
        if self.status == 429:
            return bool(_OVER_ALLOWANCE.search(self.text))
        return self.status == 413 or (self.status not in (401, 403) and bool(_OVERFLOW.search(self.text)))

    @property
    def transient(self) -> bool:
        if self.final or self.overflow or _OUT_OF_CREDIT.search(self.text):
            return False
        return self.status in (None, 408, 409, 425, 429, 498, 499) or (self.status or 0) >= 500

    @property
    def hopeless(self) -> bool:
        """Whatever the prompt."""
        return (
            self.status in (401, 402, 403, 404)
            or self.kind == "unreachable"
            or bool(_OUT_OF_CREDIT.search(self.text))
        )

    def describe(self) -> str:
        """The status, and the message from the JSON error where there is one."""
        message = self.text
        with suppress(ValueError, TypeError, LookupError):
            error = json.loads(self.text)["error"]
            message = error if isinstance(error, str) else str(error["message"])
        return message if self.status is None else f"HTTP {self.status}: {message or 'no details'}"


def silence(seconds: float) -> Failure:
    return Failure(f"the server was silent for the timeout of {seconds:g} s", kind="timeout")


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that the server asks us to wait, if it says so readably."""
    lowered = {name.lower(): value for name, value in headers.items()}
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(lowered[name]) * scale):
                return max(0.0, seconds)
    try:
        date = parsedate_to_datetime(lowered.get("retry-after", ""))
    except (ValueError, OverflowError):
        return None
    return max(0.0, date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time())
