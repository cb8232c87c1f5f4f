"""One Teams bot: its webhook, and all that it sends."""

import asyncio
from collections.abc import Mapping
from contextlib import AsyncExitStack
from functools import partial

from openclaw_service.channels.base import FileLink, HttpChannel, checking, sending, verifying
from openclaw_service.channels.conversions import emoji_name
from openclaw_service.channels.http import (
    IgnoreRefusal,
    Json,
    RequestFailed,
    Response,
    is_own_address,
)
from openclaw_service.channels.msteams import TeamsSettings
from openclaw_service.channels.msteams.connector import Connector
from openclaw_service.channels.msteams.files import (
    STORAGE_HOSTS,
    Consent,
    Links,
    consent_card,
    inline_picture,
    upload,
)
from openclaw_service.channels.msteams.inbound import THREAD_MARK, Activity, Conversation, translate
from openclaw_service.channels.msteams.verifier import CHANNEL_ID, Verifier
from openclaw_service.channels.webhooks import Rejected, WebhookCall, serving, until_cancelled
from openclaw_store import (
    Attachment,
    CannotTell,
    CheckOutcome,
    Choice,
    DownloadRefused,
    Inbox,
    OutboundMessage,
    Refused,
    Route,
    SendOutcome,
    Sent,
    Traits,
)

_GROUP_PREFIX = "19:"
_REACTIONS = {"👍": "like", "❤": "heart"}


