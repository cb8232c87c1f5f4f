"""Follows a Matrix account's `/sync` stream. The token is committed with what it covers."""

import json
import logging
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from openclaw_service.channels.base import config_path
from openclaw_service.channels.events import translate_each
from openclaw_service.channels.http import LONG_POLL, SLOW_TIMEOUT, RequestFailed
from openclaw_service.channels.matrix import MatrixSettings
from openclaw_service.channels.matrix.api import MatrixApi
from openclaw_service.channels.matrix.events import (
    MatrixEvent,
    MatrixRoom,
    Sync,
    Timeline,
    since_invitation,
)
from openclaw_service.channels.matrix.inbound import MatrixMessage, read_post, translate
from openclaw_store import InboundMessage, Inbox

log = logging.getLogger(__name__)

PAGE = 100
_NO_ENCRYPTION = (
    "I cannot read encrypted messages. Please write to me in a room without encryption."
)
_TOLD = "encrypted:"
"""An encrypted room that has had its notice has a cursor, which is emptied when we leave it."""

_MAX_SYNC_BYTES = 50_000_000  # a first sync holds a page of every room
_NOTHING = {"not_types": ["*"]}
_ROOM_FILTER = {"state": _NOTHING, "ephemeral": _NOTHING, "account_data": _NOTHING}
_FILTER = json.dumps(
    {
        "presence": _NOTHING,
        "account_data": _NOTHING,
        "room": _ROOM_FILTER | {"timeline": {"limit": PAGE}},
    }
)


