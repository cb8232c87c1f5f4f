"""Discord's REST API and gateway, after its API reference: sessions, resuming, history, nonces."""

import json
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from aiohttp import web
from discord.utils import snowflake_time, time_snowflake

from openclaw_service.channels import build_channels
from openclaw_service.channels.contract import Shown
from openclaw_service.channels.contract.platform import LINK, RETRY_AFTER_SECONDS
from openclaw_store import Choice
from openclaw_store.config import Config
from tests.channels.server import FakeServer, hang_up

TOKEN = "discord-test-token"
BOT_ID, ADA_ID, ADMINS, BOT_ROLE = (str(10**17 + n) for n in range(4))
BOT = {"id": BOT_ID, "username": "claw", "discriminator": "0", "avatar": None, "bot": True}
ADA = {"id": ADA_ID, "username": "ada", "global_name": "Ada", "discriminator": "0", "avatar": None}
GUILD, ROOM, THREAD, DIRECT = "500", "501", "502", "600"
JOINED = "2020-01-01T00:00:00+00:00"
MESSAGE_CONTENT = 1 << 15
VIEW_AND_READ, MANAGE_THREADS = 1 << 10 | 1 << 16, 1 << 34
PUBLIC_THREAD, PRIVATE_THREAD = 11, 12


def answer(body, status=200, **headers):
    # discord.py takes a body for JSON only if its type has no charset.
    headers |= {"Content-Type": "application/json", "Via": "1.1 google"}
    return web.Response(body=json.dumps(body).encode(), status=status, headers=headers)


def error(status, code, message, **extra):
    return answer({"code": code, "message": message} | extra, status)


REFUSALS = {
    "rate_limit": lambda: error(
        429, 0, "You are being rate limited.", retry_after=RETRY_AFTER_SECONDS
    ),
    "unavailable": lambda: error(503, 0, "upstream connect error"),
    "refuse": lambda: error(403, 50007, "Cannot send messages to this user"),
}


def member(*roles):
    return {"roles": list(roles), "joined_at": JOINED, "flags": 0, "deaf": False, "mute": False}


def buttons_in(body):
    """Those that Discord would take."""
    rows = [row["components"][:5] for row in body.get("components", [])[:5] if row["type"] == 1]
    return [Choice(b["label"][:80], b["custom_id"]) for row in rows for b in row if b["type"] == 2]


