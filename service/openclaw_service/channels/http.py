"""Calls to a platform's API, and what each kind of network failure means for a send."""

import asyncio
import json
import re
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from fnmatch import fnmatchcase
from functools import cached_property
from string import punctuation
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote

import aiohttp
from aiohttp.typedefs import StrOrURL
from yarl import URL

from openclaw_store import GatewayError, Refused, RetryLater, Unknown
from openclaw_store.clock import SECOND, Clock, Millis
from openclaw_store.limits import MAX_ATTACHMENT_BYTES

if TYPE_CHECKING:
    from aiohttp.web import BaseRequest

CALL_TIMEOUT = aiohttp.ClientTimeout(total=30, connect=10)
SLOW_TIMEOUT = aiohttp.ClientTimeout(total=300, connect=10)
"""For files, and for long polls, which set a tighter limit of their own."""

MAX_ANSWER_BYTES = 16_000_000
"""Of an API's answer. A page of the longest messages is a few MB."""

LONG_POLL: Millis = 30 * SECOND
_HUNG_POLL = LONG_POLL + 15 * SECOND

_BEFORE_SENDING = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,
    aiohttp.InvalidURL,
    aiohttp.NonHttpUrlClientError,
)
_URL = re.compile(r"\b(?:http|ws)s?://[^\s'\"]+")

Json = dict[str, Any]
Failure = RetryLater | Refused | Unknown


class RequestFailed(GatewayError):
    """A call did not succeed. `run` lets it rise; `send` returns its `outcome`."""

    def __init__(self, outcome: Failure, status: int | None = None) -> None:
        super().__init__(outcome.reason)
        self.outcome = outcome
        self.status = status

    @property
    def is_refusal(self) -> bool:
        """The platform said no, to the request or to the credentials."""
        return isinstance(self.outcome, Refused) or self.status == 401

    def as_outage(self) -> RetryLater:
        """For a `check` whose question failed: the platform cannot be asked yet."""
        wait = self.outcome.after_ms if isinstance(self.outcome, RetryLater) else None
        return RetryLater(str(self), wait, account_wide=wait is None)


class BodyTooLarge(Exception):
    """A body is longer than its reader allows."""


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes

    def parsed(self) -> Any:
        """The JSON of a successful call. If it cannot be read, the call's effect is unknown."""
        try:
            return json.loads(self.body)
        except (ValueError, RecursionError):
            raise RequestFailed(
                Unknown("the answer is not JSON: is the API's address right?")
            ) from None

    def json(self) -> Json:
        """The body's JSON object. Empty for anything else, such as a proxy's error page."""
        with suppress(RequestFailed):
            if isinstance(parsed := self.parsed(), dict):
                return parsed
        return {}

    @property
    def retry_after_ms(self) -> Millis | None:
        seconds = self.headers.get("Retry-After", "")
        return int(seconds) * SECOND if seconds.isdecimal() else None


class Proxy:
    """None, an HTTP proxy, which aiohttp speaks itself, or a SOCKS proxy, which is a connector."""

    def __init__(self, url: str | None) -> None:
        self.http_url = url
        self.errors: tuple[type[Exception], ...] = ()
        """What a failure to connect through it raises, besides aiohttp's own errors."""
        self._socks_url = None
        if url and url.lower().startswith("socks"):
            from aiohttp_socks import ProxyConnectionError, ProxyError, ProxyTimeoutError

            # The library knows no `socks5h`, but leaves names to a SOCKS5 proxy in any case.
            scheme, _, rest = url.partition(":")
            self.http_url, self._socks_url = None, f"{scheme.lower().removesuffix('h')}:{rest}"
            hung_up = asyncio.IncompleteReadError
            self.errors = (ProxyConnectionError, ProxyError, ProxyTimeoutError, hung_up)

    def connector(self) -> aiohttp.BaseConnector:
        """Unlimited: the gateway bounds the sends in flight, and a cap would starve a long poll."""
        if self._socks_url is None:
            return aiohttp.TCPConnector(limit=0)
        from aiohttp_socks import ProxyConnector

        return ProxyConnector.from_url(self._socks_url, limit=0)


