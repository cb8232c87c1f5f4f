"""One Slack app: its identity, and all that it sends."""

import html
import re
from functools import partial

from openclaw_service.channels.base import FileLink, HttpChannel, checking, sending, verifying
from openclaw_service.channels.conversions import emoji_name, file_name
from openclaw_service.channels.history_check import Sighting, look_for
from openclaw_service.channels.http import (
    SLOW_TIMEOUT,
    HttpClient,
    IgnoreRefusal,
    Json,
    RequestFailed,
    as_signed,
    before_sending,
    is_own_address,
)
from openclaw_service.channels.slack import SlackSettings
from openclaw_service.channels.slack.api import SlackApi
from openclaw_service.channels.slack.inbound import (
    TEXT_LIMIT,
    TS_PATTERN,
    BotIdentity,
    SlackMessage,
    time_of,
)
from openclaw_service.channels.slack.reader import SlackReader
from openclaw_service.channels.slack.transports import listen_to_socket, listen_to_webhook
from openclaw_store import (
    Attachment,
    CannotTell,
    CheckOutcome,
    DownloadRefused,
    File,
    Inbox,
    OutboundMessage,
    Refused,
    Route,
    SafeToResend,
    SendOutcome,
    Sent,
    Traits,
)
from openclaw_store.clock import MINUTE, SECOND

_TS = re.compile(TS_PATTERN)
_FILE_HOSTS = ("files.slack.com", "files.slack-gov.com")
_NO_SUCH_THREAD = ("invalid_thread_ts", "thread_not_found", "cannot_reply_to_message")
_MAX_EDIT_BYTES = 4000
_SEARCHED_BEFORE = 5 * MINUTE
_EMOJI = {"👍": "+1", "👎": "-1", "✅": "white_check_mark", "❤": "heart", "👌": "ok_hand"}


