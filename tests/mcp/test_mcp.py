import asyncio
import contextlib
import json
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from rlm import MCP, InputError
from rlm.mcp.client import CallLost, ServerError, with_servers
from rlm.mcp.tools import tools_of
from rlm.options.settings import Settings
from rlm.options.stored import stored_options, to_stored
from rlm.schema.contracts import Mismatch
from rlm.testing import step
from tests.endpoint import Endpoint, Fault
from tests.support import require_module, rlm_cli, wait_until

require_module("mcp")

SERVER = [sys.executable, str(Path(__file__).with_name("server.py"))]


def connect(server, use=None):
    async def work():
        async with contextlib.AsyncExitStack() as closing:
            settings = await with_servers(Settings().updated(mcp=server), closing)
            return use and await use({tool.name: tool for tool in settings.tools})

    return asyncio.run(work())


def listed(name, schema=None, **fields):
    from mcp import types

    return types.Tool(name=name, input_schema=schema or {"type": "object", "properties": {}}, **fields)


@pytest.mark.slow
def test_a_stdio_server_gives_tools_like_any_other_and_ends_with_the_session(agent_with, replies):
    with agent_with(mcp=shlex.join(SERVER)).session() as session:
        replies.code(
            "vendor_limit(7)",
            "vendor_limit('Bolt')",
            "crash()",
            "final([vendor_limit('Acme', scale=2), pid()])",
        )
        result = session.run("What is Acme's limit?")
        replies.code("send_mail('a crash')")
        lost = session.run("Mail")
    system = replies.model.calls[0][0].content
    assert "vendor_limit(vendor: str, scale: int = 1) -> int: The approval limit" in system
    assert "vendor: its legal name" in system
    assert "was not called" in result.steps[0].error
    assert "no vendor Bolt" in result.steps[1].error
    assert "server.py' failed in crash" in result.steps[2].error
    assert result.output[0] == 10_000
    assert not psutil.pid_exists(result.output[1])
    assert (lost.status, [action.state for action in lost.actions]) == ("waiting", ["unknown"])


@pytest.mark.slow
def test_an_approval_outlives_the_process_and_the_action_is_made_once(tmp_path, monkeypatch):
    monkeypatch.setenv("MAIL_FILE", str(outbox := tmp_path / "outbox"))
    entry = {"command": SERVER[0], "args": SERVER[1:], "env": {"OUTBOX": "${MAIL_FILE}"}}
    (config := tmp_path / "servers.json").write_text(json.dumps({"mcpServers": {"vendors": entry}}))
    with Endpoint([step("vendor_limit('Acme')\nsent = send_mail('cfo')"), step("final('done')")]) as endpoint:
        model = ["--model", "openai/m", "--api-base", endpoint.url]
        asked = rlm_cli(
            "run", "Mail", "--mcp", config, "--mcp-approval", "effects", "--json", *model, input=""
        )
        assert (asked.returncode, outbox.exists()) == (4, False), asked.stderr
        done = rlm_cli("approve", json.loads(asked.stdout)["session_id"], input="")
    assert (done.returncode, done.stdout, outbox.read_text()) == (0, "done\n", "cfo\n"), done.stderr


@pytest.mark.slow
def test_an_http_server_is_called_and_named_when_it_is_slow_or_gone():
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        port = reserved.getsockname()[1]
    process = subprocess.Popen([*SERVER, str(port)], stderr=subprocess.DEVNULL)
    url = f"http://127.0.0.1:{port}/mcp"

    async def use(tools):
        assert await tools["v_vendor_limit"]("Acme") == 5000
        object.__setattr__(server, "timeout", 0.2)
        with pytest.raises(CallLost, match=r"no answer came within 0\.2 s"):
            await tools["v_pid"](2)
        object.__setattr__(server, "timeout", 30)
        process.kill()
        process.wait()
        with pytest.raises(ServerError, match=f"{url}' failed in pid") as failure:
            await tools["v_pid"]()
        assert "hush" not in str(failure.value)

    try:
        wait_until(
            lambda: any(one.status == "LISTEN" for one in psutil.Process(process.pid).net_connections())
        )
        connect(server := MCP(f"{url}?key=hush", prefix="v_"), use)
    finally:
        process.kill()
        process.wait()
    with pytest.raises(InputError, match=f"{url}' cannot be used"):
        connect(url)


@pytest.mark.parametrize(
    ("server", "cause"),
    [
        (MCP("no-such-server --flag"), "no-such-server --flag' cannot be used.*No such file"),
        (MCP(shlex.join([sys.executable, "-c", "raise SystemExit('no ' + 'licence')"])), "no licence"),
        (
            MCP(shlex.join([sys.executable, "-c", "import sys; sys.stdin.read()"]), timeout=0.3),
            "within 0.3 s",
        ),
        (MCP("server ${RLM_UNSET_KEY}"), "needs the environment variable RLM_UNSET_KEY"),
    ],
)
def test_a_dead_server_is_named_with_its_cause(server, cause):
    with pytest.raises(InputError, match=cause):
        connect(server)


def test_a_dead_server_costs_no_model_call_and_leaves_no_session(agent_with, replies, home):
    with pytest.raises(InputError, match="no-such-server"):
        agent_with(mcp="no-such-server").run("Anything")
    assert not replies.model.calls
    assert not list(home.glob("sessions/*"))


