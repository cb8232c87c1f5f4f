"""What staff do through HTTP: schedule, approve, take over and block. Each leaves their name."""

import json

import pytest

from openclaw_store import ToolCall, Usage, tool
from openclaw_store.clock import HOUR, MINUTE
from tests.web.served import tokens

CONFIG = {
    "gateway": tokens(otto="operator", shop="chat", blog="chat"),
    "commands": {"ownerAllowFrom": ["boss"]},
}
ADA = {"channel": "memory", "conversation": "ada"}


@pytest.fixture
def refunds():
    return []


@pytest.fixture
async def otto(serve, refunds):
    @tool(approval=True)
    def refund(order: int) -> str:
        """Refund an order."""
        refunds.append(order)
        return "Refunded."

    return (await serve(CONFIG, tools=[refund])).holding("otto")


def audit(api):
    return api.harness.sql("SELECT actor || ' ' || action FROM v_audit ORDER BY id")


async def test_a_schedule_is_added_once_fires_and_is_cancelled(otto):
    fields = {"text": "Stretch", "to": ADA, "kind": "text", "everyMs": HOUR, "id": "a"}
    added = (await otto.post("schedules", **fields)).json()
    assert (await otto.post("schedules", **fields)).json() == added
    [row] = (await otto.get("schedules"))["items"]
    assert (row["id"], row["next_at"], row["created_by"]) == (added["id"], added["nextAt"], "otto")
    await otto.harness.clock.advance(HOUR)
    assert (await otto.post("schedules/1/cancel")).status_code == 204
    await otto.harness.clock.advance(HOUR)
    assert otto.harness.person("ada").replies == ["Stretch"]
    assert audit(otto) == ["otto schedule", "otto cancel"]


@pytest.mark.parametrize(
    ("timing", "told"),
    [
        ({}, "exactly one"),
        ({"cron": "* * * * *", "everyMs": 1000}, "exactly one"),
        ({"at": "2001-01-01T00:00"}, "in the past"),
        ({"at": "five"}, "at: "),
        ({"everyMs": 999}, "everyMs"),
        ({"everyMs": 2**63 - 1}, "100 years"),
        ({"cron": "61 * * * *"}, "cron: "),
        ({"cron": "0 9 * * *", "tz": "Mars/Base"}, "tz: "),
        ({"everyMs": 1000, "to": {"channel": "irc", "conversation": "a"}}, "irc"),
    ],
)
async def test_a_bad_schedule_is_refused_by_name(otto, timing, told):
    response = await otto.post("schedules", **{"text": "hi", "to": ADA} | timing)
    assert response.is_client_error and told in response.json()["error"]
    assert await otto.items("schedules", "id") == audit(otto) == []


@pytest.mark.parametrize(
    ("action", "body", "ran"),
    [("approve", "", [7]), ("deny", "", []), ("deny", '{"reason": "late"}', [])],
)
async def test_a_call_is_decided_once(otto, refunds, action, body, ran):
    otto.harness.model.will(ToolCall("c1", "refund", '{"order": 7}'))
    await otto.holding("shop").post("messages", text="refund me", sender="eve")
    [id] = await otto.items("approvals", "id")
    assert (await otto.http.post(f"/api/approvals/{id}/{action}", content=body)).status_code == 204
    assert (await otto.post(f"approvals/{id}/approve")).is_client_error
    assert (refunds, await otto.items("approvals", "id")) == (ran, [])
    decided = otto.harness.sql("SELECT decided_by, reason FROM v_approvals")
    assert decided == [("otto", json.loads(body or "{}").get("reason"))]


async def test_staff_take_over_a_websites_visitor_and_are_named_as_the_writer(otto):
    shop = otto.holding("shop")
    key = (await shop.post("messages", text="hi", sender="eve")).json()["sessionKey"]
    assert (await otto.post("takeover", sessionKey=key, minutes=5)).status_code == 204
    await shop.post("messages", text="a person, please", sender="eve")
    eve = {"channel": "local", "conversation": "eve"}
    await otto.post("deliveries", text="Here.", to=eve, choices=["Yes", "/new"])
    async with shop.stream("replies", after=1) as replies:
        [(_, reply)] = await replies.until("reply")
    assert reply["text"].startswith("Here.") and "/new" in reply["text"]
    assert (await otto.items("transcript", "author", sessionKey=key))[-1] == "otto"
    assert (await otto.post("release", sessionKey=key)).json() == {"changed": True}
    await otto.harness.clock.advance(5 * MINUTE)
    assert len(otto.harness.model.requests) == 1
    assert audit(otto) == ["otto takeover", "otto deliver", "otto release"]


async def test_the_label_of_a_pressed_button_is_not_a_command(api):
    await api.post("messages", text="/new", choice="any")
    assert await api.items("messages", "status") == ["answered"]


async def test_usage_is_totalled_by_sender(otto):
    otto.harness.model.will("Hi.", Usage(input=7))
    await otto.harness.person("ada").says("hi")
    [row] = await otto.get("usage", by="sender")
    assert (row["key"], row["input_tokens"]) == ("memory:ada", 7)


async def test_a_chat_token_cannot_draw_deliveries_that_are_for_another(otto):
    def to(conversation, **more):
        return {"text": "private", "to": {"channel": "local", "conversation": conversation, **more}}

    await otto.post("deliveries", **to("alerts"))
    for name, sender in (("shop", "main"), ("shop", "alerts"), ("shop", "eve"), ("blog", "eve")):
        await otto.holding(name).post("messages", text="hi", sender=sender)
    assert "name one of blog, shop" in (await otto.post("deliveries", **to("eve"))).text
    for fields in (to("main"), to("alerts"), to("eve", account="blog")):
        await otto.post("deliveries", **fields)
    accounts = otto.harness.sql("SELECT account FROM v_outbox WHERE text = 'private' ORDER BY id")
    assert accounts == ["default", "default", "default", "blog"]


async def test_a_blocked_sender_is_not_answered_until_unblocked(otto):
    eve, fields = otto.harness.person("eve"), {"channel": "memory", "senderId": "eve"}
    await otto.post("senders/block", **fields)
    await eve.says("spam")
    assert [row["blocked_by"] for row in await otto.get("senders/blocked")] == ["otto"]
    await otto.post("senders/unblock", **fields)
    await eve.says("sorry")
    assert eve.replies == ["re: sorry"]
    assert await otto.items("audit", "action") == ["unblock", "block"]


@pytest.mark.parametrize("path", ["senders/block", "pairings/revoke"])
@pytest.mark.parametrize("sender", ["boss", " boss", "memory:boss"])
async def test_an_operator_cannot_shut_out_an_owner(otto, path, sender):
    assert (await otto.post(path, channel="memory", senderId=sender)).status_code == 403


async def test_only_the_owners_own_token_can_pass_for_the_command_line(otto):
    otto.http.headers["User-Agent"] = "openclaw-store-cli"
    await otto.post("deliveries", text="hi", to=ADA)
    assert audit(otto) == ["otto deliver"]
