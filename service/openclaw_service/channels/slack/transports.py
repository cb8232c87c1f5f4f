"""The two ways that events arrive. Each acknowledges one only after the reader has taken it."""

import asyncio
import logging
from urllib.parse import parse_qsl

import aiohttp
from pydantic import ValidationError
from slack_sdk.signature import SignatureVerifier

from openclaw_service.channels.accounts import verifying
from openclaw_service.channels.http import CallFailed, Http, Json
from openclaw_service.channels.slack.api import SlackApi
from openclaw_service.channels.slack.reader import SlackReader
from openclaw_service.channels.webhook_calls import Rejected, WebhookCall
from openclaw_service.channels.webhooks import WebhookEndpoint, Webhooks, until_cancelled
from openclaw_store import ConfigError, GatewayError, Inbox

log = logging.getLogger(__name__)

_PING_SECONDS = 20
_MAX_OPEN_ENVELOPES = 100


class SocketMode:
    """Not slack-sdk's client, which reconnects unseen: that would hide both gaps and causes."""

    def __init__(self, api: SlackApi, http: Http, app_token: str, owner: str) -> None:
        self._api = api
        self._http = http
        self._app_token = app_token
        self._owner = owner

    async def listen(self, reader: SlackReader, inbox: Inbox) -> None:
        while True:  # Slack asks for a new connection every few hours
            await reader.note_gap()
            async with await self._connect() as socket:
                try:
                    async with asyncio.TaskGroup() as tasks:
                        await self._read(socket, reader, inbox, tasks)
                except ExceptionGroup as failures:
                    if not isinstance(cause := failures.exceptions[0], _Refresh):
                        raise cause from None

    async def _connect(self) -> aiohttp.ClientWebSocketResponse:
        with verifying(f"{self._owner}.appToken"):
            opened = await self._api.call("apps.connections.open", self._app_token)
        try:
            return await self._http.session.ws_connect(opened["url"], heartbeat=_PING_SECONDS)
        except (aiohttp.ClientError, OSError) as error:  # its text holds the URL's ticket
            raise CallFailed(self._http.outcome_of(error)) from None

    async def _read(
        self,
        socket: aiohttp.ClientWebSocketResponse,
        reader: SlackReader,
        inbox: Inbox,
        tasks: asyncio.TaskGroup,
    ) -> None:
        room = asyncio.Semaphore(_MAX_OPEN_ENVELOPES)

        async def answer(envelope: Json) -> None:
            try:
                await reader.take(envelope.get("payload", {}))
            except ValidationError:
                log.warning("%s skipped an event that it cannot read", self._owner)
            await socket.send_json({"envelope_id": envelope["envelope_id"]})
            room.release()

        async for frame in socket:
            match frame.json() if frame.type is aiohttp.WSMsgType.TEXT else {}:
                case {"type": "hello"}:
                    inbox.connected()
                    tasks.create_task(reader.catch_up())
                case {"type": "disconnect", "reason": "link_disabled"}:
                    raise ConfigError(f"Socket Mode was switched off in the app of {self._owner}.")
                case {"type": "disconnect"}:
                    raise _Refresh
                case {"envelope_id": str()} as envelope:
                    await room.acquire()
                    tasks.create_task(answer(envelope))
        raise GatewayError("Slack's connection was lost")


class _Refresh(Exception):
    """Ends a connection and its tasks. What they had not committed is caught up by the next."""


class EventsApi:
    def __init__(
        self, webhooks: Webhooks, endpoint: WebhookEndpoint, secret: str, owner: str
    ) -> None:
        self._webhooks = webhooks
        self._endpoint = endpoint
        self._verifier = SignatureVerifier(secret)
        self._owner = owner

    async def listen(self, reader: SlackReader, inbox: Inbox) -> None:
        async def take(call: WebhookCall) -> str | None:
            if not self._verifier.is_valid_request(call.body, call.headers):
                raise Rejected(401, "wrong, missing or stale signature")
            payload = _payload_of(call)
            if payload.get("type") == "url_verification":
                return str(payload.get("challenge", ""))
            try:
                await reader.take(payload)
            except CallFailed as failure:
                raise Rejected(503, f"the chat is not caught up: {failure}") from None
            return None

        await reader.note_gap()
        async with self._webhooks.mount(self._endpoint, self._owner, take):
            inbox.connected()
            await reader.catch_up()
            await until_cancelled()


def _payload_of(call: WebhookCall) -> Json:
    """An event is JSON, a slash command a form, and a press JSON in a form's `payload`."""
    if not call.headers.get("Content-Type", "").startswith("application/x-www-form-urlencoded"):
        return call.json()
    form = dict(parse_qsl(call.body.decode(errors="replace")))
    return call._replace(body=form["payload"].encode()).json() if "payload" in form else form
