"""One Discord bot. Sends bypass discord.py, whose own retries would hide their outcome."""

import asyncio
import json
import logging
from contextlib import suppress
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

import aiohttp
import discord

from openclaw_service.channels.base import FileLink, HttpChannel, checking, sending, verifying
from openclaw_service.channels.conversions import file_name, millis
from openclaw_service.channels.discord import DiscordSettings
from openclaw_service.channels.discord.connection import DiscordConnection
from openclaw_service.channels.discord.inbound import TEXT_LIMIT
from openclaw_service.channels.discord.reader import DiscordReader
from openclaw_service.channels.history_check import HISTORY_DEPTH, Sighting, look_for
from openclaw_service.channels.http import (
    SLOW_TIMEOUT,
    HttpClient,
    IgnoreRefusal,
    Json,
    RequestFailed,
)
from openclaw_store import (
    Attachment,
    CannotTell,
    CheckOutcome,
    ConfigError,
    DownloadRefused,
    File,
    GatewayError,
    Inbox,
    OutboundMessage,
    Refused,
    RetryLater,
    Route,
    SafeToResend,
    SendOutcome,
    Sent,
    Traits,
    chat_commands,
)
from openclaw_store.clock import MINUTE, SECOND, Clock

log = logging.getLogger(__name__)

_NONCE_HOLDS = 2 * MINUTE  # Discord promises "the past few minutes"
_SPARE_LOGINS = 10
_UNKNOWN_MESSAGE, _REPLY_NEEDS_HISTORY = "(code 10008)", "(code 160002)"
_DISALLOWED_INTENTS = 4014
_ACTION_ROW, _BUTTON, _GREY, _BUTTONS_IN_A_ROW = 1, 2, 2, 5
_ANSWER_WITH_MESSAGE, _ANSWER_SILENTLY, _ONLY_THEY_SEE_IT = 4, 6, 64
_ARGUMENTS = {"type": 3, "name": "text", "description": "What follows the command"}
_BRIEF_TIMEOUT = aiohttp.ClientTimeout(total=3)


