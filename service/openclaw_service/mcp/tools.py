"""The tools of MCP servers, as a `Toolbox`."""

import asyncio
import base64
from collections.abc import Mapping, Sequence
from typing import Any, Self

from mcp import types
from pydantic_core import to_json

from openclaw_service.mcp.connection import McpConnection, ServerStatus
from openclaw_store import (
    MAX_TOOL_NAME,
    File,
    McpServer,
    Tool,
    ToolContext,
    ToolResult,
    ToolSpec,
    matches_any,
    tool_name,
)

_MAX_SERVER_NAME = 30


class McpTools:
    """Inside `async with`, it keeps every enabled server connected, in the background."""

    def __init__(self, servers: Mapping[str, McpServer]) -> None:
        self._connections = [
            McpConnection(name, config, self._gather)
            for name, config in servers.items()
            if config.enabled
        ]
        self._tools: list[Tool] = []
        self._tasks: list[asyncio.Task[None]] = []

    async def __aenter__(self) -> Self:
        self._tasks = [asyncio.create_task(server.keep_open()) for server in self._connections]
        return self

    async def __aexit__(self, *_: object) -> None:
        for server in self._connections:
            server.close()
        await asyncio.gather(*self._tasks)

    async def tools(self) -> Sequence[Tool]:
        """Waits for each server's first attempt to connect, and never again."""
        for server in self._connections:
            await server.first_attempt()
        return self._tools

    def status(self) -> dict[str, ServerStatus]:
        return {server.name: server.status for server in self._connections}

    def _gather(self) -> None:
        tools: list[Tool] = []
        prefixes: dict[str, int] = {}
        names: dict[str, int] = {}
        for server in self._connections:
            prefix = _unique(server.name, _MAX_SERVER_NAME, prefixes)
            for listed in sorted(server.listing, key=lambda listed: listed.name):
                if _passes_filter(listed.name, server.config):
                    name = _unique(f"{prefix}__{listed.name}", MAX_TOOL_NAME, names)
                    tools.append(_McpTool(name, listed, server))
        self._tools = sorted(tools, key=lambda tool: tool.spec.name)


class _McpTool:
    def __init__(self, name: str, listed: types.Tool, server: McpConnection) -> None:
        # Some providers refuse an object schema that has no `properties`.
        schema = {"properties": {}, **listed.input_schema}
        hints = listed.annotations
        self.spec = ToolSpec(name, listed.description or listed.title or "", schema)
        self.timeout_ms = server.config.request_timeout_ms
        self.idempotent = matches_any(listed.name, server.config.idempotent_tools) or bool(
            hints and (hints.idempotent_hint or hints.read_only_hint)
        )
        # The protocol's default is true, which would hold up every tool of a silent server.
        self.destructive = bool(hints and hints.destructive_hint)
        self._name = listed.name
        self._server = server

    async def call(self, arguments: Mapping[str, Any], context: ToolContext) -> ToolResult:
        return _as_result(await self._server.call(self._name, arguments))


def _passes_filter(name: str, config: McpServer) -> bool:
    include, exclude = config.tool_filter.include, config.tool_filter.exclude
    return (include is None or matches_any(name, include)) and not matches_any(name, exclude)


def _unique(wanted: str, limit: int, taken: dict[str, int]) -> str:
    """A name that providers accept and that was not in `taken`, which gains it.

    `taken` has the last serial that was added to each name.
    """
    name = base = tool_name(wanted)[:limit]
    while name.lower() in taken:
        serial = taken[base.lower()] = taken[base.lower()] + 1
        name = f"{base[: limit - len(str(serial)) - 1]}-{serial}"
    taken[name.lower()] = 1
    return name


def _as_result(result: types.CallToolResult) -> ToolResult:
    parts = [_as_part(block) for block in result.content]
    details = structured = result.structured_content
    texts = [part for part in parts if isinstance(part, str)]
    if structured is not None and not any(map(str.strip, texts)):
        texts = [to_json(structured).decode()]
    if result.meta:
        fields = structured if isinstance(structured, dict | None) else {"value": structured}
        details = {**(fields or {}), "_meta": result.meta}
    return ToolResult(
        "\n".join(texts),
        details,
        [part for part in parts if isinstance(part, File)],
        result.is_error,
    )


def _as_part(block: types.ContentBlock) -> str | File:
    match block:
        case types.TextContent():
            return block.text
        case types.ImageContent() | types.AudioContent():
            return File(base64.b64decode(block.data), block.mime_type)
        case types.ResourceLink():
            return f"[{block.title or block.name}]({block.uri})"
    resource = block.resource
    if isinstance(resource, types.TextResourceContents):
        return resource.text
    mime = resource.mime_type or "application/octet-stream"
    if mime.startswith(("image/", "audio/")):
        return File(base64.b64decode(resource.blob), mime)
    return f"[binary content, not shown: {resource.uri} ({mime})]"
