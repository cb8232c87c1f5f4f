"""What every request passes first: its host, its origin, its token and its size."""

import asyncio
import re
from collections import Counter

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from openclaw_service.web.problems import problem
from openclaw_service.web.site import Caller, Site
from openclaw_store.clock import SECOND, Clock, Millis
from openclaw_store.limits import MAX_ATTACHMENT_BYTES, MAX_TEXT_BYTES

MAX_JSON_BYTES = 8 * MAX_TEXT_BYTES
"""Room for the longest text with each byte escaped."""
MAX_HELD_BYTES = 64_000_000
"""For the bodies of all of one token's open requests."""
UPLOAD_BYTES = 1_000_000
"""What an upload counts for. It goes to disk as it comes."""

GUESS_INTERVAL = SECOND // 2
LONGEST_GUESS_WAIT = 10 * SECOND
_MOST_ADDRESSES = 10_000

_FILE_LIMIT = (
    MAX_ATTACHMENT_BYTES,
    f"The attachment is over the limit of {MAX_ATTACHMENT_BYTES:,} bytes.",
)
_JSON_LIMIT = (
    MAX_JSON_BYTES,
    f"The body is over the limit of {MAX_JSON_BYTES:,} bytes; "
    f"its text may have {MAX_TEXT_BYTES:,}.",
)
_STOPPING = HTTPException(503, "The gateway is stopping.", {"Retry-After": "1"})
_LOOPBACK = re.compile(rb"(127(\.\d{1,3}){3}|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_OPEN = re.compile(r"/|/healthz|/static/[\w.-]+")
_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"cache-control", b"no-store")]

Headers = dict[bytes, bytes]


class Guard:
    """Puts the `Caller` in the scope, as `user`. Plain ASGI, being on every message's path."""

    def __init__(self, app: ASGIApp, site: Site, most_connections: int) -> None:
        self._app = app
        self._site = site
        self._throttle = _Throttle(site.gateway.clock)
        self._most_connections = most_connections
        self._open_requests: Counter[str] = Counter()
        self._held_bytes: Counter[str] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_begun = has_ended = False

        async def send_privately(message: Message) -> None:
            nonlocal has_begun, has_ended
            if is_start := message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)
            has_begun, has_ended = True, not (is_start or message.get("more_body"))

        headers = dict(scope["headers"])
        try:
            self._check_place(headers)
            if _OPEN.fullmatch(scope["path"]):
                await self._app(scope, receive, send_privately)
            else:
                scope["user"] = await self._identify(scope, headers)
                await self._serve(scope, headers, receive, send_privately)
        except (HTTPException, asyncio.CancelledError) as error:  # Only a shutdown cancels.
            why = error if isinstance(error, HTTPException) else _STOPPING
            refusal = problem(scope["path"], why.status_code, why.detail, why.headers)
            if not has_begun:
                await refusal(scope, receive, send_privately)
            elif not has_ended:  # Told nothing, OpenAI's clients would take the answer for whole.
                last = b"data: %s\n\n" % refusal.body if scope["path"].startswith("/v1/") else b""
                await send({"type": "http.response.body", "body": last})

    def _check_place(self, headers: Headers) -> None:
        """On loopback, a foreign name means that a web page has reached us through its own DNS."""
        host, origin = headers.get(b"host", b""), headers.get(b"origin")
        is_ours = self._site.is_exposed or _LOOPBACK.fullmatch(host)
        if not (is_ours or self._allows(b"https://" + host, b"http://" + host)):
            raise _foreign("Host")
        if origin and origin != b"http://" + host and not self._allows(origin):
            raise _foreign("Origin")

    def _allows(self, *origins: bytes) -> bool:
        allowed = self._site.gateway.config.gateway.control_ui.allowed_origins
        return any(each.lower().rstrip("/").encode() in origins for each in allowed)

    async def _identify(self, scope: Scope, headers: Headers) -> Caller:
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer":
            raise _unknown_token()
        caller = self._site.caller(token.strip())
        if self._site.is_exposed and await self._throttle.wait(scope["client"][0], caller):
            caller = self._site.caller(token.strip())
        if caller is None:
            raise _unknown_token()
        return caller

    async def _serve(self, scope: Scope, headers: Headers, receive: Receive, send: Send) -> None:
        caller: Caller = scope["user"]
        is_file = scope["path"] == "/api/attachments"
        limit, too_large = _FILE_LIMIT if is_file else _JSON_LIMIT
        declared, arrived, held = int(headers.get(b"content-length", 0)), 0, 0

        def hold(size: int) -> None:
            nonlocal held
            if size and self._held_bytes[caller.name] + size > MAX_HELD_BYTES:
                raise _too_many(f"This token's open requests hold {MAX_HELD_BYTES:,} bytes.")
            self._held_bytes[caller.name] += size
            held += size

        async def receive_within_limits() -> Message:
            nonlocal arrived
            if declared > limit:
                raise HTTPException(413, too_large)
            message = await receive()
            if self._site.caller(caller.token) != caller:  # A body can be held back for days.
                raise _unknown_token()
            arrived += (size := len(message.get("body", b"")))
            if arrived > limit:
                raise HTTPException(413, too_large)
            hold(0 if is_file else size)
            return message

        # Half of the connections, so that no other token can shut the owner out.
        most = self._most_connections // (1 if caller.role == "owner" else 2)
        if self._open_requests[caller.name] >= most:
            raise _too_many(f"This token has {most:,} requests open.")
        self._open_requests[caller.name] += 1
        try:
            hold(UPLOAD_BYTES if is_file else 0)
            if scope["method"] == "GET" or scope["path"].startswith("/v1/"):
                await self._until_revoked(scope, receive_within_limits, send)
            else:
                await self._app(scope, receive_within_limits, send)
        finally:
            self._open_requests[caller.name] -= 1
            self._held_bytes[caller.name] -= held

    async def _until_revoked(self, scope: Scope, receive: Receive, send: Send) -> None:
        revocation = asyncio.timeout(None)
        try:
            async with revocation:
                self._site.streams[revocation] = scope["user"]
                await self._app(scope, receive, send)
        except TimeoutError:
            if not revocation.expired():
                raise
        finally:
            del self._site.streams[revocation]
        if revocation.expired():
            raise _unknown_token()


