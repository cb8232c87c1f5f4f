"""What every request passes first: its host, its origin, its token and its size."""

import re
from hmac import compare_digest

from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from openclaw_service.web.problems import problem
from openclaw_service.web.server import Site
from openclaw_store.limits import MAX_ATTACHMENT_BYTES, MAX_TEXT_BYTES

MAX_JSON_BYTES = 8 * MAX_TEXT_BYTES
"""Room for the longest text with each byte escaped."""

_LOOPBACK = re.compile(rb"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_OPEN = re.compile(r"/|/healthz|/static/[\w.-]+")
_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"cache-control", b"no-store")]


class Guard:
    """Plain ASGI, because it is on the path of every message."""

    def __init__(self, app: ASGIApp, site: Site) -> None:
        self._app = app
        self._site = site

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_privately(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        headers = dict(scope["headers"])
        app = self._refusal(scope["path"], headers) or self._app
        await app(scope, _limited(receive, scope["path"], headers), send_privately)

    def _refusal(self, path: str, headers: dict[bytes, bytes]) -> Response | None:
        host, origin = headers.get(b"host", b""), headers.get(b"origin")
        if not (_LOOPBACK.fullmatch(host) or self._allows(b"https://" + host, b"http://" + host)):
            return _foreign("Host")
        if origin and origin != b"http://" + host and not self._allows(origin):
            return _foreign("Origin")
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        is_known = scheme.lower() == b"bearer" and compare_digest(token, self._site.token.encode())
        if is_known or _OPEN.fullmatch(path):
            return None
        return problem(
            401,
            "The token is missing or wrong. Send `Authorization: Bearer` with gateway.auth.token, "
            "or with the text of the .token file beside the database.",
            {"WWW-Authenticate": "Bearer"},
        )

    def _allows(self, *origins: bytes) -> bool:
        allowed = self._site.gateway.config.gateway.control_ui.allowed_origins
        return any(each.lower().rstrip("/").encode() in origins for each in allowed)


def _foreign(header: str) -> Response:
    return problem(
        403,
        f"{header}: that is not this gateway's address. If it is your proxy's, add it to "
        "gateway.controlUi.allowedOrigins.",
    )


def _limited(receive: Receive, path: str, headers: dict[bytes, bytes]) -> Receive:
    """Refuses a body by its declared length before reading any, or else as it arrives."""
    is_file = path == "/api/attachments"
    limit = MAX_ATTACHMENT_BYTES if is_file else MAX_JSON_BYTES
    declared, arrived = int(headers.get(b"content-length", 0)), 0

    async def receive_within_limit() -> Message:
        nonlocal arrived
        if declared <= limit:
            message = await receive()
            arrived += len(message.get("body", b""))
            if arrived <= limit:
                return message
        if is_file:
            raise HTTPException(413, f"The attachment is over the limit of {limit:,} bytes.")
        raise HTTPException(
            413,
            f"The body is over the limit of {limit:,} bytes; its text may have {MAX_TEXT_BYTES:,}.",
        )

    return receive_within_limit
