"""Slack's Web API, with events over Socket Mode or, given a `WebhookCaller`, the Events API."""

import hashlib
import hmac
import html
import json
import time
from contextlib import suppress
from decimal import Decimal
from urllib.parse import urlencode

from aiohttp import web

from openclaw_service.channels import build_channels
from openclaw_service.channels.contract import Shown
from openclaw_service.channels.contract.platform import LINK, RETRY_AFTER_SECONDS
from openclaw_store import Choice
from openclaw_store.config import Config
from tests.channels.server import FakeServer, hang_up

BOT_TOKEN, APP_TOKEN, SIGNING_SECRET = "xoxb-test", "xapp-test", "test-signing-secret"
BOT, ADA = "U0BOT", "U0ADA"
DIRECT, ROOM, HUDDLE = "D01", "C01", "C02"
KINDS = {DIRECT: "im", ROOM: "public_channel", HUDDLE: "mpim"}
FROM_BOT = {"user": BOT, "bot_id": "B01"}


class Refusal(Exception):
    def __init__(self, code, status=200, wait=None, **details):
        self.body, self.status = {"ok": False, "error": code} | details, status
        self.headers = {} if wait is None else {"Retry-After": str(wait)}


REFUSALS = {
    "rate_limit": Refusal("ratelimited", 429, RETRY_AFTER_SECONDS),
    "unavailable": Refusal("service_unavailable"),
    "refuse": Refusal("not_in_channel"),
}


def signed(body, age=0, secret=SIGNING_SECRET):
    at = str(int(time.time()) - age)
    digest = hmac.new(secret.encode(), f"v0:{at}:{body}".encode(), hashlib.sha256).hexdigest()
    return {"X-Slack-Request-Timestamp": at, "X-Slack-Signature": f"v0={digest}"}


def page_of(field, items, params):
    start, limit = int(params.get("cursor", 0)), int(params.get("limit", 100))
    has_more = start + limit < len(items)
    metadata = {"next_cursor": str(start + limit) if has_more else ""}
    return {
        field: items[start : start + limit],
        "has_more": has_more,
        "response_metadata": metadata,
    }


def buttons_in(params):
    blocks = [block for card in params.get("attachments", []) for block in card["blocks"]]
    buttons = [button for block in blocks for button in block["elements"]]
    distinct = {button["action_id"] for button in buttons if len(button["text"]["text"]) <= 75}
    if not len(distinct) == len(buttons) <= 25:
        raise Refusal("invalid_attachments")
    return [Choice(button["text"]["text"], button["value"]) for button in buttons]


