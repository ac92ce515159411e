"""A scripted chat server on loopback that speaks the OpenAI and the Anthropic wire formats.

    with Endpoint(["first reply", Fault(429, headers={"Retry-After": "0"}), "second reply"]) as endpoint:
        Model("openai/scripted", api_base=endpoint.url)                       # the direct route
        Model("openai/scripted", api_base=endpoint.url, use_litellm=True)
        Model("anthropic/claude-sonnet-5-5", api_base=endpoint.url, api_key="test-key")

The script is a sequence, taken in order, or one function of the `Request`, called for each. An item is
text, a `Reply`, a `Fault`, or a function of the `Request` that gives one of those. Past the end of the
script, or when a function raises, the answer is a 400 that says so. `latency` delays every answer.
A request for a stream gets one, unless the endpoint is made with `streams=False`.

`endpoint.requests` lists what arrived. `input_tokens` and `output_tokens` tally the usage reported, at
four characters a token. Only the standard library is used, so any environment can import this file.
"""

import json
import socket
import socketserver
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Reply:
    text: str | None
    cut: bool = False
    cached_tokens: int = 0
    delay: float = 0
    thinking: str = ""
    message: dict = field(default_factory=dict)
    """Further fields of OpenAI's message, or of Anthropic's closing delta."""
    usage: dict | None = field(default_factory=dict)
    """Further fields of the usage. None reports none."""
    between: Callable[[int], object] = lambda _: None
    """Called before each event of a stream, with its position. `DROP` or `END` stops the stream there."""


DROP, END = "drop the connection", "end the body in good order"


@dataclass(frozen=True)
class Fault:
    """`body` is sent as it is if bytes, as JSON if a dict or list, and as an error message if text."""

    status: int | None
    """None drops the connection without an answer."""
    body: str | bytes | dict | list = "scripted fault"
    headers: dict = field(default_factory=dict)
    delay: float = 0


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict
    """With names in lower case."""
    body: dict
    time: float
    """By `time.monotonic`."""

    @property
    def wire(self):
        return "anthropic" if self.path.partition("?")[0].endswith("/messages") else "openai"

    @property
    def texts(self):
        """The text of each message, the system prompt first, whatever the wire format."""
        system = [self.body["system"]] if self.body.get("system") else []
        return [_text(content) for content in system + [m["content"] for m in self.body["messages"]]]

    @property
    def prompt(self):
        return "\n".join(self.texts)


class Endpoint:
    def __init__(self, script, *, latency=0, streams=True):
        self.requests = []
        self.input_tokens = self.output_tokens = 0
        self._script = script if callable(script) else list(script)
        self._latency, self._streams = latency, streams
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._connections = set()

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), self._serve)
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._closing.set()
        for connection in list(self._connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self._server.server_close()
        self._thread.join()

    def _serve(self, connection, _address, _server):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._connections.add(connection)
        with suppress(OSError), connection.makefile("rb") as stream:
            while not self._closing.is_set() and (request := _read(stream)):
                item = self._take(request)
                if self._closing.wait(self._latency + item.delay):
                    break
                if isinstance(item, Reply) and request.body.get("stream") and self._streams:
                    if not self._stream(connection, request, item):
                        break
                elif isinstance(item, Reply):
                    connection.sendall(_http(200, {}, self._answer(request, item)))
                elif item.status is None:
                    break
                else:
                    connection.sendall(_http(item.status, item.headers, _fault_body(request, item)))
                    if item.headers.get("Connection") == "close":
                        break
        self._connections.discard(connection)

    def _take(self, request):
        with self._lock:
            index = len(self.requests)
            self.requests.append(request)
        if not callable(self._script) and index >= len(self._script):
            return Fault(400, f"The script has {len(self._script)} items, and this is request {index + 1}.")
        item = self._script if callable(self._script) else self._script[index]
        try:
            item = item(request) if callable(item) else item
        except Exception as error:
            return Fault(400, f"The script raised {error!r}")
        return item if isinstance(item, Reply | Fault) else Reply(item)

    def _answer(self, request, reply):
        sent, written = len(request.prompt) // 4 + 1, len(reply.thinking + (reply.text or "")) // 4 + 1
        with self._lock:
            self.input_tokens += sent
            self.output_tokens += written
        shape = _anthropic if request.wire == "anthropic" else _openai
        body = {"id": "scripted", "model": request.body.get("model"), **shape(reply, sent, written)}
        return {**body, "usage": None if reply.usage is None else body["usage"] | reply.usage}

    def _stream(self, connection, request, reply):
        """Returns whether the connection is still good."""
        head = (
            b"HTTP/1.1 200 Scripted\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
        )
        connection.sendall(head)
        events = _anthropic_events if request.wire == "anthropic" else _openai_events
        for position, event in enumerate(events(request, reply, self._answer(request, reply))):
            if (order := reply.between(position)) == DROP:
                return False
            if order == END:
                break
            connection.sendall(b"%x\r\n%s\r\n" % (len(event.encode()), event.encode()))
        connection.sendall(b"0\r\n\r\n")
        return True


class _Server(socketserver.ThreadingTCPServer):
    request_queue_size = 512
    daemon_threads = True


def _text(content):
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if "text" in part)
    return content or ""


