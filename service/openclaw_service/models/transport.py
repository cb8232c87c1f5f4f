"""POST to a provider, and read its body in bounded pieces."""

import asyncio
import io
import os
import ssl
import sys
from collections.abc import Mapping
from contextlib import suppress
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from openclaw_service.models.endpoint import Endpoint
from openclaw_service.models.failures import Reported
from openclaw_store import RunError

MAX_BODY_BYTES = 100_000_000
"""The most that is read of one response, after decompression."""

_PIECE_BYTES = 65_536
_SLICED_FROM_BYTES = 1_000_000
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=15)
_KEEPALIVE_SECONDS = 60
_DRAIN_SECONDS = 0.1
_PROMPT_READS = 30
_GATHER_SECONDS = 0.025
_HUNG_UP = (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, ConnectionResetError)


class Pools:
    """The open connections. They outlast a change of config, and so do the streams on them."""

    def __init__(self) -> None:
        self._sessions: dict[str | None, aiohttp.ClientSession] = {}
        self.answered: set[URL] = set()
        """The addresses to which a connection may be kept."""

    def session(self, proxy: str | None) -> aiohttp.ClientSession:
        if proxy not in self._sessions:
            self._sessions[proxy] = _session(proxy)
        return self._sessions[proxy]

    async def close(self) -> None:
        while self._sessions:
            await self._sessions.popitem()[1].close()


def _session(proxy: str | None) -> aiohttp.ClientSession:
    connector: aiohttp.TCPConnector
    if proxy and proxy.startswith("socks"):
        from aiohttp_socks import ProxyConnector

        url, proxy = proxy.replace("socks5h:", "socks5:", 1), None
        connector = ProxyConnector.from_url(url, rdns=True, limit=0, ssl=_trust())
    else:
        connector = aiohttp.TCPConnector(
            limit=0, keepalive_timeout=_KEEPALIVE_SECONDS, ssl=_trust()
        )
    return aiohttp.ClientSession(
        connector=connector, proxy=proxy, cookie_jar=aiohttp.DummyCookieJar(), timeout=_TIMEOUT
    )


def _trust() -> ssl.SSLContext | bool:
    """Python finds the system's certificate authorities by itself, except on macOS."""
    if sys.platform == "darwin" and not {"SSL_CERT_FILE", "SSL_CERT_DIR"} & os.environ.keys():
        import truststore

        return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return True


def _proxy_for(url: URL) -> str | None:
    """Asked once. aiohttp's `trust_env` would ask at each call, and also send ~/.netrc's logins."""
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(f"{url.host}:{url.port}"):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


class ResponseBody:
    """A response's body. Whoever opens one closes it."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response
        self._size = 0
        self._small_reads = 0
        self._is_drained = True

    @property
    def content_type(self) -> str:
        return self._response.content_type

    async def piece(self) -> bytes:
        """Empty at the end."""
        if self._is_drained and self._small_reads > _PROMPT_READS:
            await self._gather()
        try:
            piece = await self._response.content.read(_PIECE_BYTES)
        except Exception as error:
            raise _unreachable(error) from None
        self._size += len(piece)
        if self._size > MAX_BODY_BYTES:
            raise RunError("other", f"sent more than the limit of {MAX_BODY_BYTES:,} bytes")
        self._is_drained = len(piece) < _PIECE_BYTES
        self._small_reads += self._is_drained
        if not self._is_drained:  # more is ready, and others need their turn
            await asyncio.sleep(0)
        return piece

    async def _gather(self) -> None:
        """Let a long stream's events collect in the socket: waking costs more than reading one."""
        connection = self._response.connection
        if connection and (socket := connection.transport) and socket.is_reading():
            socket.pause_reading()
            try:
                await asyncio.sleep(_GATHER_SECONDS)
            finally:
                if not socket.is_closing():
                    socket.resume_reading()

    async def start(self, size: int) -> bytes:
        """All of it, or else a little more than `size` bytes."""
        content = bytearray()
        while len(content) <= size and (piece := await self.piece()):
            content += piece
        return bytes(content)

    async def drain(self) -> None:
        """Read to the end, if that comes soon: only then can the connection be reused."""
        self._small_reads = 0
        if not self._response.content.is_eof():
            with suppress(TimeoutError, RunError):
                async with asyncio.timeout(_DRAIN_SECONDS):
                    await self.start(_PIECE_BYTES)

    def close(self) -> None:
        self._response.close()


class Transport:
    """One address of a provider. It sends that provider's credentials and no others."""

    def __init__(
        self, endpoint: Endpoint, url: str, headers: Mapping[str, str], pools: Pools
    ) -> None:
        self._url = URL(url)
        self._proxy = None if endpoint.is_local else _proxy_for(self._url)
        self._pools = pools
        self._headers = {"user-agent": "openclaw-store"}
        if endpoint.api_key and not self._url.user:  # a login in the address takes its place
            self._headers["authorization"] = f"Bearer {endpoint.api_key}"
        self._headers |= headers

    async def post(self, content: bytes) -> ResponseBody:
        """Raises `Reported` for an error status, and `RunError` if there is no answer."""
        response = await self._open(content)
        body = ResponseBody(response)
        if response.status < 300:
            return body
        words = b""
        try:
            with suppress(RunError):  # the status is enough
                words = await body.start(_PIECE_BYTES)
        finally:
            body.close()
        raise Reported(words, response.status, response.headers)

    async def _open(self, content: bytes) -> aiohttp.ClientResponse:
        # A kept connection may be closing as we write: llama.cpp's does, after every stream.
        may_be_stale = self._url in self._pools.answered
        while True:
            try:
                response = await self._pools.session(self._proxy).post(
                    self._url,
                    data=io.BytesIO(content) if len(content) > _SLICED_FROM_BYTES else content,
                    headers=self._headers,
                    allow_redirects=False,  # they would take the credentials elsewhere
                )
            except Exception as error:
                is_new = isinstance(error, aiohttp.ClientConnectorError)
                if is_new or not (may_be_stale and isinstance(error, _HUNG_UP)):
                    raise _unreachable(error) from None
                may_be_stale = False
            else:
                self._pools.answered.add(self._url)
                return response


def _unreachable(error: Exception) -> RunError:
    cause = str(error)
    if isinstance(error, aiohttp.ClientResponseError):  # whose text holds the whole address
        cause = f"{error.status} {error.message}"
    return RunError(
        "timeout" if isinstance(error, TimeoutError) else "other",
        f"could not be reached, or hung up: {cause or type(error).__name__}",
        retryable=True,
    )
