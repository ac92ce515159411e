"""A reply is whole only if its provider says so, on every route and in every format."""

import codecs
import gzip
import json
import random
import struct
import zlib

import pytest

from rlm import Agent, Model
from rlm.models.protocol import ModelError, ModelUnusable
from rlm.models.served.framing import DONE, Frames
from rlm.testing import step
from tests.endpoint import DROP, Endpoint, Fault, Reply
from tests.models.calls import KEY, ask
from tests.support import scripted

pytestmark = pytest.mark.usefixtures("loopback_only")

CHAT_ROUTES = {
    "direct": {"name": "openai/m"},
    "litellm": {"name": "openai/m", "use_litellm": True},
    "openrouter": {"name": "openrouter/vendor/m"},
    "vllm": {"name": "hosted_vllm/m"},
    "azure": {"name": "azure/deployment"},
}
HALF, WHOLE = "The total is 12", "The total is 1250.00"
END = "data: [DONE]\n\n"


@pytest.fixture(
    params=[
        "direct",
        "litellm",
        "openrouter",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("vllm", "azure")),
    ]
)
def chat(request):
    return lambda endpoint, **settings: at(endpoint, **CHAT_ROUTES[request.param], **settings)


def at(endpoint, name, **settings):
    return Model(name, api_base=endpoint.url, api_key=KEY, **settings)


def event(document):
    return f"data: {json.dumps(document)}\n\n"


def chunk(text=None, finish=None, **choice):
    delta = {} if text is None else {"content": text}
    choices = [{"index": 0, "delta": delta, "finish_reason": finish, **choice}]
    return event(
        {"id": "a", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": choices}
    )


def stream(*parts, **headers):
    return Fault(200, "".join(parts).encode(), {"Content-Type": "text/event-stream", **headers})


def body(text, finish=None, **more):
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish}
    return Fault(
        200, {"id": "a", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice], **more}
    )


WORDS = "the GPU fell over"
ERRORS = {
    "error-line": f"error: {json.dumps({'code': 500, 'message': WORDS})}\n\n",
    "error-line-of-text": f"error: {WORDS}\n\n",
    "error-event": f"event: error\n{event({'message': WORDS})}",
    "error-event-of-text": f"event: error\ndata: {WORDS}\n\n",
    "event-named-last": f"data: {json.dumps({'message': WORDS})}\nevent: error\n\n",
    "error-object": event({"object": "error", "message": WORDS}),
    "code-and-message": event({"code": "InternalError", "message": WORDS}),
    "detail": event({"detail": WORDS}),
    "named-code": event({"error": {"code": "server_error", "message": WORDS}, "choices": [{"delta": {}}]}),
    "in-the-choice": chunk("", "error", error={"code": 502, "message": WORDS}),
    "in-no-event": json.dumps({"error": {"message": WORDS}}) + "\n",
}


@pytest.mark.parametrize("error", ERRORS)
def test_an_error_in_mid_stream_is_retried_and_quoted(chat, error):
    broken = stream(chunk(HALF), ERRORS[error], chunk(finish="stop"), END)
    with Endpoint([broken, WHOLE, broken, broken]) as endpoint:
        assert ask(chat(endpoint)).text == WHOLE
        with pytest.raises(ModelError, match=f"after 2 attempts: (HTTP 50.: )?{WORDS}"):
            ask(chat(endpoint, retries=1))


@pytest.mark.parametrize(
    "ending",
    [
        END,
        "",
        chunk(finish="error") + chunk(finish="stop") + END,
        chunk(finish="network_error") + END,
        chunk(finish="something_new") + END,
        chunk(finish="stop", native_finish_reason="MALFORMED_FUNCTION_CALL") + END,
        'data: {"choices": [{"delta": {"content": "50.\n\n' + chunk(finish="stop") + END,
    ],
    ids=["done", "nothing", "error-then-stop", "broken", "unknown", "native", "lost-chunk"],
)
def test_a_stream_with_no_good_ending_is_asked_for_again(chat, ending):
    with Endpoint([stream(chunk(HALF), ending), WHOLE]) as endpoint:
        assert ask(chat(endpoint)).text == WHOLE
    assert [request.body["stream"] for request in endpoint.requests] == [True, True]