class HttpClient:
    """One account's connections. No error that it raises holds a URL or one of `secrets`."""

    def __init__(
        self, platform: str, *, secrets: Iterable[str] = (), proxy: str | None = None
    ) -> None:
        self._platform = platform
        self._secrets = tuple(secrets)
        self.proxy = Proxy(proxy)
        self._network_errors: tuple[type[Exception], ...] = (
            aiohttp.ClientError,
            OSError,
            *self.proxy.errors,
        )

    @cached_property
    def session(self) -> aiohttp.ClientSession:
        """Opened at first use, because it needs a running loop."""
        return aiohttp.ClientSession(
            connector=self.proxy.connector(),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=CALL_TIMEOUT,
            proxy=self.proxy.http_url,
            requote_redirect_url=False,
        )

    async def request(
        self, method: str, url: StrOrURL, *, limit: int = MAX_ANSWER_BYTES, **options: Any
    ) -> Response:
        """Return an answer of any status, or raise `RequestFailed`. `options` are aiohttp's."""
        try:
            async with self.session.request(
                method, url, allow_redirects=False, **options
            ) as answer:
                body = b"".join([part async for part in bounded_parts(answer, limit)])
        except BodyTooLarge as error:
            raise RequestFailed(Unknown(f"{self._platform} sent {error}")) from None
        except self._network_errors as error:
            # Not chained: a traceback would print the original, URL and all.
            raise RequestFailed(self.outcome_of(error)) from None
        return Response(answer.status, answer.headers, body)

    @asynccontextmanager
    async def long_poll(self, clock: Clock) -> AsyncIterator[None]:
        """Around one poll of up to `LONG_POLL`: ends it if it hangs, and sits out a rate limit."""
        try:
            async with clock.timeout(_HUNG_POLL):
                yield
        except TimeoutError:
            reason = f"no answer from {self._platform}: a poll hung for {_HUNG_POLL // SECOND} s"
            raise RequestFailed(Unknown(reason)) from None
        except RequestFailed as failure:
            if isinstance(failure.outcome, RetryLater) and failure.outcome.after_ms:
                await clock.sleep(failure.outcome.after_ms)
            raise

    async def download(
        self, url: StrOrURL, headers: Mapping[str, str] | None = None
    ) -> AsyncGenerator[bytes, None]:
        """A file, in pieces. aiohttp drops `Authorization` at a redirect to another origin."""
        link = as_signed(str(url))
        try:
            async with self.session.get(link, headers=headers, timeout=SLOW_TIMEOUT) as answer:
                if answer.status != 200:
                    head = Response(answer.status, answer.headers, b"")
                    raise RequestFailed(self.outcome_of_status(head, "the file is not available"))
                async for part in bounded_parts(answer, MAX_ATTACHMENT_BYTES):
                    yield part
        except BodyTooLarge as error:
            raise RequestFailed(Refused(f"{self._platform} sent {error}")) from None
        except self._network_errors as error:
            raise RequestFailed(self.outcome_of(error)) from None

    def outcome_of(self, error: Exception) -> RetryLater | Unknown:
        """Only a failure to connect proves that the request never left."""
        cause = self.scrub(str(error)) or type(error).__name__
        if isinstance(error, _BEFORE_SENDING + self.proxy.errors):
            return RetryLater(f"cannot reach {self._platform}: {cause}", account_wide=True)
        return Unknown(f"no answer from {self._platform}: {cause}")

    def outcome_of_status(self, answer: Response, detail: str = "") -> Failure:
        """The usual reading of a status that is not the expected one.

        No server error proves that the request was not carried out: a proxy also answers 503
        when it loses a server that has it. Only one that names a wait has turned it away. A
        refused token is waited out like an outage, because the operator can replace it.
        """
        reason = f"{self._platform} answered {answer.status}"
        if detail:
            reason += f": {self.scrub(detail)}"
        if answer.status == 401 or (answer.status == 503 and answer.retry_after_ms is not None):
            return RetryLater(reason, answer.retry_after_ms, account_wide=True)
        if answer.status in (408, 429):
            return RetryLater(reason, answer.retry_after_ms)
        if answer.status >= 500 or answer.status < 300:
            return Unknown(reason, server_error=answer.status >= 500)
        return Refused(reason)

    def scrub(self, text: str) -> str:
        """`text`, fit for a log or a row."""
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return _URL.sub("<url>", text)[:500]

    async def close(self) -> None:
        if session := self.__dict__.pop("session", None):
            await session.close()


def is_own_address(url: str, hosts: Iterable[str], configured_root: str | None) -> bool:
    """True for HTTPS on one of `hosts`, which may hold a `*`, and for the configured server."""
    try:
        address = URL(url)
        origin = address.origin()
    except ValueError:
        return False
    if configured_root and origin == URL(configured_root).origin():
        return True
    is_https = (address.scheme, address.port) == ("https", 443)
    return is_https and any(fnmatchcase(address.raw_host or "", host) for host in hosts)


def as_signed(link: str) -> URL:
    """The link with its escapes as they are. aiohttp would tidy them, which voids a signature."""
    rest = URL(link, encoded=True).raw_path_qs
    return URL(f"{URL(link).origin()}{quote(rest, safe=punctuation)}", encoded=True)


@contextmanager
def before_sending() -> Iterator[None]:
    """Around a call that shows nobody anything, such as an upload: repeating it is safe."""
    try:
        yield
    except RequestFailed as failure:
        if isinstance(unknown := failure.outcome, Unknown):
            retry = RetryLater(unknown.reason, account_wide=unknown.server_error)
            raise RequestFailed(retry) from None
        raise


class IgnoreRefusal:
    """Like `suppress`, for a refusal whose reason holds one of the platform's error codes."""

    def __init__(self, *codes: str) -> None:
        self._codes = codes

    def __enter__(self) -> None: ...

    def __exit__(self, kind: object, error: object, traceback: object) -> bool:
        is_refused = isinstance(error, RequestFailed) and isinstance(error.outcome, Refused)
        return is_refused and any(code in str(error) for code in self._codes)


async def bounded_parts(
    source: "aiohttp.ClientResponse | BaseRequest", limit: int
) -> AsyncIterator[bytes]:
    """A body as it arrives. Raises `BodyTooLarge` as soon as it is known to pass `limit`."""
    size = 0
    while max(size, source.content_length or 0) <= limit:
        if not (part := await source.content.readany()):
            return
        size += len(part)
        yield part
    raise BodyTooLarge(f"more than the limit of {limit // 1_000_000} MB")
