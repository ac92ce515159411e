import time
from email.utils import formatdate

import pytest

from rlm.models.served.failures import Failure, retry_after


@pytest.mark.parametrize(
    "text",
    [
        "Your input exceeds the context window of this model.",
        "input length and `max_tokens` exceed context limit: 199000 + 8192 > 200000",
        "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).",
        "Input is too long for requested model.",
        "This model's maximum prompt length is 131072 but the request contains 200000 tokens.",
        "The decoder prompt (length 9000) is longer than the maximum model length of 8192.",
        "The input (9000 tokens) is longer than the model's context length (8192 tokens).",
        "Please reduce the length of the messages or completion.",
        "`inputs` tokens + `max_new_tokens` must be <= 4096.",
    ],
)
def test_overflow_is_known_by_its_wording(text):
    assert Failure(text, 400).overflow


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("Too many tokens, please wait before trying again.", 429),
        (
            "This would exceed your rate limit of 30,000 input tokens per minute. Reduce the prompt length.",
            429,
        ),
        ("context deadline exceeded", 504),
        ("max_tokens: 99999 > 8192, which is the maximum allowed number of output tokens", 400),
        ("The request took too long.", 408),
    ],
)
def test_other_limits_are_not_overflow(text, status):
    assert not Failure(text, status).overflow


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "3"}, 3),
        ({"retry-after": "1", "retry-after-ms": "250"}, 0.25),
        ({"Retry-After": "-5"}, 0),
        ({"Retry-After": "Sun Nov  6 08:49:37 1994"}, 0),
        ({"Retry-After": "soon"}, None),
        ({"Retry-After": "nan"}, None),
        ({}, None),
    ],
)
def test_retry_after_is_read_or_ignored(headers, seconds):
    assert retry_after(headers) == seconds


def test_retry_after_may_be_a_date():
    assert retry_after({"Retry-After": formatdate(time.time() + 100, usegmt=True)}) == pytest.approx(
        100, abs=9
    )
