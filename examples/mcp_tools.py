"""Use an MCP server's tools, and approve its external action. Needs the `mcp` extra.

    python examples/mcp_tools.py --model anthropic/claude-haiku-4-5

This file is also the server, which the agent starts with --serve.
"""

import argparse
import shlex
import sys


def serve() -> None:
    from mcp.server import MCPServer
    from mcp.types import ToolAnnotations

    server = MCPServer("payables")

    @server.tool(annotations=ToolAnnotations(read_only_hint=True))
    def open_invoices() -> dict[str, float]:
        """The amount of each unpaid invoice, by its number."""
        return {"INV-1": 480.0, "INV-2": 9200.0}

    @server.tool()
    def put_on_hold(invoice: str) -> str:
        """Stop an invoice from being paid."""
        return f"{invoice} is on hold"

    server.run()


def ask(pending) -> bool | str:
    if pending.takes_answer:
        return input(f"{pending.text} ")
    return input(f"Allow {pending.text}? [y/N] ").strip().lower() == "y"


def main() -> None:
    from rlm import MCP, Agent, Model

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", required=True)
    parser.add_argument("--api-base", help="where --model is served")
    args = parser.parse_args()

    server = MCP(shlex.join([sys.executable, __file__, "--serve"]), approval="effects")
    agent = Agent(Model(args.model, api_base=args.api_base), mcp=server, on_request=ask)
    result = agent.run("Put the largest open invoice on hold, and say which it is.")
    print(result.output, [(action.tool, action.state) for action in result.actions])


if __name__ == "__main__":
    serve() if "--serve" in sys.argv else main()
