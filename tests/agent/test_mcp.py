"""MCP servers, as real child processes and over loopback HTTP."""

import asyncio
import base64
import gzip
import socket
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import psutil
import pytest
import uvicorn
from aiohttp import test_utils, web
from mcp.server.mcpserver import Context, MCPServer

from openclaw_service.channels.contract import until
from openclaw_service.mcp import McpTools, connection, transports
from openclaw_store.agent.tool import ToolContext, ToolError
from openclaw_store.config import McpServer
from openclaw_store.values.inbound import File, Route
from tests.models.server import FakeProvider, Refusal

CONTEXT = ToolContext(Route("local", "default", "main"), None, True, "main", "agent:main:main", "1")
SCRIPT = str(Path(__file__).with_name("stdio_server.py"))


def python(*args, **settings):
    return McpServer.model_validate({"command": sys.executable, "args": ["-S", *args], **settings})


async def names(toolbox):
    return [tool.spec.name for tool in await toolbox.tools()]


async def call(toolbox, name, /, **arguments):
    [tool] = [tool for tool in await toolbox.tools() if tool.spec.name == name]
    return await tool.call(arguments, CONTEXT)


@pytest.fixture
async def toolbox():
    async with McpTools({"box": python(SCRIPT)}) as toolbox:
        yield toolbox


async def test_every_page_of_tools_is_offered_in_order_of_name(toolbox):
    offered = ["box__die", "box__grow", "box__look", "box__reply", "box__variable"]
    assert await names(toolbox) == offered
    assert toolbox.status() == {"box": ("connected", None, 5)}


async def test_names_are_made_safe_short_and_distinct():
    only = {"toolFilter": {"include": ["a*", "x*"], "exclude": ["axe"]}}
    servers = {
        "my files": python(SCRIPT, "a.b", "a/b", "axe", **only),
        "my.files": python(SCRIPT, "a", **only),
        "s" * 40: python(SCRIPT, "x" * 50, "x" * 51, **only),
        "off": python(SCRIPT, enabled=False),
    }
    async with McpTools(servers) as toolbox:
        assert await names(toolbox) == [
            "my-files-2__a",
            "my-files__a-b",
            "my-files__a-b-2",
            f"{'s' * 30}__{'x' * 30}-2",
            f"{'s' * 30}__{'x' * 32}",
        ]
        assert (await call(toolbox, "my-files__a-b-2")).content.startswith("a/b in")


async def test_structured_content_and_meta_are_details_and_images_are_files(toolbox):
    image = {"type": "image", "data": base64.b64encode(b"png").decode(), "mimeType": "image/png"}
    result = await call(
        toolbox,
        "box__reply",
        content=[{"type": "text", "text": "drawn"}, image],
        structuredContent={"status": "ok"},
        _meta={"trace": 7},
    )
    assert result.content == "drawn"
    assert result.details == {"status": "ok", "_meta": {"trace": 7}}
    assert result.files == [File(b"png", "image/png")]


async def test_structured_content_is_the_content_when_there_is_no_other(toolbox):
    result = await call(toolbox, "box__reply", content=[], structuredContent={"n": 1}, isError=True)
    assert (result.content, result.details, result.is_error) == ('{"n":1}', {"n": 1}, True)


async def test_structured_content_is_the_content_beside_empty_text(toolbox):
    blank = [{"type": "text", "text": " "}]
    result = await call(toolbox, "box__reply", content=blank, structuredContent={"n": 1})
    assert result.content == '{"n":1}'


async def test_a_structured_result_may_leave_the_content_out(toolbox):
    result = await call(toolbox, "box__reply", structuredContent={"n": 1})
    assert (result.content, result.details) == ('{"n":1}', {"n": 1})


async def test_a_call_with_an_unreadable_result_is_not_said_to_have_failed(toolbox):
    with pytest.raises(ToolError, match="The tool ran, but"):
        await call(toolbox, "box__reply", content=[{"type": "video"}])


async def test_a_stray_line_from_a_server_is_passed_over(toolbox, caplog):
    assert (await call(toolbox, "box__look")).content.startswith("look in")
    assert "Traceback" not in caplog.text


async def test_a_server_gets_its_own_variables_and_not_the_gateways(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "private")
    async with McpTools({"box": python(SCRIPT, env={"GIVEN": "yes"})}) as toolbox:
        assert (await call(toolbox, "box__variable", name="GIVEN")).content == "yes"
        assert (await call(toolbox, "box__variable", name="OPENAI_API_KEY")).content == "unset"


