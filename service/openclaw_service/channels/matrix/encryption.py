"""Encrypted rooms cannot be read. The people there are told once, and the operator is warned."""

from openclaw_service.channels.http import CallFailed
from openclaw_service.channels.matrix.api import MatrixApi
from openclaw_store import Inbox

NOTICE = "I cannot read encrypted messages. Please write to me in a room without encryption."

_TOLD = "encrypted:"


class EncryptedRooms:
    """A room that has had its notice has a cursor, which is emptied when we leave it."""

    def __init__(self, api: MatrixApi, inbox: Inbox) -> None:
        self._api = api
        self._inbox = inbox
        for name, told in inbox.cursors.items():
            if name.startswith(_TOLD) and told:
                self._warn(name.removeprefix(_TOLD))

    async def heard_in(self, room_id: str, event_id: str) -> None:
        self._warn(room_id)
        if self._inbox.cursors.get(_TOLD + room_id):
            return
        # With the event's id in the transaction id, a repeat after a crash posts nothing.
        path = "rooms", room_id, "send", "m.room.message", _TOLD + event_id
        try:
            await self._api.call("PUT", *path, json={"msgtype": "m.notice", "body": NOTICE})
        except CallFailed:
            return  # the room's next message tries again
        await self._inbox.receive(cursors={_TOLD + room_id: event_id})

    async def left(self, room_id: str) -> None:
        self._inbox.warn(room_id, None)
        if self._inbox.cursors.get(_TOLD + room_id):
            await self._inbox.receive(cursors={_TOLD + room_id: ""})

    def _warn(self, room_id: str) -> None:
        self._inbox.warn(room_id, f"cannot read {room_id}: use a room without encryption")