class Discord(HttpChannel[DiscordSettings]):
    name = "discord"
    traits = Traits(
        markup="discord",
        text_limit=TEXT_LIMIT,
        edits=True,
        typing=True,
        max_choices=25,
        choice_label_limit=80,
    )

    def __init__(self, account: str, settings: DiscordSettings) -> None:
        super().__init__(account, settings)
        cure = "Copy it from the Bot page of Discord's developer portal."
        self._token = self._required("token", cure).removeprefix("Bot ")
        self._headers = {
            "Authorization": f"Bot {self._token}",
            "User-Agent": f"DiscordBot (openclaw-store, {version('openclaw-store')})",
        }
        self._root = settings.api_root
        self._http = HttpClient("Discord", secrets=[self._token], proxy=settings.proxy)
        self._clock = Clock()
        self._lacks_menu = settings.command_menu

    async def run(self, inbox: Inbox) -> None:
        self._clock = inbox.clock
        connection = DiscordConnection(self._root, await self._gateway_url(), self._http.proxy)
        if self._lacks_menu:
            await self._set_menu()
        async with connection:
            listening = asyncio.create_task(connection.listen(self._token))
            try:
                await DiscordReader(connection, inbox, self.account, self._acknowledge).run()
            except discord.ConnectionClosed as closed:
                if closed.code == _DISALLOWED_INTENTS:
                    raise ConfigError(
                        f"Discord does not let {self._owner} read messages. Switch on Message "
                        "Content Intent on the Bot page of its developer portal."
                    ) from None
                raise
            finally:
                listening.cancel()

    async def _gateway_url(self) -> str:
        with verifying(f"{self._owner}.token"):
            gateway = await self._call("GET", "/gateway/bot")
        logins = gateway["session_start_limit"]
        if logins["remaining"] <= _SPARE_LOGINS:
            raise GatewayError(
                "the bot has all but used up its logins for the day, and Discord would reset its "
                f"token for more. They are renewed in {logins['reset_after'] // MINUTE + 1} min."
            )
        return self._settings.gateway_url or str(gateway["url"])

    async def _set_menu(self) -> None:
        menu = [
            {"name": name, "description": about[:100], "options": [_ARGUMENTS]}
            for name, about in chat_commands(self._settings.locale or "en")
        ]
        try:
            app = await self._call("GET", "/oauth2/applications/@me", timeout=_BRIEF_TIMEOUT)
            path = f"/applications/{app['id']}/commands"
            await self._call("PUT", path, json=menu, timeout=_BRIEF_TIMEOUT)
            self._lacks_menu = False
        except RequestFailed as failure:
            log.info("%s could not set its command menu: %s", self._owner, failure)

    async def _acknowledge(self, interaction: discord.Interaction, command: str) -> None:
        """A command must be answered with a message, so its author is shown it again."""
        answer: Json = {"type": _ANSWER_SILENTLY}
        if command:
            shown = {"content": command[:TEXT_LIMIT], "flags": _ONLY_THEY_SEE_IT}
            answer = {"type": _ANSWER_WITH_MESSAGE, "data": shown}
        path = f"/interactions/{interaction.id}/{interaction.token}/callback"
        with suppress(RequestFailed):  # it is committed, and will be answered in any case
            await self._call("POST", path, json=answer, timeout=_BRIEF_TIMEOUT)

    @sending
    async def send(self, message: OutboundMessage) -> SendOutcome:
        body = _content(message)
        if message.key:
            body |= {"nonce": message.key, "enforce_nonce": True}
        # The model can name a reply target, and a made-up one must not cost the reply.
        if _is_id(message.reply_to):
            reference = {"message_id": message.reply_to, "fail_if_not_exists": False}
            with IgnoreRefusal(_REPLY_NEEDS_HISTORY):
                return await self._post(message, body | {"message_reference": reference})
        return await self._post(message, body)

    async def _post(self, message: OutboundMessage, body: Json) -> Sent:
        options: Json = {"json": body}
        if message.file:
            options = {"data": _form(body, message.file), "timeout": SLOW_TIMEOUT}
        return Sent((await self._call("POST", f"{_chat(message.route)}/messages", **options))["id"])

    @checking
    async def check(self, message: OutboundMessage) -> CheckOutcome:
        bot = await self._call("GET", "/users/@me")
        if self._clock.now() - message.created_at < _NONCE_HOLDS:
            return SafeToResend()
        path = f"{_chat(message.route)}/messages"
        history = await self._call("GET", path, params={"limit": HISTORY_DEPTH})
        if not history:  # which is also the answer to a bot that may not read it
            return CannotTell()
        return look_for(message, [_sighting(each, message, bot["id"]) for each in history])

    @sending
    async def edit(self, platform_id: str, message: OutboundMessage) -> SendOutcome:
        path = f"{_chat(message.route)}/messages/{platform_id}"
        await self._call("PATCH", path, json=_content(message))
        return Sent(platform_id)

    @sending
    async def delete(self, route: Route, platform_id: str) -> SendOutcome:
        with IgnoreRefusal(_UNKNOWN_MESSAGE):
            await self._call("DELETE", f"{_chat(route)}/messages/{platform_id}")
        return Sent(platform_id)

    async def typing(self, route: Route, answering: str | None) -> None:
        await self._call("POST", f"{_chat(route)}/typing")

    async def react(self, route: Route, platform_id: str, emoji: str) -> None:
        name = quote(emoji.strip("<>").removeprefix("a:").lstrip(":"), safe="")  # or <:name:id>
        await self._call("PUT", f"{_chat(route)}/messages/{platform_id}/reactions/{name}/@me")

    async def _locate(self, attachment: Attachment) -> FileLink:
        chat_id, message_id, file_id = attachment.ref.split("/")
        message = await self._call("GET", f"/channels/{chat_id}/messages/{message_id}")
        for holder in (message, *(s["message"] for s in message.get("message_snapshots", []))):
            for file in holder["attachments"]:
                if file["id"] == file_id:
                    return FileLink(file["url"])
        raise DownloadRefused("the file was removed from its message")

    async def _call(self, verb: str, path: str, **options: Any) -> Any:
        answer = await self._http.request(verb, self._root + path, headers=self._headers, **options)
        if 200 <= answer.status < 300:
            return None if answer.status == 204 else answer.parsed()
        error = answer.json()
        code = f" (code {error['code']})" if error.get("code") else ""
        outcome = self._http.outcome_of_status(answer, error.get("message", "") + code)
        if seconds := error.get("retry_after"):
            outcome = RetryLater(outcome.reason, round(seconds * SECOND), bool(error.get("global")))
        raise RequestFailed(outcome, answer.status)


def _is_id(text: str | None) -> bool:
    return bool(text and text.isascii() and text.isdecimal() and int(text[:20]) < 2**63)


def _chat(route: Route) -> str:
    """A thread is a channel with an id of its own."""
    chat_id = route.thread or route.conversation
    if not _is_id(chat_id):
        raise RequestFailed(Refused(f"{chat_id!r} is not the id of a Discord channel"))
    return f"/channels/{chat_id}"


def _content(message: OutboundMessage) -> Json:
    """Whatever the model wrote, it pings nobody."""
    content: Json = {
        "content": message.formatted or message.text,
        "allowed_mentions": {"parse": []},
    }
    buttons = [
        {"type": _BUTTON, "style": _GREY, "label": label, "custom_id": id}
        for label, id in message.choices
    ]
    if buttons:
        content["components"] = [
            {"type": _ACTION_ROW, "components": buttons[start : start + _BUTTONS_IN_A_ROW]}
            for start in range(0, len(buttons), _BUTTONS_IN_A_ROW)
        ]
    return content


def _form(body: Json, file: File) -> aiohttp.FormData:
    name = file_name(file)
    form = aiohttp.FormData(quote_fields=False)  # Discord wants the brackets as they are
    payload = json.dumps(body | {"attachments": [{"id": 0, "filename": name}]})
    form.add_field("payload_json", payload, content_type="application/json")
    form.add_field("files[0]", file.content, filename=name, content_type=file.mime)
    return form


def _sighting(posted: Json, message: OutboundMessage, bot_id: str) -> Sighting:
    # Discord trims the text and rewrites a file's name.
    sizes = [len(message.file.content)] if message.file else []
    matches = (
        posted["author"]["id"] == bot_id
        and posted["content"] == _content(message)["content"].strip()
        and [file["size"] for file in posted["attachments"]] == sizes
    )
    return Sighting(posted["id"], millis(discord.utils.snowflake_time(int(posted["id"]))), matches)
