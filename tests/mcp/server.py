"""A real MCP server: `server.py` serves stdio, and `server.py PORT` streamable HTTP on loopback."""

import os
import sys
import time
from pathlib import Path
from typing import Annotated

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

server = MCPServer("vendors", log_level="ERROR")
READ_ONLY = ToolAnnotations(read_only_hint=True)


@server.tool(name="vendor-limit", annotations=READ_ONLY)
def vendor_limit(vendor: Annotated[str, Field(description="its legal name")], scale: int = 1) -> int:
    """The approval limit of a vendor."""
    if vendor != "Acme":
        raise ToolError(f"no vendor {vendor}")
    return 5000 * scale


@server.tool()
def send_mail(to: str) -> dict[str, str]:
    """Send a mail."""
    if to == "a crash":
        crash()
    with Path(os.environ["OUTBOX"]).open("a") as outbox:
        outbox.write(f"{to}\n")
    return {"sent": to}


@server.tool(annotations=READ_ONLY)
def crash() -> None:
    os._exit(1)


@server.tool(annotations=READ_ONLY)
def pid(wait: float = 0) -> int:
    time.sleep(wait)
    return os.getpid()


if __name__ == "__main__":
    if sys.argv[1:]:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run()
