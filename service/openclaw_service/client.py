"""A client for the running gateway's HTTP API. It is synchronous, and light to import."""

import json
import mimetypes
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self
from urllib.parse import urlencode, urlsplit

from openclaw_service import home
from openclaw_store import GatewayError, InvalidRequest, NotFound, StoreError
from openclaw_store.limits import MAX_ATTACHMENT_BYTES

if TYPE_CHECKING:
    from http.client import HTTPResponse

    from openclaw_store import Config

TOKEN_VARIABLE = "OPENCLAW_STORE_TOKEN"
"""Stands in for `gateway.auth.token`, as in a container."""
USER_AGENT = "openclaw-store"
TIMEOUT_SECONDS = 60
"""Above both a wait for an outcome and the pause between an event stream's pings."""

_ERRORS = {
    400: InvalidRequest,
    404: NotFound,
    413: InvalidRequest,
    422: InvalidRequest,
    503: StoreError,
}

Json = dict[str, Any]


class NotRunning(GatewayError):
    """No gateway serves the database, or it went away during the request."""


class Event(NamedTuple):
    name: str
    data: Json
    cursor: str | None
    """Pass the last one to `events` to go on from there."""


class Client:
    """Fields go by the API's names, as in `send("hi", chatType="group")`. None is left out.

    `get` and `post` reach any route.
    """

    def __init__(self, url: str, token: str, user_agent: str = USER_AGENT) -> None:
        self.url = url
        self._headers = {"Authorization": f"Bearer {token}", "User-Agent": user_agent}

    @classmethod
    def find(
        cls, database: Path, config_file: Path | None = None, user_agent: str = USER_AGENT
    ) -> Self:
        """Find again after `NotRunning`: by then another program may have the address."""
        generated = home.token_file(database)
        try:
            url = home.running_address(database)
            token = generated.read_text().strip() if url and generated.exists() else None
        except OSError as error:
            raise StoreError(f"Cannot read {error.filename}: {error.strerror}.") from error
        if url is None:
            raise NotRunning(
                f"No gateway is running on {database}. Start one with `openclaw-store serve`."
            )
        return cls(url, token or _token_from(config_file), user_agent)

    def send(self, text: str, **fields: Any) -> Json:
        """`{"id", "sessionKey", "duplicate"}`, after the commit. With no `sender`, as the owner."""
        if fields.get("sender", "") is None:  # Left out, it would give them the owner's rights.
            raise InvalidRequest("sender: is None. Name who wrote this, or leave it out.")
        return self.post("/api/messages", text=text, **fields)

    def attach(self, path: Path) -> Json:
        """Upload a file, for the `attachments` of `send`."""
        try:
            with path.open("rb") as file:
                content = file.read(MAX_ATTACHMENT_BYTES + 1)
        except OSError as error:
            raise InvalidRequest(f"Cannot read {path}: {error.strerror}.") from error
        if len(content) > MAX_ATTACHMENT_BYTES:
            raise InvalidRequest(f"{path} is over the limit of {MAX_ATTACHMENT_BYTES:,} bytes.")
        mime = mimetypes.guess_type(path)[0] or "application/octet-stream"
        return self._call("POST", _target("/api/attachments", name=path.name), content, mime=mime)

    def outcome(self, message_id: int) -> Json:
        """Wait for `{"status", "reason", "reply"}`, however long that takes."""
        while not (outcome := self.get(f"/api/messages/{message_id}/outcome")):
            pass
        return outcome

    def stop(self, session_key: str) -> bool:
        """False if the session was idle."""
        return bool(self.post("/api/abort", sessionKey=session_key)["stopped"])

    def status(self) -> Json:
        return self.get("/api/status")

    def health(self) -> Json:
        """What `/healthz` says, also when that is `down`."""
        return self._call("GET", "/healthz")

    def events(self, session_key: str | None = None, cursor: str | None = None) -> Iterator[Event]:
        """Until the gateway ends the stream. A ping yields `ping`, so a thread can check in."""
        target = _target("/api/events", sessionKey=session_key, after=cursor)
        return self._follow("GET", target, cursor=cursor)

    def prune(self, progress: Callable[[str, int], None], **fields: Any) -> Json:
        """How many rows went from each table. `progress` is told a table and its count so far."""
        for name, data, _ in self._follow("POST", "/api/prune", _encoded(fields)):
            if name == "progress":
                progress(data["table"], data["rows"])
            elif name == "error":
                raise StoreError(data["error"])
            elif name == "pruned":
                return data
        raise NotRunning("The gateway stopped before it had pruned everything.")

    def erase(self, **fields: Any) -> Json:
        """The receipt, however long the database takes to rewrite."""
        return self._call("POST", "/api/erase", _encoded(fields), timeout=None)

    def get(self, path: str, **query: Any) -> Json:
        return self._call("GET", _target(path, **query))

    def post(self, path: str, **fields: Any) -> Json:
        return self._call("POST", path, _encoded(fields))

    def _follow(
        self, method: str, target: str, body: bytes | None = None, cursor: str | None = None
    ) -> Iterator[Event]:
        with self._open(method, target, body) as lines:
            fields: dict[str, str] = {}
            for line in lines:
                if line.strip():
                    name, _, value = line.decode().partition(":")
                    fields[name] = value.strip()
                    continue
                cursor = fields.get("id", cursor)
                yield Event(
                    fields.get("event", "ping"), json.loads(fields.get("data", "{}")), cursor
                )
                fields = {}

    def _call(self, method: str, target: str, body: bytes | None = None, **options: Any) -> Json:
        with self._open(method, target, body, **options) as response:
            return dict(json.loads(response.read() or "{}"))

    @contextmanager
    def _open(
        self,
        method: str,
        target: str,
        body: bytes | None = None,
        mime: str = "application/json",
        timeout: float | None = TIMEOUT_SECONDS,
    ) -> Iterator["HTTPResponse"]:
        from http.client import HTTPConnection, HTTPException  # Most commands never need it.

        # Unlike urllib, http.client knows nothing of proxies and follows no redirect.
        connection = HTTPConnection(urlsplit(self.url).netloc, timeout=timeout)
        headers = {name: v.encode() for name, v in (self._headers | {"Content-Type": mime}).items()}
        try:
            with closing(connection):
                connection.request(method, target, body, headers)
                with connection.getresponse() as response:
                    if response.status >= 300 and (target, response.status) != ("/healthz", 503):
                        raise _refusal(response)
                    yield response
        except (OSError, HTTPException) as error:
            raise NotRunning(f"The gateway at {self.url} stopped answering: {error}") from error


def configured_token(config: "Config") -> str:
    """The owner's token. If it is empty, the gateway generates one."""
    token = config.gateway.auth.token
    return (token.get_secret_value() if token else os.environ.get(TOKEN_VARIABLE, "")).strip()


def _token_from(config_file: Path | None) -> str:
    from openclaw_store import load_config

    if token := configured_token(load_config(config_file, home.state_folder()).config):
        return token
    raise GatewayError(
        "The gateway's token is in its config. Name that file with --config, "
        f"or set {TOKEN_VARIABLE}."
    )


def _refusal(response: "HTTPResponse") -> GatewayError:
    if response.getheader("Content-Type") != "application/json":
        return GatewayError(
            f"The gateway answered {response.status} {response.reason}. See its log."
        )
    return _ERRORS.get(response.status, GatewayError)(json.load(response)["error"])


def _given(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def _encoded(fields: Json) -> bytes:
    return json.dumps(_given(fields)).encode()


def _target(path: str, **query: Any) -> str:
    return f"{path}?{urlencode(_given(query), errors='replace')}".removesuffix("?")