def test_a_finish_reason_on_every_chunk_does_not_excuse_a_lost_connection(chat):
    sent = (chunk("The total", "stop") + chunk(" is 12", "stop")).encode()
    cut_off = Fault(200, sent, {"Content-Length": len(sent) + 99, "Connection": "close"})
    with Endpoint([cut_off, WHOLE]) as endpoint:
        assert ask(chat(endpoint)).text == WHOLE


def test_a_connection_lost_after_the_finish_reason_costs_nothing(chat):
    with Endpoint([Reply("ok", between=lambda at: DROP if at == 3 else None)]) as endpoint:
        assert ask(chat(endpoint)).text == "ok"


@pytest.mark.parametrize("use_litellm", [False, True])
def test_half_a_reply_is_no_item_of_a_map(use_litellm):
    with Endpoint([stream(chunk(HALF), ERRORS["error-line"], END), WHOLE]) as endpoint:
        sub_model = at(endpoint, "openai/m", use_litellm=use_litellm)
        result = Agent(scripted("final(llm_map(['Total?']))"), sub_model=sub_model).run("Go.")
    assert result.output == [WHOLE]


@pytest.mark.parametrize(
    "refusal",
    [
        event({"error": {"code": "content_filter", "message": "It was filtered."}}),
        event({"error": {"code": "invalid_prompt", "message": "It was filtered."}}),
        chunk(finish="stop") + event({"choices": [{"index": 0, "finish_reason": "content_filter"}]}),
        chunk(finish="content_filter") + chunk(finish="stop"),
    ],
    ids=["content_filter", "invalid_prompt", "after-stop", "before-stop"],
)
def test_a_filter_fails_the_call_at_once(chat, refusal):
    with (
        Endpoint([stream(chunk(HALF), refusal, END), WHOLE]) as endpoint,
        pytest.raises(ModelError, match="filter"),
    ):
        ask(chat(endpoint))
    assert len(endpoint.requests) == 1


def without_reasons(request):
    return stream(chunk(WHOLE), END) if request.body.get("stream") else body(WHOLE)


@pytest.mark.parametrize(("retries", "streamed"), [(7, [True, True, False]), (0, [True, False])])
def test_a_server_that_gives_no_finish_reason_is_asked_for_whole_replies(chat, retries, streamed):
    with Endpoint(without_reasons) as endpoint:
        completion = ask(chat(endpoint, retries=retries))
    assert (completion.text, completion.cut) == (WHOLE, False)
    assert [bool(request.body.get("stream")) for request in endpoint.requests] == streamed


@pytest.mark.slow
def test_whole_replies_are_kept_for_the_session_unless_the_server_has_ended_a_stream():
    first, last, unended = step("x = len('a')"), step("final(x)"), stream(chunk(HALF), END)
    with Endpoint([unended, unended, body(first), body(last), first, unended, unended, last]) as endpoint:
        assert [Agent(at(endpoint, "openai/m")).run("Go.").output for _ in range(2)] == [1, 1]
    assert [at for at, request in enumerate(endpoint.requests) if not request.body.get("stream")] == [2, 3]


def test_a_reply_with_no_finish_reason_that_fills_its_room_is_cut():
    full = body(HALF, usage={"prompt_tokens": 9, "completion_tokens": 5})
    with Endpoint(lambda _: full) as endpoint:
        cuts = [ask(at(endpoint, "openai/m", max_output_tokens=room)).cut for room in (5, 6)]
    assert cuts == [True, False]


@pytest.mark.parametrize("ending", [END, "", chunk(finish="normal") + END], ids=["done", "nothing", "odd"])
def test_a_server_that_can_show_no_ending_serves_once_it_is_trusted(chat, ending):
    with Endpoint(lambda _: stream(chunk("The total"), chunk(" is 1250.00"), ending)) as endpoint:
        with pytest.raises(ModelError, match="--trust-endings"):
            ask(chat(endpoint, retries=2))
        assert len(endpoint.requests) == 3
        assert ask(chat(endpoint, trust_endings=True)).text == WHOLE


