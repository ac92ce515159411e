"""One suite over both routes and both wire formats."""

import asyncio
import base64
import gc
import logging
import socket
import subprocess
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import psutil
import pytest

from rlm.models.protocol import ContextOverflow, Message, ModelError
from rlm.models.spec import Model
from tests.endpoint import Endpoint, Fault, Reply
from tests.models.calls import KEY, QUESTION, ROUTES, ask, describe, opened

pytestmark = pytest.mark.slow


def test_a_reply_carries_the_endpoints_own_usage(model):
    with Endpoint([Reply("It is £12.50.", cached_tokens=5)]) as endpoint:
        completion = ask(model(endpoint, max_output_tokens=77))
    (request,) = endpoint.requests
    assert request.texts == [message.content for message in QUESTION]
    assert request.body["max_tokens"] == 77
    assert "temperature" not in request.body
    assert KEY in request.headers.get("x-api-key", request.headers.get("authorization"))
    assert (completion.text, completion.cached_tokens) == ("It is £12.50.", 5)
    assert (completion.input_tokens, completion.output_tokens) == (
        endpoint.input_tokens,
        endpoint.output_tokens,
    )
    assert not completion.cut and not completion.estimated


def test_a_temperature_of_zero_is_sent(model):
    with Endpoint(["ok"]) as endpoint:
        ask(model(endpoint, temperature=0))
    assert endpoint.requests[0].body["temperature"] == 0


def test_null_content_is_empty_text(model):
    with Endpoint([Reply(None)]) as endpoint:
        assert ask(model(endpoint)).text == ""


def test_a_reply_at_the_output_limit_is_marked_cut(model):
    with Endpoint([Reply("x = 1", cut=True)]) as endpoint:
        assert ask(model(endpoint)).cut


def test_empty_messages_and_lone_surrogates_can_be_sent(model):
    messages = [Message("user", "caf\udce9.csv 审计"), Message("assistant", ""), Message("user", "Go on.")]
    with Endpoint(["ok"]) as endpoint:
        ask(model(endpoint), messages)
    assert endpoint.requests[0].texts == ["caf\\udce9.csv 审计", "(empty)", "Go on."]


def test_an_unknown_price_is_none_and_not_zero(model):
    with Endpoint(["ok"]) as endpoint:
        assert not describe(model(endpoint)).priced
        assert ask(model(endpoint)).dollars is None


def test_given_prices_set_the_cost(model):
    with Endpoint([Reply("twelve pounds", cached_tokens=4)]) as endpoint:
        priced = model(endpoint, input_price=3, output_price=15, cached_price=0.5)
        assert describe(priced).priced
        dollars = ask(priced).dollars
    assert (endpoint.input_tokens, endpoint.output_tokens) == (13, 4)
    assert dollars == pytest.approx((9 * 3 + 4 * 0.5 + 4 * 15) / 1e6)


def test_a_free_model_costs_zero(model):
    with Endpoint(["ok"]) as endpoint:
        assert ask(model(endpoint, input_price=0, output_price=0)).dollars == 0


def test_a_small_window_keeps_three_quarters_for_the_prompt(model):
    with Endpoint([]) as endpoint:
        info = describe(model(endpoint, context_window=2000))
    assert (info.context_window, info.max_output_tokens) == (2000, 500)
    assert endpoint.requests == []


@pytest.mark.parametrize("takes_images", [True, False])
def test_an_image_is_sent_or_said_to_be_left_out(model, takes_images):
    png = b"\x89PNG\r\n\x1a\n and some pixels"
    with Endpoint(["ok"]) as endpoint:
        ask(model(endpoint, takes_images=takes_images), [Message("user", "See.", images=(png,))])
    (request,) = endpoint.requests
    assert (base64.b64encode(png).decode() in str(request.body)) == takes_images
    assert ("1 image(s) left out" in request.prompt) != takes_images


