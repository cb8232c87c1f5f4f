"""The Telegram `Channel`: polls or takes a webhook, and acknowledges after the commit."""

import asyncio
import json
import logging
import re
from functools import partial
from typing import Any

import aiohttp

from openclaw_service.channels.base import FileLink, HttpChannel, checking, verifying
from openclaw_service.channels.conversions import file_name
from openclaw_service.channels.events import translate_each
from openclaw_service.channels.http import (
    LONG_POLL,
    SLOW_TIMEOUT,
    Failure,
    HttpClient,
    Json,
    RequestFailed,
    Response,
)
from openclaw_service.channels.telegram import TelegramSettings
from openclaw_service.channels.telegram.inbound import (
    DIRECT_TOPIC,
    GENERAL_TOPIC,
    TEXT_LIMIT,
    translate,
    upgrades_in,
)
from openclaw_service.channels.telegram.objects import UPDATE_KINDS, Party
from openclaw_service.channels.webhooks import (
    Rejected,
    WebhookCall,
    require_match,
    serving,
    until_cancelled,
)
from openclaw_store import (
    Attachment,
    CannotTell,
    CheckOutcome,
    ConfigError,
    File,
    Inbox,
    OutboundMessage,
    Refused,
    RetryLater,
    Route,
    SendOutcome,
    Sent,
    Traits,
    Unknown,
    chat_commands,
)
from openclaw_store.clock import SECOND

log = logging.getLogger(__name__)


MAX_PHOTO_BYTES = 10_000_000

_TOKEN = re.compile(r"\d+:[\w-]+", re.ASCII)
_BAD_MARKUP = re.compile(r"parse entities|entit(?:y|ies)[ _]|text is empty|must be non-empty", re.I)
_ALREADY_DONE = re.compile(r"message is not modified|message to delete not found")
_TOPIC_GONE = re.compile(r"thread not found|TOPIC_(?:DELETED|CLOSED)")
_PRIVACY_MODE = (
    "privacy mode hides most of a group's messages from a bot that is no admin there: "
    "send /setprivacy to @BotFather, then add the bot to its groups again"
)
_PLAYABLE = {
    "image/jpeg": "photo",
    "image/png": "photo",
    "image/webp": "photo",
    "video/mp4": "video",
    "audio/mpeg": "audio",
    "audio/mp4": "audio",
}
_VOICE = {"audio/ogg", "audio/mpeg", "audio/mp4"}


class _Upgraded(RequestFailed):
    """The group has become a supergroup, which numbers its messages afresh."""

    def __init__(self, outcome: Failure, new_chat: int) -> None:
        super().__init__(outcome)
        self.new_chat = new_chat