class Slack(HttpChannel[SlackSettings]):
    name = "slack"
    traits = Traits(
        markup="slack",
        text_limit=TEXT_LIMIT,
        edits=True,
        typing=True,
        max_choices=25,
        choice_label_limit=75,
    )

    def __init__(self, account: str, settings: SlackSettings) -> None:
        super().__init__(account, settings)
        cure = "Copy the xoxb- token from the app's OAuth & Permissions page."
        self._token = self._required("bot_token", cure)
        self._http = HttpClient("Slack", secrets=[self._token])
        self._api = SlackApi(self._http, settings.api_root, self._token)
        if settings.mode == "socket":
            cure = "Make an xapp- token with connections:write on the app's Basic Information page."
            self._listen = partial(listen_to_socket, self._api, self._required("app_token", cure))
        else:
            cure = "Copy it from the app's Basic Information page."
            secret = self._required("signing_secret", cure)
            self._listen = partial(listen_to_webhook, settings.webhook_endpoint, secret)

    async def run(self, inbox: Inbox) -> None:
        with verifying(f"{self._owner}.botToken"):
            bot = await self._identity()
        reader = SlackReader(self._api, inbox, bot, self.account, self._settings.group_dms)
        await self._listen(reader, inbox)

    async def _identity(self) -> BotIdentity:
        return BotIdentity.model_validate(await self._api.call("auth.test"))

    @sending
    async def send(self, message: OutboundMessage) -> SendOutcome:
        # A reply target that is gone or made up must not cost the reply. But in a group, what was
        # meant for a thread must not turn up before everyone.
        if message.route.thread and not message.route.conversation.startswith("D"):
            return await self._post(message, message.route.thread)
        with IgnoreRefusal(*_NO_SUCH_THREAD):
            return await self._post(message, _thread(message))
        return await self._post(message, None)

    async def _post(self, message: OutboundMessage, thread: str | None) -> Sent:
        chat = message.route.conversation
        if message.file:
            files = [{"id": await self._upload(message.file)}]
            await self._api.call(
                "files.completeUploadExternal", files=files, channel_id=chat, thread_ts=thread
            )
            return Sent(files[0]["id"])
        posted = await self._api.call(
            "chat.postMessage",
            channel=chat,
            thread_ts=thread,
            text=_text(message),
            mrkdwn=message.formatted is not None,
            attachments=_buttons(message),
            metadata=_tag(message),
            unfurl_links=False,  # Slack would fetch whatever address the model wrote
            unfurl_media=False,
        )
        return Sent(posted["ts"])

    async def _upload(self, file: File) -> str:
        """Nobody sees a file until it is shared, so these steps are always safe to repeat."""
        with before_sending():
            slot = await self._api.call(
                "files.getUploadURLExternal", filename=file_name(file), length=len(file.content)
            )
            answer = await self._http.request(
                "POST", as_signed(slot["upload_url"]), data=file.content, timeout=SLOW_TIMEOUT
            )
            if answer.status != 200:
                raise RequestFailed(self._http.outcome_of_status(answer, "the upload failed"))
        return str(slot["file_id"])

    @checking
    async def check(self, message: OutboundMessage) -> CheckOutcome:
        posts, is_whole = await self._posted_since(message)
        if message.file:  # a file carries no metadata
            bot = await self._identity()
            seen = [_sighting(SlackMessage.model_validate(p), message.file, bot) for p in posts]
            verdict = look_for(message, sorted(seen, key=lambda each: -each.at))
            return verdict if is_whole or isinstance(verdict, Sent) else CannotTell()
        for post in posts:
            if post.get("metadata", {}).get("event_payload") == _tag(message)["event_payload"]:
                return Sent(post["ts"])
        return SafeToResend() if is_whole else CannotTell()

    async def _posted_since(self, message: OutboundMessage) -> tuple[list[Json], bool]:
        """The messages where this one would be, and whether those are all."""
        query = {
            "channel": message.route.conversation,
            "oldest": f"{max(0, message.created_at - _SEARCHED_BEFORE) / SECOND:.6f}",
            "include_all_metadata": True,
            "limit": 999,
        }
        page = None
        if thread := _thread(message):
            with IgnoreRefusal(*_NO_SUCH_THREAD):
                page = await self._api.call("conversations.replies", ts=thread, **query)
        page = page or await self._api.call("conversations.history", **query)
        return page["messages"], not page.get("has_more")

    @sending
    async def edit(self, platform_id: str, message: OutboundMessage) -> SendOutcome:
        if len(_text(message).encode()) > _MAX_EDIT_BYTES:
            return Refused(f"Slack takes an edit of at most {_MAX_EDIT_BYTES:,} bytes")
        # Unlike a post, an update turns bare names and addresses into links unless told not to.
        text = {"text": _text(message), "parse": "none", "attachments": _buttons(message)}
        await self._api.call(
            "chat.update", channel=message.route.conversation, ts=platform_id, **text
        )
        return Sent(platform_id)

    @sending
    async def delete(self, route: Route, platform_id: str) -> SendOutcome:
        with IgnoreRefusal("message_not_found"):
            await self._api.call("chat.delete", channel=route.conversation, ts=platform_id)
        return Sent(platform_id)

    async def typing(self, route: Route, answering: str | None) -> None:
        """Slack shows an app's activity only in a thread."""
        if route.thread:
            await self._api.call(
                "assistant.threads.setStatus",
                channel_id=route.conversation,
                thread_ts=route.thread,
                status="is typing...",
            )

    async def react(self, route: Route, platform_id: str, emoji: str) -> None:
        name = emoji.strip(":")
        if not name.isascii():  # most of Slack's names are Unicode's
            name = _EMOJI.get(emoji[0]) or emoji_name(emoji).replace(" ", "_")
        chat = route.conversation
        await self._api.call("reactions.add", channel=chat, timestamp=platform_id, name=name)

    async def _locate(self, attachment: Attachment) -> FileLink:
        file = (await self._api.call("files.info", file=attachment.ref))["file"]
        url = file.get("url_private", "")
        if not is_own_address(url, _FILE_HOSTS, self._settings.api_root):
            raise DownloadRefused("the file is kept outside Slack")
        return FileLink(url, {"Authorization": f"Bearer {self._token}"})


def _text(message: OutboundMessage) -> str:
    return message.formatted or html.escape(message.text, quote=False)


def _buttons(message: OutboundMessage) -> list[Json] | None:
    """In an attachment: blocks of the message's own would replace its text, and hold less."""
    buttons = [
        {
            "type": "button",
            "action_id": id,
            "value": id,
            "text": {"type": "plain_text", "text": label},
        }
        for label, id in message.choices
    ]
    return [{"blocks": [{"type": "actions", "elements": buttons}]}] if buttons else None


def _thread(message: OutboundMessage) -> str | None:
    """In Slack, to answer a message is to post in its thread."""
    is_target = message.reply_to is not None and _TS.fullmatch(message.reply_to)
    return message.route.thread or (message.reply_to if is_target else None)


def _tag(message: OutboundMessage) -> Json:
    return {"event_type": "openclaw_store_reply", "event_payload": {"key": message.key}}


def _sighting(post: SlackMessage, file: File, bot: BotIdentity) -> Sighting:
    twins = [each.id for each in post.files if each.size == len(file.content) and bot.wrote(post)]
    return Sighting(twins[0] if twins else post.ts, time_of(post.ts), bool(twins))
