"""Tokens with roles, and what keeps a chat token to its own."""

import asyncio
import json
import re

import pytest

from openclaw_store import ConfigError, File, RunError, parse_config
from openclaw_store.clock import SECOND
from tests.web.served import token_of, tokens

TEAM = tokens(shop="chat", blog="chat", rita="read", otto="operator", olga="owner")
TEAM["http"] = {"endpoints": {"chatCompletions": {"enabled": True}}}

SHARED = """GET /api/me, GET /api/replies, GET /api/messages/{id}/outcome, GET /healthz,
GET /api/attachments/{ref}, GET /v1/models, GET /v1/models/{model}"""
WRITING = "POST /api/messages, POST /api/attachments, POST /v1/chat/completions"
READING = """GET /api/sessions, GET /api/session, GET /api/transcript, GET /api/messages,
GET /api/calls/{id}/prompt,
GET /api/messages/{id}, GET /api/queue, GET /api/history, GET /api/runs, GET /api/outbox,
GET /api/transitions, GET /api/pairings, GET /api/search, GET /api/usage, GET /api/counts,
GET /api/schedules, GET /api/approvals, GET /api/senders/blocked, GET /api/audit,
GET /api/events, GET /api/status, GET /api/metrics, GET /api/openapi.json, POST /api/sql,
GET /api/sessions/named, GET /api/sessions/staffed, GET /api/session/chats, POST /api/markdown,
GET /api/transcript/{id}/position, GET /api/attention, GET /api/attention/{trouble}"""
OPERATING = """POST /api/deliveries, POST /api/abort, POST /api/messages/{id}/cancel,
POST /api/messages/{id}/retry, POST /api/outbox/{id}/cancel, POST /api/outbox/{id}/retry,
POST /api/pairings/approve, POST /api/pairings/revoke, POST /api/senders/block,
POST /api/senders/unblock, POST /api/approvals/{id}/approve, POST /api/approvals/{id}/deny,
POST /api/takeover, POST /api/release, POST /api/schedules, POST /api/schedules/{id}/cancel,
POST /api/attention/dismiss"""
OWNING = "POST /api/prompts, POST /api/erase, POST /api/prune"


@pytest.fixture
async def api(serve):
    return await serve({"gateway": TEAM})


@pytest.mark.parametrize(
    ("name", "allowed"),
    [
        ("shop", [SHARED, WRITING]),
        ("rita", [SHARED, READING]),
        ("otto", [SHARED, READING, OPERATING]),
        ("olga", [SHARED, WRITING, READING, OPERATING, OWNING]),
    ],
)
async def test_each_role_reaches_its_routes_and_no_other(api, name, allowed):
    paths = (await api.get("openapi.json"))["paths"]
    routes = [(method.upper(), path) for path in paths for method in paths[path]]
    http, reached = api.holding(name).http, set()
    for method, path in [*routes, ("GET", "/api/openapi.json")]:
        # Bad parameters, so that a route that is reached answers at once, and does nothing.
        async with http.stream(method, re.sub("{.*}", "0", path) + "?after=x") as response:
            if response.status_code != 403:
                reached.add(f"{method} {path}")
    assert reached == set(re.split(r",\s", ", ".join(allowed)))


async def test_a_token_is_told_its_name_and_role(api):
    assert await api.holding("otto").get("me") == {"name": "otto", "role": "operator"}
    assert await api.get("me") == {"name": "owner", "role": "owner"}


async def test_a_chat_token_must_name_a_sender(api):
    response = await api.holding("shop").post("messages", text="/verbose full")
    assert (response.status_code, response.json()["error"][:7]) == (403, "sender:")
    assert await api.items("messages", "id") == []


@pytest.mark.parametrize("scope", ["main", "per-peer", "per-channel-peer"])
@pytest.mark.parametrize(
    "chat", [{}, {"chatType": "group", "conversation": "g", "mentioned": True}]
)
async def test_tokens_that_use_the_same_names_and_ids_share_nothing(serve, scope, chat):
    api = await serve({"gateway": TEAM, "session": {"dmScope": scope}})
    receipts = []
    for client, text in (
        (api, "one"),
        (api.holding("shop"), "two"),
        (api.holding("blog"), "three"),
    ):
        receipts.append(
            (await client.post("messages", text=text, sender="ann", id="1", **chat)).json()
        )
    assert len({receipt["sessionKey"] for receipt in receipts}) == 3
    assert [len(request.entries) for request in api.harness.model.requests] == [1, 1, 1]


