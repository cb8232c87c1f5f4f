"""A tool call through a published MCP server: `pip install mcp-server-time`, then `-m live`."""

import asyncio
import json
import shutil

import pytest

from openclaw_service.mcp import McpTools
from openclaw_store.config import McpServer
from tests.agent.scripts import call, results_in

pytestmark = pytest.mark.live


async def test_a_time_is_converted_by_mcp_server_time(start):
    if not (command := shutil.which("mcp-server-time")):
        pytest.skip("mcp-server-time is not on the PATH")
    async with McpTools({"time": McpServer(command=command)}) as toolbox:
        harness = await start(tools=[toolbox])
        zones = {"source_timezone": "UTC", "target_timezone": "Asia/Seoul"}
        harness.model.will(call("time__convert_time", time="09:30", **zones))
        receipt = await harness.person("ada").says("What is 09:30 UTC in Seoul?")
        async with asyncio.timeout(60):
            assert (await harness.gateway.outcome(receipt.id)).status == "answered"
    first, second = harness.model.requests
    assert [spec.name for spec in first.tools] == ["time__convert_time", "time__get_current_time"]
    assert "T18:30:00+09:00" in json.loads(results_in(second)[0])["target"]["datetime"]