def test_cache_markers_go_only_to_anthropic_and_at_most_four(model):
    turns = [Message("assistant" if n % 2 else "user", f"turn {n}", cache=True) for n in range(7)]
    with Endpoint(["ok"]) as endpoint:
        ask(model(endpoint), [Message("system", "Rules.", cache=True), *turns])
    (request,) = endpoint.requests
    if request.wire == "openai":
        assert "cache_control" not in str(request.body)
    else:
        parts = request.body["system"] + [part for m in request.body["messages"] for part in m["content"]]
        assert [p["text"] for p in parts if "cache_control" in p] == ["Rules.", "turn 4", "turn 5", "turn 6"]


@pytest.mark.parametrize("status", [408, 429, 500, 502, 503, 529, None])
def test_a_passing_fault_is_retried(model, status):
    with Endpoint([Fault(status), Fault(status), "ok"]) as endpoint:
        assert ask(model(endpoint)).text == "ok"
    assert len(endpoint.requests) == 3


@pytest.mark.parametrize("status", [429, 500])
@pytest.mark.parametrize("retries", [0, 2])
def test_retries_happen_in_one_place_and_end(model, status, retries):
    with (
        Endpoint(lambda _: Fault(status, "the disk is on fire")) as endpoint,
        pytest.raises(ModelError) as caught,
    ):
        ask(model(endpoint, retries=retries))
    assert f"HTTP {status}: the disk is on fire" in str(caught.value)
    assert type(caught.value) is ModelError
    assert len(endpoint.requests) == retries + 1


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_is_obeyed(model, status):
    with Endpoint([Fault(status, headers={"Retry-After": "0.2"}), "ok"]) as endpoint:
        ask(model(endpoint))
    first, second = endpoint.requests
    assert second.time - first.time >= 0.2


def test_a_wait_of_hours_is_reported_and_not_sat_out(model):
    tomorrow = formatdate(time.time() + 86_400, usegmt=True)
    with (
        Endpoint([Fault(429, headers={"Retry-After": tomorrow}), "ok"]) as endpoint,
        pytest.raises(ModelError, match=r"a wait of 86,\d\d\d s"),
    ):
        ask(model(endpoint))
    assert len(endpoint.requests) == 1


def test_one_rate_limit_holds_back_other_sessions_calls(model, caplog):
    caplog.set_level(logging.INFO, "rlm.models")

    async def overlap(settings):
        async with opened(settings) as one, opened(settings) as other:
            limited = asyncio.create_task(one.complete(QUESTION))
            while "HTTP 429; trying again" not in caplog.text:
                await asyncio.sleep(0.005)
            await asyncio.gather(limited, other.complete(QUESTION))

    with Endpoint([Fault(429, headers={"Retry-After": "0.3"}), "ok", "ok"]) as endpoint:
        asyncio.run(overlap(model(endpoint)))
    first, *later = endpoint.requests
    assert [request.time - first.time >= 0.3 for request in later] == [True, True]


def test_a_call_keeps_its_place_while_others_get_through_a_rate_limit(model):
    turned_away = []
    passed = threading.Semaphore(0)

    def limiter(request):
        if request.prompt == "unlucky" and len(turned_away) < 6:
            turned_away.append(request)
            while passed.acquire(blocking=False):
                pass
            for _ in range(2):  # The second call to arrive proves that the first has been answered.
                passed.acquire(timeout=10)
            return Fault(429)
        passed.release()
        return "ok"

    async def crowd(settings):
        async with opened(settings) as chat:
            unlucky = asyncio.create_task(chat.complete([Message("user", "unlucky")]))
            while not unlucky.done():
                await chat.complete(QUESTION)
            return await unlucky

    with Endpoint(limiter) as endpoint:
        assert asyncio.run(crowd(model(endpoint, retries=2))).text == "ok"
    assert len(turned_away) == 6


