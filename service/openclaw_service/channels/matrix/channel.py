"""The Matrix `Channel`. Each send carries its key as the transaction id."""

from openclaw_service.channels.base import FileLink, HttpChannel, checking, sending, verifying
from openclaw_service.channels.conversions import file_name
from openclaw_service.channels.http import Json
from openclaw_service.channels.matrix import MatrixSettings
from openclaw_service.channels.matrix.api import MatrixApi
from openclaw_service.channels.matrix.reader import MatrixReader
from openclaw_store import (
    Attachment,
    CannotTell,
    CheckOutcome,
    ConfigError,
    File,
    Inbox,
    OutboundMessage,
    Route,
    SafeToResend,
    SendOutcome,
    Sent,
    Traits,
)
from openclaw_store.clock import HOUR, SECOND, Clock

TRANSACTION_LIFE = 23 * HOUR
"""Synapse forgets a transaction id after 24 hours."""

_FILE_TYPES = {"image": "m.image", "video": "m.video", "audio": "m.audio"}


class Matrix(HttpChannel[MatrixSettings]):
    name = "matrix"
    traits = Traits(markup="matrix", edits=True, typing=True, case_sensitive_ids=True)

    def __init__(self, account: str, settings: MatrixSettings) -> None:
        super().__init__(account, settings)
        homeserver = self._required("homeserver", "Set the server's address.")
        token = self._required("access_token", "Log the bot in to get one.")
        self._api = MatrixApi(homeserver, token)
        self._http = self._api.http
        self._clock = Clock()
        self._me: str | None = None

    async def run(self, inbox: Inbox) -> None:
        self._clock = inbox.clock
        with verifying(f"{self._owner}.accessToken and homeserver"):
            self._me = me = await self._whoami()
        if self._settings.user_id not in (None, me):
            raise ConfigError(f"{self._owner}.accessToken is that of {me}. Correct it, or userId.")
        await MatrixReader(self._api, inbox, me, self.account, self._settings).follow()

    async def _whoami(self) -> str:
        return str((await self._api.call("GET", "account", "whoami"))["user_id"])

    @sending
    async def send(self, message: OutboundMessage) -> SendOutcome:
        content = await self._file(message.file, message.voice) if message.file else _text(message)
        if relation := _relation(message):
            content["m.relates_to"] = relation
        return Sent(await self._api.put(message.route.conversation, content, key=message.key))

    async def _file(self, file: File, voice: bool) -> Json:
        msgtype = _FILE_TYPES.get(file.mime.partition("/")[0], "m.file")
        content: Json = {
            "msgtype": msgtype,
            "body": file_name(file),
            "url": await self._api.upload(file),
            "info": {"mimetype": file.mime, "size": len(file.content)},
            "m.mentions": {},
        }
        if voice and msgtype == "m.audio":
            content["org.matrix.msc3245.voice"] = {}
        return content

    @checking
    async def check(self, message: OutboundMessage) -> CheckOutcome:
        """The key is the transaction id, so the server takes a repeat for the same send."""
        await self._whoami()
        is_remembered = self._clock.now() - message.created_at < TRANSACTION_LIFE
        return SafeToResend() if is_remembered else CannotTell()

    @sending
    async def edit(self, platform_id: str, message: OutboundMessage) -> SendOutcome:
        content = _text(message) | {
            "m.new_content": _text(message),
            "m.relates_to": {"rel_type": "m.replace", "event_id": platform_id},
        }
        await self._api.put(message.route.conversation, content)
        return Sent(platform_id)

    @sending
    async def delete(self, route: Route, platform_id: str) -> SendOutcome:
        await self._api.put(route.conversation, {}, ("redact", platform_id))
        return Sent(platform_id)

    async def typing(self, route: Route, answering: str | None) -> None:
        if self._me:
            body = {"typing": True, "timeout": 8 * SECOND}
            await self._api.call("PUT", "rooms", route.conversation, "typing", self._me, json=body)

    async def react(self, route: Route, platform_id: str, emoji: str) -> None:
        relation = {"rel_type": "m.annotation", "event_id": platform_id, "key": emoji}
        await self._api.put(route.conversation, {"m.relates_to": relation}, ("send", "m.reaction"))

    async def _locate(self, attachment: Attachment) -> FileLink:
        return self._api.locate(attachment.ref)


def _text(message: OutboundMessage) -> Json:
    # With an empty `m.mentions`, a name or `@room` in the model's text pings nobody.
    content: Json = {"msgtype": "m.text", "body": message.text, "m.mentions": {}}
    if message.formatted is not None:
        content |= {"format": "org.matrix.custom.html", "formatted_body": message.formatted}
    return content


def _relation(message: OutboundMessage) -> Json:
    thread, relation = message.route.thread, Json()
    if target := message.reply_to or thread:
        relation["m.in_reply_to"] = {"event_id": target}
    if thread:
        relation |= {"rel_type": "m.thread", "event_id": thread}
        relation["is_falling_back"] = message.reply_to is None
    return relation
