"""How messages travel to and from an MCP server, with a bound on what a server can make us hold.

The SDK's own stdio transport and HTTP client read a message of any size.
"""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
import httpx2
from anyio.abc import ByteReceiveStream, ObjectReceiveStream, Process
from mcp import types
from mcp.client.stdio import get_default_environment
from mcp.client.streamable_http import streamable_http_client
from mcp.os.posix.utilities import terminate_posix_process_tree
from mcp.shared.message import SessionMessage
from pydantic import SecretStr

from openclaw_store import McpServer, well_formed
from openclaw_store.clock import SECOND
from openclaw_store.config import is_local_url

MAX_MESSAGE_BYTES = 32_000_000
MAX_MESSAGE_VALUES = 500_000
"""Parsed, a short JSON value takes many times its bytes, and time that all chats wait for."""

_PIECE_BYTES = 16_384
_LOG_TAIL_BYTES = 4096
_LOG_PAUSE_SECONDS = 0.01
_EXIT_SECONDS = 2

# It logs every request's whole address at INFO.
logging.getLogger("httpx2").setLevel(logging.WARNING)

Streams = tuple[Any, Any]
Listener = Callable[[str], None]
"""Is told the last thing that a server said outside the protocol, which may explain a failure."""


class TooLarge(httpx2.StreamError):
    """Of this class so that the SDK fails only the request that it answers."""


class _Meter:
    """The size of the message that is being read."""

    def __init__(self) -> None:
        self.size = self.values = 0

    def add(self, piece: bytes) -> None:
        self.size += len(piece)
        self.values += piece.count(b",") + piece.count(b"[") + piece.count(b"{")
        if self.size > MAX_MESSAGE_BYTES or self.values > MAX_MESSAGE_VALUES:
            limit = f"{MAX_MESSAGE_BYTES:,} bytes or {MAX_MESSAGE_VALUES:,} values"
            raise TooLarge(f"it sent a message past the limit of {limit}")


def revealed(secrets: Mapping[str, SecretStr]) -> dict[str, str]:
    return {name: secret.get_secret_value() for name, secret in secrets.items()}


@asynccontextmanager
async def over_stdio(config: McpServer, on_diagnostic: Listener) -> AsyncIterator[Streams]:
    process = await anyio.open_process(
        [str(config.command), *config.args],
        env=get_default_environment() | revealed(config.env),
        cwd=config.cwd,
        start_new_session=True,
    )
    assert process.stdout and process.stderr
    outgoing, to_write = anyio.create_memory_object_stream[SessionMessage]()

    async def incoming(stdout: ByteReceiveStream) -> AsyncIterator[SessionMessage]:
        async for line in _lines(stdout):
            if message := _parsed(line):
                yield message

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(_write, to_write, process)
        tasks.start_soon(_read_stderr, process.stderr, on_diagnostic)
        try:
            yield incoming(process.stdout), outgoing
        finally:
            outgoing.close()
            with anyio.CancelScope(shield=True):
                await _stop(process)
            tasks.cancel_scope.cancel()


async def _lines(stream: ByteReceiveStream) -> AsyncIterator[bytes]:
    line, meter = bytearray(), _Meter()
    async for piece in stream:
        *ends, rest = piece.split(b"\n")
        for end in ends:
            if line or end.lstrip().startswith(b"{"):  # servers print other things too
                yield bytes(line) + end
                line, meter = bytearray(), _Meter()
        meter.add(rest)
        line += rest
        await asyncio.sleep(0)


def _parsed(line: bytes) -> SessionMessage | None:
    with suppress(ValueError):
        return SessionMessage(types.jsonrpc_message_adapter.validate_json(line, by_name=False))
    with suppress(ValueError, RecursionError):  # half a character should cost only that
        text = json.dumps(json.loads(line.decode(errors="replace")), ensure_ascii=False)
        return SessionMessage(types.jsonrpc_message_adapter.validate_json(well_formed(text)))
    return None


