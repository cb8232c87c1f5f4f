"""The Bot Framework as Teams uses it: signed activities, published keys, sign-in, the connector."""

import base64
import itertools
import json
import time
from functools import cache

import jwt
from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import rsa
from jwt.algorithms import RSAAlgorithm

from openclaw_service.channels import build_channels
from openclaw_service.channels.contract import Shown
from openclaw_service.channels.contract.platform import LINK, RETRY_AFTER_SECONDS
from openclaw_store import Choice
from openclaw_store.config import Config
from tests.channels.server import FakeServer, hang_up

APP_ID, PASSWORD = "0000-app", "teams-test-password"
BOT = {"id": f"28:{APP_ID}", "name": "Claw"}
ADA = {"id": "29:1ada", "name": "Ada King", "aadObjectId": "aaaa-ada"}
DIRECT = {"id": "a:1Di/rect", "conversationType": "personal"}
GROUP = {"id": "19:Group@thread.v2", "conversationType": "groupChat", "isGroup": True}
REFUSALS = {
    "rate_limit": (429, "Throttled"),
    "unavailable": (503, "ServiceUnavailable"),
    "refuse": (403, "ConversationBlockedByUser"),
    "timeout": (504, "GatewayTimeout"),
}


@cache
def private_key(name):
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def error(status, code):
    headers = {"Retry-After": str(RETRY_AFTER_SECONDS)} if status == 429 else {}
    return web.json_response({"error": {"code": code}}, status=status, headers=headers)


def mention_of(account):
    return {"type": "mention", "mentioned": account, "text": f"<at>{account['name']}</at>"}


def text_and_buttons_in(activity):
    for attachment in activity.get("attachments", []):
        if attachment["contentType"] == "application/vnd.microsoft.card.adaptive":
            card = attachment["content"]
            buttons = [
                Choice(each["title"], each["data"]["msteams"]["value"]["choice"])
                for each in card["actions"]
            ]
            return card["body"][0]["inlines"][0]["text"], buttons[:6]
    return activity.get("text", ""), []


