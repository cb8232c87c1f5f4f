"""A Bot API server: updates that repeat until acknowledged, the send calls, and their refusals."""

import asyncio
import html
import itertools
import json
import re
from contextlib import suppress

from aiohttp import web

from openclaw_service.channels import build_channels
from openclaw_service.channels.contract import Shown
from openclaw_service.channels.contract.platform import LINK, RETRY_AFTER_SECONDS
from openclaw_store import Choice
from openclaw_store.config import Config
from tests.channels.server import FakeServer, hang_up

TOKEN = "7001:test-token-test-token-test-token-000"
WEBHOOK_SECRET = "test-webhook-secret"
BOT = {"id": 7001, "is_bot": True, "first_name": "Claw", "username": "Claw_Bot"}
ADA = {"id": 11, "is_bot": False, "first_name": "Ada", "last_name": "King", "username": "ada"}
DIRECT = {"id": 11, "type": "private", "first_name": "Ada"}
GROUP = {"id": -100, "type": "supergroup", "title": "Engines"}
DATE = 1_790_000_000
TAG = re.compile(r"</?(?:a|b|blockquote|code|i|pre|s|tg-spoiler|u)(?: [^<>]*)?>")
UPLOADS = {f"send{kind.title()}": kind for kind in ("photo", "document", "voice", "audio", "video")}


class Refusal(Exception):
    def __init__(self, code, description, **parameters):
        self.body = {"ok": False, "error_code": code, "description": description}
        if parameters:
            self.body["parameters"] = parameters


REFUSALS = {
    "rate_limit": Refusal(429, "Too Many Requests", retry_after=RETRY_AFTER_SECONDS),
    "unavailable": Refusal(503, "Service Unavailable"),
    "refuse": Refusal(403, "Forbidden: bot was blocked by the user"),
}


def visible_text(params):
    text = params["text"]
    if params.get("parse_mode") == "HTML":
        if "<" in (text := TAG.sub("", text)):
            raise Refusal(400, "Bad Request: can't parse entities: Unsupported start tag")
        text = html.unescape(text)
    if len(text) > 4096:
        raise Refusal(400, "Bad Request: message is too long")
    return text


def buttons_in(params):
    rows = params.get("reply_markup", {}).get("inline_keyboard", [])
    buttons = [Choice(button["text"], button["callback_data"]) for row in rows for button in row]
    if len(buttons) > 100 or any(len(button.id.encode()) > 64 for button in buttons):
        raise Refusal(400, "Bad Request: BUTTON_DATA_INVALID")
    return buttons