async def test_a_chat_token_reads_only_its_own_outcomes_and_replies(api):
    shop, blog = api.holding("shop"), api.holding("blog")
    async with shop.stream("replies") as live:
        await live.until("ready")
        await api.post("messages", text="secret")
        await blog.post("messages", text="private", sender="ann")
        await shop.post("messages", text="hi", sender="ann")
        assert [data["text"] for _, data in await live.until("reply")] == ["re: hi"]
    async with shop.stream("replies", after=0, conversation="ann") as replayed:
        assert [data.get("text") for _, data in await replayed.until("ready")] == ["re: hi", None]
    answers = [await shop.http.get(f"/api/messages/{id}/outcome") for id in (1, 2, 3, 4)]
    assert [answer.status_code for answer in answers] == [403, 403, 200, 403]


async def test_a_chat_token_is_not_told_why_a_run_failed(api):
    api.harness.model.will(RunError("auth", "models.providers.acme.apiKey is wrong"))
    await api.holding("shop").post("messages", text="hi", sender="ann")
    assert "acme" in json.dumps(await api.get("messages/1/outcome"))
    assert "acme" not in json.dumps(await api.holding("shop").get("messages/1/outcome"))


async def test_a_chat_token_reaches_only_the_files_that_it_was_given(api):
    shop, blog = api.holding("shop"), api.holding("blog")
    upload = (await shop.http.post("/api/attachments", content=b"a passport")).json()
    for ref in (upload["ref"], upload["ref"].partition("@")[0]):
        stolen = await blog.post("messages", sender="eve", attachments=[{"ref": ref}])
        assert stolen.status_code == 403
        assert (await blog.http.get(f"/api/attachments/{ref}")).status_code == 403
    assert (await shop.post("messages", sender="ann", attachments=[upload])).status_code == 202
    assert await api.items("messages", "status") == ["answered"]


async def test_a_chat_token_can_download_a_file_in_its_reply(serve):
    class Painter:
        resumable = compacts = False

        async def run(self, turn):
            yield File(b"a chart", "image/png")

    shop = (await serve({"gateway": TEAM}, agent=Painter())).holding("shop")
    await shop.post("messages", text="draw", sender="ann")
    async with shop.stream("replies", after=0) as replies:
        [(_, reply)] = await replies.until("reply")
    file = json.loads(reply["media"])["file"]
    assert (await shop.http.get(f"/api/attachments/{file}")).content == b"a chart"


async def test_an_operator_cannot_make_an_owner(api):
    response = await api.holding("otto").post("pairings/approve", channel="x", code="A", owner=True)
    assert response.status_code == 403


@pytest.mark.parametrize("edit", [{}, {"rita": "chat"}])
async def test_an_edit_ends_the_streams_of_the_token_that_it_changes_and_no_other(api, edit):
    rita, otto = api.holding("rita"), api.holding("otto")
    async with rita.stream("events") as revoked, otto.stream("events") as kept:
        await revoked.until("ready")
        await kept.until("ready")
        api.harness.reconfigure({"gateway": tokens(otto="operator", **edit)})
        api.site.end_revoked_streams()
        await api.post("messages", text="hi")
        assert await revoked.until() == []
        assert (await kept.until("reply"))[-1][1]["text"] == "re: hi"
    assert (await rita.http.get("/api/sessions")).status_code == (403 if edit else 401)


async def test_off_loopback_wrong_tokens_are_slowed_and_a_known_one_is_not(api):
    api.site.is_exposed = True
    await api.get("me")
    guesses = [asyncio.create_task(api.holding(n).http.get("/api/me")) for n in range(21)]
    done, waiting = await asyncio.wait(guesses, return_when=asyncio.FIRST_COMPLETED)
    assert [guess.result().status_code for guess in done] == [429]
    assert (await api.holding("otto").http.get("/api/me")).status_code == 429  # or it would tell
    assert (await api.http.get("/api/me", headers={"Host": "claw.lan"})).status_code == 200
    await api.harness.clock.advance(10 * SECOND)
    assert {(await guess).status_code for guess in waiting} == {401}
    assert (await api.holding("otto").get("me"))["name"] == "otto"


@pytest.mark.parametrize(
    ("gateway", "told"),
    [
        (tokens(ann="admin"), "role"),
        (tokens(ann="read", Ann="chat"), 'the name "Ann" is taken'),
        (tokens(default="chat"), 'the name "default" is taken'),
        ({"auth": tokens(a="chat")["auth"] | {"token": token_of("a")}}, "give it its own"),
        ({"auth": {"tokens": [{"name": "a", "token": " ", "role": "read"}]}}, "token"),
        ({"bind": "0.0.0.0:8789"}, "an IP address, with no port"),
    ],
)
def test_a_config_that_would_mix_people_up_is_refused(gateway, told):
    with pytest.raises(ConfigError, match=told) as refusal:
        parse_config({"gateway": gateway})
    assert token_of("a") not in str(refusal.value)


def test_every_token_is_a_secret():
    assert token_of("rita") in parse_config({"gateway": TEAM}).secrets()
