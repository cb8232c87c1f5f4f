"""One Messages account: sending, with what `imsg`'s optional bridge adds when it runs."""

import asyncio
import os
from collections.abc import AsyncGenerator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO
from uuid import NAMESPACE_OID, uuid5

from openclaw_service.channels.base import AccountChannel, checking, sending
from openclaw_service.channels.conversions import file_name
from openclaw_service.channels.events import translate_each
from openclaw_service.channels.history_check import HISTORY_DEPTH, Sighting, look_for
from openclaw_service.channels.http import Json, RequestFailed
from openclaw_service.channels.imessage import IMessageSettings
from openclaw_service.channels.imessage.inbound import Echoes, Row, translate
from openclaw_service.channels.imessage.reader import IMessageReader
from openclaw_service.channels.imessage.rpc import Rpc
from openclaw_store import (
    Attachment,
    CheckOutcome,
    DownloadRefused,
    Inbox,
    OutboundMessage,
    Refused,
    Route,
    SendOutcome,
    Sent,
    Traits,
    Unknown,
)
from openclaw_store.limits import MAX_ATTACHMENT_BYTES

_RECENT_CHATS = 200
_MESSAGES_FOLDER = Path("/Users/*/Library/Messages/Attachments")
_PIECE_BYTES = 2**20
_TAPBACKS = {"❤": "love", "👍": "like", "👎": "dislike", "😂": "laugh", "‼": "emphasis"}
_NO_REMOTE_FILES = "files cannot be exchanged with a remoteHost. Run the gateway on the Mac."