class _Throttle:
    """After a wrong token, an address's tokens are answered one at a time, slowly.

    Right ones wait too, or a quick answer would tell. One that the address has already shown does
    not, so a guesser cannot shut out those behind the same proxy.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._free_at: dict[str, Millis] = {}
        self._proven: set[tuple[str, Caller]] = set()

    async def wait(self, address: str, caller: Caller | None) -> bool:
        """Wait for the request's turn. False if it had no need to."""
        for remembered in (self._free_at, self._proven):
            if len(remembered) > _MOST_ADDRESSES:
                remembered.clear()
        now = self._clock.elapsed()
        queue = max(0, self._free_at.get(address, now) - now)
        must_wait = not (caller and (not queue or (address, caller) in self._proven))
        if must_wait:
            if queue >= LONGEST_GUESS_WAIT:
                raise _too_many("Too many wrong tokens have come from your address.")
            self._free_at[address] = now + queue + GUESS_INTERVAL
            await self._clock.sleep(queue + GUESS_INTERVAL)
        if caller:
            self._proven.add((address, caller))
        return must_wait


def _foreign(header: str) -> HTTPException:
    return HTTPException(
        403,
        f"{header}: that is not this gateway's address. If it is your proxy's, add it to "
        "gateway.controlUi.allowedOrigins.",
    )


def _unknown_token() -> HTTPException:
    return HTTPException(
        401,
        "The token is missing or wrong. Send `Authorization: Bearer` with one from gateway.auth, "
        "or with the text of the .token file beside the database.",
        {"WWW-Authenticate": "Bearer"},
    )


def _too_many(cause: str) -> HTTPException:
    return HTTPException(429, f"{cause} Try again later.", {"Retry-After": "1"})