async def _write(messages: ObjectReceiveStream[SessionMessage], process: Process) -> None:
    assert process.stdin
    async with messages:
        with suppress(OSError, anyio.BrokenResourceError, anyio.ClosedResourceError):
            async for each in messages:
                line = each.message.model_dump_json(by_alias=True, exclude_unset=True)
                await process.stdin.send(f"{line}\n".encode())


async def _read_stderr(stderr: ByteReceiveStream, on_diagnostic: Listener) -> None:
    """Standard error must not reach our terminal or log unmasked. Only its end is kept."""
    tail = b""
    with anyio.CancelScope(shield=True), suppress(OSError, anyio.ClosedResourceError):
        async for piece in stderr:
            tail = tail.rpartition(b"\n")[2] + piece
            if len(tail) > _LOG_TAIL_BYTES:  # cut between words, or half a secret would be left
                tail = b"".join(tail[-_LOG_TAIL_BYTES:].split(maxsplit=1)[1:])
            on_diagnostic(tail.decode(errors="replace"))
            await asyncio.sleep(_LOG_PAUSE_SECONDS * (len(piece) > _LOG_TAIL_BYTES))


async def _stop(process: Process) -> None:
    """As the protocol asks: close its input, wait a little, and then end it by signal."""
    assert process.stdin
    with suppress(OSError, anyio.BrokenResourceError):
        await process.stdin.aclose()
    with anyio.move_on_after(_EXIT_SECONDS):
        await process.wait()
    if process.returncode is None:
        await terminate_posix_process_tree(process, _EXIT_SECONDS)
    with anyio.move_on_after(_EXIT_SECONDS):
        await process.aclose()


@asynccontextmanager
async def over_http(config: McpServer, on_diagnostic: Listener) -> AsyncIterator[Streams]:
    url = str(config.url)
    async with (
        _HttpClient(config, on_diagnostic) as http,
        streamable_http_client(url, http_client=http, max_sse_event_size=MAX_MESSAGE_BYTES) as pair,
    ):
        yield pair


class _HttpClient(httpx2.AsyncClient):
    def __init__(self, config: McpServer, on_diagnostic: Listener) -> None:
        super().__init__(
            headers=revealed(config.headers),
            # No read timeout: each call has its own, and the event stream may be quiet for long.
            timeout=httpx2.Timeout(config.connection_timeout_ms / SECOND, read=None),
            # With a transport of its own it uses no proxy, which would be shown the headers.
            transport=httpx2.AsyncHTTPTransport() if is_local_url(str(config.url)) else None,
        )
        self._on_diagnostic = on_diagnostic

    async def send(
        self, request: httpx2.Request, *, stream: bool = False, **options: Any
    ) -> httpx2.Response:
        raw = await super().send(request, stream=True, **options)
        if request.method == "POST":  # the SDK's errors leave the status out
            status = f"HTTP {raw.status_code} {raw.reason_phrase}"
            self._on_diagnostic(status if raw.is_error else "")
        headers = [pair for pair in raw.headers.multi_items() if pair[0] != "content-encoding"]
        response = httpx2.Response(
            raw.status_code, headers=headers, stream=_MeteredBody(raw), request=request
        )
        response.next_request = raw.next_request
        if not stream:
            await response.aread()
        return response


class _MeteredBody(httpx2.AsyncByteStream):
    """A body, measured after decompression. In an event stream, each event is measured anew."""

    def __init__(self, response: httpx2.Response) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        has_events = self._response.headers.get("content-type", "").startswith("text/event-stream")
        meter = _Meter()
        async for decoded in self._response.aiter_bytes():
            for start in range(0, len(decoded), _PIECE_BYTES):
                piece = decoded[start : start + _PIECE_BYTES]
                if has_events and (b"\n\n" in piece or b"\n\r\n" in piece):
                    meter = _Meter()
                meter.add(piece)
                yield piece
                await asyncio.sleep(0)

    async def aclose(self) -> None:
        await self._response.aclose()