class FakeDiscord(FakeServer):
    secrets = (TOKEN,)

    def __init__(self):
        self.shown, self.posts, self.signals = [], [], []
        self.history = {ROOM: [], THREAD: [], DIRECT: []}
        self.nonces, self.callbacks, self._interactions = {}, {}, {}
        self.menu = None
        self.logins_left = 1000
        self.grants_content = self.grants_history = self.lists_thread = True
        self.permissions = VIEW_AND_READ
        self.thread_type = PUBLIC_THREAD
        self.archived_at = None
        self.history_fails = False
        self.identifies = self.resumes = self.forbidden = 0
        self.age = timedelta()
        """How long ago each new message was written."""
        self._last_id = 0
        self._files = {}
        self._session = []
        self._socket = None

    def routes(self):
        chat = "/channels/{chat}"
        one = chat + "/messages/{id}"
        api = [
            ("GET", "/gateway/bot", self._gateway),
            ("GET", "/users/@me", lambda request: answer(BOT)),
            ("GET", "/oauth2/applications/@me", self._application),
            (
                "GET",
                "/guilds/{guild}/members/{user}",
                lambda r: answer(member(ADMINS) | {"user": ADA}),
            ),
            ("GET", chat, lambda request: answer(self._thread())),
            ("GET", chat + "/messages", self._list),
            ("GET", chat + "/threads/archived/{kind}", self._archive),
            ("GET", chat + "/users/{joined}/threads/archived/{kind}", self._archive),
            ("POST", chat + "/messages", self._post),
            ("POST", chat + "/typing", self._signal),
            ("PUT", one + "/reactions/{emoji}/@me", self._signal),
            ("*", one, self._one),
            ("POST", "/interactions/{id}/token/callback", self._callback),
            ("PUT", f"/applications/{BOT_ID}/commands", self._set_menu),
        ]
        return [
            web.get("/socket", self._connect),
            web.get("/cdn/{id}", self._download),
            *(web.route(verb, "/api/v10" + path, _guarded(serve)) for verb, path, serve in api),
        ]

    def settings(self, **extra):
        return {"token": TOKEN, "apiRoot": f"{self.root}/api/v10"} | extra

    def channel(self, **extra):
        config = Config.model_validate({"channels": {"discord": self.settings(**extra)}})
        return build_channels(config)[0]

    async def write(self, chat, content, author=ADA, **fields):
        self._last_id = max(self._last_id, time_snowflake(datetime.now(UTC) - self.age)) + 1
        message = {
            "id": str(self._last_id),
            "channel_id": chat,
            "type": 0,
            "author": author,
            "content": content,
            "timestamp": snowflake_time(self._last_id).isoformat(),
            "edited_timestamp": None,
            "mentions": [user for user in (BOT, ADA) if f"<@{user['id']}>" in content],
            "mention_roles": [],
            "attachments": [],
            "embeds": [],
        } | fields
        self.history[chat].append(message)
        await self.announce("MESSAGE_CREATE", message)
        return message

    async def announce(self, event, message):
        if message["channel_id"] != DIRECT:  # only the gateway adds these
            roles = [ADMINS if message["author"] == ADA else BOT_ROLE]
            message = message | {"guild_id": GUILD, "member": member(*roles)}
        await self._dispatch(event, message)

    async def say(self, text, *, group=False, mention=False, reply_to=None, file=None):
        chat, fields = ROOM if group else DIRECT, {}
        if reply_to:
            fields["type"], fields["referenced_message"] = 19, self.find(reply_to)
            fields["message_reference"] = {"message_id": reply_to, "channel_id": chat}
        if file:
            fields["attachments"] = [self.attach(file.name, file.mime, file.content)]
        return (await self.write(chat, f"<@{BOT_ID}> {text}" if mention else text, **fields))["id"]

    def attach(self, name, mime, content):
        file_id = str(len(self._files) + 1)
        self._files[file_id] = content
        url = f"{self.root}/cdn/{file_id}"
        details = {"filename": name, "content_type": mime, "size": len(content)}
        return {"id": file_id, "url": url, "proxy_url": url} | details

    def find(self, message_id):
        found = [m for chat in self.history.values() for m in chat if m["id"] == message_id]
        return found[0] if found else None

    async def send_as(self, kind, text, file):
        if kind == "reply_to_file":
            return await self.say("and?", reply_to=await self.say(text, file=file))
        upload = self.attach(file.name or "voice-message.ogg", file.mime, file.content)
        original = {"type": 0, "content": text, "embeds": [], "attachments": []}
        original |= {"timestamp": JOINED, "edited_timestamp": None}
        fields = {
            "document": {"attachments": [upload]},
            "voice": {"attachments": [upload | {"duration_secs": 3, "waveform": "AAAA"}]},
            "album": {"attachments": [upload, upload]},
            "forward": {
                "message_reference": {"type": 1, "message_id": "7", "channel_id": ROOM},
                "message_snapshots": [{"message": original}],
            },
        }.get(kind, {})
        typed = {"link": f"[{text}]({LINK})", "quotation": f"> {text}"}.get(kind, "")
        return (await self.write(DIRECT, typed, **fields))["id"]

    async def press(self, shown, button):
        return await self.interact(
            3, {"custom_id": button.id, "component_type": 2}, shown.conversation
        )

    async def interact(self, kind, data, chat=DIRECT):
        self._last_id += 1
        interaction = {"id": str(self._last_id), "type": kind, "data": data, "token": "token"}
        interaction |= {"version": 1, "application_id": BOT_ID, "attachment_size_limit": 10**7}
        if chat == DIRECT:
            interaction |= {"user": ADA, "channel": {"id": chat, "type": 1, "recipients": [ADA]}}
        else:
            person = member(ADMINS) | {"user": ADA}
            interaction |= {"member": person, "guild_id": GUILD, "channel": {"id": chat}}
        self._interactions[interaction["id"]] = interaction
        await self.redeliver(interaction["id"])
        return interaction["id"]

    async def redeliver(self, platform_id):
        if platform_id in self._interactions:
            await self._dispatch("INTERACTION_CREATE", self._interactions[platform_id])
        else:
            await self.announce("MESSAGE_CREATE", self.find(platform_id))

    def acknowledged(self, platform_id):
        return platform_id in self.callbacks

    async def _callback(self, request):
        self.callbacks[request.match_info["id"]] = await request.json()
        return web.Response(status=204)

    async def _set_menu(self, request):
        self.menu = await request.json()
        return answer(self.menu)

    async def drop_socket(self):
        """The session lives on, and keeps what happens for a resume."""
        socket, self._socket = self._socket, None
        await socket.close(code=4000)

    async def end_session(self):
        """What happens until the next login is in history only."""
        socket, self._socket = self._socket, None
        await socket.send_json({"op": 9, "d": False})

    async def _dispatch(self, event, data):
        frame = {"op": 0, "t": event, "s": len(self._session) + 1, "d": data}
        self._session.append(frame)
        if self._socket is not None and not self._socket.closed:
            with suppress(ConnectionError):
                await self._socket.send_json(frame)

    async def _connect(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"op": 10, "d": {"heartbeat_interval": 41250}})
        async for frame in socket:
            match frame.json():
                case {"op": 1}:
                    await socket.send_json({"op": 11})
                case {"d": {"token": token}} if token != TOKEN:
                    await socket.close(code=4004)
                case {"op": 2, "d": {"intents": intents}}:
                    if intents & MESSAGE_CONTENT and not self.grants_content:
                        await socket.close(code=4014)
                    else:
                        await self._identify(socket)
                case {"op": 6, "d": {"seq": seen}}:
                    self.resumes += 1
                    for missed in self._session[seen:]:
                        await socket.send_json(missed)
                    self._socket = socket
                    await self._dispatch("RESUMED", {})
        return socket

    async def _identify(self, socket):
        self.identifies += 1
        self._socket, self._session = socket, []
        ready = {"v": 10, "user": BOT, "session_id": "s", "resume_gateway_url": self._socket_url}
        await self._dispatch("READY", ready | {"guilds": [{"id": GUILD, "unavailable": True}]})
        room = {"id": ROOM, "type": 0, "name": "engines", "position": 0} | self._latest(ROOM)
        roles = [
            {"id": GUILD, "name": "@everyone", "permissions": str(self.permissions)},
            {"id": ADMINS, "name": "admins"},
            {"id": BOT_ROLE, "name": "claw", "managed": True, "tags": {"bot_id": BOT["id"]}},
        ]
        guild = {"id": GUILD, "name": "Works", "unavailable": False, "roles": roles}
        is_active = self.lists_thread and not self.archived_at
        guild |= {"channels": [room], "threads": [self._thread()] if is_active else []}
        await self._dispatch(
            "GUILD_CREATE", guild | {"members": [member(BOT_ROLE) | {"user": BOT}]}
        )

    @property
    def _socket_url(self):
        return f"ws://127.0.0.1:{self.port}/socket"

    def _latest(self, chat):
        return {"last_message_id": self.history[chat][-1]["id"] if self.history[chat] else None}

    def _thread(self):
        state = {"archived": False, "auto_archive_duration": 60, "archive_timestamp": JOINED}
        if self.archived_at:
            state |= {"archived": True, "archive_timestamp": self.archived_at.isoformat()}
        ids = {"id": THREAD, "guild_id": GUILD, "parent_id": ROOM, "owner_id": ADA["id"]}
        counts = {"message_count": 0, "member_count": 1} | self._latest(THREAD)
        return ids | counts | {"type": self.thread_type, "name": "gears", "thread_metadata": state}

    def _archive(self, request):
        is_private = request.match_info["kind"] == "private"
        manages = is_private and "joined" not in request.match_info
        if (VIEW_AND_READ | MANAGE_THREADS * manages) & ~self.permissions:
            self.forbidden += 1
            return error(403, 50001, "Missing Access")
        is_listed = self.archived_at and is_private == (self.thread_type == PRIVATE_THREAD)
        threads = [self._thread()] if is_listed else []
        return answer({"threads": threads, "members": [], "has_more": False})

    def _gateway(self, request):
        limit = {"total": 1000, "remaining": self.logins_left, "reset_after": 3_540_000}
        return answer({"url": self._socket_url, "shards": 1, "session_start_limit": limit})

    def _application(self, request):
        texts = {"id": BOT_ID, "name": "claw", "description": "", "icon": None, "verify_key": "k"}
        return answer(texts | {"bot_public": False, "bot_require_code_grant": False, "owner": ADA})

    def _list(self, request):
        if self.history_fails:
            return REFUSALS["unavailable"]()
        messages = self.history[request.match_info["chat"]] if self.grants_history else []
        limit = min(int(request.query.get("limit", 50)), 100)
        if after := request.query.get("after"):
            return answer([m for m in messages if int(m["id"]) > int(after)][:limit][::-1])
        return answer(messages[::-1][:limit])

    def _signal(self, request):
        self.signals.append((request.match_info["chat"], request.match_info.get("emoji", "typing")))
        return web.Response(status=204)

    async def _download(self, request):
        if "Authorization" in request.headers:
            return web.Response(status=400)
        return web.Response(body=self._files[request.match_info["id"]])

    async def _post(self, request):
        content, files = None, []
        if request.content_type == "application/json":
            body = await request.json()
        else:
            form = await request.post()
            body, upload = json.loads(form["payload_json"]), form["files[0]"]
            with upload.file:
                content = upload.file.read()
            files = [self.attach(upload.filename, upload.content_type, content)]
        self.posts.append(body)
        if (fault := self.take_fault()) in REFUSALS:
            return REFUSALS[fault]()
        if fault == "lose_request":
            hang_up(request)
        if len(body["content"]) > 2000 or len(body.get("nonce", "")) > 25:
            return error(400, 50035, "Invalid Form Body")
        if "message_reference" in body and not self.grants_history:
            return error(400, 160002, "Cannot reply without permission to read message history")
        if body.get("enforce_nonce") and body["nonce"] in self.nonces:
            return answer(self.nonces[body["nonce"]])
        chat = request.match_info["chat"]
        message = await self.write(chat, body["content"].strip(), BOT, attachments=files)
        self.nonces[body.get("nonce")] = message
        target = body.get("message_reference", {}).get("message_id")
        self.shown.append(
            Shown(message["id"], chat, message["content"], target, content, buttons_in(body))
        )
        if fault == "lose_answer":
            hang_up(request)
        return answer(message)

    async def _one(self, request):
        if (message := self.find(request.match_info["id"])) is None:
            return error(404, 10008, "Unknown Message")
        if request.method == "GET":
            return answer(message)
        (shown,) = (shown for shown in self.shown if shown.id == message["id"])
        if request.method == "DELETE":
            self.shown.remove(shown)
            self.history[message["channel_id"]].remove(message)
            return web.Response(status=204)
        self.posts.append(body := await request.json())
        shown.text = message["content"] = body["content"]
        shown.buttons = buttons_in(body)
        message["edited_timestamp"] = message["timestamp"]
        await self.announce("MESSAGE_UPDATE", message)
        return answer(message)


def _guarded(serve):
    async def checked(request):
        if request.headers.get("Authorization") != f"Bot {TOKEN}":
            return error(401, 0, "401: Unauthorized")
        if not request.headers["User-Agent"].startswith("DiscordBot ("):
            return web.Response(status=403)
        response = serve(request)
        return response if isinstance(response, web.Response) else await response

    return checked