class Telegram(HttpChannel[TelegramSettings]):
    name = "telegram"
    traits = Traits(
        markup="telegram",
        text_limit=TEXT_LIMIT,
        edits=True,
        typing=True,
        max_choices=100,
        choice_label_limit=64,
    )

    def __init__(self, account: str, settings: TelegramSettings) -> None:
        super().__init__(account, settings)
        self._background: set[asyncio.Task[None]] = set()
        token, root = self._required("bot_token", "Ask @BotFather for a token."), settings.api_root
        if not _TOKEN.fullmatch(token):
            raise ConfigError(f"{self._owner}.botToken is not a bot token, such as 123456:ABC-DEF.")
        cure = "Choose a long random string: without it anyone could post messages to the webhook."
        self._webhook_secret = settings.webhook_url and self._required("webhook_secret", cure)
        self._api, self._files = f"{root}/bot{token}/", f"{root}/file/bot{token}/"
        self._http = HttpClient("Telegram", secrets=[token], proxy=settings.proxy)

    async def run(self, inbox: Inbox) -> None:
        with verifying(f"{self._owner}.botToken"):
            bot = await self.identify()
        misses_groups = self._settings.groups and not bot.can_read_all_group_messages
        inbox.warn("privacy mode", _PRIVACY_MODE if misses_groups else None)
        if self._settings.command_menu:
            commands = chat_commands(self._settings.locale or "en")
            menu = [{"command": name, "description": about} for name, about in commands]
            self._call_in_background("setMyCommands", {"commands": menu})
        if self._webhook_secret:
            await self._listen(inbox, bot, self._webhook_secret)
        else:
            await self._poll(inbox, bot)

    async def identify(self) -> Party:
        return Party.model_validate(await self._call("getMe", {}))

    async def peek(self) -> Any:
        """The oldest waiting updates, once there are any. With no offset, none is acknowledged."""
        params = {"timeout": LONG_POLL // SECOND, "allowed_updates": UPDATE_KINDS}
        return await self._call("getUpdates", params)

    async def _poll(self, inbox: Inbox, bot: Party) -> None:
        # The first poll does not wait, so that the channel's health is known at once.
        params: Json = {"timeout": 0, "allowed_updates": UPDATE_KINDS}
        while True:
            async with self._http.long_poll(inbox.clock):
                updates = await self._get_updates(params)
            inbox.connected()
            await self._hand_over(inbox, bot, updates)
            # An offset acknowledges all below it. It is sent once, and never stored, because
            # ids start again at a random number after a quiet week.
            params = {"timeout": LONG_POLL // SECOND}
            if updates:
                params["offset"] = updates[-1]["update_id"] + 1

    async def _get_updates(self, params: Json) -> Any:
        try:
            return await self._call("getUpdates", params)
        except RequestFailed as failure:
            if "use deleteWebhook" not in str(failure):
                raise
        await self._call("deleteWebhook", {})  # left by an earlier set-up; its updates are kept
        return await self._call("getUpdates", params)

    async def _listen(self, inbox: Inbox, bot: Party, secret: str) -> None:
        async def take(call: WebhookCall) -> None:
            given = call.headers.get("X-Telegram-Bot-Api-Secret-Token")
            require_match(given, secret, "secret token")
            if "update_id" not in (update := call.json()):
                raise Rejected(400, "the body is not an update")
            await self._hand_over(inbox, bot, [update])

        async with serving(self._settings.webhook_endpoint, self._owner, take):
            params = {
                "url": self._settings.webhook_url,
                "secret_token": secret,
                "allowed_updates": UPDATE_KINDS,
                "max_connections": 1,  # with more, a chat's messages can overtake each other
            }
            await self._call("setWebhook", params)
            inbox.connected()
            await until_cancelled()

    async def _hand_over(self, inbox: Inbox, bot: Party, updates: list[Json]) -> None:
        upgrades = upgrades_in(updates)
        cursors = {**inbox.cursors, **upgrades} if upgrades else inbox.cursors
        read = partial(translate, bot=bot, account=self.account, cursors=cursors)
        if (messages := translate_each(updates, read, self._owner)) or upgrades:
            await inbox.receive(*messages, cursors=upgrades)
        for update in updates:
            match update:
                case {"callback_query": {"id": press}}:  # its button spins until it is answered
                    self._call_in_background("answerCallbackQuery", {"callback_query_id": press})

    def _call_in_background(self, method: str, params: Json) -> None:
        """For a call that no message should wait for, or fail by."""

        async def call() -> None:
            try:
                await self._call(method, params)
            except RequestFailed as failure:
                log.info("%s: %s failed: %s", self._owner, method, failure)

        self._background.add(task := asyncio.create_task(call()))
        task.add_done_callback(self._background.discard)

    async def send(self, message: OutboundMessage) -> SendOutcome:
        route = message.route
        topic = {} if route.thread == GENERAL_TOPIC else _topic(route)  # naming it is an error
        outcome = await self._send(message, topic)
        is_topic_gone = isinstance(outcome, Refused) and _TOPIC_GONE.search(outcome.reason)
        # In a group, what was meant for one topic must not turn up in another.
        if is_topic_gone and not route.conversation.startswith("-"):
            return await self._send(message, {})
        return outcome

    async def _send(self, message: OutboundMessage, topic: Json) -> SendOutcome:
        params: Json = {"chat_id": message.route.conversation} | topic
        # The model can name a reply target, and a made-up one must not cost the reply.
        if target := _number(message.reply_to):
            params["reply_parameters"] = {"message_id": target, "allow_sending_without_reply": True}
        if message.file:
            return await self._send_file(params, message.file, message.voice)
        return await self._attempt("sendMessage", params | self._text(message))

    async def _send_file(self, params: Json, file: File, voice: bool) -> SendOutcome:
        kind = "voice" if voice and file.mime in _VOICE else _PLAYABLE.get(file.mime)
        if kind and (kind != "photo" or len(file.content) <= MAX_PHOTO_BYTES):
            outcome = await self._attempt(f"send{kind.title()}", params | {kind: file})
            # Odd dimensions, or a person who takes no voice notes: a document still gets there.
            if not isinstance(outcome, Refused) or " 400:" not in outcome.reason:
                return outcome
        return await self._attempt("sendDocument", params | {"document": file})

    @checking
    async def check(self, message: OutboundMessage) -> CheckOutcome:
        """Bots cannot read history. All that can be learnt is whether Telegram answers again."""
        await self._call("getMe", {})
        return CannotTell()

    async def edit(self, platform_id: str, message: OutboundMessage) -> SendOutcome:
        target = _target(message.route, platform_id)
        return await self._attempt("editMessageText", target | self._text(message), platform_id)

    async def delete(self, route: Route, platform_id: str) -> SendOutcome:
        return await self._attempt("deleteMessage", _target(route, platform_id), platform_id)

    async def typing(self, route: Route, answering: str | None) -> None:
        params: Json = {"chat_id": route.conversation, "action": "typing"}
        await self._call("sendChatAction", params | _topic(route))

    async def react(self, route: Route, platform_id: str, emoji: str) -> None:
        reaction = [{"type": "emoji", "emoji": emoji}]
        await self._call("setMessageReaction", _target(route, platform_id) | {"reaction": reaction})

    async def _locate(self, attachment: Attachment) -> FileLink:
        file = await self._call("getFile", {"file_id": attachment.ref})
        return FileLink(self._files + file["file_path"])

    async def close(self) -> None:
        for task in self._background:
            task.cancel()
        await asyncio.gather(*self._background, return_exceptions=True)
        await super().close()

    def _text(self, message: OutboundMessage) -> Json:
        params: Json = {"text": message.text}
        if message.formatted is not None:
            params = {"text": message.formatted, "parse_mode": "HTML"}
        if not self._settings.link_preview:
            params["link_preview_options"] = {"is_disabled": True}
        if message.choices:
            rows = [[{"text": label, "callback_data": id}] for label, id in message.choices]
            params["reply_markup"] = {"inline_keyboard": rows}
        return params

    async def _attempt(self, method: str, params: Json, known_id: str = "") -> SendOutcome:
        try:
            result = await self._call(method, params)
        except RequestFailed as failure:
            if isinstance(failure, _Upgraded) and not known_id:
                return await self._follow(method, params, failure.new_chat)
            if _ALREADY_DONE.search(str(failure)):
                return Sent(known_id)
            if isinstance(failure.outcome, Refused) and "parse_mode" in params:
                return Refused(str(failure), bad_markup=bool(_BAD_MARKUP.search(str(failure))))
            return failure.outcome
        return Sent(known_id or str(result["message_id"]))

    async def _follow(self, method: str, params: Json, new_chat: int) -> SendOutcome:
        """The route still names the old chat, so the message's id names the new one."""
        unthreaded = {key: value for key, value in params.items() if key != "reply_parameters"}
        outcome = await self._attempt(method, unthreaded | {"chat_id": new_chat})
        return Sent(f"{new_chat}/{outcome.platform_id}") if isinstance(outcome, Sent) else outcome

    async def _call(self, method: str, params: Json) -> Any:
        is_upload = any(isinstance(value, File) for value in params.values())
        options: Json = {"data": _form(params)} if is_upload else {"json": params}
        if is_upload or method == "getUpdates":
            options["timeout"] = SLOW_TIMEOUT
        answer = await self._http.request("POST", self._api + method, **options)
        body = answer.json()
        if body.get("ok"):
            return body["result"]
        moved_to = body.get("parameters", {}).get("migrate_to_chat_id")
        if moved_to and moved_to != params.get("chat_id"):
            raise _Upgraded(self._failure(answer, body), moved_to)
        raise RequestFailed(self._failure(answer, body), answer.status)

    def _failure(self, answer: Response, body: Json) -> Failure:
        if answer.status == 200:
            return Unknown("Telegram's answer cannot be read")
        outcome = self._http.outcome_of_status(answer, body.get("description", ""))
        if seconds := body.get("parameters", {}).get("retry_after"):
            return RetryLater(outcome.reason, round(seconds * SECOND))
        if "temporarily unavailable" in outcome.reason:  # getFile's 400 for any passing fault
            return RetryLater(outcome.reason)
        return outcome


def _topic(route: Route) -> Json:
    if route.thread and (person := re.fullmatch(rf"{DIRECT_TOPIC}(\d{{1,16}})", route.thread)):
        return {"direct_messages_topic_id": int(person[1])}
    return {"message_thread_id": _number(route.thread)} if route.thread else {}


def _target(route: Route, platform_id: str) -> Json:
    new_chat, _, number = platform_id.rpartition("/")
    return {"chat_id": new_chat or route.conversation, "message_id": _number(number)}


def _number(text: str | None) -> int | None:
    """A message's or a topic's id, if `text` can be one."""
    return int(text) if text and re.fullmatch(r"\d{1,10}", text) and int(text) < 2**31 else None


def _form(params: Json) -> aiohttp.FormData:
    form = aiohttp.FormData()
    for key, value in params.items():
        if isinstance(value, File):
            form.add_field(key, value.content, filename=file_name(value), content_type=value.mime)
        else:
            form.add_field(key, value if isinstance(value, str) else json.dumps(value))
    return form
