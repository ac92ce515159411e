"""Calls an OpenAI-compatible server with httpx alone, which spares litellm's seconds of import."""

from __future__ import annotations

import base64
import json
import os
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from rlm.errors import InputError
from rlm.models import wire
from rlm.models.failures import Failure
from rlm.models.protocol import Completion, Message
from rlm.models.secrets import scrub
from rlm.models.served import Listing
from rlm.models.spec import Model, check_key

if TYPE_CHECKING:
    import ssl

    import httpx


class DirectRoute:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._limit_name = "max_tokens"
        # One connection to each transport: httpx's pool takes time quadratic in its connections.
        self._transports: list[httpx.AsyncHTTPTransport] = []
        self._idle: list[httpx.AsyncHTTPTransport] = []

    def prepare(self) -> Listing:
        import httpx

        try:
            base = httpx.URL(self._model.api_base or "")
        except httpx.InvalidURL:
            raise InputError("api_base is not a valid URL.") from None
        self._url = base.copy_with(userinfo=b"", path=base.path.rstrip("/") + "/chat/completions")
        self._headers = {"Content-Type": "application/json", "User-Agent": "rlm-jupyter"}
        if authorization := _authorization(self._model, base):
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
        return Listing()

    async def send(self, messages: Sequence[Message], max_tokens: int) -> Completion:
        limit_name = self._limit_name
        request = {
            "model": self._model.name.removeprefix("openai/"),
            "messages": wire.encode(messages),
            limit_name: max_tokens,
        }
        if self._model.temperature is not None:
            request["temperature"] = self._model.temperature
        response = await self._post(request)
        if response.is_success:
            return wire.decode(_json(response), messages)
        failure = Failure(response.text, response.status_code, response.headers)
        # Many servers know only the old name, and OpenAI's reasoning models only the new one.
        renamed = failure.status == 400 and "max_completion_tokens" in failure.text and not failure.overflow
        if renamed and limit_name == "max_tokens":
            self._limit_name = "max_completion_tokens"
            return await self.send(messages, max_tokens)
        raise failure

    async def close(self) -> None:
        transports, self._transports, self._idle = self._transports, [], []
        for transport in transports:
            await transport.aclose()

    async def _post(self, body: dict[str, Any]) -> httpx.Response:
        import httpx

        request = httpx.Request("POST", self._url, headers=self._headers, content=json.dumps(body))
        transport = self._idle.pop() if self._idle else self._new_transport()
        try:
            response = await transport.handle_async_request(request)
            try:
                await response.aread()
            finally:
                await response.aclose()
        except httpx.ConnectError as error:
            raise Failure(f"cannot connect ({error})", unreachable=True) from None
        except (httpx.RequestError, OSError) as error:
            raise Failure(f"the connection failed ({error!r})") from None
        finally:
            if transport in self._transports:
                self._idle.append(transport)
        return response

    def _new_transport(self) -> httpx.AsyncHTTPTransport:
        import httpx

        transport = httpx.AsyncHTTPTransport(verify=_tls(self._url.scheme), proxy=self._proxy)
        self._transports.append(transport)
        return transport


@cache
def _tls(scheme: str) -> ssl.SSLContext:
    """Loading certificates is slow: do it once, and for plain HTTP give a context that trusts no one."""
    import ssl

    import httpx

    return httpx.create_ssl_context() if scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _authorization(model: Model, base: httpx.URL) -> str | None:
    if base.userinfo:
        return "Basic " + base64.b64encode(f"{base.username}:{base.password}".encode()).decode()
    key = model.api_key or os.environ.get("OPENAI_API_KEY", "").strip()
    if not key:
        return None
    check_key(key, "OPENAI_API_KEY")
    return f"Bearer {key}"


def _proxy(url: httpx.URL) -> str | None:
    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(url.netloc.decode()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _json(response: httpx.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        raise Failure(f"the reply is not JSON: {response.text}") from None
