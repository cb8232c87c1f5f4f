"""What all channels share: being built from the config, webhook ports, and the API client."""

import asyncio
import socket
import subprocess
import sys
import traceback
from functools import partial

import aiohttp
import pytest
from aiohttp import web

from openclaw_service.channels import build_channels
from openclaw_service.channels.base import (
    FileLink,
    HttpChannel,
)
from openclaw_service.channels.contract import RecordingInbox, until
from openclaw_service.channels.http import HttpClient, RequestFailed, Response
from openclaw_service.channels.webhook_server import MAX_BODY_BYTES, MAX_HELD_BYTES
from openclaw_service.channels.webhooks import (
    serving,
)
from openclaw_store import Attachment, Refused, chat_commands
from openclaw_store.channel import DownloadRefused, RetryLater, Unknown
from openclaw_store.config import Config
from openclaw_store.errors import ConfigError, StoreError
from openclaw_store.limits import MAX_ATTACHMENT_BYTES, MAX_JSON_DEPTH
from tests.channels.fake_telegram import FakeTelegram
from tests.channels.server import FakeServer, free_port

SIGNATURE = "guid=%27a%27&key=1%2F2%3A3&path=%7Eb%2a"


def build(**channels):
    return build_channels(Config.model_validate({"channels": channels}))


def test_each_enabled_account_becomes_a_channel():
    accounts = {"work": {"botToken": "1:a"}, "old": {"enabled": False}, "home": {"botToken": "2:b"}}
    channels = build(telegram={"accounts": accounts}, matrix={"enabled": False}, local={})
    assert [(c.name, c.account) for c in channels] == [("telegram", "work"), ("telegram", "home")]


@pytest.mark.parametrize(
    ("channels", "problem"),
    [
        ({"telegram": {}}, "channels.telegram.botToken is not set"),
        ({"telegram": {"botToken": "@my_bot"}}, "botToken is not a bot token"),
        ({"telegram": {"botToken": "1:a", "webhookUrl": "https://a.example"}}, "webhookSecret"),
        ({"matrix": {"accounts": {"ops": {}}}}, "channels.matrix.accounts.ops.homeserver"),
        ({"whatsapp": {}}, "phoneNumberId is not set.*not a QR session"),
    ],
)
def test_a_missing_credential_is_named(channels, problem):
    with pytest.raises(ConfigError, match=problem):
        build(**channels)


async def test_the_menu_is_in_the_gateways_language_unless_the_account_has_its_own():
    async with FakeTelegram() as fake:
        for own, expected in (({}, "ko"), ({"locale": "en"}, "en")):
            account = {"botToken": fake.secrets[0], "apiRoot": fake.root} | own
            config = Config.model_validate(
                {"messages": {"locale": "ko"}, "channels": {"telegram": account}}
            )
            fake.calls.clear()
            async with RecordingInbox(partial(first_channel, config)):
                [menu] = await until(
                    lambda: [p for name, p in fake.calls if name == "setMyCommands"]
                )
            assert menu["commands"][0]["description"] == chat_commands(expected)[0][1]


def first_channel(config):
    return build_channels(config)[0]


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "discord", None)
    with pytest.raises(ConfigError, match=r" -m pip install 'openclaw-store\[discord\]'"):
        build(discord={"token": "x"})


