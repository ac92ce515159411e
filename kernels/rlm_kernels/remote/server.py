"""A Jupyter Server's kernel API: REST to start and end a kernel, and a WebSocket for its messages."""

from __future__ import annotations

import contextlib
import datetime as dt
import json
import logging
import socket
import struct
import uuid
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import httpx
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import InvalidStatus, WebSocketException

from contextfields.errors import InputError
from rlm_kernels.errors import KernelDied
from rlm_kernels.remote.address import TOKEN_VARIABLE, JupyterServer
from rlm_kernels.remote.stream import PACKET_BYTES

_TIMEOUT = httpx.Timeout(10)
_SLOW_SECONDS = 120
"""How long the server may take to start or end a kernel."""
_UNMISTAKABLE_CHARS = 16
_UNHEARD = logging.Logger("rlm.websocket", logging.CRITICAL + 1)
"""A logger that drops everything. At DEBUG, websockets logs the request's headers, and so the token."""


class Server:
    def __init__(self, address: JupyterServer) -> None:
        self.address, self._token = address, address._secret()
        self._headers = {"Authorization": f"token {self._token}"} if self._token else {}
        self._http: httpx.AsyncClient | None = None

    async def require_kernelspec(self) -> str:
        """The name of the kernelspec to start.

        This call is quick, so it is also where a wrong address or token shows.
        """
        listing = await self._request("GET", "api/kernelspecs")
        try:
            answer = listing.json()
            name, known = self.address.kernelspec or answer["default"], list(answer["kernelspecs"])
        except (ValueError, KeyError, TypeError):
            raise InputError(
                f"{self.address.url} is not a Jupyter Server: api/kernelspecs gave HTTP "
                f"{listing.status_code} and no list of kernels. Check the URL's path."
            ) from None
        if name not in known:
            raise InputError(f"{self.address.url} has no kernel {name!r}. It has: {', '.join(known)}.")
        return str(name)

    async def start_kernel(self, name: str) -> str:
        wanted = {"name": name, "path": ""}  # In the server's root folder, and not where it was started.
        response = await self._request("POST", "api/kernels", json=wanted, timeout=_SLOW_SECONDS)
        if response.status_code != 201:
            why = self._scrubbed(response.text)[:300]
            raise InputError(f"{self.address.url} started no kernel (HTTP {response.status_code}): {why}")
        return str(response.json()["id"])

    async def end_kernel(self, kernel: str) -> None:
        await self._request("DELETE", f"api/kernels/{quote(kernel)}", timeout=_SLOW_SECONDS)

    async def connect(self, kernel: str) -> Channels:
        """Opens a kernel's WebSocket. Raises `OSError` where trying again may help."""
        session = uuid.uuid4().hex
        url = f"ws{self.address.url.removeprefix('http')}api/kernels/{quote(kernel)}/channels"
        try:
            connection = await _Unredirected(
                f"{url}?session_id={session}",
                additional_headers=self._headers,
                proxy=None if self.address._is_loopback else True,
                compression=None,
                max_size=16 * PACKET_BYTES,
                open_timeout=60,
                close_timeout=1,
                ping_interval=10,
                ping_timeout=20,
                logger=_UNHEARD,
            )
        except WebSocketException as error:
            if isinstance(error, InvalidStatus) and error.response.status_code == 404:
                raise KernelDied("the Jupyter Server no longer has it") from None
            raise OSError(self._scrubbed(str(error))) from None
        return Channels(connection, session)

    def without_token(self, said: str) -> str:
        """The text without the server's token, which the model's code can find there and print.

        A short token may be plain data, and stays.
        """
        return self._scrubbed(said) if len(self._token) >= _UNMISTAKABLE_CHARS else said

    async def close(self) -> None:
        if self._http:
            await self._http.aclose()

    async def _request(self, method: str, path: str, **options: Any) -> httpx.Response:
        url = self.address.url
        self._http = self._http or httpx.AsyncClient(
            timeout=_TIMEOUT, trust_env=not self.address._is_loopback
        )
        xsrf = uuid.uuid4().hex  # A server without a token wants these two to agree instead.
        headers = self._headers or {"Cookie": f"_xsrf={xsrf}", "X-XSRFToken": xsrf}
        try:
            response = await self._http.request(method, url + path, headers=headers, **options)
        except httpx.HTTPError as error:
            why = self._scrubbed(str(error)).rstrip(".") or "it did not answer in time"
            raise InputError(f"The Jupyter Server at {url} cannot be reached: {why}.") from None
        if response.status_code in (401, 403):
            what = "refused the token" if self._token else "needs a token"
            raise InputError(
                f"The Jupyter Server at {url} {what} (HTTP {response.status_code}). "
                f"Set {TOKEN_VARIABLE}, or pass JupyterServer(url, token=)."
            )
        return response

    def _scrubbed(self, text: str) -> str:
        return text.replace(self._token, "[hidden]") if self._token else text


class _Unredirected(connect):
    def process_redirect(self, exc: Exception) -> Exception:
        """Follows no redirect, so that the token goes only to the server that the user named."""
        return exc


class Channels:
    """One WebSocket, in Jupyter's default wire format. Its methods raise `OSError` once it has dropped."""

    def __init__(self, connection: ClientConnection, session: str) -> None:
        self._connection, self._session = connection, session

    async def send(self, channel: str, kind: str, content: Mapping[str, Any], data: bytes = b"") -> str:
        """Sends a message, and returns its id."""
        header = {
            "msg_id": uuid.uuid4().hex,
            "msg_type": kind,
            "session": self._session,
            "username": "rlm",
            "date": dt.datetime.now(dt.UTC).isoformat(),
            "version": "5.3",
        }
        text = json.dumps(
            {"channel": channel, "header": header, "parent_header": {}, "metadata": {}, "content": content}
        )
        try:
            await self._connection.send(
                struct.pack("!III", 2, 12, 12 + len(text)) + text.encode() + data if data else text
            )
        except WebSocketException as error:
            raise OSError(str(error)) from None
        return header["msg_id"]

    async def receive(self) -> tuple[dict[str, Any], bytes]:
        """A message and its buffers, joined."""
        try:
            frame = await self._connection.recv()
        except WebSocketException as error:
            raise OSError(str(error)) from None
        self._acknowledge_at_once()
        if isinstance(frame, str):
            return json.loads(frame), b""
        _, start, end = struct.unpack_from("!III", frame)
        return json.loads(frame[start:end]), frame[end:]

    async def close(self) -> None:
        await self._connection.close()

    def _acknowledge_at_once(self) -> None:
        """The server holds a small message until TCP has acknowledged the last, which Linux delays 40 ms."""
        with contextlib.suppress(AttributeError, OSError):
            line = self._connection.transport.get_extra_info("socket")
            line.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
