"""The WhatsApp `Channel`: takes the webhook, sends, and follows up on what it sent."""

import hmac
import logging
import re
from collections import ChainMap, deque
from functools import partial
from typing import Any, cast
from urllib.parse import quote

import aiohttp

from openclaw_service.channels.base import FileLink, HttpChannel, checking, sending, verifying
from openclaw_service.channels.conversions import file_name
from openclaw_service.channels.events import translate_each
from openclaw_service.channels.http import (
    SLOW_TIMEOUT,
    HttpClient,
    Json,
    RequestFailed,
    Response,
    before_sending,
    is_own_address,
)
from openclaw_service.channels.webhooks import WebhookCall, require_match, serving, until_cancelled
from openclaw_service.channels.whatsapp import WhatsAppSettings
from openclaw_service.channels.whatsapp.errors import BAD_TOKEN, MAYBE_APPLIED, ApiError
from openclaw_service.channels.whatsapp.inbound import (
    Batch,
    DeliveryReport,
    Notification,
    translate,
)
from openclaw_store import (
    Attachment,
    CannotTell,
    CheckOutcome,
    DownloadRefused,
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
)
from openclaw_store.clock import SECOND
from openclaw_store.outbound.markup import utf16_length

log = logging.getLogger(__name__)


STATUS_GRACE = 20 * SECOND
"""How long a send with no answer waits for a status webhook to settle it."""
REMEMBERED_SENDS = 2000

_MAX_BUTTONS, _MAX_BUTTON_LABEL, _MAX_BUTTON_BODY = 3, 20, 1024
_MEDIA_HOSTS = ("*.fbsbx.com", "*.facebook.com", "*.whatsapp.net")
_PHONE = re.compile(r"\+?\d+")
_USER_ID = re.compile(r"[A-Z]{2}\.[\w.]+")
_PLAYABLE = {  # anything else, or anything larger, goes as a document
    "image": ({"image/jpeg", "image/png"}, 5_000_000),
    "video": ({"video/mp4", "video/3gpp"}, 16_000_000),
    "audio": ({"audio/aac", "audio/amr", "audio/mpeg", "audio/mp4", "audio/ogg"}, 16_000_000),
}
_DOCUMENT = re.compile(
    r"application/(pdf|msword|vnd\.ms-(excel|powerpoint)"
    r"|vnd\.openxmlformats-officedocument\.\w+\.(document|presentation|sheet))"
)