def test_a_telegram_bot_loads_no_other_platform_and_no_server():
    program = """
import sys
from openclaw_service.channels import build_channels
from openclaw_store.config import Config
build_channels(Config.model_validate({"channels": {"telegram": {"botToken": "1:a"}}}))
print(*{"aiohttp.web", "discord", "slack_sdk", "jwt", "pytest"} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""


async def post(port, path, data=b"{}"):
    async with aiohttp.request("POST", f"http://127.0.0.1:{port}{path}", data=data) as answer:
        return answer.status, await answer.text()


def at(port, path):
    return "127.0.0.1", port, path


async def echo_keys(call):
    return ",".join(call.json())


async def test_channels_share_a_port_until_the_last_one_leaves():
    port = free_port()
    async with serving(at(port, "/a"), "a", echo_keys):
        async with serving(at(port, "/b"), "b", echo_keys):
            assert await post(port, "/b", b'{"b": 1}') == (200, "b")
        assert [(await post(port, path))[0] for path in ("/a", "/b", "/healthz")] == [200, 404, 404]
    with pytest.raises(aiohttp.ClientConnectorError):
        await post(port, "/a")


async def test_a_busy_port_and_a_clash_of_paths_are_explained():
    endpoint = at(free_port(), "/hook")
    async with serving(endpoint, "first", echo_keys):
        with pytest.raises(ConfigError, match="second and first both take webhooks at /hook"):
            await serving(endpoint, "second", echo_keys).__aenter__()
        with socket.create_server(("127.0.0.1", 0)) as other_program:
            busy = at(other_program.getsockname()[1], "/hook")
            with pytest.raises(ConfigError, match=f"third cannot take webhooks on .*:{busy[1]}"):
                await serving(busy, "third", echo_keys).__aenter__()
        assert (await post(endpoint[1], "/hook"))[0] == 200


def nested(levels):
    return b'{"a":' * levels + b"1" + b"}" * levels


async def endless():
    while True:
        yield bytes(100_000)
        await asyncio.sleep(0)


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (lambda: nested(MAX_JSON_DEPTH), 200),
        (lambda: nested(MAX_JSON_DEPTH + 1), 400),
        (lambda: b"[" * 100_000, 400),
        (lambda: b"[]", 400),
        (lambda: b"\xff{", 400),
        (endless, 413),
    ],
    ids=["deep", "too deep", "far too deep", "no object", "no json", f"over {MAX_BODY_BYTES}"],
)
async def test_a_webhook_body_is_bounded(body, status):
    endpoint = at(free_port(), "/hook")
    async with serving(endpoint, "owner", echo_keys):
        assert (await post(endpoint[1], "/hook", body()))[0] == status


async def test_the_bodies_that_a_port_holds_at_once_are_bounded():
    held, release = [], asyncio.Event()

    async def slow(call):
        held.append(call)
        await release.wait()

    endpoint, body = at(free_port(), "/hook"), b" " * (MAX_BODY_BYTES // 4)
    count = MAX_HELD_BYTES // len(body)
    async with serving(endpoint, "owner", slow):
        calls = asyncio.gather(*(post(endpoint[1], "/hook", body) for _ in range(count)))
        await until(lambda: len(held) == count)
        assert (await post(endpoint[1], "/hook"))[0] == 503
        release.set()
        await calls
        assert (await post(endpoint[1], "/hook"))[0] == 200


async def test_a_failed_commit_asks_the_platform_to_call_again():
    async def full_disk(call):
        raise StoreError("/home/ada/gateway.db is full")

    endpoint = at(free_port(), "/hook")
    async with serving(endpoint, "owner", full_disk):
        assert await post(endpoint[1], "/hook") == (503, "nothing was stored; send it again")


@pytest.mark.parametrize(
    "request_head",
    [
        b"GET /hook?hub.verify_token=SECRET oops HTTP/1.1\r\n\r\n",
        b"POST /hook HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\nSECRET\r\n",
    ],
    ids=["request line", "chunk"],
)
async def test_what_is_not_http_is_refused_and_not_quoted_in_the_log(request_head, caplog):
    endpoint = at(free_port(), "/hook")
    async with serving(endpoint, "owner", echo_keys):
        reader, writer = await asyncio.open_connection(*endpoint[:2])
        writer.write(request_head)
        assert b" 400 " in await reader.readline()
        writer.close()
    assert "Traceback" not in caplog.text and "SECRET" not in caplog.text


class Awkward(FakeServer):
    def routes(self):
        return [web.route("*", "/SECRET/{what}", self._serve)]

    async def _serve(self, request):
        match request.match_info["what"]:
            case "huge":
                answer = web.StreamResponse()
                answer.content_length = MAX_ATTACHMENT_BYTES + 1
                await answer.prepare(request)
            case "begun":
                await (answer := web.StreamResponse()).prepare(request)
                await answer.write(b"the start")
            case "garbled":
                request.transport.write(b"not http\r\n\r\n")
            case "moved":
                raise web.HTTPFound(request.query["to"])
            case "signed":
                return web.Response(text=request.raw_path.partition("?")[2])
            case "to-signed":
                return web.Response(status=302, headers={"Location": f"signed?{SIGNATURE}"})
            case "whoami":
                return web.Response(text=request.headers.get("Authorization", "nobody"))
            case status if status.isdecimal():
                return web.Response(status=int(status))
        return await asyncio.Future()


@pytest.fixture
async def server():
    async with Awkward() as awkward:
        yield awkward


@pytest.fixture
async def http():
    yield (client := HttpClient("Chat", secrets=["SECRET"]))
    await client.close()


class Linked(HttpChannel):
    def __init__(self, http, link):
        self._http, self._link = http, link

    async def _locate(self, attachment):
        return self._link


async def download(http, *link):
    return await Linked(http, FileLink(*link)).download(Attachment(ref="1"))


async def test_a_download_is_handed_over_before_its_end_has_come(http, server):
    pieces = http.download(f"{server.root}/SECRET/begun")
    assert await anext(pieces) == b"the start"
    await pieces.aclose()


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        *((n, Unknown(f"Chat answered {n}", server_error=True)) for n in (500, 502, 503, 504)),
        (520, Unknown("Chat answered 520", server_error=True)),
        (401, RetryLater("Chat answered 401", account_wide=True)),
        (202, Unknown("Chat answered 202")),
        (429, RetryLater("Chat answered 429")),
        (403, Refused("Chat answered 403")),
    ],
)
async def test_a_status_is_unknown_unless_it_proves_a_failure(http, server, status, expected):
    answer = await http.request("POST", f"{server.root}/SECRET/{status}")
    assert http.outcome_of_status(answer) == expected


def test_a_503_that_names_a_wait_has_turned_the_request_away():
    outcome = HttpClient("Chat").outcome_of_status(Response(503, {"Retry-After": "7"}, b""))
    assert outcome == RetryLater("Chat answered 503", 7000, account_wide=True)


@pytest.mark.parametrize("what", ["silent", "garbled", "huge"])
async def test_a_request_that_left_is_unknown_and_its_address_is_not_shown(http, server, what):
    url, timeout = f"{server.root}/SECRET/{what}", aiohttp.ClientTimeout(total=0.05)
    with pytest.raises(RequestFailed) as failure:
        await http.request("POST", url, timeout=timeout)
    assert isinstance(failure.value.outcome, Unknown)
    assert "SECRET" not in "".join(traceback.format_exception(failure.value))


@pytest.mark.parametrize(("what", "why"), [("huge", "limit of 50 MB"), ("404", "answered 404")])
async def test_a_file_that_will_never_come_is_refused(http, server, what, why):
    with pytest.raises(DownloadRefused, match=why):
        await download(http, f"{server.root}/SECRET/{what}")


async def test_a_download_that_may_work_later_is_not_refused(http, server):
    with pytest.raises(RequestFailed, match="500"):
        await download(http, f"{server.root}/SECRET/500")


@pytest.mark.parametrize(
    ("link", "query"),
    [(f"signed?{SIGNATURE}", SIGNATURE), ("to-signed", SIGNATURE), ("signed?é 1", "%C3%A9%201")],
)
async def test_a_signed_link_is_asked_for_as_it_was_spelled(http, server, link, query):
    assert await download(http, f"{server.root}/SECRET/{link}") == query.encode()


async def test_credentials_do_not_follow_a_redirect_to_another_server(http, server):
    async with Awkward() as other:
        url = f"{server.root}/SECRET/moved?to={other.root}/SECRET/whoami"
        assert await download(http, url, {"Authorization": "Bearer SECRET"}) == b"nobody"