def test_trust_does_not_cover_an_error_or_a_lost_connection(chat):
    dropped = Reply(HALF, between=lambda at: DROP if at == 2 else None)
    with Endpoint([stream(chunk(HALF), ERRORS["error-line"], END), dropped, WHOLE]) as endpoint:
        assert ask(chat(endpoint, trust_endings=True)).text == WHOLE


def test_equal_chunks_are_no_fault(chat):
    with Endpoint([stream(*[chunk("0.0, ")] * 150, chunk(finish="stop"), END)]) as endpoint:
        assert ask(chat(endpoint)).text == "0.0, " * 150


PLAIN = chunk("The total") + chunk(" is 1250.00") + chunk(finish="stop") + END
FRAMINGS = {
    "several-lines": PLAIN.replace(', "choices"', ',\ndata: "choices"'),
    "cr": PLAIN.replace("\n", "\r"),
    "crlf": PLAIN.replace(', "choices"', ',\ndata: "choices"').replace("\n", "\r\n"),
    "bom": codecs.BOM_UTF8.decode() + PLAIN,
    "no-space": PLAIN.replace("data: ", "data:"),
    "no-blank-lines": PLAIN.replace("\n\n", "\n"),
    "no-last-break": PLAIN.removesuffix(END).rstrip(),
    "other-fields": PLAIN.replace("data:", ": wait\nevent: ping\ndata: alive\n\nid: 1\nretry: 5\ndata:"),
}


@pytest.mark.parametrize("framing", FRAMINGS)
def test_every_valid_framing_is_read(chat, framing):
    with Endpoint([stream(FRAMINGS[framing])]) as endpoint:
        assert ask(chat(endpoint, retries=0)).text == WHOLE


def test_a_compressed_stream_is_read(chat):
    with Endpoint([Fault(200, gzip.compress(PLAIN.encode()), {"Content-Encoding": "gzip"})]) as endpoint:
        assert ask(chat(endpoint, retries=0)).text == WHOLE


@pytest.mark.parametrize("framing", FRAMINGS)
def test_a_stream_reads_the_same_wherever_it_is_split(framing):
    expected = [json.loads(line[6:]) for line in PLAIN.removesuffix(END).split("\n") if line]
    dice = random.Random(0)
    for most in (1, 2, 3, 7, 50, 999):
        frames, data, found = Frames(), FRAMINGS[framing].encode(), []
        while data:
            size = dice.randint(1, most)
            found += frames.feed(data[:size])
            data = data[size:]
        assert [frame.value for frame in (*found, *frames.end()) if frame.value is not DONE] == expected


def no_credit(source):
    error = {"code": 402, "message": "Add to your credit balance.", "metadata": {"limit_source": source}}
    return Fault(402, {"error": error}, {"Retry-After": "0.05"})


def test_credit_that_other_calls_have_reserved_is_waited_for(chat):
    reserved = no_credit("openrouter_in_flight_budget")
    with Endpoint([reserved, "ok", reserved, no_credit("openrouter_credits")]) as endpoint:
        assert ask(chat(endpoint)).text == "ok"
        with pytest.raises(ModelError) as passing:
            ask(chat(endpoint, retries=0))
        with pytest.raises(ModelUnusable):
            ask(chat(endpoint))
    assert endpoint.requests[1].time - endpoint.requests[0].time >= 0.05
    assert (type(passing.value), len(endpoint.requests)) == (ModelError, 4)


def ollama_lines(*pieces, last=None):
    lines = [{"message": {"role": "assistant", "content": piece}, "done": False} for piece in pieces]
    ended = {"message": {"role": "assistant", "content": ""}, "done": True, "done_reason": "stop"}
    text = "".join(json.dumps({"model": "m", **line}) + "\n" for line in [*lines, last or ended])
    return Fault(200, text.encode(), {"Content-Type": "application/x-ndjson"})


def ollama(*replies):
    left = iter(replies)
    return Endpoint(lambda request: next(left) if request.path == "/api/chat" else Fault(404))