class IMessage(AccountChannel[IMessageSettings]):
    name = "imessage"
    traits = Traits(typing=True)  # no previews: Apple allows five edits, and shows each one

    def __init__(self, account: str, settings: IMessageSettings) -> None:
        super().__init__(account, settings)
        self._rpc = Rpc(_command(settings), self._owner)
        read = partial(
            translate, account=account, with_files=settings.include_attachments, echoes=Echoes()
        )
        self._reader = IMessageReader(self._rpc, read, self._owner)

    async def run(self, inbox: Inbox) -> None:
        await self._reader.run(inbox)

    @sending
    async def send(self, message: OutboundMessage) -> SendOutcome:
        if message.file and self._settings.remote_host:
            return Refused(_NO_REMOTE_FILES)
        try:
            bridge = await self._bridge_methods()
        except RequestFailed as failure:
            return failure.as_outage()
        params = _target(message.route) | {"transport": self._settings.send_transport}
        if message.file is None:
            return await self._send(message, params | {"text": message.text}, bridge)
        # imsg makes its own copy of the file before it answers.
        with TemporaryDirectory(prefix="openclaw-store-") as folder:
            path = Path(folder, file_name(message.file))
            await asyncio.to_thread(path.write_bytes, message.file.content)
            return await self._send(message, params | {"file": str(path)}, bridge)

    async def _send(self, message: OutboundMessage, plain: Json, bridge: list[str]) -> Sent:
        extras = {"reply_to": message.reply_to} if bridge and message.reply_to else {}
        tracked = "send.tracked" in bridge and message.file is None
        if tracked:
            extras["attempt_id"] = _guid(message)
        if extras:
            try:
                return await self._dispatch("send.tracked" if tracked else "send", plain | extras)
            except RequestFailed as failure:
                if isinstance(failure.outcome, Unknown):
                    raise
            # Turned down: as a repeat, or over a reply target, which must not cost the reply.
            if tracked and (earlier := await self._tracked_copy(message)):
                return earlier
        return await self._dispatch("send", plain)

    async def _dispatch(self, method: str, params: Json) -> Sent:
        return Sent((await self._rpc.call(method, **params)).get("guid"))

    @checking
    async def check(self, message: OutboundMessage) -> CheckOutcome:
        if copy := await self._tracked_copy(message):
            return copy
        rows = await self._history(message.route)
        seen = [Sighting(row.guid, row.sent_at, _is_copy(row, message)) for row in rows]
        return look_for(message, seen, skew=0)  # An earlier twin may have been typed by hand.

    async def _tracked_copy(self, message: OutboundMessage) -> Sent | None:
        status = await self._rpc.call("message.send_status", guid=_guid(message))
        if status.get("status_fields") is None or status["send_state"] == "failed":
            return None
        return Sent(status["guid"])

    async def _history(self, route: Route) -> list[Row]:
        """Newest first. A chat that took the message is among the recent ones."""
        (target,) = _target(route).values()
        for chat in (await self._rpc.call("chats.list", limit=_RECENT_CHATS))["chats"]:
            if target in (chat["id"], chat.get("guid"), chat.get("identifier")):
                history = await self._rpc.call(
                    "messages.history", chat_id=chat["id"], limit=HISTORY_DEPTH, attachments=True
                )
                rows = translate_each(history["messages"], Row.model_validate, self._owner)
                return sorted(rows, key=lambda row: row.sent_at, reverse=True)
        return []

    async def typing(self, route: Route, answering: str | None) -> None:
        if "typing" in await self._bridge_methods():
            await self._rpc.call("typing", **_target(route))

    async def react(self, route: Route, platform_id: str, emoji: str) -> None:
        if "tapback" in await self._bridge_methods():
            classic = _TAPBACKS.get(emoji.removesuffix("\ufe0f"))
            kind = {"reaction": classic} if classic else {"emoji": emoji}
            await self._rpc.call("tapback", **_target(route), message_guid=platform_id, **kind)

    async def download_stream(self, attachment: Attachment) -> AsyncGenerator[bytes, None]:
        if self._settings.remote_host:
            raise DownloadRefused(_NO_REMOTE_FILES)
        with await asyncio.to_thread(self._open_confined, attachment.ref) as file:
            while piece := await asyncio.to_thread(file.read, _PIECE_BYTES):
                yield piece

    def _open_confined(self, ref: str) -> BinaryIO:
        """One that Messages has not fetched yet raises `FileNotFoundError`, and is tried again."""
        path = Path(ref).expanduser().resolve()
        roots = self._settings.attachment_roots or [_MESSAGES_FOLDER]
        patterns = [str(root.expanduser().resolve()) for root in roots]
        if not any(folder.match(pattern) for folder in path.parents for pattern in patterns):
            raise DownloadRefused(f"the file is outside {self._owner}.attachmentRoots")
        if path.stat().st_size > MAX_ATTACHMENT_BYTES:
            raise DownloadRefused(f"it is over the limit of {MAX_ATTACHMENT_BYTES // 10**6} MB")
        return path.open("rb")

    async def close(self) -> None:
        await self._rpc.close()

    async def _bridge_methods(self) -> list[str]:
        """Empty without the bridge. Asked each time, because it ends whenever Messages does."""
        status = await self._rpc.call("status")
        usable = status["bridge"]["ready"] and self._settings.send_transport != "applescript"
        return status["methods"] if usable else []


def _command(settings: IMessageSettings) -> list[str]:
    database = settings.db_path
    if database and not settings.remote_host:
        database = database.expanduser()
    program = os.path.expanduser(settings.cli_path)  # noqa: PTH111 (a Path would drop a "./")
    return [program, "rpc", *(["--db", str(database)] if database else [])]


def _target(route: Route) -> Json:
    """A group goes by its number, a direct chat by its GUID, and a new one by an address."""
    chat = route.conversation
    if chat.isdecimal():
        return {"chat_id": int(chat)}
    return {"chat_guid" if ";" in chat else "to": chat}


def _guid(message: OutboundMessage) -> str:
    return str(uuid5(NAMESPACE_OID, message.key)).upper()


def _is_copy(row: Row, message: OutboundMessage) -> bool:
    if message.file:
        names = [file.transfer_name for file in row.attachments]
        return row.is_from_me and file_name(message.file) in names
    return row.is_from_me and row.text.strip() == message.text.strip()