class FakeTeams(FakeServer):
    def __init__(self, caller):
        self.caller = caller
        self.shown, self.calls = [], []
        self.keys = {"first": ["msteams"]}
        """The published keys' ids, and the channels that each is endorsed for."""
        self.key_fetches = 0
        self.password, self.token = PASSWORD, "teams-test-token"
        self.files = {}
        self._ids = itertools.count(1_700_000_000_000)
        self._activities = {}
        self._usual_headers = None

    @property
    def secrets(self):
        return PASSWORD, self.token

    def routes(self):
        activities = "/{region}/v3/conversations/{chat}/activities"
        connector = [
            ("POST", activities, self._post),
            ("*", activities + "/{id}", self._change),
            ("PUT", activities + "/{id}/reactions/{name}", self._accept),
            ("GET", "/{region}/v3/conversations/{chat}/pagedmembers", self._accept),
            ("GET", "/{region}/v3/attachments/{id}/views/original", self._download),
        ]
        return [
            web.get("/openid", self._metadata),
            web.get("/keys", self._keys),
            web.post("/token", self._sign_in),
            web.put("/drive/{id}", self._upload),
            *(web.route(verb, path, self._guarded(serve)) for verb, path, serve in connector),
        ]

    def settings(self, **extra):
        return {
            "appId": APP_ID,
            "appPassword": PASSWORD,
            "serviceUrl": f"{self.root}/teams",
            "tokenUrl": f"{self.root}/token",
            "openIdMetadataUrl": f"{self.root}/openid",
            "webhook": {"port": self.caller.port},
        } | extra

    def channel(self, **extra):
        config = Config.model_validate({"channels": {"msteams": self.settings(**extra)}})
        return build_channels(config)[0]

    def signed(self, kid="first", key=None, algorithm="RS256", **claims):
        """A claim that is given as None is left out."""
        now = int(time.time())
        usual = {
            "iss": "https://api.botframework.com",
            "aud": APP_ID,
            "nbf": now,
            "exp": now + 3600,
        }
        claims = usual | {"serviceurl": f"{self.root}/emea/"} | claims
        claims = {name: value for name, value in claims.items() if value is not None}
        secret = private_key(key or kid) if algorithm == "RS256" else key
        return {"Authorization": "Bearer " + jwt.encode(claims, secret, algorithm, {"kid": kid})}

    def activity(self, text="", **fields):
        activity = {
            "type": "message",
            "id": str(next(self._ids)),
            "timestamp": "2027-01-01T10:00:00.1234567Z",
            "serviceUrl": f"{self.root}/emea/",
            "channelId": "msteams",
            "from": ADA,
            "recipient": BOT,
            "conversation": DIRECT,
            "text": text,
            "attachments": [{"contentType": "text/html", "content": f"<p>{text}</p>"}],
            "entities": [{"type": "clientInfo", "locale": "en-GB"}],
            "channelData": {"tenant": {"id": "tenant"}},
        } | fields
        self._activities[activity["id"]] = activity
        return activity

    def offer(self, activity):
        self._usual_headers = self._usual_headers or self.signed()
        self.caller.enqueue(activity["id"], json.dumps(activity), self._usual_headers)
        return activity["id"]

    async def say(self, text, *, group=False, mention=False, reply_to=None, file=None):
        activity = self.activity(text, conversation=GROUP if group else DIRECT)
        if mention:
            activity["text"] = f"<at>Claw</at> {text}"
            activity["entities"].append(mention_of(BOT))
        if reply_to:
            activity["text"] = f'<quoted messageId="{reply_to}"/> {text}'
            quoted = {"messageId": reply_to, "preview": self._activities[reply_to]["text"]}
            activity["entities"].append({"type": "quotedReply", "quotedReply": quoted})
        if file:
            self.files["pasted"] = file.content
            url = f"{self.root}/emea/v3/attachments/pasted/views/original"
            activity["attachments"].append({"contentType": "image/*", "contentUrl": url})
        return self.offer(activity)

    async def send_as(self, kind, text, file):
        self.files["shared"] = file.content
        shared = {
            "contentType": "application/vnd.microsoft.teams.file.download.info",
            "name": file.name,
            "content": {"downloadUrl": f"{self.root}/emea/v3/attachments/shared/views/original"},
        }
        html = {
            "forward": f'<blockquote itemtype="http://schema.skype.com/Forward">{text}</blockquote>',
            "link": f'<p><a href="{LINK}" title="{LINK}">{text}</a></p>',
            "quotation": f"<blockquote><p>{text}</p></blockquote>",
        }.get(kind)
        attachment = {"contentType": "text/html", "content": html} if html else shared
        return self.offer(self.activity(text, attachments=[attachment]))

    async def press(self, shown, button):
        fields = {"value": {"choice": button.id}, "replyToId": shown.id, "attachments": None}
        return self.offer(self.activity(button.label, id=f"f:{next(self._ids)}", **fields))

    async def redeliver(self, platform_id):
        self.offer(self._activities[platform_id])

    def acknowledged(self, platform_id):
        return platform_id in self.caller.accepted

    async def _metadata(self, request):
        return web.json_response({"jwks_uri": f"{self.root}/keys"})

    async def _keys(self, request):
        self.key_fetches += 1
        keys = [
            RSAAlgorithm.to_jwk(private_key(kid).public_key(), as_dict=True)
            | {"kid": kid, "use": "sig", "endorsements": channels}
            for kid, channels in self.keys.items()
        ]
        return web.json_response({"keys": keys})

    async def _sign_in(self, request):
        expected = {"grant_type": "client_credentials", "client_id": APP_ID}
        expected |= {
            "client_secret": self.password,
            "scope": "https://api.botframework.com/.default",
        }
        if dict(await request.post()) != expected:
            refusal = {"error_description": "AADSTS7000215: Invalid client secret Trace ID: 1"}
            return web.json_response(refusal, status=401)
        return web.json_response({"access_token": self.token, "expires_in": 3599})

    async def _upload(self, request):
        content = await request.read()
        whole = f"bytes 0-{len(content) - 1}/{len(content)}"
        if "Authorization" in request.headers or request.headers["Content-Range"] != whole:
            return web.Response(status=400)
        self.files[request.match_info["id"]] = content
        return web.Response(status=201)

    def _guarded(self, serve):
        async def checked(request):
            if request.headers.get("Authorization") != f"Bearer {self.token}":
                return error(401, "Unauthorized")
            body = await request.json() if request.can_read_body else {}
            self.calls.append((dict(request.match_info), body))
            return serve(request, body)

        return checked

    def _accept(self, request, body):
        return web.json_response({})

    def _download(self, request, body):
        return web.Response(body=self.files[request.match_info["id"]])

    def _post(self, request, body):
        if body["type"] == "typing":
            return web.Response(status=202)
        if (fault := self.take_fault()) in REFUSALS:
            return error(*REFUSALS[fault])
        if fault == "lose_request":
            hang_up(request)
        shown = Shown(str(next(self._ids)), request.match_info["chat"])
        shown.text, shown.buttons = text_and_buttons_in(body)
        shown.reply_to = body.get("replyToId")
        for attachment in body.get("attachments", []):
            if encoded := attachment.get("contentUrl", "").partition(";base64,")[2]:
                shown.file = base64.b64decode(encoded)
        self.shown.append(shown)
        if fault == "lose_answer":
            hang_up(request)
        return web.json_response({"id": shown.id}, status=201)

    def _change(self, request, body):
        shown = next((each for each in self.shown if each.id == request.match_info["id"]), None)
        if shown is None:
            return error(404, "ActivityNotFoundInConversation")
        if request.method == "DELETE":
            self.shown.remove(shown)
            return web.Response()
        shown.text, shown.buttons = text_and_buttons_in(body)
        return web.json_response({"id": shown.id})
