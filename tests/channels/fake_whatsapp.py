"""The Cloud API: signed webhooks that repeat until accepted, and the Graph API's error codes."""

import hmac
import itertools
import json

from aiohttp import web

from openclaw_service.channels import build_channels
from openclaw_service.channels.contract import Shown
from openclaw_store import Choice
from openclaw_store.config import Config
from tests.channels.server import FakeServer, behind_bearer, hang_up

TOKEN, APP_SECRET, VERIFY_TOKEN = "test-access-token", "test-app-secret", "test-verify-token"
NUMBER = {"display_phone_number": "15550001111", "phone_number_id": "1060"}
ADA = {"wa_id": "15552223333", "user_id": "US.1349", "profile": {"name": "Ada"}}
GROUP = "Y2FwaV9ncm91cA"
UPLOAD_LIMITS = {"image/png": 5e6, "audio/ogg": 16e6, "application/pdf": 1e8, "text/plain": 1e8}
"""Some of the few types that Meta takes."""
ERRORS = {"rate_limit": (400, 130429), "unavailable": (503, 131016), "refuse": (400, 131047)}


def graph_error(status, code):
    error = {"message": f"(#{code}) Error", "type": "OAuthException", "code": code}
    return web.json_response({"error": error | {"fbtrace_id": "A1"}}, status=status)


def change(**value):
    return {
        "field": "messages",
        "value": {"messaging_product": "whatsapp", "metadata": NUMBER} | value,
    }


def notification(*entries):
    """A body with one entry for each list of changes."""
    entry = [{"id": "1022", "changes": changes} for changes in entries]
    return json.dumps({"object": "whatsapp_business_account", "entry": entry}).encode()


def signed(body, secret=APP_SECRET):
    return {
        "X-Hub-Signature-256": "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()
    }


def buttons_in(interactive):
    """None if they break a rule."""
    action, text = interactive["action"], interactive["body"]["text"]
    if interactive["type"] == "list":
        options = action["sections"][0]["rows"]
        fits = (
            action["button"] and len(options) <= 10 and all(len(o["title"]) <= 24 for o in options)
        )
    else:
        options = [button["reply"] for button in action["buttons"]]
        titles = {option["title"] for option in options if len(option["title"]) <= 20}
        fits = len(titles) == len(options) <= 3 and len(text) <= 1024
    return [Choice(option["title"], option["id"]) for option in options] if fits else None


