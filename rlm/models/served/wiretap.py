"""Watches the HTTP exchanges that litellm makes for one of our calls.

litellm's account of a reply is no evidence that it is whole: it makes up finish reasons, and drops errors
and events that it cannot parse. It also follows redirects, and adds keys of its own finding. It has no
hook for these that holds for every provider, so httpx's `send` is wrapped. Outside `Wiretap.listening`,
as in a program's own requests, the wrapper does nothing.
"""

import contextlib
import functools
import json
from collections.abc import AsyncIterator, Iterator
from contextvars import ContextVar
from typing import Any

import httpx

from rlm.models.secrets import origin
from rlm.models.served import ollama
from rlm.models.served.failures import Failure
from rlm.models.served.framing import DONE, Frame, Frames
from rlm.models.served.incoming import Incoming
from rlm.models.served.keys import KeyGuard

_current: ContextVar["Wiretap | None"] = ContextVar("wiretap", default=None)


class Wiretap:
    def __init__(self, guard: KeyGuard, reply: Incoming) -> None:
        self.guard, self._reply = guard, reply
        self.failure: Failure | None = None
        """What went wrong on the wire, whatever litellm then makes of it."""
        self.accepted = False
        """Whether the server answered with a status of success."""
        self.ended = False
        """Whether the body ended in good order, and litellm has been given all of it."""
        self.has_text = False
        """Whether the reply's text is taken from the wire, so that litellm's is to be left out."""

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        outer = _current.set(self)
        try:
            yield
        finally:
            _current.reset(outer)

    async def watched(self, response: httpx.Response, *, streams: bool) -> httpx.Response:
        """The response for litellm to read. Raises `Failure`."""
        self.failure, self.accepted, self.ended = None, response.is_success, False
        with self._noting_failure():
            if response.has_redirect_location:
                await response.aclose()
                raise Failure("", response.status_code, response.headers)
            if not response.is_success:
                return response
            if not streams:
                self._hear_whole(response.content)
                return response
        is_binary = "amazon.eventstream" in response.headers.get("content-type", "")
        body = _Body(self._relay_aws(response) if is_binary else self._relay(response), response)
        headers = response.headers.copy()
        for name in ("content-encoding", "content-length"):
            headers.pop(name, None)
        return httpx.Response(response.status_code, headers=headers, stream=body, request=response.request)

    def _hear_whole(self, content: bytes) -> None:
        frames = Frames()
        try:
            found = [*frames.feed(content), *frames.end()]
        except Failure:  # It may be the answer to a side request. If not, litellm complains of it.
            return
        for frame in found:
            self._hear(frame)
        self.ended = True

    async def _relay(self, response: httpx.Response) -> AsyncIterator[bytes]:
        """Passes the body on to litellm. litellm may stop reading at a finish reason, so that is held back
        until we have heard what follows it.
        """
        held: list[bytes] = []
        with self._noting_failure():
            try:
                async for frame in _frames(response):
                    self._hear(frame)
                    if frame.event is None and self._is_all_in_one():
                        raise Failure("the reply is not a stream", kind="no_stream")
                    if self._reply.ending or frame.value is DONE:
                        held.append(frame.encode())
                    else:
                        yield frame.encode()
            except httpx.TransportError:
                if not self._reply.is_over:
                    raise
        self.ended = True
        yield b"".join(held)

    async def _relay_aws(self, response: httpx.Response) -> AsyncIterator[bytes]:
        from botocore.eventstream import EventStreamBuffer  # type: ignore[import-untyped]

        messages = EventStreamBuffer()
        async for data in response.aiter_bytes():
            messages.add_data(data)
            for message in messages:
                if message.headers.get(":event-type") == "messageStop":
                    self._reply.hear(json.loads(message.payload))
            yield data

    def _is_all_in_one(self) -> bool:
        """Whether a document that came in no event is a whole reply, of which litellm would read nothing."""
        return self._reply.is_whole_body or bool(self._reply.ending and not self._reply.started)

    def _hear(self, frame: Frame) -> None:
        self._reply.hear(frame.value, whole=frame.event is None)
        if (text := ollama.text_in(frame.value)) is not None:
            self.has_text = True
            self._reply.take({"choices": [{"delta": {"content": text}}]})

    @contextlib.contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except Failure as failure:
            self.failure = failure
            raise


async def _frames(response: httpx.Response) -> AsyncIterator[Frame]:
    frames = Frames()
    async for data in response.aiter_bytes():
        for frame in frames.feed(data):
            yield frame
            if frame.value is DONE:
                return
    for frame in frames.end():
        yield frame


class _Body(httpx.AsyncByteStream):
    def __init__(self, chunks: AsyncIterator[bytes], source: httpx.Response) -> None:
        self._chunks, self._source = chunks, source

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._chunks

    async def aclose(self) -> None:
        await self._source.aclose()


def _stays(request: httpx.Request, redirected: httpx.Request) -> bool:
    """Whether a redirect keeps to the same server, if perhaps over TLS."""
    before, after = origin(str(request.url)), origin(str(redirected.url))
    return after == before or (before, after) == (("http", before[1], 80), ("https", before[1], 443))


@functools.cache
def install() -> None:
    send, send_async = httpx.Client.send, httpx.AsyncClient.send

    @functools.wraps(send)
    def guarded(client: httpx.Client, request: httpx.Request, **options: Any) -> httpx.Response:
        if tap := _current.get():
            tap.guard.clean(request)
            options["follow_redirects"] = False
        return send(client, request, **options)

    @functools.wraps(send_async)
    async def watched(client: httpx.AsyncClient, request: httpx.Request, **options: Any) -> httpx.Response:
        if (tap := _current.get()) is None:
            return await send_async(client, request, **options)
        tap.guard.clean(request)
        options["follow_redirects"] = False
        response = await send_async(client, request, **options)
        for _ in range(client.max_redirects):
            if not (response.next_request and _stays(response.request, response.next_request)):
                break
            await response.aclose()
            response = await send_async(client, response.next_request, **options)
        return await tap.watched(response, streams=options.get("stream", False))

    httpx.Client.send, httpx.AsyncClient.send = guarded, watched  # type: ignore[method-assign,assignment]
