"""A streamed POST through an official SDK's client, which is imported only when asked for.

It takes bytes and gives bytes: the SDKs' typed methods cost several times the CPU.
"""

import logging
import ssl
from collections.abc import AsyncGenerator, Mapping
from importlib import import_module
from typing import Any

import aiohttp
import httpx2

from openclaw_service.models.endpoint import Endpoint
from openclaw_service.models.failures import Reported
from openclaw_service.models.wire import Sdk, Wire
from openclaw_store import RunError

_CONNECT_SECONDS = 15
_KEEPALIVE_SECONDS = 60
_HUNG_UP = (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, ConnectionResetError)

# It logs every request's whole address at INFO.
logging.getLogger("httpx2").setLevel(logging.WARNING)


class Pools:
    """The open connections. They outlast a change of config, and so do the streams on them."""

    def __init__(self) -> None:
        self._pools: dict[tuple[Sdk, bool, bool], httpx2.AsyncClient] = {}

    def get(self, sdk: Sdk, endpoint: Endpoint) -> httpx2.AsyncClient:
        plain = endpoint.is_local and endpoint.base_url.startswith("http:")
        key = (sdk, endpoint.is_local, plain)
        if key not in self._pools:
            self._pools[key] = import_module(sdk).DefaultAioHttpClient(
                # An empty context trusts nobody, and saves loading roots that would go unused.
                verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
                if plain
                else httpx2.create_ssl_context(),
                trust_env=not endpoint.is_local,  # no proxy for a local server
                follow_redirects=False,  # they would take the credentials elsewhere
                # To aiohttp, 0 is no limit and None is 100.
                limits=httpx2.Limits(max_connections=0, keepalive_expiry=_KEEPALIVE_SECONDS),
            )
        return self._pools[key]

    async def close(self) -> None:
        while self._pools:
            await self._pools.popitem()[1].aclose()


class Transport:
    def __init__(self, endpoint: Endpoint, wire: Wire, pools: Pools) -> None:
        self._sdk = import_module(wire.sdk)
        self._url = wire.url(endpoint)
        self._has_answered = False
        settings: dict[str, Any] = {
            "api_key": endpoint.api_key or "unused",  # given none, it reads the environment's
            "base_url": endpoint.base_url,
            "max_retries": 0,
            "timeout": httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            "http_client": pools.get(wire.sdk, endpoint),
        }
        if wire.sdk == "openai":
            self._client = self._sdk.AsyncOpenAI(**settings)
        else:
            self._client = self._sdk.AsyncAnthropic(**settings, open_telemetry=False)
        self._headers = self._only(wire.headers(endpoint), with_key=bool(endpoint.api_key))

    def _only(self, headers: Mapping[str, str], *, with_key: bool) -> dict[str, Any]:
        """Overrides all of the client's headers, which include some from the environment."""
        client = self._client
        fields = {
            name.lower(): self._sdk.omit for name in (*client.default_headers, "authorization")
        }
        fields |= {"content-type": "application/json", "accept": "text/event-stream"}
        fields["user-agent"] = client.user_agent
        if with_key:
            fields |= {name.lower(): value for name, value in client.auth_headers.items()}
        return fields | dict(headers)

    async def post(self, body: bytes) -> AsyncGenerator[bytes]:
        try:
            response = await self._open(body)
            try:
                async for chunk in response.aiter_bytes():
                    yield chunk
            finally:
                await response.aclose()
        except self._sdk.APIStatusError as error:
            refusal = error.response
            raise Reported(refusal.content, refusal.status_code, refusal.headers) from None
        except Exception as error:  # the SDK wraps only some of what its layers raise
            raise _unreachable(error) from None

    async def _open(self, body: bytes) -> httpx2.Response:
        # A kept connection may be closing as we write: llama.cpp's does, after every stream.
        may_be_stale = self._has_answered
        while True:
            try:
                response: httpx2.Response = await self._client.post(
                    self._url,
                    content=body,
                    cast_to=httpx2.Response,
                    options={"headers": self._headers},
                    stream=True,
                )
            except self._sdk.APIConnectionError as error:
                if not (may_be_stale and _was_hung_up_on(error)):
                    raise
                may_be_stale = False
            else:
                self._has_answered = True
                return response


def _cause_of(error: BaseException) -> BaseException:
    """aiohttp's own error, from under those of the SDK and httpx."""
    while error.__cause__ is not None and not isinstance(error, aiohttp.ClientError):
        error = error.__cause__
    return error


def _was_hung_up_on(error: BaseException) -> bool:
    cause = _cause_of(error)
    return isinstance(cause, _HUNG_UP) and not isinstance(cause, aiohttp.ClientConnectorError)


def _unreachable(error: BaseException) -> RunError:
    error = _cause_of(error)
    return RunError(
        "timeout" if isinstance(error, TimeoutError) else "other",
        f"could not be reached, or hung up: {str(error) or type(error).__name__}",
        retryable=True,
    )
