"""What the Control UI asks of the gateway, with no browser."""

import asyncio

import pytest

from openclaw_store import Refused, RunError
from tests.web.served import tokens


@pytest.mark.parametrize(
    ("name", "typed"),
    [
        ("José Núñez", "JOSE nun"),
        ("Nguyễn Văn An", "nguyen an"),
        ("Jose", "Jose\u0301"),
        ("Мария", "мария"),
        ("김지우", "지우"),
        ("Zoë [VIP]*", "[vip]*"),
        ("Ann", "4711"),
    ],
)
async def test_a_name_is_found_as_people_type_it(api, name, typed):
    await api.harness.person("4711").says("hi", sender={"id": "4711", "name": name})
    await api.harness.person("bo").says("hi")
    found = await api.get("sessions/named", q=typed)
    assert [session["latest"]["sender_name"] for session in found] == [name]


async def test_a_group_is_found_by_its_title_and_by_anyone_in_it_but_not_by_a_wildcard(api):
    for name in ("ines", "bo"):
        await api.harness.person(name, group="g").says("hi", subject="Climbing club")
    for typed, count in {"climbing": 1, "Ines": 1, "*": 0, "?": 0, "%": 0, "[": 0}.items():
        assert len(await api.get("sessions/named", q=typed)) == count


async def test_an_erased_person_is_neither_found_nor_a_recipient(api):
    for name in ("bo", "ann"):
        await api.harness.person(name, group="g").says("hi", mentioned=True)
    await api.harness.gateway.controls.erase(sender="memory:ann")
    assert await api.get("sessions/named", q="ann") == []
    [chat] = await api.get("session/chats", sessionKey="agent:main:memory:group:g")
    assert chat["sender_id"] == "bo"


@pytest.mark.parametrize(("trouble", "path"), [("failed", "messages"), ("undelivered", "outbox")])
async def test_a_dismissal_is_audited_and_lasts_until_a_retry_fails(serve, trouble, path):
    api = await serve({"gateway": tokens(otto="operator")})
    api.harness.model.script = lambda request: [RunError("overloaded", "503")]
    api.harness.channel.faults.extend([Refused("blocked")] * 5)
    for name in ("ann", "bo"):
        await api.harness.person(name).says("hi")
    await api.holding("otto").post("attention/dismiss", trouble=trouble, last=1)
    await api.close()
    await api.reopen()
    assert await api.items(f"attention/{trouble}", "id") == [2]
    assert api.harness.sql("SELECT actor, action FROM v_audit") == [("otto", "dismiss")]
    await api.harness.clock.advance(1)
    await api.post(f"{path}/1/retry")
    assert await api.items(f"attention/{trouble}", "id") == [2, 1]
    assert (await api.get("attention"))[trouble] == 2


async def test_a_stream_that_opens_in_mid_answer_gets_the_text_so_far_once(api):
    api.harness.model.will("one ", "two ", more := asyncio.Event(), "three")
    await api.harness.person("ann").says("hi")
    async with api.stream("events") as events:
        await events.until("ready")
        more.set()
        heard = await events.until("entry")
    assert "".join(data["text"] for name, data in heard if name == "delta") == "one two three"


@pytest.mark.parametrize(
    ("source", "text", "links"),
    [
        ("<b onclick=x>a</b> &amp; 2*3*4", "<b onclick=x>a</b> & 2*3*4", []),
        ("[a](javascript:x) [b](data:x)", "[a](javascript:x) [b](data:x)", []),
        ("![cat](https://a.example/c.png)", "cat", ["https://a.example/c.png"]),
        (
            "see https://a.example/x_y_z.",
            "see https://a.example/x_y_z.",
            ["https://a.example/x_y_z"],
        ),
        ("<https://a.example|there> <@U1>", "there <@U1>", ["https://a.example"]),
        ("```print(1) now\r\nx\r\n```", "print(1) now\nx", []),
        ("# ~~a~~ ||b||\n\n---\n\n    c", "a bc", []),
    ],
)
async def test_markdown_keeps_its_text_and_links_only_to_the_web(api, source, text, links):
    [parts] = (await api.post("markdown", texts=[source])).json()
    opened = [part for part in parts if isinstance(part, dict)]
    assert "".join(part for part in parts if isinstance(part, str)) == text
    assert [part["href"] for part in opened if "href" in part] == links
    assert len(opened) == parts.count(None)
