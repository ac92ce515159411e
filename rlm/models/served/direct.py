"""Calls an OpenAI-compatible server with httpx alone, which spares litellm's seconds of import."""

from __future__ import annotations

import asyncio
import base64
import json
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from rlm.errors import InputError
from rlm.models import wire
from rlm.models.protocol import Completion, Message
from rlm.models.secrets import scrub
from rlm.models.served import keys
from rlm.models.served.catalogue import Listing
from rlm.models.served.failures import Failure, silence, silence_seconds
from rlm.models.served.framing import Frames
from rlm.models.served.incoming import Incoming
from rlm.models.served.terms import Terms
from rlm.models.spec import Model, effort

if TYPE_CHECKING:
    import ssl

    import httpx


class DirectRoute:
    def __init__(self, model: Model) -> None:
        self._model = model
        # One connection to each transport: httpx's pool takes time quadratic in its connections.
        self._transports: list[httpx.AsyncHTTPTransport] = []
        self._idle: list[httpx.AsyncHTTPTransport] = []

    def check_name(self) -> None:
        """Accepts any name, since only the server at `api_base` knows its models."""

    def prepare(self) -> Listing:
        import httpx

        try:
            base = httpx.URL(self._model.api_base or "")
        except httpx.InvalidURL:
            raise InputError("api_base is not a valid URL.") from None
        self._url = base.copy_with(userinfo=b"", path=base.path.rstrip("/") + "/chat/completions")
        self._headers = {"Content-Type": "application/json", "User-Agent": "rlm-jupyter"}
        is_trusted = keys.is_trusted("openai", str(base))
        if authorization := _authorization(self._model, base, is_trusted=is_trusted):
            self._headers["Authorization"] = authorization
        self._proxy = _proxy(base)
        try:
            self._idle.append(self._new_transport())
        except (ImportError, OSError, ValueError, httpx.InvalidURL) as error:
            problem = scrub(str(error), {"proxy": self._proxy})
            raise InputError(
                f"The environment's proxy or certificate settings are unusable: {problem}"
            ) from None
        # Whatever its name, the model behind a custom address has a window and a price of its own.
        return Listing(withholds_key=not is_trusted)

    async def send(self, messages: Sequence[Message], terms: Terms, reply: Incoming) -> None:
        import httpx

        model = self._model
        body = {"model": model.name.removeprefix("openai/"), "messages": wire.encode(messages)}
        settings = effort(model) | ({} if model.temperature is None else {"temperature": model.temperature})
        content = json.dumps(body | terms.arguments() | settings)
        request = httpx.Request("POST", self._url, headers=self._headers, content=content)
        transport = self._idle.pop() if self._idle else self._new_transport()
        try:
            await self._exchange(transport, request, reply)
        except httpx.ConnectError as error:
            raise Failure(f"cannot connect ({error})", kind="unreachable") from None
        except (httpx.RequestError, OSError) as error:
            if reply.is_over:
                return
            if isinstance(error, TimeoutError):
                raise silence(silence_seconds(model.timeout)) from None
            raise Failure(f"the connection failed ({error!r})", kind="connection") from None
        finally:
            if transport in self._transports:
                self._idle.append(transport)

    def price(self, completion: Completion, reply: Incoming) -> None:
        """Gives no price, since this route has no catalogue."""

    async def close(self) -> None:
        transports, self._transports, self._idle = self._transports, [], []
        for transport in transports:
            await transport.aclose()

    async def _exchange(
        self, transport: httpx.AsyncHTTPTransport, request: httpx.Request, reply: Incoming
    ) -> None:
        now, patience = asyncio.get_running_loop().time, silence_seconds(self._model.timeout)
        async with asyncio.timeout(patience + 1) as deadline:
            response = await transport.handle_async_request(request)
            try:
                if not response.is_success:
                    await response.aread()
                    raise Failure(response.text, response.status_code, response.headers)
                # httpx's decoders and a new timer would each cost more than the small chunk itself.
                is_encoded = "content-encoding" in response.headers
                chunks: Any = response.aiter_bytes() if is_encoded else response.stream
                frames, due = Frames(), 0.0
                async for data in chunks:
                    for frame in frames.feed(data):
                        reply.add(frame.value, whole=frame.event is None)
                    if reply.is_done or now() + patience > due:
                        deadline.reschedule(due := now() + (1 if reply.is_done else patience * 1.01))
                for frame in frames.end():
                    reply.add(frame.value, whole=frame.event is None)
            finally:
                await response.aclose()

    def _new_transport(self) -> httpx.AsyncHTTPTransport:
        import httpx

        transport = httpx.AsyncHTTPTransport(verify=_tls(self._url.scheme), proxy=self._proxy)
        self._transports.append(transport)
        return transport


@cache
def _tls(scheme: str) -> ssl.SSLContext:
    """The TLS context for a scheme.

    Loading certificates is slow: do it once, and for plain HTTP give a context that trusts no one.
    """
    import ssl

    import httpx

    return httpx.create_ssl_context() if scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _authorization(model: Model, base: httpx.URL, *, is_trusted: bool) -> str | None:
    if base.userinfo:
        return "Basic " + base64.b64encode(f"{base.username}:{base.password}".encode()).decode()
    key = keys.given_key(model) or (keys.key_in("OPENAI_API_KEY") if is_trusted else None)
    return key and f"Bearer {key}"


def _proxy(url: httpx.URL) -> str | None:
    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(url.netloc.decode()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