class FakeSlack(FakeServer):
    secrets = (BOT_TOKEN, APP_TOKEN, SIGNING_SECRET)

    def __init__(self, caller=None):
        self.caller = caller
        self.shown, self.calls = [], []
        self.history = {chat: [] for chat in KINDS}
        self.scripted = {}
        """For a method, the refusals that its next calls get."""
        self.files = {}
        self.socket = None
        self._acknowledged = caller.accepted if caller else set()
        self._uploads = {}
        self._presses = {}
        self._micros = 0

    def routes(self):
        return [
            web.route("*", "/api/{method}", self._serve),
            web.get("/link", self._connect),
            web.post("/upload/{id}", self._upload),
            web.get("/files/{id}", self._download),
        ]

    def settings(self, **extra):
        settings = {"botToken": BOT_TOKEN, "apiRoot": f"{self.root}/api"}
        if self.caller:
            webhook = {"signingSecret": SIGNING_SECRET, "webhookPort": self.caller.port}
            return settings | {"mode": "http"} | webhook | extra
        return settings | {"appToken": APP_TOKEN} | extra

    def channel(self, **extra):
        config = Config.model_validate({"channels": {"slack": self.settings(**extra)}})
        return build_channels(config)[0]

    def params_of(self, method):
        return [params for name, params in self.calls if name == method]

    def find(self, ts):
        return next((p for chat in self.history.values() for p in chat if p["ts"] == ts), None)

    async def write(self, chat, text, age=0, **fields):
        self._micros = max(self._micros + 1, time.time_ns() // 1000)
        ts = f"{Decimal(self._micros) / 10**6 - age:.6f}"
        post = {"type": "message", "ts": ts, "user": ADA, "text": text} | fields
        if root := self.find(post.get("thread_ts")):
            root |= {"thread_ts": root["ts"], "latest_reply": ts}
            post["parent_user_id"] = root["user"]
        self.history[chat].append(post)
        await self.announce(chat, post)
        if f"<@{BOT}>" in text and chat != DIRECT:
            await self.offer(post | {"type": "app_mention", "channel": chat})
        return post

    async def announce(self, chat, post):
        kind = KINDS[chat].removeprefix("public_")
        await self.offer(post | {"channel": chat, "channel_type": kind})

    async def offer(self, event):
        """With nobody listening an event is lost, as it is after Slack's last retry."""
        payload = {"type": "event_callback", "team_id": "T01", "event": event}
        if self.caller:
            self.caller.enqueue(event["ts"], body := json.dumps(payload), signed(body))
        elif self.socket is not None and not self.socket.closed:
            envelope = {"type": "events_api", "envelope_id": event["ts"], "payload": payload}
            with suppress(ConnectionError):
                await self.socket.send_json(envelope)

    async def say(self, text, *, group=False, mention=False, reply_to=None, file=None):
        fields = {"thread_ts": reply_to} if reply_to else {}
        if file:
            fields |= {"subtype": "file_share", "files": [self._keep(file.name, file.content)]}
        text = f"<@{BOT}> " * mention + html.escape(text, quote=False)
        return (await self.write(ROOM if group else DIRECT, text, **fields))["ts"]

    async def send_as(self, kind, text, file):
        if kind == "reply_to_file":
            return await self.say("and?", reply_to=await self.say(text, file=file))
        upload = self._keep(file.name, file.content) | {"mimetype": file.mime}
        fields = {
            "document": {"files": [upload]},
            "voice": {"files": [upload | {"subtype": "slack_audio", "mimetype": "video/mp4"}]},
            "album": {"files": [upload, upload]},
            "forward": {"attachments": [{"is_share": True, "text": text}]},
        }.get(kind, {})
        typed = {"link": f"<{LINK}|{text}>", "quotation": f"&gt; {text}"}.get(kind, "")
        return (await self.write(DIRECT, typed, **fields))["ts"]

    async def press(self, shown, button):
        at = f"{time.time():.6f}"
        self._presses[at] = {
            "type": "block_actions",
            "user": {"id": ADA},
            "channel": {"id": shown.conversation},
            "message": self.find(shown.id),
            "actions": [{"type": "button", "value": button.id, "action_ts": at}],
        }
        await self.redeliver(at)
        return at

    async def interact(self, label, kind, payload):
        if not self.caller:
            return await self.socket.send_json(
                {"type": kind, "envelope_id": label, "payload": payload}
            )
        body = urlencode({"payload": json.dumps(payload)} if kind == "interactive" else payload)
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        return self.caller.enqueue(label, body, signed(body) | form)

    async def redeliver(self, platform_id):
        if platform_id in self._presses:
            await self.interact(platform_id, "interactive", self._presses[platform_id])
        else:
            await self.announce(DIRECT, self.find(platform_id))

    def acknowledged(self, platform_id):
        return platform_id in self._acknowledged

    def _keep(self, name, content):
        file_id = f"F{len(self.files)}"
        self._uploads[file_id] = content
        details = {"id": file_id, "name": name, "mimetype": "image/png", "size": len(content)}
        self.files[file_id] = details | {"url_private": f"{self.root}/files/{file_id}"}
        return self.files[file_id]

    async def _upload(self, request):
        self._uploads[request.match_info["id"]] = await request.read()
        return web.Response(text="OK")

    async def _download(self, request):
        if request.headers.get("Authorization") != f"Bearer {BOT_TOKEN}":
            return web.Response(text="<html>Sign in</html>")
        return web.Response(body=self._uploads[request.match_info["id"]])

    async def _connect(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        self.socket = socket
        await socket.send_json({"type": "hello", "num_connections": 1})
        async for frame in socket:
            self._acknowledged.add(frame.json()["envelope_id"])
        return socket

    async def _serve(self, request):
        method = request.match_info["method"]
        is_json = request.content_type == "application/json"
        params = dict(request.query) | dict(await (request.json() if is_json else request.post()))
        self.calls.append((method, params))
        token = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
        try:
            if request.headers.get("Authorization") != f"Bearer {token}":
                raise Refusal("invalid_auth")
            if script := self.scripted.get(method):
                raise script.pop(0)
            if method in ("chat.postMessage", "files.completeUploadExternal"):
                result = await self._send(request, params)
            else:
                result = self._answer(method, params)
        except Refusal as refusal:
            return web.json_response(refusal.body, status=refusal.status, headers=refusal.headers)
        return web.json_response({"ok": True} | result)

    def _answer(self, method, params):
        match method:
            case "auth.test":
                return {"user_id": BOT, "user": "claw", "team_id": "T01", "bot_id": "B01"}
            case "apps.connections.open":
                return {"url": f"ws://127.0.0.1:{self.port}/link?ticket=1"}
            case "users.info":
                names = {"name": "ada", "real_name": "Ada King", "profile": {"display_name": ""}}
                return {"user": {"id": params["user"]} | names}
            case "users.conversations":
                wanted = params["types"].split(",")
                chats = [{"id": chat} for chat, kind in KINDS.items() if kind in wanted]
                return page_of("channels", chats, params)
            case "conversations.info":
                return {"channel": {"name": "engines", "is_mpim": params["channel"] == HUDDLE}}
            case "conversations.history" | "conversations.replies":
                return page_of("messages", self._posts(params), params)
            case "chat.update" | "chat.delete":
                return self._change(params)
            case "files.getUploadURLExternal":
                file_id = self._keep(params["filename"], bytes(int(params["length"])))["id"]
                return {"file_id": file_id, "upload_url": f"{self.root}/upload/{file_id}"}
            case "files.info":
                return {"file": self.files[params["file"]]}
            case "reactions.add" | "assistant.threads.setStatus":
                return {}
        raise Refusal("unknown_method")

    def _posts(self, params):
        oldest = Decimal(params.get("oldest", 0))
        posts = [post for post in self.history[params["channel"]] if Decimal(post["ts"]) > oldest]
        if "ts" not in params:
            posts = [post for post in posts[::-1] if post.get("thread_ts") in (None, post["ts"])]
        elif root := self.find(params["ts"]):
            posts = [root, *(p for p in posts if p.get("thread_ts") == root["ts"] != p["ts"])]
        else:
            raise Refusal("thread_not_found")
        hidden = () if params.get("include_all_metadata") else ("metadata",)
        return [{key: value for key, value in post.items() if key not in hidden} for post in posts]

    def _change(self, params):
        shown = next((shown for shown in self.shown if shown.id == params["ts"]), None)
        if shown is None:
            raise Refusal("message_not_found")
        if "text" not in params:
            self.shown.remove(shown)
        elif len(params["text"].encode()) > 4000:
            raise Refusal("msg_too_long")
        else:
            shown.text, shown.buttons = html.unescape(params["text"]), buttons_in(params)
        return {"ts": shown.id}

    async def _send(self, request, params):
        if (fault := self.take_fault()) in REFUSALS:
            raise REFUSALS[fault]
        if fault == "lose_request":
            hang_up(request)
        if (thread := params.get("thread_ts")) and not self.find(thread):
            raise Refusal("invalid_thread_ts")
        chat, text = params.get("channel") or params["channel_id"], params.get("text", "")
        fields = FROM_BOT | {key: params[key] for key in ("thread_ts", "metadata") if key in params}
        files = [self.files[file["id"]] for file in json.loads(params.get("files", "[]"))]
        post = await self.write(chat, text, files=files, **fields)
        shown = Shown(post["ts"], chat, html.unescape(text), thread, buttons=buttons_in(params))
        if files:
            shown.id, shown.file = files[0]["id"], self._uploads[files[0]["id"]]
        self.shown.append(shown)
        if fault == "lose_answer":
            hang_up(request)
        return {"files": files} if files else {"ts": post["ts"], "channel": chat}