class FakeTelegram(FakeServer):
    """Polled, or with a `WebhookCaller`, calling a webhook."""

    secrets = (TOKEN, WEBHOOK_SECRET)

    def __init__(self, caller=None):
        self.caller = caller
        self.shown = []
        self.calls = []
        self.scripted = {}
        """For a method, what its next calls get instead: a `Refusal`, or "hang"."""
        self.webhook = None
        self.allowed_updates = ()
        self.upgraded = {}
        """For a group that became a supergroup, its new id."""
        self.polls_open = self.most_polls_open = 0
        self.update_ids = itertools.count(5000)
        self._message_ids = itertools.count(1)
        self._unconfirmed = []
        self._messages = {}
        self._presses = {}
        self._files = {}
        self._arrived = asyncio.Event()

    def routes(self):
        return [
            web.post("/bot{token}/{method}", self._serve),
            web.get(f"/file/bot{TOKEN}/files/{{id}}", self._download),
        ]

    def settings(self, **extra):
        settings = {"botToken": TOKEN, "apiRoot": self.root}
        if self.caller:
            settings["webhookUrl"], settings["webhookPort"] = self.caller.url, self.caller.port
            settings["webhookSecret"] = WEBHOOK_SECRET
        return settings | extra

    def channel(self, **extra):
        config = Config.model_validate({"channels": {"telegram": self.settings(**extra)}})
        return build_channels(config)[0]

    def params_of(self, method):
        return [params for name, params in self.calls if name == method]

    def message(self, **fields):
        number = next(self._message_ids)
        message = {"message_id": number, "date": DATE, "chat": DIRECT, "from": ADA} | fields
        self._messages[str(number)] = message
        return message

    def offer(self, **content):
        update = {"update_id": next(self.update_ids)} | content
        if self.caller:
            headers = {"X-Telegram-Bot-Api-Secret-Token": WEBHOOK_SECRET}
            self.caller.enqueue(_message_id(update), json.dumps(update), headers)
        else:
            self._unconfirmed.append(update)
            self._arrived.set()

    def end_poll(self):
        """As when a long poll's time is up."""
        self._arrived.set()

    async def say(self, text, *, group=False, mention=False, reply_to=None, file=None):
        message = self.message(chat=GROUP if group else DIRECT)
        message["caption" if file else "text"] = f"@claw_bot {text}" if mention else text
        if mention:
            message["entities"] = [{"type": "mention", "offset": 0, "length": 9}]
        if reply_to:
            message["reply_to_message"] = self._messages[reply_to]
        if file:
            self._files |= {"small": b"a thumbnail", "large": file.content}
            message["photo"] = [
                {"file_id": name, "file_unique_id": name, "width": side, "height": side}
                for name, side in (("small", 90), ("large", 800))
            ]
        self.offer(message=message)
        return str(message["message_id"])

    async def send_as(self, kind, text, file):
        if kind == "reply_to_file":
            return await self.say("and?", reply_to=await self.say(text, file=file))
        self._files["upload"] = file.content
        upload = {"file_id": "upload", "mime_type": file.mime, "file_name": file.name}
        span = {"offset": 0, "length": len(text)}
        origin = {"type": "hidden_user", "sender_user_name": "Eve", "date": DATE}
        fields = {
            "album": {"photo": [upload], "media_group_id": "9"},
            "forward": {"text": text, "forward_origin": origin},
            "link": {"text": text, "entities": [span | {"type": "text_link", "url": LINK}]},
            "quotation": {"text": text, "entities": [span | {"type": "blockquote"}]},
        }.get(kind, {kind: upload})
        for _ in range(2 if kind == "album" else 1):
            self.offer(message=(message := self.message(**fields)))
        return str(message["message_id"])

    async def press(self, shown, button):
        press = str(4_000_000_000_000 + len(self._presses))
        query = {"id": press, "from": ADA, "chat_instance": "1", "data": button.id}
        self._presses[press] = query | {"message": self._messages[shown.id]}
        await self.redeliver(press)
        return press

    async def redeliver(self, platform_id):
        if platform_id not in self._presses:
            self.offer(message=self._messages[platform_id])
        elif "callback_query" in self.allowed_updates:
            self.offer(callback_query=self._presses[platform_id])

    def acknowledged(self, platform_id):
        if platform_id in self._presses:
            return {"callback_query_id": platform_id} in self.params_of("answerCallbackQuery")
        if self.caller:
            return platform_id in self.caller.accepted
        return platform_id not in map(_message_id, self._unconfirmed)

    async def _download(self, request):
        return web.Response(body=self._files[request.match_info["id"]])

    async def _serve(self, request):
        method = request.match_info["method"]
        is_json = request.content_type == "application/json"
        params = await request.json() if is_json else dict(await request.post())
        self.calls.append((method, params))
        self.polls_open += method == "getUpdates"
        self.most_polls_open = max(self.most_polls_open, self.polls_open)
        try:
            if request.match_info["token"] != TOKEN:
                raise Refusal(401, "Unauthorized")
            await self._follow_script(method)
            result = await self._answer(request, method, params)
        except Refusal as refusal:
            return web.json_response(refusal.body, status=refusal.body["error_code"])
        finally:
            self.polls_open -= method == "getUpdates"
        return web.json_response({"ok": True, "result": result})

    async def _follow_script(self, method):
        if script := self.scripted.get(method):
            if (step := script.pop(0)) == "hang":
                await asyncio.Event().wait()
            raise step

    async def _answer(self, request, method, params):
        # Only what needs the right to write is told where the group went.
        if (new := self.upgraded.get(str(params.get("chat_id")))) and method != "editMessageText":
            reason = "Bad Request: group chat was upgraded to a supergroup chat"
            raise Refusal(400, reason, migrate_to_chat_id=new)
        self.allowed_updates = params.get("allowed_updates", self.allowed_updates)
        match method:
            case "getMe":
                return BOT
            case "getUpdates":
                return await self._poll(params)
            case "setWebhook" | "deleteWebhook":
                self.webhook = params.get("url")
                if params.get("drop_pending_updates"):
                    self._unconfirmed.clear()
            case "getFile":
                if params["file_id"] not in self._files:
                    raise Refusal(400, "Bad Request: file is too big")
                return {"file_id": params["file_id"], "file_path": f"files/{params['file_id']}"}
            case "editMessageText":
                shown, text = self._find(params, "edit"), visible_text(params)
                if text == shown.text:
                    raise Refusal(400, "Bad Request: message is not modified")
                shown.text, shown.buttons = text, buttons_in(params)
                return self._messages[shown.id] | {"text": text}
            case "deleteMessage":
                self.shown.remove(self._find(params, "delete"))
            case "sendChatAction" | "setMessageReaction" | "answerCallbackQuery" | "setMyCommands":
                pass
            case _ if method == "sendMessage" or method in UPLOADS:
                return self._send(request, method, params)
            case _:
                raise Refusal(404, "Not Found")
        return True

    async def _poll(self, params):
        if self.webhook:
            raise Refusal(
                409,
                "Conflict: can't use getUpdates method while webhook is active; "
                "use deleteWebhook to delete the webhook first",
            )
        offset = params.get("offset", 0)
        self._unconfirmed = [u for u in self._unconfirmed if u["update_id"] >= offset]
        if not self._unconfirmed:
            self._arrived.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._arrived.wait(), params.get("timeout", 0))
        return self._unconfirmed[:100]

    def _send(self, request, method, params):
        if (fault := self.take_fault()) in REFUSALS:
            raise REFUSALS[fault]
        if fault == "lose_request":
            hang_up(request)
        if str(params.get("message_thread_id")) == "1":
            raise Refusal(400, "Bad Request: message thread not found")
        target = params.get("reply_parameters", {})
        target = (json.loads(target) if isinstance(target, str) else target).get("message_id")
        message = self.message(**{"from": BOT})
        shown = Shown(str(message["message_id"]), str(params["chat_id"]))
        shown.reply_to = target and str(target)
        if method in UPLOADS:
            with params[UPLOADS[method]].file as upload:
                shown.file = self._files[shown.id] = upload.read()
            message["document"] = {"file_id": shown.id}
        else:
            shown.text = message["text"] = visible_text(params)
        shown.buttons = buttons_in(params)
        self.shown.append(shown)
        if fault == "lose_answer":
            hang_up(request)
        return message

    def _find(self, params, verb):
        for shown in self.shown:
            if (shown.conversation, shown.id) == (
                str(params["chat_id"]),
                str(params["message_id"]),
            ):
                return shown
        raise Refusal(400, f"Bad Request: message to {verb} not found")


def _message_id(update):
    message = update.get("message")
    return str(message.get("message_id")) if isinstance(message, dict) else None