def test_an_empty_account_is_not_retried(model):
    body = {"error": {"message": "You exceeded your current quota.", "code": "insufficient_quota"}}
    with (
        Endpoint([Fault(429, body), "ok"]) as endpoint,
        pytest.raises(ModelError, match="exceeded your current quota"),
    ):
        ask(model(endpoint))


@pytest.mark.parametrize(
    "fault",
    [
        Fault(400, "prompt is too long: 210000 tokens > 200000 maximum"),
        Fault(400, "This model's maximum context length is 8192 tokens."),
        Fault(400, {"error": {"message": "Newer words.", "code": "context_length_exceeded"}}),
        Fault(413, b"<html>nginx</html>"),
        Fault(429, "Request too large for this model on tokens per min: limit 30000, requested 41000."),
        Fault(500, "the request exceeds the available context size"),
    ],
    ids=["anthropic", "openai", "code-only", "413", "allowance", "under-500"],
)
def test_overflow_is_recognised_and_not_retried(model, fault):
    with Endpoint([fault, "ok"]) as endpoint, pytest.raises(ContextOverflow):
        ask(model(endpoint, max_output_tokens=2000))
    assert len(endpoint.requests) == 1


@pytest.mark.parametrize(
    ("status", "advice"), [(400, "HTTP 400"), (401, "Check the key"), (403, "may use"), (404, "model's name")]
)
def test_a_refusal_is_explained_without_the_key(model, status, advice, caplog, capfd):
    caplog.set_level(logging.INFO)
    with (
        Endpoint([Fault(status, f"Refused the key {KEY}"), "ok"]) as endpoint,
        pytest.raises(ModelError) as caught,
    ):
        ask(model(endpoint))
    assert advice in str(caught.value) and "Refused the key [hidden]" in str(caught.value)
    assert caught.value.__context__ is None and caught.value.__cause__ is None
    out, err = capfd.readouterr()
    assert out == ""
    assert KEY not in "".join(traceback.format_exception(caught.value)) + caplog.text + err
    assert len(endpoint.requests) == 1


def test_a_key_from_the_environment_is_used_and_hidden(model, route, monkeypatch):
    provider = route["name"].partition("/")[0].upper()
    monkeypatch.setenv(f"{provider}_API_KEY", KEY + "\n")
    with (
        Endpoint([lambda request: Fault(401, f"Bad headers: {request.headers}")]) as endpoint,
        pytest.raises(ModelError) as caught,
    ):
        monkeypatch.setenv(f"{provider}_BASE_URL", endpoint.url)
        ask(model(endpoint, api_key=None))
    assert KEY in str(endpoint.requests[0].headers)
    assert KEY not in str(caught.value) and "[hidden]" in str(caught.value)


def test_a_huge_error_page_is_shortened_and_says_so(model):
    with Endpoint([Fault(400, b"<html>" + b"no " * 50_000)]) as endpoint, pytest.raises(ModelError) as caught:
        ask(model(endpoint))
    assert len(str(caught.value)) < 1300 and "more characters" in str(caught.value)


@pytest.mark.parametrize(
    "body",
    [b"<html>Sign in</html>", b"", b"\xff\xfe{", {}, [], {"choices": []}, {"error": {"message": "busy"}}],
)
def test_a_malformed_body_is_retried_and_never_taken_for_a_reply(model, body):
    with Endpoint(lambda _: Fault(200, body)) as endpoint, pytest.raises(ModelError) as caught:
        ask(model(endpoint, retries=1))
    assert "after 2 attempts" in str(caught.value) and "Traceback" not in str(caught.value)


def test_a_refusal_is_quoted_and_not_asked_for_again(model, route):
    details = {"type": "refusal", "category": "cyber", "explanation": "I cannot help."}
    is_claude = "claude" in route["name"]
    message = (
        {"stop_reason": "refusal", "stop_details": details} if is_claude else {"refusal": "I cannot help."}
    )
    with Endpoint([Reply("The to", message=message), "ok"]) as endpoint, pytest.raises(ModelError) as caught:
        ask(model(endpoint))
    assert "I cannot help" in str(caught.value) and ("(cyber)" in str(caught.value)) == is_claude
    assert len(endpoint.requests) == 1


