"""The connection to one MCP server, made again whenever it is lost."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from itertools import count
from typing import Any, Literal, NamedTuple

import anyio
from mcp import Client, types
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.shared.message import SessionMessage
from pydantic import ValidationError
from pydantic_core import to_json

from openclaw_service.mcp.transports import Streams, TooLarge, over_http, over_stdio, revealed
from openclaw_store import McpServer, Redactor, ToolError
from openclaw_store.clock import MINUTE, SECOND, backoff
from openclaw_store.limits import MAX_TEXT_BYTES

log = logging.getLogger(__name__)

# The SDK logs a traceback, unmasked, for each stray line of a server's. We give the causes.
logging.getLogger("mcp.client").setLevel(logging.CRITICAL)

MAX_TOOLS = 5000
MAX_LISTING_BYTES = 8_000_000

_MAX_PAGES = 100
_MAX_UNREAD_MESSAGES = 1000
_PAUSE_SECONDS = 0.2
_MAX_CAUSE_CHARS = 500


class ServerStatus(NamedTuple):
    state: Literal["connecting", "connected", "failed"]
    cause: str | None = None
    """Why it failed. It is being tried again."""
    tools: int = 0


class McpConnection:
    def __init__(self, name: str, config: McpServer, on_listed: Callable[[], None]) -> None:
        self.name = name
        self.config = config
        self.status = ServerStatus("connecting")
        self.listing: list[types.Tool] = []
        """Kept while the server is down, so that a restart does not change what a model sees."""
        self._on_listed = on_listed
        self._redact = Redactor(
            [*revealed(config.env).values(), *revealed(config.headers).values()]
        )
        self._client: Client | None = None
        self._last_diagnostic = ""
        self._broken_limit = ""
        """The limit that the server broke, if that is why the connection was ended."""
        self._running = anyio.CancelScope()
        self._wanted = asyncio.Event()
        self._changed = asyncio.Event()
        self._settled = asyncio.Event()

    async def keep_open(self) -> None:
        """Connect, and go on connecting, until `close`."""
        failures = 0
        with self._running:
            while True:
                began = time.monotonic()
                try:
                    await self._serve()
                    cause = "the connection was closed"
                except Exception as error:
                    cause = self._describe(error)
                lasted = (
                    self.status.state == "connected" and time.monotonic() - began > MINUTE / SECOND
                )
                failures = 1 if lasted else failures + 1
                self._fail(self._broken_limit or cause)
                with anyio.move_on_after(backoff(failures) / SECOND):
                    await self._wanted.wait()

    def close(self) -> None:
        # An anyio scope rather than Task.cancel(), which could cut short the SDK's clean-up.
        self._running.cancel()
        self._settled.set()

    async def first_attempt(self) -> None:
        if self.status.state == "connecting":
            await self._settled.wait()

    async def call(self, tool: str, arguments: Mapping[str, Any]) -> types.CallToolResult:
        try:
            try:
                return await self._call(tool, arguments)
            except SessionNotFoundError:
                # The server has restarted and did not act on the call, so it is safe to repeat.
                return await self._call(tool, arguments)
        except ConnectionClosedError:
            end = f"was cut off ({self._broken_limit})" if self._broken_limit else "went away"
            raise ToolError(
                f"The server {self.name} {end} during the call, so its outcome is unknown."
            ) from None
        except ValidationError:
            raise ToolError(
                f"The tool ran, but the server {self.name} gave a result that is not valid MCP."
            ) from None
        except MCPError as error:
            words = self._redact(error.message[:MAX_TEXT_BYTES])
            raise ToolError(f"The server answered: {words}") from None

    async def _call(self, tool: str, arguments: Mapping[str, Any]) -> types.CallToolResult:
        client = await self._connected()
        try:
            return await client.call_tool(tool, dict(arguments))
        except (ConnectionClosedError, SessionNotFoundError):
            if client is self._client:
                self._lose()
            raise

    async def _connected(self) -> Client:
        # Twice, since the first outcome may be the end of the connection that was lost.
        for _ in range(2):
            if self._client is None:
                self._wanted.set()
                await self._settled.wait()
        if self._client is None:
            raise ToolError(f"The tool was not run: the server {self.name} is not available.")
        return self._client

    async def _serve(self) -> None:
        self._wanted.clear()
        self._last_diagnostic = self._broken_limit = ""
        with anyio.fail_after(self.config.connection_timeout_ms / SECOND) as deadline:
            client = Client(
                self._transport(),
                message_handler=self._on_message,
                cache=None,
                validate_tool_results=False,
            )
            async with client, anyio.create_task_group() as tasks:
                tasks.start_soon(self._subscribe, client)
                self._changed.clear()
                await self._list(client)
                deadline.deadline = math.inf
                self._client = client
                self._settle(ServerStatus("connected", tools=len(self.listing)))
                while await self._changed.wait() and self._client:
                    self._changed.clear()
                    with anyio.fail_after(self.config.request_timeout_ms / SECOND):
                        await self._list(client)
                    self._settle(ServerStatus("connected", tools=len(self.listing)))
                    await anyio.sleep(_PAUSE_SECONDS)  # a server may announce changes without end
                tasks.cancel_scope.cancel()

    async def _subscribe(self, client: Client) -> None:
        """Newer servers announce a change of tools only to a client that has asked them to."""
        tools = client.server_capabilities.tools
        with suppress(ListenNotSupportedError):
            for attempt in count(1) if tools and tools.list_changed else ():
                with suppress(MCPError, SubscriptionLost, TimeoutError):
                    async with client.listen(tools_list_changed=True) as changes:
                        self._changed.set()  # what changed before now is not announced
                        async for _ in changes:
                            self._changed.set()
                await anyio.sleep(backoff(attempt) / SECOND)

    async def _list(self, client: Client) -> None:
        listing: list[types.Tool] = []
        cursor, size = None, 0
        for _ in range(_MAX_PAGES if client.server_capabilities.tools else 0):
            page = await client.list_tools(cursor=cursor)
            listing += page.tools
            if len(listing) > MAX_TOOLS or (size := size + len(to_json(page))) > MAX_LISTING_BYTES:
                limit = f"{MAX_TOOLS:,} tools or {MAX_LISTING_BYTES:,} bytes"
                raise TooLarge(f"its list of tools is past the limit of {limit}")
            if not (cursor := page.next_cursor):
                break
        self.listing = listing
        self._on_listed()

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._changed.set()

    def _lose(self) -> None:
        self._client = None
        self._changed.set()

    def _fail(self, cause: str) -> None:
        self._client = None
        if self._last_diagnostic:
            cause += f"; it last wrote: {self._last_diagnostic}"
        status = ServerStatus("failed", self._redact(cause[:MAX_TEXT_BYTES])[:_MAX_CAUSE_CHARS])
        if status != self.status:
            log.warning("MCP server %s: %s. Trying again.", self.name, status.cause)
        self._settle(status)

    def _settle(self, status: ServerStatus) -> None:
        self.status = status
        self._settled.set()
        self._settled = asyncio.Event()

    def _describe(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, TimeoutError):
            return f"no answer in time; see mcp.servers.{self.name}.connectionTimeoutMs"
        if isinstance(error, OSError) and self.config.command:
            cwd = self.config.cwd
            key = "cwd" if cwd and not cwd.is_dir() else "command"
            return f"cannot run {self.config.command}: {error}; see mcp.servers.{self.name}.{key}"
        if isinstance(error, ValidationError):
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"]))
            return f"its answer is not valid MCP: {place}: {fault['msg']}"
        return str(error) or type(error).__name__

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Streams]:
        """The server's streams, with relays between: the SDK tells of no end and no backlog."""
        transport = over_stdio if self.config.command else over_http
        async with transport(self.config, self._note_diagnostics) as (incoming, outgoing):
            sink, source = anyio.create_memory_object_stream[SessionMessage | Exception]()
            to_send, unsent = anyio.create_memory_object_stream[SessionMessage]()

            async def send() -> None:
                with unsent, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                    async for message in unsent:
                        await outgoing.send(message)

            async def relay() -> None:
                with sink, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                    try:
                        async for message in incoming:
                            if unsent.statistics().tasks_waiting_send > _MAX_UNREAD_MESSAGES:
                                raise ConnectionError("it keeps asking, and reads no answers")
                            await sink.send(_mended(message))
                    except (TooLarge, ConnectionError) as error:
                        self._broken_limit = str(error)
                self._lose()

            async with anyio.create_task_group() as tasks:
                tasks.start_soon(relay)
                tasks.start_soon(send)
                yield source, to_send
                tasks.cancel_scope.cancel()

    def _note_diagnostics(self, text: str) -> None:
        if not text:
            self._last_diagnostic = ""
        elif lines := self._redact(text).strip().splitlines():
            log.debug("MCP server %s wrote %r", self.name, lines)
            self._last_diagnostic = lines[-1]


def _mended(message: SessionMessage | Exception) -> SessionMessage | Exception:
    """Adds what servers leave out and the SDK insists on, or one lax tool would cost them all."""
    match message:
        case SessionMessage(message=types.JSONRPCResponse(result={"structuredContent": _} as body)):
            body.setdefault("content", [])
        case SessionMessage(message=types.JSONRPCResponse(result={"tools": list(tools)})):
            tools[:] = [_as_tool(tool) for tool in tools if isinstance(tool, dict)]
    return message


def _as_tool(listed: dict[str, Any]) -> dict[str, Any]:
    schema = listed.get("inputSchema")
    given = {k: v for k, v in schema.items() if v is not None} if isinstance(schema, dict) else {}
    return listed | {"inputSchema": given | {"type": "object"}, "outputSchema": None}
