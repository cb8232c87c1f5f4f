"""The connection to one MCP server, made again whenever it is lost."""

import asyncio
import logging
import math
import os
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any, Literal, NamedTuple, TextIO

import anyio
import httpx2
from mcp import Client, StdioServerParameters, stdio_client, types
from mcp.client import Transport
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.shared.message import SessionMessage
from pydantic import SecretStr, ValidationError

from openclaw_store import McpServer, Redactor, ToolError
from openclaw_store.clock import MINUTE, SECOND, backoff
from openclaw_store.limits import MAX_ATTACHMENT_BYTES

log = logging.getLogger(__name__)

# The SDK logs a traceback, unmasked, for each stray line of a server's. We give the causes.
logging.getLogger("mcp.client").setLevel(logging.CRITICAL)

_MAX_PAGES = 100
_MAX_CAUSE_CHARS = 500


class ServerStatus(NamedTuple):
    state: Literal["connecting", "connected", "failed"]
    cause: str | None = None
    """Why it failed. It is being tried again."""
    tools: int = 0


class Connection:
    def __init__(self, name: str, config: McpServer, on_listed: Callable[[], None]) -> None:
        self.name = name
        self.config = config
        self.status = ServerStatus("connecting")
        self.listing: list[types.Tool] = []
        """Kept while the server is down, so that a restart does not change what a model sees."""
        self._on_listed = on_listed
        self._redact = Redactor(
            [*_revealed(config.env).values(), *_revealed(config.headers).values()]
        )
        self._client: Client | None = None
        self._last_words = ""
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
                self._fail(cause)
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
            raise ToolError(
                f"The server {self.name} went away during the call, so its outcome is unknown."
            ) from None
        except ValidationError:
            raise ToolError(
                f"The tool ran, but the server {self.name} gave a result that is not valid MCP."
            ) from None
        except MCPError as error:
            raise ToolError(f"The server answered: {self._redact(error.message)}") from None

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
        self._last_words = ""
        with anyio.fail_after(self.config.connection_timeout_ms / SECOND) as deadline:
            async with Client(
                self._transport(),
                message_handler=self._hear,
                cache=None,
                validate_tool_results=False,
            ) as client:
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

    async def _list(self, client: Client) -> None:
        listing: list[types.Tool] = []
        cursor = None
        for _ in range(_MAX_PAGES if client.server_capabilities.tools else 0):
            page = await client.list_tools(cursor=cursor)
            listing += page.tools
            if not (cursor := page.next_cursor):
                break
        self.listing = listing
        self._on_listed()

    async def _hear(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._changed.set()

    def _lose(self) -> None:
        self._client = None
        self._changed.set()

    def _fail(self, cause: str) -> None:
        self._client = None
        if self._last_words:
            cause += f"; it last wrote: {self._last_words}"
        status = ServerStatus("failed", self._redact(cause)[:_MAX_CAUSE_CHARS])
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
    async def _transport(self) -> AsyncIterator[Any]:
        """The SDK's streams, with a relay between: it has no other way to tell that they ended."""
        async with AsyncExitStack() as stack:
            incoming, outgoing = await stack.enter_async_context(await self._open(stack))
            sink, source = anyio.create_memory_object_stream[SessionMessage | Exception]()

            async def relay() -> None:
                with sink, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                    async for message in incoming:
                        await sink.send(_with_content(message))
                self._lose()

            async with anyio.create_task_group() as tasks:
                tasks.start_soon(relay)
                yield source, outgoing
                tasks.cancel_scope.cancel()

    async def _open(self, stack: AsyncExitStack) -> Transport:
        config = self.config
        if config.command is None:
            # No read timeout: each call has its own, and the event stream may be quiet for long.
            timeout = httpx2.Timeout(config.connection_timeout_ms / SECOND, read=None)
            http = httpx2.AsyncClient(
                headers=_revealed(config.headers),
                timeout=timeout,
                event_hooks={"response": [self._note_status]},
            )
            await stack.enter_async_context(http)
            return streamable_http_client(
                str(config.url), http_client=http, max_sse_event_size=2 * MAX_ATTACHMENT_BYTES
            )
        program = StdioServerParameters(
            command=config.command,
            args=list(config.args),
            env=_revealed(config.env),
            cwd=config.cwd,
        )
        return stdio_client(program, await stack.enter_async_context(_listening(self._overhear)))

    async def _note_status(self, response: httpx2.Response) -> None:
        """The SDK's errors leave it out, so a wrong key would look like any other fault."""
        if response.request.method == "POST":
            status = f"HTTP {response.status_code} {response.reason_phrase}"
            self._last_words = status if response.is_error else ""

    def _overhear(self, text: str) -> None:
        if lines := self._redact(text).strip().splitlines():
            log.debug("MCP server %s wrote %r", self.name, lines)
            self._last_words = lines[-1]


def _with_content(message: SessionMessage | Exception) -> SessionMessage | Exception:
    """Servers leave `content` out of a structured result, and the SDK insists on it."""
    match message:
        case SessionMessage(message=types.JSONRPCResponse(result={"structuredContent": _} as body)):
            body.setdefault("content", [])
    return message


def _revealed(secrets: Mapping[str, SecretStr]) -> dict[str, str]:
    return {name: secret.get_secret_value() for name, secret in secrets.items()}


@asynccontextmanager
async def _listening(hear: Callable[[str], None]) -> AsyncIterator[TextIO]:
    """A file for a child's standard error, which must not reach our terminal or log unmasked."""

    class Listener(asyncio.Protocol):
        def data_received(self, data: bytes) -> None:
            hear(data.decode(errors="replace"))

    read_end, write_end = os.pipe()
    with os.fdopen(write_end, "w") as stream:
        loop = asyncio.get_running_loop()
        pipe, _ = await loop.connect_read_pipe(Listener, os.fdopen(read_end, "rb"))
        try:
            yield stream
        finally:
            pipe.close()
