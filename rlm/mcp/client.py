"""A session's connections to MCP servers, through the official SDK."""

from __future__ import annotations

import asyncio
import contextlib
import importlib
import json
import shlex
import tempfile
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any

from contextfields.extras import require_extra
from rlm.errors import InputError, RLMError
from rlm.mcp.tools import tools_of
from rlm.options.mcp_servers import MCP
from rlm.options.settings import Settings
from rlm.support.threads import in_thread

if TYPE_CHECKING:
    from mcp import Client, types

_STDERR_CHARS = 1000


class ServerError(RLMError):
    """An MCP server could not be reached, or refused a request."""


class CallLost(ServerError, ConnectionAbortedError):
    """The request went out, so its outcome is unknown. The gate for actions tells by the base class."""


async def with_servers(settings: Settings, closing: contextlib.AsyncExitStack) -> Settings:
    """These settings with the tools of their servers, which stay connected until `closing` closes."""
    require_extra("mcp", "An MCP server", "mcp")
    await in_thread(importlib.import_module, "mcp")
    connections = [Connection(server) for server in settings.mcp]
    for connection in connections:
        closing.push_async_callback(connection.close)
    listings = await asyncio.gather(
        *(connection.list_tools() for connection in connections), return_exceptions=True
    )
    tools = {tool.name: tool for tool in settings.tools if not tool.server}
    for connection, listing in zip(connections, listings, strict=True):
        if isinstance(listing, BaseException):
            raise InputError(str(listing)) from listing
        for tool in tools_of(connection.server, listing, connection.call):
            if tools.setdefault(tool.name, tool) is not tool:
                raise InputError(
                    f"The MCP server {tool.server!r} has a tool {tool.name!r}, and that name is taken. "
                    "Use MCP(prefix=) or MCP(only=)."
                )
    return settings.updated(tools=list(tools.values()))


class Connection:
    """A connection to one MCP server.

    After a lost call, the next one connects again. No call is ever sent twice.
    """

    def __init__(self, server: MCP) -> None:
        self.server = server
        self._stderr = tempfile.TemporaryFile("a+", errors="replace")  # noqa: SIM115
        self._holder: asyncio.Task[None] | None = None
        self._lock = asyncio.Lock()
        self._client: Client | None = None
        self._release = asyncio.Event()
        self._status = 0
        """The HTTP status of the last reply to a POST."""

    async def list_tools(self) -> list[types.Tool]:
        from mcp import MCPError

        async with self._answering("cannot be used") as client:
            page = await client.list_tools()
            listed, followed = {tool.name: tool for tool in page.tools}, set[str | None]([None])
            while (cursor := page.next_cursor) not in followed:  # Older servers end with "", again and again.
                followed.add(cursor)
                try:
                    page = await client.list_tools(cursor=cursor)
                except MCPError:
                    if cursor:
                        raise
                    break
                listed |= {tool.name: tool for tool in page.tools}
            return list(listed.values())

    async def call(self, name: str, arguments: dict[str, Any]) -> types.CallToolResult:
        async with self._answering(f"failed in {name}") as client:
            return await client.call_tool(name, arguments)

    async def close(self) -> None:
        await self._disconnect()
        self._stderr.close()

    @contextlib.asynccontextmanager
    async def _answering(self, failure: str) -> AsyncIterator[Client]:
        from mcp import ConnectionClosedError, MCPError, SessionNotFoundError

        client, self._status = None, 0
        try:
            async with asyncio.timeout(self.server.timeout):
                yield (client := await self._connected())
        except InputError:
            raise
        except Exception as error:
            cause = _first_cause(error)
            if isinstance(cause, ConnectionClosedError | SessionNotFoundError) and client is self._client:
                self._client = None
            refused = isinstance(cause, MCPError) and not isinstance(cause, ConnectionClosedError)
            kind = ServerError if client is None or refused else CallLost
            raise kind(f"The MCP server {self.server._label!r} {failure}: {self._why(cause)}") from None

    def _why(self, cause: BaseException) -> str:
        if isinstance(cause, TimeoutError):
            why = f"no answer came within {self.server.timeout:g} s"
        else:
            why = str(cause).replace(self._url(), self.server._label) or type(cause).__name__
        if self._status >= 400 and f"HTTP {self._status}" not in why:
            advice = ". Check the credentials in headers=" if self._status in (401, 403) else ""
            why = f"{why.rstrip('.')} (HTTP {self._status}){advice}"
        if self._client:
            return f"{why.rstrip('.')}."
        self._stderr.seek(0)
        printed = self._stderr.read()[-_STDERR_CHARS:].strip()
        return f"{why.rstrip('.')}." + (f" It printed:\n{printed}" if printed else "")

    def _url(self) -> str:
        return self.server._expanded(self.server.target)

    async def _connected(self) -> Client:
        async with self._lock:
            if self._client is None:
                await self._disconnect()
                ready: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
                self._release = asyncio.Event()
                self._holder = asyncio.create_task(self._hold(ready))
                self._client = await ready
            return self._client

    async def _hold(self, ready: asyncio.Future[Client]) -> None:
        """Holds the connection open in a task of its own, since the SDK's contexts must be left by the task
        that entered them.
        """
        from mcp import Client

        try:
            async with self._transport() as transport, Client(transport) as client:
                ready.set_result(client)
                await self._release.wait()
        except Exception as error:
            if not ready.done():
                ready.set_exception(error)
        finally:
            self._client = None

    @contextlib.asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        import httpx2
        from mcp import StdioServerParameters, stdio_client
        from mcp.client.streamable_http import streamable_http_client

        server = self.server
        if server._is_url:
            headers = {name: server._expanded(value) for name, value in server.headers.items()}
            hooks = {"response": [self._note_status, _require_answer]}
            async with httpx2.AsyncClient(headers=headers, timeout=None, event_hooks=hooks) as http:
                yield streamable_http_client(self._url(), http_client=http, keep_open_on_network_error=True)
        else:
            command, *args = map(server._expanded, shlex.split(server.target))
            env = {name: server._expanded(value) for name, value in server.env.items()}
            launch = StdioServerParameters(command=command, args=args, env=env, cwd=server.cwd)
            yield stdio_client(launch, self._stderr)

    async def _note_status(self, response: Any) -> None:
        if response.request.method == "POST":
            self._status = response.status_code

    async def _disconnect(self) -> None:
        if holder := self._holder:
            if self._client is None:  # It may be stuck in the handshake.
                holder.cancel()
            self._release.set()
            await asyncio.wait([holder])


async def _require_answer(response: Any) -> None:
    """Raises unless the reply is the server's own answer.

    The SDK takes any reply that it cannot use for a refusal, though a gateway's may follow the action.
    """
    import httpx2

    status, request = response.status_code, response.request
    streams = response.is_success and response.headers.get("content-type", "").startswith("text/event-stream")
    if streams or (300 <= status < 500 and status not in (408, 499)):
        return
    if request.method == "POST" and _json_rpc(request.content).get("method") == "tools/call":
        answer = _json_rpc(await response.aread())
        if "error" not in answer and not (response.is_success and "result" in answer):
            raise httpx2.RemoteProtocolError(f"HTTP {status} came in place of an answer", request=request)


def _json_rpc(body: bytes) -> dict[str, Any]:
    with contextlib.suppress(ValueError):
        if isinstance(message := json.loads(body), dict) and "jsonrpc" in message:
            return message
    return {}


def _first_cause(error: BaseException) -> BaseException:
    return _first_cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