class Teams(HttpChannel[TeamsSettings]):
    name = "msteams"
    traits = Traits(markup="msteams", edits=True, typing=True, max_choices=6, choice_label_limit=40)

    def __init__(self, account: str, settings: TeamsSettings) -> None:
        super().__init__(account, settings)
        app_id = self._required("app_id", "Copy it from the Azure bot's Configuration page.")
        password = self._required("app_password", "Make a client secret for the bot's app.")
        self._connector = Connector(settings, app_id, password)
        self._http = self._connector.http
        self._links = Links(password)
        self._verifier: Verifier | None = None
        self._listening = AsyncExitStack()
        self._service_urls: Mapping[str, str] = {}
        """The cursors: for each chat, the regional service that last spoke for it."""

    async def run(self, inbox: Inbox) -> None:
        """The webhook outlasts a failure to sign in, because Teams keeps no message for us."""
        self._service_urls, self._connector.clock = inbox.cursors, inbox.clock
        try:
            self._verifier = self._verifier or await self._listen(inbox)
            await self._verifier.fetch_keys()
            with verifying(f"{self._owner}.appId, appPassword and tenantId"):
                await self._connector.sign_in()
            inbox.connected()
            await until_cancelled()
        except asyncio.CancelledError:
            await self._stop_listening()
            raise

    async def _listen(self, inbox: Inbox) -> Verifier:
        connector, webhook = self._connector, self._settings.webhook
        keys_at = self._settings.open_id_metadata_url
        verifier = Verifier(connector.http, keys_at, connector.app_id, inbox.clock)
        endpoint = webhook.host, webhook.port, webhook.path
        take = partial(self._take, inbox, verifier)
        await self._listening.enter_async_context(serving(endpoint, self._owner, take))
        return verifier

    async def _stop_listening(self) -> None:
        self._verifier = None
        await self._listening.aclose()

    async def _take(self, inbox: Inbox, verifier: Verifier, call: WebhookCall) -> None:
        service_url = await verifier.service_url(call.headers.get("Authorization", ""))
        body = call.json()
        if str(body.get("serviceUrl")).rstrip("/") != service_url.rstrip("/"):
            raise Rejected(401, "the token is for another serviceUrl")
        # The same Azure bot also answers on Web Chat, where a caller chooses their own id.
        if body.get("channelId") != CHANNEL_ID or not self._connector.may_see_token(service_url):
            raise Rejected(403, "the activity is not from Teams, or from the configured serviceUrl")
        if body.get("type") in ("message", "messageUpdate"):
            if message := translate(Activity.model_validate(body), self.account):
                is_news = inbox.cursors.get(message.conversation) != service_url
                cursors = {message.conversation: service_url} if is_news else None
                await inbox.receive(self._links.hidden_in(message), cursors=cursors)
        elif body.get("name") == "fileConsent/invoke":
            chat = Conversation.model_validate(body.get("conversation")).id
            consent = Consent.model_validate(body.get("value"))
            if refusal := await self._fulfil(inbox, chat, consent):
                await inbox.report(consent.key, refusal)

    async def _fulfil(self, inbox: Inbox, chat: str, consent: Consent) -> Refused | None:
        if consent.action != "accept" or consent.upload_info is None:
            return Refused("the person declined the file")
        if (file := await inbox.sent_file(chat, consent.key)) is None:
            return Refused("the offer had lapsed when the person accepted the file")
        try:
            card = await upload(self._connector, file, consent.upload_info)
            route = Route(self.name, self.account, chat)
            await self._call("POST", route, body={"type": "message", "attachments": [card]})
        except RequestFailed as failure:
            return Refused(str(failure))
        return None

    @sending
    async def send(self, message: OutboundMessage) -> SendOutcome:
        activity, chat = _activity(message), message.route.conversation
        if file := message.file:
            picture = inline_picture(file)
            if picture is None and chat.startswith(_GROUP_PREFIX):
                return Refused("outside a direct chat a Teams bot can send only pictures to 1 MB")
            activity["attachments"] = [picture or consent_card(file, message.key)]
        answer = await self._call("POST", message.route, body=activity)
        return Sent(answer.parsed().get("id") if answer.body else None)

    @checking
    async def check(self, message: OutboundMessage) -> CheckOutcome:
        """Bots cannot read history. All that can be learnt is whether Teams answers again."""
        chat = message.route.conversation
        await self._connector.call("GET", self._service_url(chat), chat, "pagedmembers")
        return CannotTell()

    @sending
    async def edit(self, platform_id: str, message: OutboundMessage) -> SendOutcome:
        await self._call("PUT", message.route, platform_id, body=_activity(message))
        return Sent(platform_id)

    @sending
    async def delete(self, route: Route, platform_id: str) -> SendOutcome:
        with IgnoreRefusal("ActivityNotFound"):
            await self._call("DELETE", route, platform_id)
        return Sent(platform_id)

    async def typing(self, route: Route, answering: str | None) -> None:
        await self._call("POST", route, body={"type": "typing"})

    async def react(self, route: Route, platform_id: str, emoji: str) -> None:
        name = emoji
        if not emoji.isascii():  # Teams' ids look like `1f440_eyes`
            spelled = f"{ord(emoji[0]):x}_{emoji_name(emoji).replace(' ', '')}"
            name = _REACTIONS.get(emoji[0], spelled)
        await self._call("PUT", route, platform_id, "reactions", name)

    async def _locate(self, attachment: Attachment) -> FileLink:
        connector, url = self._connector, self._links.reveal(attachment.ref)
        if is_own_address(url, STORAGE_HOSTS, None):
            return FileLink(url)
        if connector.may_see_token(url):
            return FileLink(url, await connector.authorization())
        raise DownloadRefused("the file is kept outside Teams")

    async def close(self) -> None:
        await self._stop_listening()
        await super().close()

    async def _call(self, verb: str, route: Route, *path: str, body: object = None) -> Response:
        """A call on the chat's activities."""
        chat = route.conversation + (THREAD_MARK + route.thread if route.thread else "")
        service_url = self._service_url(route.conversation)
        return await self._connector.call(verb, service_url, chat, "activities", *path, body=body)

    def _service_url(self, chat: str) -> str:
        return self._service_urls.get(chat, self._connector.default_url)


def _activity(message: OutboundMessage) -> Json:
    """With no mention entity it pings nobody."""
    activity: Json = {"type": "message", "text": message.text, "textFormat": "plain"}
    if message.choices:  # Teams would make two messages of a text and a card
        activity = {"type": "message", "attachments": [_choice_card(message)]}
    elif message.formatted is not None:
        activity |= {"text": message.formatted, "textFormat": "markdown"}
    if message.reply_to:
        activity["replyToId"] = message.reply_to
    return activity


def _choice_card(message: OutboundMessage) -> Json:
    """A `TextRun` shows its text as it is, where a `TextBlock` would read it as Markdown."""
    text = {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": message.text}]}
    actions = [
        {"type": "Action.Submit", "title": choice.label, "data": {"msteams": _message_back(choice)}}
        for choice in message.choices
    ]
    card = {"type": "AdaptiveCard", "version": "1.4", "body": [text], "actions": actions}
    return {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}


def _message_back(choice: Choice) -> Json:
    label = {"text": choice.label, "displayText": choice.label}
    return {"type": "messageBack", "value": {"choice": choice.id}} | label
