"""What a failed attempt means: try again, shorten the prompt, or give up."""

import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from rlm.models.secrets import public_url

SILENCE_SECONDS = 300

Kind = Literal[
    "unreachable",
    "connection",
    "timeout",
    "bad_reply",
    "no_stream",
    "refusal",
    "unfinished",
    "unknown_ending",
]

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
# An error in a stream has no status of its own, so its code or type says what the status would have been.
_STATUS_OF_CODE = {
    "content_filter": 400,
    "content_policy_violation": 400,
    "invalid_prompt": 400,
    "invalid_request": 400,
    "invalid_request_error": 400,
    "authentication_error": 401,
    "invalid_api_key": 401,
    "billing_error": 402,
    "permission_error": 403,
    "model_not_found": 404,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "server_error": 500,
}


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
        self._error = _error_in(text)
        self._stated_status = status
        codes = (_STATUS_OF_CODE.get(str(self._error.get(name))) for name in ("code", "type"))
        self.status = status or next(filter(None, codes), None)
        self._location = {name.lower(): value for name, value in (headers or {}).items()}.get("location")
        self.retry_after = retry_after(headers or {})
        self.kind = kind
        self.final = final

    @property
    def overflow(self) -> bool:
        if self.status == 429:
            return bool(_OVER_ALLOWANCE.search(self.text))
        return self.status == 413 or (self.status not in (401, 403) and bool(_OVERFLOW.search(self.text)))

    @property
    def crowded(self) -> bool:
        """Whether too many calls were made at once, so that all of them should wait."""
        return self.status == 429 or self._awaits_settling

    @property
    def _awaits_settling(self) -> bool:
        """Whether credit is only short until other calls end.

        OpenRouter reserves credit for each call that is under way, and gives 402 when none is left.
        """
        match self._error:
            case {"metadata": {"limit_source": "openrouter_in_flight_budget"}}:
                return True
        return False

    @property
    def transient(self) -> bool:
        if self._awaits_settling:
            return True
        if self.final or self.overflow or _OUT_OF_CREDIT.search(self.text):
            return False
        return self.status in (None, 408, 409, 425, 429, 498, 499) or (self.status or 0) >= 500

    @property
    def hopeless(self) -> bool:
        """Whether the call would fail whatever the prompt."""
        return not self._awaits_settling and (
            self.status in (401, 402, 403, 404)
            or self.kind == "unreachable"
            or bool(_OUT_OF_CREDIT.search(self.text))
        )

    def describe(self) -> str:
        """The status, and the message from the JSON error where there is one."""
        message = str(self._error.get("message", self.text))
        if self._location and 300 <= (self.status or 0) < 400:
            message = f"a redirect to {public_url(self._location)}, which is not followed"
        if self._stated_status is None:
            return message
        return f"HTTP {self._stated_status}: {message or 'no details'}"


def _error_in(text: str) -> dict[str, Any]:
    with suppress(ValueError, TypeError, LookupError):
        error = json.loads(text)["error"]
        return error if isinstance(error, dict) else {"message": error}
    return {}


def silence_seconds(timeout: float | None) -> float:
    """How long a server may stay silent. The user's `timeout` is on the whole attempt, and ends it first."""
    return SILENCE_SECONDS if timeout is None else timeout + 5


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