def test_a_draft_in_ollamas_thinking_is_not_run():
    draft, meant = step("final(sum(amounts[:1]))"), step("final(sum(amounts))")
    with ollama(ollama_lines("<think>", "First:\n", draft, "\nNo.", "</think>", "\n\n", meant)) as endpoint:
        assert Agent(at(endpoint, "ollama/m")).run("Total?", {"amounts": [320, 1]}).output == 321


def test_an_error_in_ollamas_stream_is_retried_and_quoted():
    broken = ollama_lines(HALF, last={"error": WORDS})
    unended = ollama_lines(HALF, last={"message": {"content": "5"}, "done": False})
    with ollama(broken, unended, ollama_lines(WHOLE), broken) as endpoint:
        assert ask(at(endpoint, "ollama/m")).text == WHOLE
        with pytest.raises(ModelError, match=f"failed: {WORDS}"):
            ask(at(endpoint, "ollama/m", retries=0))


def gemini(text, reason):
    candidate = {"content": {"role": "model", "parts": [{"text": text}]}, "index": 0}
    return stream(event({"candidates": [candidate]}), event({"candidates": [{"finishReason": reason}]}))


def anthropic(text, reason):
    return Reply(text, message={"stop_reason": reason})


def bedrock(text, reason):
    def message(kind, payload):
        headers = b"".join(
            bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value
            for name, value in ((b":event-type", kind), (b":message-type", b"event"))
        )
        payload = json.dumps(payload).encode()
        sizes = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
        start = sizes + struct.pack(">I", zlib.crc32(sizes)) + headers + payload
        return start + struct.pack(">I", zlib.crc32(start))

    data = message(b"contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": text}})
    data += message(b"messageStop", {"stopReason": reason}) if reason else b""
    return Fault(200, data, {"Content-Type": "application/vnd.amazon.eventstream"})


def cohere(text, reason):
    delta = {"type": "content-delta", "index": 0, "delta": {"message": {"content": {"text": text}}}}
    ending = {"type": "message-end", "delta": {"finish_reason": reason}}
    return stream(*(json.dumps(line) + "\n" for line in (delta, ending)))


def responses(text, status):
    delta = {"item_id": "a", "output_index": 0, "content_index": 0, "delta": text}
    response = {
        "id": "a",
        "object": "response",
        "created_at": 1,
        "model": "m",
        "output": [],
        "status": status,
    }
    if status == "incomplete":
        response["incomplete_details"] = {"reason": "max_output_tokens"}
    ending = {"type": f"response.{status}", "response": response}
    return stream(event({"type": "response.output_text.delta", **delta}), event(ending))


@pytest.mark.parametrize(
    ("name", "reply", "good", "cut", "broken"),
    [
        ("gemini/m", gemini, "STOP", "MAX_TOKENS", ["MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", None]),
        ("anthropic/m", anthropic, "end_turn", "max_tokens", ["something_new", None]),
        ("bedrock/converse/m", bedrock, "end_turn", "max_tokens", ["malformed_model_output", None]),
        ("cohere_chat/m", cohere, "COMPLETE", "MAX_TOKENS", ["ERROR", "TIMEOUT", None]),
        ("openai/responses/gpt-5", responses, "completed", "incomplete", ["failed", "in_progress"]),
    ],
    ids=["gemini", "anthropic", "bedrock", "cohere", "responses"],
)
def test_each_providers_own_finish_reason_decides(name, reply, good, cut, broken):
    script = [*(reply(HALF, reason) for reason in broken), reply(WHOLE, good), reply(HALF, cut)]
    with Endpoint(script) as endpoint:
        model = at(endpoint, name, use_litellm=True)
        first, second = ask(model), ask(model)
    assert [(first.text, first.cut), (second.text, second.cut)] == [(WHOLE, False), (HALF, True)]


def test_an_error_event_of_anthropics_is_retried_and_quoted():
    error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    with (
        Endpoint(lambda _: stream(f"event: error\n{event(error)}")) as endpoint,
        pytest.raises(ModelError, match="after 2 attempts: Overloaded"),
    ):
        ask(at(endpoint, "anthropic/m", retries=1))