class MatrixReader:
    def __init__(
        self, api: MatrixApi, inbox: Inbox, me: str, account: str, settings: MatrixSettings
    ) -> None:
        self._api = api
        self._inbox = inbox
        self._me = me
        self._account = account
        self._settings = settings
        self._owner = config_path("matrix", account)
        self._rooms: dict[str, MatrixRoom] = {}

    async def follow(self) -> None:
        for name, told in self._inbox.cursors.items():
            if name.startswith(_TOLD) and told:
                self._warn_of_encryption(name.removeprefix(_TOLD))
        cursor = f"since:{self._me}"
        since, wait = self._inbox.cursors.get(cursor), 0
        while True:
            sync = await self._sync(since, wait)
            # On the very first run, what the rooms already hold is history, not questions.
            messages = await self._messages(sync, since) if since else []
            for room_id in sync.invited:
                await self._answer_invitation(room_id)
            if messages or not since:
                await self._inbox.receive(*messages, cursors={cursor: sync.next_batch})
            self._inbox.connected()
            since, wait = sync.next_batch, LONG_POLL

    async def _sync(self, since: str | None, wait: int) -> Sync:
        params = {"filter": _FILTER, "timeout": str(wait)} | ({"since": since} if since else {})
        async with self._api.http.long_poll(self._inbox.clock):
            answer = await self._api.call(
                "GET", "sync", params=params, timeout=SLOW_TIMEOUT, limit=_MAX_SYNC_BYTES
            )
        return Sync.model_validate(answer)

    async def _messages(self, sync: Sync, since: str) -> list[InboundMessage]:
        for room_id in sync.left:
            self._rooms.pop(room_id, None)
            self._inbox.warn(room_id, None)
            if self._inbox.cursors.get(_TOLD + room_id):
                await self._inbox.receive(cursors={_TOLD + room_id: ""})
        messages = []
        for room_id, timeline in sync.joined.items():
            events = self._events(timeline.events)
            if timeline.limited:
                self._rooms.pop(room_id, None)
            elif room := self._rooms.get(room_id):
                for event in events:
                    room.apply(event)
            if (meant_for_us := since_invitation(events, self._me)) is not None:
                events = meant_for_us
            elif timeline.limited:
                await self._fill_gap(room_id, since, timeline)
            messages += await self._translate(room_id, events)
        return messages

    async def _fill_gap(self, room_id: str, since: str, timeline: Timeline) -> None:
        """Commit what a sync left out, page by page. After a crash, dedupe absorbs the repeats."""
        start: str | None = since
        while start and timeline.prev_batch:
            params = {"from": start, "to": timeline.prev_batch, "dir": "f", "limit": PAGE}
            page = await self._read(room_id, "messages", params=params) or {}
            if messages := await self._translate(room_id, self._events(page.get("chunk", []))):
                await self._inbox.receive(*messages)
            start = page.get("end") if page.get("end") != start else None

    async def _translate(self, room_id: str, events: list[MatrixEvent]) -> list[InboundMessage]:
        events = [event for event in events if event.sender != self._me]
        if unreadable := [event for event in events if event.type == "m.room.encrypted"]:
            await self._tell_of_encryption(room_id, unreadable[0].event_id)
        posts = translate_each(events, read_post, self._owner)
        if not posts:
            return []
        room = await self._room(room_id)
        related = {post.event.event_id: post for post in posts}
        for event_id in {each for post in posts for each in post.references} - related.keys():
            # Context is worth one try: a message must not wait on some other server's history.
            with suppress(RequestFailed, ValidationError):
                event = await self._api.call("GET", "rooms", room_id, "event", event_id)
                if post := read_post(MatrixEvent.model_validate(event)):
                    related[event_id] = post

        def read(post: MatrixMessage) -> InboundMessage | None:
            return translate(post, related, room, self._me, self._account)

        return translate_each(posts, read, self._owner)

    async def _tell_of_encryption(self, room_id: str, event_id: str) -> None:
        self._warn_of_encryption(room_id)
        if not self._inbox.cursors.get(_TOLD + room_id):
            with suppress(RequestFailed):  # the room's next message tries again
                # With the event's id in the transaction id, a repeat after a crash posts nothing.
                notice = {"msgtype": "m.notice", "body": _NO_ENCRYPTION}
                await self._api.put(room_id, notice, key=_TOLD + event_id)
                await self._inbox.receive(cursors={_TOLD + room_id: event_id})

    def _warn_of_encryption(self, room_id: str) -> None:
        self._inbox.warn(room_id, f"cannot read {room_id}: use a room without encryption")

    async def _room(self, room_id: str) -> MatrixRoom:
        if room_id not in self._rooms:
            if (state := await self._read(room_id, "state")) is None:
                return MatrixRoom(room_id, invite_only=False)  # not known to be private
            room = self._rooms[room_id] = MatrixRoom(room_id)
            for event in self._events(state):
                room.apply(event)
        return self._rooms[room_id]

    async def _read(self, room_id: str, what: str, **options: Any) -> Any:
        """None if the room is closed to us, which must not hold up the others."""
        try:
            return await self._api.call("GET", "rooms", room_id, what, **options)
        except RequestFailed as failure:
            if failure.status not in (403, 404):
                raise
            log.warning("%s cannot read %s: %s", self._owner, room_id, failure)
            return None

    def _events(self, raw: list[object]) -> list[MatrixEvent]:
        return translate_each(raw, MatrixEvent.model_validate, self._owner)

    async def _answer_invitation(self, room_id: str) -> None:
        try:
            if await self._may_join(room_id):
                await self._api.call("POST", "join", room_id, json={})
            else:
                log.info("%s.autoJoin does not accept the invitation to %s", self._owner, room_id)
        except RequestFailed as failure:
            if failure.status == 429:
                raise  # a rate limit passes, and the sync is then made again
            log.warning("%s could not join %s; invite it again: %s", self._owner, room_id, failure)

    async def _may_join(self, room_id: str) -> bool:
        if self._settings.auto_join != "allowlist":
            return self._settings.auto_join == "always"
        allowed = self._settings.auto_join_allowlist
        if "*" in allowed or room_id in allowed:
            return True
        # The directory is asked, because an invitation can claim any alias.
        for alias in (entry for entry in allowed if entry.startswith("#")):
            with suppress(RequestFailed):
                if (await self._api.call("GET", "directory", "room", alias))["room_id"] == room_id:
                    return True
        return False