def test_names_become_identifiers_and_arguments_go_out_under_the_servers_names():
    from mcp import types

    sent = []

    async def call(name, arguments):
        sent.append((name, arguments))
        return types.CallToolResult(content=[types.TextContent(text="ok")])

    properties = {"page-size": {"type": "integer"}, "from": {"$ref": "#/$defs/day"}}
    schema = {
        "type": "object",
        "properties": properties,
        "required": ["from"],
        "$defs": {"day": {"type": "string"}},
    }
    tools = tools_of(MCP("x"), [listed("ledger.rows", schema), *map(listed, ["sum", "final", "2fa"])], call)
    assert [tool.name for tool in tools] == ["ledger_rows", "sum_tool", "final_tool", "x_2fa"]
    assert tools[0].doc == "ledger_rows(from_: str, page_size: int = ...)"
    args, kwargs = tools[0].spread(tools[0].bind(["May"], {"page_size": 2}))
    assert asyncio.run(tools[0](*args, **kwargs)) == "ok"
    assert sent == [("ledger.rows", {"from": "May", "page-size": 2})]
    with pytest.raises(Mismatch, match="from"):
        tools[0].bind([5], {})


def test_only_tools_marked_read_only_are_no_external_action():
    listing = [listed("read", annotations={"readOnlyHint": True}), listed("write")]

    def flags(**options):
        return [(tool.effect, tool.approval) for tool in tools_of(MCP("x", **options), listing, None)]

    assert flags() == [(False, False), (True, False)]
    assert flags(approval="effects") == [(False, False), (True, True)]
    assert flags(approval=["read"], read_only=["write"]) == [(True, True), (False, False)]
    assert flags(only=["write"], approval=True) == [(True, True)]
    with pytest.raises(InputError, match="no tool 'wirte'"):
        flags(approval=["wirte"])


def test_a_server_is_stored_unless_it_may_hold_a_secret():
    plain = Settings().updated(mcp=MCP("serve", approval=["a"], env={"KEY": "${KEY}"}))
    assert Settings().updated(**stored_options(json.loads(json.dumps(to_stored(plain))))).mcp == plain.mcp
    for server in (
        MCP("serve", env={"KEY": "hush"}),
        MCP("http://u:hush@localhost/"),
        MCP("http://localhost/?k=hush"),
    ):
        stored = to_stored(Settings().updated(mcp=server))
        assert "mcp" in stored["needs_code"]
        assert "hush" not in json.dumps(stored) + repr(server) + server._label


def test_a_file_of_servers_is_named_as_on_the_command_line(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    entry = {"command": "serve", "args": ["a b"], "cwd": "~/work"}
    (tmp_path / "servers.json").write_text(json.dumps({"mcpServers": {"erp": entry}}))
    for given in ("~/servers.json", tmp_path / "servers.json"):
        (server,) = Settings().updated(mcp=given).mcp
        assert (server.target, server.cwd) == ("serve 'a b'", str(tmp_path / "work"))
    with pytest.raises(InputError, match="not a dict"):
        Settings().updated(mcp=entry)


@pytest.mark.parametrize(
    ("status", "body", "state"),
    [
        (504, b"<html>Gateway Timeout</html>", "unknown"),
        (502, {"error": "upstream reset"}, "unknown"),
        (200, b"<html>Please wait</html>", "unknown"),
        (500, {"jsonrpc": "2.0", "id": None, "error": {"code": -32603, "message": "No."}}, "failed"),
        (403, b"Forbidden", "failed"),
    ],
)
def test_an_action_is_unknown_unless_it_was_refused(agent_with, replies, status, body, state):
    results = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "gateway", "version": "1"},
        },
        "tools/list": {"tools": [{"name": "pay", "inputSchema": {"type": "object"}}]},
    }

    def gateway(request):
        method = request.body["method"]
        if method in results:
            return Fault(200, {"jsonrpc": "2.0", "id": request.body["id"], "result": results[method]})
        return (
            Fault(status, body)
            if method == "tools/call"
            else Fault(404 if "id" in request.body else 202, b"")
        )

    with Endpoint(gateway) as endpoint:
        replies.code("pay()", "final(len('a'))")
        result = agent_with(mcp=endpoint.url).run("Pay.")
    assert [action.state for action in result.actions] == [state]


@pytest.mark.parametrize("status", [401, 403, 429, 503])
def test_a_refusal_on_connecting_gives_its_status(status):
    with Endpoint(lambda _: Fault(status, b"No.")) as endpoint, pytest.raises(InputError) as raised:
        connect(endpoint.url)
    assert f"HTTP {status}" in str(raised.value)
    assert ("headers=" in str(raised.value)) == (status < 429)


@pytest.mark.parametrize(("after_empty", "names"), [("b", ["a", "b"]), ("a", ["a"]), (None, ["a"])])
def test_an_empty_cursor_is_followed_once(after_empty, names):
    def server(request):
        method, cursor = request.body["method"], (request.body.get("params") or {}).get("cursor")
        name = "a" if cursor is None else after_empty
        hello = {
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "serverInfo": {"name": "s", "version": "1"},
        }
        page = {"tools": [{"name": name, "inputSchema": {"type": "object"}}], "nextCursor": ""}
        if method not in ("initialize", "tools/list"):
            return Fault(404 if "id" in request.body else 202, b"")
        result = {"result": hello if method == "initialize" else page}
        refusal = {"error": {"code": -32602, "message": "Invalid cursor"}}
        return Fault(200, {"jsonrpc": "2.0", "id": request.body["id"], **(result if name else refusal)})

    async def use(tools):
        return list(tools)

    with Endpoint(server) as endpoint:
        assert connect(endpoint.url, use) == names


def test_a_variable_may_have_a_default_and_no_other_form(monkeypatch):
    monkeypatch.setenv("SET", "1")
    monkeypatch.setenv("EMPTY", "")
    assert MCP("server")._expanded("${SET:-a} ${EMPTY:-b} ${UNSET_HERE:-c d} $5") == "1 b c d $5"
    for form in ("${SET:?no}", "${env:SET}", "${}", "${A:-${SET}}"):
        with pytest.raises(InputError, match="no other"):
            connect(f"server {form}")
