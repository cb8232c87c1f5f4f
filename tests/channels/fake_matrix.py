"""A homeserver: one stream of events, `/sync` with gaps, and sends keyed by transaction id."""

import asyncio
import json
import time
from contextlib import suppress

from aiohttp import web

from openclaw_service.channels import build_channels
from openclaw_service.channels.contract import Shown
from openclaw_service.channels.contract.platform import LINK, RETRY_AFTER_SECONDS
from openclaw_store.config import Config
from tests.channels.server import FakeServer, behind_bearer, hang_up

TOKEN = "syt_test_token"
BOT, ADA, BOB = "@claw:example.org", "@ada:example.org", "@bob:example.org"
DIRECT, GROUP = "!Direct:example.org", "!Group:example.org"
ERRORS = {
    "rate_limit": (429, "M_LIMIT_EXCEEDED", {"Retry-After": str(RETRY_AFTER_SECONDS)}),
    "unavailable": (503, "M_UNKNOWN"),
    "refuse": (403, "M_FORBIDDEN"),
}


def matrix_error(status, code, headers=None):
    return web.json_response({"errcode": code, "error": "No."}, status=status, headers=headers)


class FakeMatrix(FakeServer):
    """A token such as `s7` stands for the place after the stream's first seven events."""

    secrets = (TOKEN,)

    def __init__(self):
        self.events = []
        self.aliases = {}
        self.closed = set()
        self.typing = []
        self._files = {}
        self._transactions = {}
        self._changed = asyncio.Event()
        for room, users in ((DIRECT, (ADA, BOT)), (GROUP, (ADA, BOB, BOT))):
            self.state(room, "m.room.join_rules", join_rule="invite")
            for user in users:
                self.member(room, user, "join")

    def routes(self):
        v3 = "/_matrix/client/v3"
        routes = [
            ("GET", f"{v3}/account/whoami", self._whoami),
            ("GET", f"{v3}/sync", self._sync),
            ("GET", v3 + "/directory/room/{alias}", self._resolve),
            ("POST", v3 + "/join/{room}", self._join),
            ("GET", v3 + "/rooms/{room}/state", self._state),
            ("GET", v3 + "/rooms/{room}/messages", self._page),
            ("GET", v3 + "/rooms/{room}/event/{event}", self._event),
            ("PUT", v3 + "/rooms/{room}/send/{type}/{transaction}", self._send),
            ("PUT", v3 + "/rooms/{room}/redact/{event}/{transaction}", self._redact),
            ("PUT", v3 + "/rooms/{room}/typing/{user}", self._type),
            ("POST", "/_matrix/media/v3/upload", self._upload),
            ("GET", "/_matrix/client/v1/media/download/example.org/{id}", self._download),
        ]
        return behind_bearer(TOKEN, lambda: matrix_error(401, "M_UNKNOWN_TOKEN"), routes)

    def channel(self, **extra):
        settings = {"homeserver": self.root, "accessToken": TOKEN} | extra
        return build_channels(Config.model_validate({"channels": {"matrix": settings}}))[0]

    def add(self, room, sender, content, kind="m.room.message", **fields):
        event = {"type": kind, "event_id": f"$e/{len(self.events)}", "room_id": room}
        event |= {"sender": sender, "origin_server_ts": int(time.time() * 1000), "content": content}
        self.events.append(event | fields)
        self._changed.set()
        return event["event_id"]

    def state(self, room, kind, key="", **content):
        before = self._current_state(room).get((kind, key))
        unsigned = {"prev_content": before["content"]} if before else {}
        sender = key if content.get("membership") == "join" else ADA
        self.add(room, sender, content, kind, state_key=key, unsigned=unsigned)

    def member(self, room, user, membership):
        name = user[1:].partition(":")[0].title()
        self.state(room, "m.room.member", user, membership=membership, displayname=name)

    def membership(self, room, upto=None):
        event = self._current_state(room, upto).get(("m.room.member", BOT))
        return event and event["content"]["membership"]

    async def say(self, text, *, group=False, mention=False, reply_to=None, file=None):
        content = {"msgtype": "m.text", "body": text, "m.mentions": {}}
        if mention:
            content |= {"body": f"Claw: {text}", "m.mentions": {"user_ids": [BOT]}}
        if reply_to:
            content["m.relates_to"] = {"m.in_reply_to": {"event_id": reply_to}}
        if file:
            content |= {
                "msgtype": "m.image",
                "filename": file.name,
                "url": self._keep(file.content),
            }
            content["info"] = {"mimetype": file.mime, "size": len(file.content)}
        return self.add(GROUP if group else DIRECT, ADA, content)

    async def send_as(self, kind, text, file):
        if kind == "reply_to_file":
            return await self.say("and?", reply_to=await self.say(text, file=file))
        upload = {"url": self._keep(file.content), "info": {"mimetype": file.mime}}
        content = {
            "document": upload | {"msgtype": "m.file", "body": file.name},
            "voice": upload | {"msgtype": "m.audio", "org.matrix.msc3245.voice": {}},
            "link": {"formatted_body": f'<a href="{LINK}">{text}</a>'},
            "quotation": {"formatted_body": f"<blockquote>{text}</blockquote>"},
        }[kind]
        return self.add(DIRECT, ADA, {"msgtype": "m.text", "body": text} | content)

    async def redeliver(self, platform_id):
        self.events.append(self._find(platform_id))
        self._changed.set()

    def acknowledged(self, platform_id):
        return False

    @property
    def shown(self):
        shown = {}
        for event in (event for event in self.events if event["sender"] == BOT):
            content = event["content"]
            relation = content.get("m.relates_to", {})
            if event["type"] == "m.room.redaction":
                del shown[content["redacts"]]
            elif relation.get("rel_type") == "m.replace":
                shown[relation["event_id"]].text = content["m.new_content"]["body"]
            elif event["type"] == "m.room.message":
                target = relation.get("m.in_reply_to", {}).get("event_id")
                file = self._files.get(content.get("url"))
                shown[event["event_id"]] = Shown(
                    event["event_id"], event["room_id"], content["body"], target, file
                )
        return list(shown.values())

    def _keep(self, content):
        self._files[uri := f"mxc://example.org/file{len(self._files)}"] = content
        return uri

    def _find(self, event_id):
        return next((event for event in self.events if event["event_id"] == event_id), None)

    def _current_state(self, room, upto=None):
        changes = (e for e in self.events[:upto] if e["room_id"] == room and "state_key" in e)
        return {(event["type"], event["state_key"]): event for event in changes}

    def _between(self, room, start, end=None):
        places = range(start, len(self.events) if end is None else end)
        return [place for place in places if self.events[place]["room_id"] == room]

    async def _whoami(self, request):
        return web.json_response({"user_id": BOT, "device_id": "TEST"})

    async def _sync(self, request):
        since = int(request.query.get("since", "s0")[1:])
        if since == len(self.events):
            self._changed.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), int(request.query["timeout"]) / 1000)
        limit = min(json.loads(request.query["filter"])["room"]["timeline"]["limit"], 10)
        rooms = {"join": {}, "invite": {}}
        for room in dict.fromkeys(event["room_id"] for event in self.events[since:]):
            now, before = self.membership(room), self.membership(room, since)
            if now == "invite" != before:
                rooms["invite"][room] = {"invite_state": {"events": []}}
            elif now == "join":
                # A room that was just joined comes with its past.
                places = self._between(room, since if before == "join" else 0)
                timeline = {"events": [self.events[place] for place in places[-limit:]]}
                timeline |= {"limited": len(places) > limit, "prev_batch": f"s{places[-limit:][0]}"}
                rooms["join"][room] = {"timeline": timeline}
        return web.json_response({"next_batch": f"s{len(self.events)}", "rooms": rooms})

    async def _page(self, request):
        start, end = (int(request.query[name][1:]) for name in ("from", "to"))
        places = self._between(request.match_info["room"], start, end)
        places = places[: int(request.query["limit"])]
        page = {"start": f"s{start}", "chunk": [self.events[place] for place in places]}
        return web.json_response(page | ({"end": f"s{places[-1] + 1}"} if places else {}))

    async def _state(self, request):
        if request.match_info["room"] in self.closed:
            return matrix_error(403, "M_FORBIDDEN")
        return web.json_response(list(self._current_state(request.match_info["room"]).values()))

    async def _event(self, request):
        event = self._find(request.match_info["event"])
        return web.json_response(event) if event else matrix_error(404, "M_NOT_FOUND")

    async def _resolve(self, request):
        room = self.aliases.get(request.match_info["alias"])
        return web.json_response({"room_id": room}) if room else matrix_error(404, "M_NOT_FOUND")

    async def _join(self, request):
        self.member(room := request.match_info["room"], BOT, "join")
        return web.json_response({"room_id": room})

    async def _send(self, request):
        content, route = await request.json(), request.match_info
        if (fault := self.take_fault()) in ERRORS:
            return matrix_error(*ERRORS[fault])
        if fault == "lose_request":
            hang_up(request)
        if len(json.dumps(content, ensure_ascii=False).encode()) > 65_536:
            return matrix_error(413, "M_TOO_LARGE")
        if request.path not in self._transactions:
            self._transactions[request.path] = self.add(route["room"], BOT, content, route["type"])
        if fault == "lose_answer":
            hang_up(request)
        return web.json_response({"event_id": self._transactions[request.path]})

    async def _redact(self, request):
        room, content = request.match_info["room"], {"redacts": request.match_info["event"]}
        return web.json_response({"event_id": self.add(room, BOT, content, "m.room.redaction")})

    async def _type(self, request):
        self.typing.append((request.match_info["room"], request.match_info["user"]))
        return web.json_response({})

    async def _upload(self, request):
        return web.json_response({"content_uri": self._keep(await request.read())})

    async def _download(self, request):
        return web.Response(body=self._files[f"mxc://example.org/{request.match_info['id']}"])