class WhatsApp(HttpChannel[WhatsAppSettings]):
    name = "whatsapp"
    traits = Traits(
        markup="whatsapp",
        text_limit=4096,
        typing=True,
        case_sensitive_ids=True,
        max_choices=10,
        choice_label_limit=24,
    )

    def __init__(self, account: str, settings: WhatsAppSettings) -> None:
        super().__init__(account, settings)
        cure = "WhatsApp needs a Cloud API number, not a QR session: see docs/channels/whatsapp.md."
        self._number = self._required("phone_number_id", cure)
        token = self._required("access_token", cure)
        self._app_secret = self._required("app_secret", cure)
        self._verify_token = self._required("verify_token", cure)
        self._root = settings.api_root
        self._authorization = {"Authorization": f"Bearer {token}"}
        self._http = HttpClient("WhatsApp", secrets=[token])
        self._inbox: Inbox | None = None
        """Set while the webhook is served."""
        self._fates: dict[str, Sent | None] = {}
        """What became of recent sends, by key. None while `check` waits for a status."""
        self._undelivered: deque[str] = deque(maxlen=REMEMBERED_SENDS)
        """The ids of messages that Meta accepted and then failed to deliver."""

    async def run(self, inbox: Inbox) -> None:
        with verifying(f"{self._owner}.accessToken and phoneNumberId"):
            await self._call("GET", self._number)
        endpoint = self._settings.webhook_endpoint
        async with serving(endpoint, self._owner, partial(self._take, inbox)):
            inbox.connected()
            self._inbox = inbox
            try:
                await until_cancelled()
            finally:
                self._inbox = None

    async def _take(self, inbox: Inbox, call: WebhookCall) -> str | None:
        if call.method == "GET":
            require_match(call.query.get("hub.verify_token"), self._verify_token, "verify token")
            return call.query.get("hub.challenge")
        digest = hmac.new(self._app_secret.encode(), call.body, "sha256").hexdigest()
        require_match(call.headers.get("X-Hub-Signature-256"), f"sha256={digest}", "signature")
        entries = Notification.model_validate(call.json()).entry
        values = [c.value for entry in entries for c in entry.changes if c.field == "messages"]
        messages, statuses = [], []
        newcomers: dict[str, str] = {}
        people = ChainMap(newcomers, cast(dict[str, str], inbox.cursors))  # writes to the first
        for batch in translate_each(values, self._own_batch, self._owner):
            read = partial(translate, batch=batch, account=self.account, people=people)
            messages += translate_each(batch.messages, read, self._owner)
            statuses += translate_each(batch.statuses, DeliveryReport.model_validate, self._owner)
        if messages:
            await inbox.receive(*messages, cursors=newcomers)
        for status in statuses:
            await self._report(inbox, status)
        return None

    def _own_batch(self, value: object) -> Batch | None:
        batch = Batch.model_validate(value)
        if (number := batch.phone_number_id) == self._number:
            return batch
        log.warning("%s skipped a webhook for another phoneNumberId, %r", self._owner, number)
        return None

    async def _report(self, inbox: Inbox, status: DeliveryReport) -> None:
        # Statuses repeat and come in any order. One about an earlier attempt must not undo a later.
        if status.key is None or status.id in self._undelivered:
            return
        if status.status == "failed":
            await self._report_failure(inbox, status.key, status)
        elif not self._fates.get(status.key):
            await inbox.report(status.key, Sent(status.id))
            self._remember(status.key, Sent(status.id))

    async def _report_failure(self, inbox: Inbox, key: str, status: DeliveryReport) -> None:
        causes = "; ".join(map(str, status.errors)) or "no cause was given"
        reason = f"WhatsApp could not deliver it: {self._http.scrub(causes)}"
        error = next(iter(status.errors), ApiError())
        if error.is_outage:
            inbox.degraded(reason)
        self._fates.pop(key, None)
        await inbox.report(key, error.as_retry(reason) or Refused(reason))
        self._undelivered.append(status.id)

    def _remember(self, key: str, fate: Sent | None) -> None:
        self._fates[key] = fate
        if len(self._fates) > REMEMBERED_SENDS:
            del self._fates[next(iter(self._fates))]

    @sending
    async def send(self, message: OutboundMessage) -> SendOutcome:
        payload = _recipient(message.route) | {"biz_opaque_callback_data": message.key}
        if message.reply_to and message.reply_to.startswith("wamid."):  # the model may invent one
            payload["context"] = {"message_id": message.reply_to}
        file = message.file
        payload |= await self._upload(file, message.voice) if file else _text(message)
        sent = Sent((await self._post(payload))["messages"][0]["id"])
        if self._inbox:
            self._inbox.connected()
        if sent.platform_id not in self._undelivered:  # a status can overtake the answer
            self._remember(message.key, sent)
        return sent

    async def _upload(self, file: File, voice: bool) -> Json:
        kind, mime = _carrier(file)
        form = aiohttp.FormData({"messaging_product": "whatsapp", "type": mime})
        form.add_field("file", file.content, filename=file_name(file), content_type=mime)
        with before_sending():
            media = await self._call(
                "POST", f"{self._number}/media", data=form, timeout=SLOW_TIMEOUT
            )
        content = {"id": media["id"]}
        if kind == "document":
            content["filename"] = file_name(file)
        elif voice and mime == "audio/ogg":
            content["voice"] = True
        return {"type": kind, kind: content}

    @checking
    async def check(self, message: OutboundMessage) -> CheckOutcome:
        """A status that carries our key proves arrival. The lack of one proves nothing."""
        if isinstance(fate := self._fates.get(message.key), Sent):
            return fate
        if message.key not in self._fates:
            self._remember(message.key, None)
            return RetryLater("waiting for WhatsApp to report on the message", STATUS_GRACE)
        await self._call("GET", self._number)
        self._fates.pop(message.key, None)
        return CannotTell()

    async def typing(self, route: Route, answering: str | None) -> None:
        if answering:
            indicator = {"typing_indicator": {"type": "text"}}
            await self._post({"status": "read", "message_id": answering} | indicator)

    async def react(self, route: Route, platform_id: str, emoji: str) -> None:
        reaction = {"message_id": platform_id, "emoji": emoji}
        await self._post(_recipient(route) | {"type": "reaction", "reaction": reaction})

    async def _locate(self, attachment: Attachment) -> FileLink:
        media = await self._call("GET", quote(attachment.ref, safe=""))
        if not is_own_address(media["url"], _MEDIA_HOSTS, self._root):
            raise DownloadRefused("the file's address is not a host of WhatsApp's")
        return FileLink(media["url"], self._authorization)

    async def _post(self, payload: Json) -> Json:
        body = {"messaging_product": "whatsapp"} | payload
        return await self._call("POST", f"{self._number}/messages", json=body)

    async def _call(self, method: str, path: str, **options: Any) -> Json:
        url = f"{self._root}/{path}"
        answer = await self._http.request(method, url, headers=self._authorization, **options)
        if answer.status != 200:
            raise self._failure(answer)
        return dict(answer.parsed())

    def _failure(self, answer: Response) -> RequestFailed:
        """Meta's error code decides. A rate limit, for one, comes with status 400."""
        error = ApiError.model_validate(answer.json().get("error", {}))
        outcome = self._http.outcome_of_status(answer, str(error) if error.code else "")
        if error.is_outage and self._inbox:
            self._inbox.degraded(outcome.reason)
        if error.code in MAYBE_APPLIED:
            return RequestFailed(Unknown(outcome.reason, server_error=True))
        outcome = error.as_retry(outcome.reason, answer.retry_after_ms) or outcome
        return RequestFailed(outcome, 401 if error.code == BAD_TOKEN else answer.status)