def _read(stream):
    start = stream.readline().split()
    if len(start) < 2:
        return None
    headers = {}
    while line := stream.readline().strip():
        name, _, value = line.decode("latin-1").partition(":")
        headers[name.lower()] = value.strip()
    length = int(headers.get("content-length", 0))
    body = stream.read(length)
    if not body or len(body) < length:
        return None
    return Request(start[1].decode(), headers, json.loads(body), time.monotonic())


def _http(status, headers, body):
    payload = body if isinstance(body, bytes) else json.dumps(body).encode()
    headers = {"Content-Type": "application/json", "Content-Length": len(payload), **headers}
    lines = [f"HTTP/1.1 {status} Scripted", *(f"{name}: {value}" for name, value in headers.items())]
    return "\r\n".join([*lines, "", ""]).encode() + payload


def _fault_body(request, fault):
    if not isinstance(fault.body, str):
        return fault.body
    kinds = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error"}
    error = {"type": kinds.get(fault.status, "api_error"), "message": fault.body}
    return {"type": "error", "error": error} if request.wire == "anthropic" else {"error": error}


def _openai(reply, sent, written):
    message = {"role": "assistant", "content": reply.text, **reply.message}
    return {
        "object": "chat.completion",
        "created": int(time.time()),
        "choices": [{"index": 0, "message": message, "finish_reason": "length" if reply.cut else "stop"}],
        "usage": {
            "prompt_tokens": sent,
            "completion_tokens": written,
            "total_tokens": sent + written,
            "prompt_tokens_details": {"cached_tokens": reply.cached_tokens},
        },
    }


def _anthropic(reply, sent, written):
    return {
        "type": "message",
        "role": "assistant",
        "content": [] if reply.text is None else [{"type": "text", "text": reply.text}],
        "stop_reason": "max_tokens" if reply.cut else "end_turn",
        **reply.message,
        "usage": {
            "input_tokens": sent - reply.cached_tokens,
            "cache_read_input_tokens": reply.cached_tokens,
            "output_tokens": written,
        },
    }


def _pieces(text):
    return [text[start : start + 16] for start in range(0, len(text or ""), 16)]


def _openai_events(request, reply, whole):
    deltas = [
        {"role": "assistant", "content": ""},
        *({"reasoning_content": piece} for piece in _pieces(reply.thinking)),
        *({"content": piece} for piece in _pieces(reply.text)),
        *filter(None, [reply.message]),
    ]
    chunks = [{"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    chunks.append(
        {"choices": [{"index": 0, "delta": {}, "finish_reason": whole["choices"][0]["finish_reason"]}]}
    )
    if whole["usage"] and request.body.get("stream_options", {}).get("include_usage"):
        chunks.append({"choices": [], "usage": whole["usage"]})
    common = {name: whole[name] for name in ("id", "model", "created")} | {"object": "chat.completion.chunk"}
    return [
        *(f"data: {json.dumps(common | chunk, ensure_ascii=False)}\n\n" for chunk in chunks),
        "data: [DONE]\n\n",
    ]


def _anthropic_events(request, reply, whole):
    usage = whole["usage"] or {}
    opening = {**whole, "content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}}
    events = [{"type": "message_start", "message": opening}]
    blocks = [(kind, text) for kind, text in (("thinking", reply.thinking), ("text", reply.text)) if text]
    for index, (kind, text) in enumerate(blocks):
        events.append(
            {"type": "content_block_start", "index": index, "content_block": {"type": kind, kind: ""}}
        )
        for piece in _pieces(text):
            delta = {"type": f"{kind}_delta", kind: piece}
            events.append({"type": "content_block_delta", "index": index, "delta": delta})
        events.append({"type": "content_block_stop", "index": index})
    closing = {"stop_reason": whole["stop_reason"], **reply.message}
    events.append(
        {"type": "message_delta", "delta": closing, "usage": {"output_tokens": usage["output_tokens"]}}
    )
    return [
        f"event: {one['type']}\ndata: {json.dumps(one)}\n\n" for one in (*events, {"type": "message_stop"})
    ]
