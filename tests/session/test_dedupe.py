import asyncio

import pytest

from openclaw_store.clock import DAY, MINUTE
from openclaw_store.testing import MemoryChannel


async def test_a_message_is_answered_once_however_often_it_is_delivered(start):
    harness = await start()
    ada = harness.person("ada")
    harness.model.hold()
    first = await ada.says("hello", id="7")
    during_its_run = await ada.says("hello", id="7")
    await harness.crash_and_restart()
    after_a_crash = await ada.says("hello", id="7")

    assert not first.duplicate
    assert during_its_run == after_a_crash == first._replace(duplicate=True)
    assert ada.replies == ["re: hello"]
    assert harness.sql("SELECT role FROM v_transcript") == ["user", "assistant"]


async def test_a_command_that_is_delivered_again_is_not_obeyed_again(start):
    harness = await start()
    ada = harness.person("ada")
    await ada.says("/new", id="7")
    await ada.says("remember this")
    await ada.says("/new", id="7")
    await ada.says("and this")

    assert harness.model.requests[-1].entries[0].content == "remember this"


async def test_two_copies_in_one_commit_are_one_message(start):
    harness = await start()
    message = harness.person("ada").message("hello")
    receipts = await asyncio.gather(*(harness.gateway.receive(message) for _ in range(2)))

    assert [receipt.duplicate for receipt in receipts] == [False, True]
    assert harness.sql("SELECT count(*) FROM v_messages") == [1]


@pytest.mark.parametrize(
    "difference",
    [{"id": "8"}, {"conversation": "other"}, {"thread": "t"}, {"bot_id": "another bot"}],
)
async def test_equal_text_under_another_id_or_route_is_a_new_message(start, difference):
    harness = await start()
    ada, same = harness.person("ada"), {"id": "7", "bot_id": "bot", "sent_at": 1}
    await ada.says("hello", **same)
    await ada.says("hello", **same | difference)

    assert harness.model.prompts == [["hello"], ["hello"]]


async def test_a_message_without_an_id_is_never_a_duplicate(start):
    ada = (await start()).person("ada")
    await ada.says("hello", id=None)
    await ada.says("hello", id=None)

    assert ada.replies == ["re: hello", "re: hello"]


async def test_renaming_an_account_does_not_bring_its_messages_back(start):
    old, new = MemoryChannel(account="old"), MemoryChannel(account="new")
    harness = await start(channels=[old, new])
    await harness.person("ada", on=old).says("hello", id="7", bot_id="bot")

    assert (await harness.person("ada", on=new).says("hello", id="7", bot_id="bot")).duplicate


async def test_a_message_is_a_duplicate_under_another_session_key_but_not_another_agent(start):
    agents = {"agents": {"list": [{"id": "main"}, {"id": "other"}]}}
    harness = await start(agents)
    ada = harness.person("ada")
    await ada.says("hello", id="7")
    harness.reconfigure(agents | {"session": {"dmScope": "per-peer"}})
    assert (await ada.says("hello", id="7")).duplicate

    harness.reconfigure(
        agents | {"bindings": [{"agentId": "other", "match": {"channel": "memory"}}]}
    )
    assert not (await ada.says("hello", id="7")).duplicate


@pytest.mark.parametrize(("dedupe", "ttl"), [({}, 7 * DAY), ({"ttlMs": 20 * MINUTE}, 20 * MINUTE)])
async def test_an_id_is_remembered_for_its_time_to_live(start, dedupe, ttl):
    harness = await start({"messages": {"inbound": {"dedupe": dedupe}}})
    ada = harness.person("ada")
    await ada.says("hello", id="7")
    await harness.clock.advance(ttl - 1)
    assert (await ada.says("hello", id="7")).duplicate
    await harness.clock.advance(1)
    assert not (await ada.says("hello", id="7")).duplicate


async def test_only_the_latest_ids_are_remembered_when_entries_are_capped(start):
    ada = (await start({"messages": {"inbound": {"dedupe": {"maxEntries": 2}}}})).person("ada")
    for name in "abc":
        await ada.says("hello", id=name)

    assert (await ada.says("hello", id="b")).duplicate
    assert not (await ada.says("hello", id="a")).duplicate