def _text(message: OutboundMessage) -> Json:
    """Choices are buttons where they fit, and otherwise a list that a button opens."""
    text = message.formatted or message.text
    if not (options := [{"id": id, "title": label} for label, id in message.choices]):
        return {"type": "text", "text": {"body": text}}
    labels = {choice.label for choice in message.choices}
    if (
        len(labels) == len(options) <= _MAX_BUTTONS
        and max(map(utf16_length, labels)) <= _MAX_BUTTON_LABEL
        and utf16_length(text) <= _MAX_BUTTON_BODY
    ):
        kind, action = "button", Json(buttons=[{"type": "reply", "reply": o} for o in options])
    else:
        kind, action = "list", Json(button="Choose", sections=[{"rows": options}])
    interactive = {"type": kind, "body": {"text": text}, "action": action}
    return {"type": "interactive", "interactive": interactive}


def _carrier(file: File) -> tuple[str, str]:
    """The kind of message, and the type to declare. Meta refuses a type that it does not list."""
    for kind, (mimes, limit) in _PLAYABLE.items():
        if file.mime in mimes and len(file.content) <= limit:
            return kind, file.mime
    return "document", file.mime if _DOCUMENT.fullmatch(file.mime) else "text/plain"


def _recipient(route: Route) -> Json:
    chat = route.conversation
    if _USER_ID.fullmatch(chat):
        return {"recipient_type": "individual", "recipient": chat}
    if _PHONE.fullmatch(chat):  # without the plus, Meta may add the business's country code
        return {"recipient_type": "individual", "to": f"+{chat.removeprefix('+')}"}
    return {"recipient_type": "group", "to": chat}