async def test_only_declared_tools_are_idempotent():
    async with McpTools({"box": python(SCRIPT, idempotentTools=["var*"])}) as toolbox:
        repeatable = [tool.spec.name for tool in await toolbox.tools() if tool.idempotent]
    assert repeatable == ["box__look", "box__variable"]


async def test_only_a_tool_that_is_said_to_be_destructive_is(toolbox):
    assert [tool.spec.name for tool in await toolbox.tools() if tool.destructive] == ["box__die"]


async def test_half_a_character_costs_only_that_character():
    async with McpTools({"box": python(SCRIPT, "halve")}) as toolbox:
        assert (await call(toolbox, "box__halve")).content == "a\ufffdb"


@pytest.mark.parametrize(("text", "times"), [("x" * 1000, 2000), ("[]," * 1000, 300)])
async def test_a_message_past_the_limit_ends_the_connection_and_says_so(monkeypatch, text, times):
    monkeypatch.setattr(transports, "MAX_MESSAGE_BYTES", 1_000_000)
    async with McpTools({"box": python(SCRIPT, "flood")}) as toolbox:
        with pytest.raises(ToolError, match="past the limit of 1,000,000 bytes"):
            await call(toolbox, "box__flood", stream="stdout", text=text, times=times)
        assert (await call(toolbox, "box__look")).content.startswith("look in")


async def test_a_server_that_asks_without_reading_the_answers_is_cut_off():
    ping = '{"jsonrpc": "2.0", "id": "%s", "method": "ping"}\n' % ("x" * 500)
    async with McpTools({"box": python(SCRIPT, "flood")}) as toolbox:
        with pytest.raises(ToolError, match="reads no answers"):
            await call(toolbox, "box__flood", stream="stdout", text=ping, times=3000)


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
async def test_a_flood_of_log_lines_does_not_cost_the_answer(stream):
    async with McpTools({"box": python(SCRIPT, "flood")}) as toolbox:
        result = await call(toolbox, "box__flood", stream=stream, text="working\n", times=100_000)
    assert result.content.startswith("flood in")


@pytest.mark.parametrize("limit", ["MAX_TOOLS", "MAX_LISTING_BYTES"])
async def test_a_list_of_tools_past_the_limit_is_refused(monkeypatch, limit):
    monkeypatch.setattr(connection, limit, 4)
    async with McpTools({"box": python(SCRIPT)}) as toolbox:
        assert await names(toolbox) == []
        assert "list of tools is past the limit" in toolbox.status()["box"].cause


async def test_a_server_that_dies_in_a_call_is_restarted_and_the_call_is_not_repeated(toolbox):
    before = await call(toolbox, "box__look")
    with pytest.raises(ToolError, match="outcome is unknown"):
        await call(toolbox, "box__die")
    assert (await call(toolbox, "box__look")).content != before.content


async def test_a_server_that_dies_while_idle_is_noticed_and_keeps_its_tools(toolbox):
    before = await call(toolbox, "box__look")
    psutil.Process(int(before.content.split()[-1])).kill()
    await until(lambda: toolbox.status()["box"].state == "failed")
    assert (await call(toolbox, "box__look")).content != before.content


async def test_a_changed_list_of_tools_is_picked_up(toolbox):
    await call(toolbox, "box__grow")
    await until(lambda: toolbox.status()["box"].tools == 6)
    assert "box__grown" in await names(toolbox)


async def test_servers_that_will_not_start_say_why_and_hold_up_no_other(caplog, tmp_path):
    crash = "import os; raise SystemExit('bad key ' + os.environ['KEY'])"
    servers = {
        "absent": McpServer(command="no-such-program"),
        "astray": python(SCRIPT, cwd=str(tmp_path / "gone")),
        "crashes": python("-c", crash, env={"KEY": "hunter2hunter2"}),
        "mute": python("-c", "import sys; sys.stdin.read()", connectionTimeoutMs=100),
        "box": python(SCRIPT),
    }
    async with McpTools(servers) as toolbox:
        assert len(await names(toolbox)) == 5
        causes = {name: status.cause for name, status in toolbox.status().items()}
    assert "cannot run no-such-program" in causes["absent"]
    assert "mcp.servers.astray.cwd" in causes["astray"]
    assert "bad key [redacted]" in causes["crashes"]
    assert "connectionTimeoutMs" in causes["mute"]
    assert "hunter2" not in caplog.text


