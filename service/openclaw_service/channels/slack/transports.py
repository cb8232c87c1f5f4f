"""The two ways that events arrive. Each acknowledges one only after the reader has taken it."""

import asyncio
import logging
from urllib.parse import parse_qsl

import aiohttp
from pydantic import ValidationError
from slack_sdk.signature import SignatureVerifier

from openclaw_service.channels.base import verifying
from openclaw_service.channels.http import Json, RequestFailed
from openclaw_service.channels.slack.api import SlackApi
from openclaw_service.channels.slack.reader import SlackReader
from openclaw_service.channels.webhooks import (
    Endpoint,
    Rejected,
    WebhookCall,
    serving,
    until_cancelled,
)
from openclaw_store import ConfigError, GatewayError, Inbox

log = logging.getLogger(__name__)

_PING_SECONDS = 20
_MAX_OPEN_ENVELOPES = 100


class _Refresh(Exception):
    """Ends a connection and its tasks. What they had not committed is caught up by the next."""


async def listen_to_socket(api: SlackApi, token: str, reader: SlackReader, inbox: Inbox) -> None:
    """Socket Mode. Not by slack-sdk, which reconnects unseen and so hides both gaps and causes."""
    while True:  # Slack asks for a new connection every few hours
        await reader.note_gap()
        with verifying(f"{reader.owner}.appToken"):
            opened = await api.call("apps.connections.open", token)
        try:
            socket = await api.http.session.ws_connect(opened["url"], heartbeat=_PING_SECONDS)
        except (aiohttp.ClientError, OSError) as error:  # its text holds the URL's ticket
            raise RequestFailed(api.http.outcome_of(error)) from None
        try:
            async with socket, asyncio.TaskGroup() as tasks:
                await _read(socket, reader, inbox, tasks)
        except ExceptionGroup as failures:
            if not isinstance(cause := failures.exceptions[0], _Refresh):
                raise cause from None


async def _read(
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
            log.warning("%s skipped an event that it cannot read", reader.owner)
        await socket.send_json({"envelope_id": envelope["envelope_id"]})
        room.release()

    async for frame in socket:
        match frame.json() if frame.type is aiohttp.WSMsgType.TEXT else {}:
            case {"type": "hello"}:
                inbox.connected()
                tasks.create_task(reader.catch_up())
            case {"type": "disconnect", "reason": "link_disabled"}:
                raise ConfigError(f"Socket Mode was switched off in the app of {reader.owner}.")
            case {"type": "disconnect"}:
                raise _Refresh
            case {"envelope_id": str()} as envelope:
                await room.acquire()
                tasks.create_task(answer(envelope))
    raise GatewayError("Slack's connection was lost")


async def listen_to_webhook(at: Endpoint, secret: str, reader: SlackReader, inbox: Inbox) -> None:
    """The Events API."""

    async def take(call: WebhookCall) -> str | None:
        if not SignatureVerifier(secret).is_valid_request(call.body, call.headers):
            raise Rejected(401, "wrong, missing or stale signature")
        payload = _payload_of(call)
        if payload.get("type") == "url_verification":
            return str(payload.get("challenge", ""))
        try:
            await reader.take(payload)
        except RequestFailed as failure:
            raise Rejected(503, f"the chat is not caught up: {failure}") from None
        return None

    await reader.note_gap()
    async with serving(at, reader.owner, take):
        inbox.connected()
        await reader.catch_up()
        await until_cancelled()


def _payload_of(call: WebhookCall) -> Json:
    """An event is JSON, a slash command a form, and a press JSON in a form's `payload`."""
    if not call.headers.get("Content-Type", "").startswith("application/x-www-form-urlencoded"):
        return call.json()
    form = dict(parse_qsl(call.body.decode(errors="replace")))
    return call._replace(body=form["payload"].encode()).json() if "payload" in form else form