class FakeWhatsApp(FakeServer):
    secrets = (TOKEN, APP_SECRET, VERIFY_TOKEN)

    def __init__(self, caller):
        self.caller = caller
        self.shown = []
        self.posts = []
        self.next_error = None
        self.media_root = None
        self.files = {}
        self._numbers = itertools.count(1)
        self._messages = {}

    def routes(self):
        routes = [
            ("POST", "/v25.0/1060/messages", self._send),
            ("POST", "/v25.0/1060/media", self._upload),
            ("GET", "/v25.0/{id}", self._node),
            ("GET", "/attachments/{id}", self._download),
        ]
        return behind_bearer(TOKEN, lambda: graph_error(401, 190), routes)

    def settings(self, **extra):
        return {
            "phoneNumberId": NUMBER["phone_number_id"],
            "accessToken": TOKEN,
            "appSecret": APP_SECRET,
            "verifyToken": VERIFY_TOKEN,
            "apiRoot": f"{self.root}/v25.0",
            "webhookPort": self.caller.port,
        } | extra

    def channel(self, **extra):
        config = Config.model_validate({"channels": {"whatsapp": self.settings(**extra)}})
        return build_channels(config)[0]

    def message(self, kind, content, **fields):
        message = {
            "from": ADA["wa_id"],
            "from_user_id": ADA["user_id"],
            "id": f"wamid.{next(self._numbers)}",
            "timestamp": "1790000000",
            "type": kind,
            kind: content,
        } | fields
        self._messages[message["id"]] = message
        return message

    async def notify(self, *entries):
        """Call the webhook once, at once, and return its status."""
        body = notification(*entries)
        return await self.caller.post(body, signed(body))

    async def say(self, text, *, group=False, mention=False, reply_to=None, file=None):
        text = f"@{NUMBER['display_phone_number']} {text}" if mention else text
        if file:
            self.files["9001"] = file.content
            message = self.message("image", {"id": "9001", "mime_type": file.mime, "caption": text})
        else:
            message = self.message("text", {"body": text})
        if group:
            message["group_id"] = GROUP
        if reply_to:
            message["context"] = {"from": ADA["wa_id"], "id": reply_to}
        await self.redeliver(message["id"])
        return message["id"]

    async def send_as(self, kind, text, file):
        self.files["9001"] = file.content
        upload = {"id": "9001", "mime_type": file.mime}
        if kind == "forward":
            message = self.message("text", {"body": text}, context={"forwarded": True})
        elif kind == "voice":
            message = self.message("audio", upload | {"voice": True})
        else:
            message = self.message("document", upload | {"filename": file.name})
        await self.redeliver(message["id"])
        return message["id"]

    async def press(self, shown, button):
        kind = f"{self.posts[-1]['interactive']['type']}_reply"
        content = {"type": kind, kind: {"id": button.id, "title": button.label}}
        message = self.message("interactive", content, context={"id": shown.id})
        await self.redeliver(message["id"])
        return message["id"]

    async def redeliver(self, platform_id):
        body = notification([change(contacts=[ADA], messages=[self._messages[platform_id]])])
        self.caller.enqueue(platform_id, body, signed(body))

    def acknowledged(self, platform_id):
        return platform_id in self.caller.accepted

    async def _node(self, request):
        node = request.match_info["id"]
        if node == NUMBER["phone_number_id"]:
            return web.json_response({"id": node, "verified_name": "Claw"})
        if node not in self.files:
            return graph_error(400, 100)
        url = f"{self.media_root or self.root}/attachments/{node}"
        return web.json_response({"messaging_product": "whatsapp", "id": node, "url": url})

    async def _download(self, request):
        return web.Response(body=self.files[request.match_info["id"]])

    async def _upload(self, request):
        form = await request.post()
        if form["messaging_product"] != "whatsapp":
            return graph_error(400, 100)
        with form["file"].file as upload:
            content = upload.read()
        if len(content) > UPLOAD_LIMITS.get(form["file"].content_type, -1):
            return graph_error(400, 100)
        self.files[media := str(next(self._numbers))] = content
        return web.json_response({"id": media})

    async def _send(self, request):
        self.posts.append(post := await request.json())
        if post.get("status") == "read":
            return web.json_response({"success": True})
        if error := ERRORS.get(fault := self.take_fault(), self.next_error):
            return graph_error(*error)
        if fault == "lose_request":
            hang_up(request)
        kind, chat = post["type"], post.get("to") or post["recipient"]
        text, buttons = post[kind].get("body", ""), []
        if kind == "interactive":
            text, buttons = text["text"], buttons_in(post[kind])
        if buttons is None:
            return graph_error(400, 100)
        to_group = post["recipient_type"] == "group"
        if (
            post["messaging_product"] != "whatsapp"
            or len(text) > 4096
            or to_group != (chat == GROUP)
        ):
            return graph_error(400, 100)
        # A number without a plus gets the country code of the business.
        shown = Shown(
            f"wamid.{next(self._numbers)}",
            f"+1{chat}" if chat.isdecimal() else chat,
            text,
            buttons=buttons,
        )
        shown.reply_to = post.get("context", {}).get("message_id")
        shown.file = self.files.get(post[kind].get("id"))
        self.shown.append(shown)
        if fault == "lose_answer":
            hang_up(request)
        return web.json_response({"messaging_product": "whatsapp", "messages": [{"id": shown.id}]})