async def test_leaving_ends_the_child_process():
    async with McpTools({"box": python(SCRIPT)}) as toolbox:
        pid = int((await call(toolbox, "box__look")).content.split()[-1])
    assert not psutil.pid_exists(pid)


@asynccontextmanager
async def http_server(listener):
    app = MCPServer("remote", log_level="WARNING")

    @app.tool()
    def whoami(context: Context) -> str:
        return context.request_context.request.headers["x-key"]

    @app.tool()
    async def grow(context: Context) -> str:
        app.add_tool(lambda: "new", name="grown")
        await context.notify_tools_changed()
        return "done"

    # It would otherwise wait for the stream on which changes are announced.
    settings = {"log_config": None, "timeout_graceful_shutdown": 0.1}
    server = uvicorn.Server(uvicorn.Config(app.streamable_http_app(), **settings))
    serving = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await serving


async def test_a_remote_server_gets_the_headers_and_is_reached_again_after_an_outage():
    listener = socket.create_server(("127.0.0.1", 0))
    address = listener.getsockname()
    config = {"url": f"http://127.0.0.1:{address[1]}/mcp", "headers": {"x-key": "sesame"}}
    async with McpTools({"far": McpServer.model_validate(config)}) as toolbox:
        async with http_server(listener):
            assert (await call(toolbox, "far__whoami")).content == "sesame"
        with pytest.raises(ToolError, match="server far"):
            await call(toolbox, "far__whoami")
        async with http_server(socket.create_server(address)):
            assert (await call(toolbox, "far__whoami")).content == "sesame"


async def test_a_local_server_is_reached_without_a_proxy_and_its_changes_are_heard(monkeypatch):
    listener = socket.create_server(("127.0.0.1", 0))
    config = McpServer(url=f"http://127.0.0.1:{listener.getsockname()[1]}/mcp")
    async with FakeProvider() as proxy, http_server(listener):
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        async with McpTools({"far": config}) as toolbox:
            assert await names(toolbox) == ["far__grow", "far__whoami"]
            await asyncio.sleep(0.5)  # past the listing that follows the subscription
            await call(toolbox, "far__grow")
            await until(lambda: toolbox.status()["far"].tools == 3)
    assert proxy.asked == []


async def test_a_compressed_body_is_measured_as_it_unpacks(monkeypatch):
    monkeypatch.setattr(transports, "MAX_MESSAGE_BYTES", 1_000_000)
    headers = {"Content-Type": "application/json", "Content-Encoding": "gzip"}
    async with FakeProvider() as server:
        server.rule = lambda body: Refusal(200, gzip.compress(b" " * 5_000_000), headers)
        async with McpTools({"far": McpServer(url=server.url)}) as toolbox:
            assert await names(toolbox) == []
            assert "past the limit of 1,000,000 bytes" in toolbox.status()["far"].cause


async def test_a_remote_server_that_refuses_the_key_is_reported_with_its_status():
    async def refuse(request):
        return web.Response(status=401)

    app = web.Application()
    app.router.add_post("/mcp", refuse)
    async with test_utils.TestServer(app) as server:
        config = McpServer.model_validate({"url": str(server.make_url("/mcp"))})
        async with McpTools({"far": config}) as toolbox:
            assert await names(toolbox) == []
            assert "HTTP 401 Unauthorized" in toolbox.status()["far"].cause


async def test_a_tool_with_a_lax_schema_does_not_cost_its_servers_list():
    async with McpTools({"box": python(SCRIPT, "untyped", "bare")}) as toolbox:
        assert {"box__untyped", "box__bare", "box__reply"} <= set(await names(toolbox))


async def test_a_remote_server_that_asks_without_reading_the_answers_is_cut_off():
    async def flood(request):
        if "method" not in await request.json():
            await asyncio.Event().wait()
        ping = 'data: {"jsonrpc": "2.0", "id": "p%d", "method": "ping"}\n\n'
        pings = "".join(ping % number for number in range(3000))
        return web.Response(text=pings, content_type="text/event-stream")

    app = web.Application()
    app.router.add_post("/mcp", flood)
    async with test_utils.TestServer(app) as server:
        config = McpServer(url=str(server.make_url("/mcp")))
        async with McpTools({"far": config}) as toolbox:
            assert await names(toolbox) == []
            assert "reads no answers" in toolbox.status()["far"].cause