def test_a_stalled_attempt_times_out_and_is_retried(model):
    stalls = iter([False, True])
    with Endpoint(lambda _: Reply("late", delay=60) if next(stalls, False) else "ok") as endpoint:
        ask(model(endpoint))
        assert ask(model(endpoint, timeout=0.7)).text == "ok" and len(endpoint.requests) > 2
        stalls = iter([True])
        with pytest.raises(ModelError, match=r"timeout of 0\.1 s"):
            ask(model(endpoint, timeout=0.1, retries=0))


def test_a_server_that_was_never_there_fails_early(route):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(ModelError) as caught:
            ask(Model(**route, api_base=f"http://{address}", api_key=KEY))
    assert f"{address} failed after 3 attempts: cannot connect" in str(caught.value)


def test_cancelling_does_not_wait_for_the_server_and_leaves_the_model_usable(model):
    async def cancel(endpoint):
        async with opened(model(endpoint)) as chat:
            call = asyncio.create_task(chat.complete(QUESTION))
            while not endpoint.requests:
                await asyncio.sleep(0.005)
            call.cancel()
            await asyncio.wait([call], timeout=30)
            return call.cancelled(), (await chat.complete(QUESTION)).text

    with Endpoint([Reply("late", delay=600), "fresh"]) as endpoint:
        assert asyncio.run(cancel(endpoint)) == (True, "fresh")


def test_32_calls_are_in_flight_together_and_each_gets_its_own_reply(model):
    all_here = threading.Barrier(32, timeout=30)

    def echo(request):
        all_here.wait()
        return request.prompt

    async def together(settings):
        async with opened(settings) as chat:
            return await asyncio.gather(*(chat.complete([Message("user", str(n))]) for n in range(32)))

    with Endpoint(echo) as endpoint:
        completions = asyncio.run(together(model(endpoint)))
    assert [completion.text for completion in completions] == [str(n) for n in range(32)]


def test_sessions_on_many_threads_do_not_mix(model):
    with Endpoint(lambda request: request.prompt) as endpoint, ThreadPoolExecutor(8) as pool:
        texts = list(pool.map(lambda n: ask(model(endpoint), [Message("user", str(n))]).text, range(24)))
    assert texts == [str(n) for n in range(24)]


def test_many_sessions_leave_no_thread_or_descriptor(model):
    def held_after(sessions):
        for _ in range(sessions):
            ask(model(endpoint))
        gc.collect()
        return psutil.Process().num_fds() + threading.active_count()

    with Endpoint(lambda _: "ok") as endpoint:
        before = held_after(3)
        # The slack is for the endpoint's side of the last connection, and for litellm's pool of workers.
        assert held_after(60) <= before + 6


def test_a_program_that_calls_every_route_prints_nothing_and_stays_on_loopback(pytestconfig):
    program = f"""
import sys
from rlm.models.spec import Model
from tests.endpoint import Endpoint, Fault
from tests.models.calls import ask

def loopback_only(event, args):
    host = args[1][0] if event == "socket.connect" else args[0] if event == "socket.getaddrinfo" else None
    if host not in (None, "127.0.0.1", b"127.0.0.1"):
        print("blocked a connection to", host)
        raise OSError("blocked")

sys.addaudithook(loopback_only)
for name, route in {ROUTES}.items():
    with Endpoint([Fault(500, headers={{"Retry-After": "0"}}), "ok", "ok"]) as endpoint:
        for _ in range(2):
            ask(Model(**route, api_base=endpoint.url, api_key="test-key"))
    assert ("litellm" in sys.modules) == (name != "direct")
"""
    command = [sys.executable, "-W", "default::ResourceWarning", "-c", program]
    done = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
