import pytest

from rlm.models.served.failures import Failure
from rlm.models.served.incoming import Incoming
from tests.models.calls import QUESTION


def decode(body, messages):
    incoming = Incoming(messages, lambda activity: None)
    incoming.add(body, whole=True)
    return incoming.completion()


def call(name, arguments):
    return {"type": "function", "function": {"name": name, "arguments": arguments}}


def reply(message, usage=None, **choice):
    return {"choices": [{"message": message, **choice}], "usage": usage}


@pytest.mark.parametrize(
    ("message", "text"),
    [
        ({}, ""),
        ({"content": None, "reasoning_content": "```python\nfinal(1)\n```"}, ""),
        ({"content": None, "tool_calls": [call("run", '{"code": "x = 1"}')]}, "```python\nx = 1\n```"),
        ({"content": None, "tool_calls": [call("python", "x = 1")]}, "```python\nx = 1\n```"),
        ({"content": [{"type": "thinking", "thinking": []}, {"type": "text", "text": "ok"}]}, "ok"),
        ({"content": "half \ud83d"}, "half \\ud83d"),
    ],
)
def test_only_the_answers_text_is_taken(message, text):
    assert decode(reply(message), QUESTION).text == text


@pytest.mark.parametrize(
    "usage", [None, {}, [], {"prompt_tokens": 0}, {"prompt_tokens": "9"}, {"prompt_tokens": 9}]
)
def test_missing_usage_is_estimated_and_says_so(usage):
    completion = decode(reply({"content": "ok"}, usage), QUESTION)
    assert completion.estimated and completion.input_tokens > 0 and completion.output_tokens > 0


def test_reasoning_counted_only_in_the_total_is_output():
    usage = {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 512, "prompt_cache_hit_tokens": 8}
    completion = decode(reply({"content": "ok"}, usage), QUESTION)
    assert (completion.input_tokens, completion.output_tokens, completion.cached_tokens) == (10, 502, 8)


@pytest.mark.parametrize(
    "body",
    [
        reply({"content": 7}),
        reply(None),
        reply({"content": "x = "}, finish_reason="error"),
        reply({"content": "x = "}, provider_specific_fields={"native_finish_reason": "abort"}),
        None,
    ],
)
def test_a_broken_reply_is_worth_another_attempt(body):
    with pytest.raises(Failure) as caught:
        decode(body, QUESTION)
    assert caught.value.transient


def test_an_error_under_status_200_keeps_its_own_status():
    with pytest.raises(Failure) as caught:
        decode({"error": {"code": 401, "message": "No."}}, QUESTION)
    assert (caught.value.describe(), caught.value.transient) == ("HTTP 401: No.", False)
