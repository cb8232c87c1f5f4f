"""The date, what a message replies to, and chats whose settings follow them."""

import pytest

from openclaw_store import InboundMessage, Quote, Sender
from openclaw_store.clock import HOUR
from tests.inbound.looking import OPEN, dated_prompt, heard, latest, memory, prompt, telegram
from tests.media.samples import attach, picture

SEOUL = {"agents": {"defaults": {"userTimezone": "Asia/Seoul"}}}
COOK = {"agents": {"list": [{"id": "main", "default": True}, {"id": "cook"}]}}
NEW_YEARS_EVE = 1_798_731_000_000  # 2026-12-31 15:30 UTC


async def test_a_message_keeps_the_date_of_the_users_zone(start):
    harness = await start(SEOUL)
    await harness.person("ada", group="g").says("hi", mentioned=True, sent_at=NEW_YEARS_EVE)
    assert "Fri 2027-01-01 00:30:00 KST]" in prompt(harness) and "2026" not in prompt(harness)
    await harness.person("ada").says("hi", sent_at=NEW_YEARS_EVE)
    assert dated_prompt(harness) == "[Fri 2027-01-01 00:30 KST] hi"
    harness.reconfigure({})
    await harness.person("ada").says("later")
    assert harness.model.requests[-1].entries[0].model_text == "[Fri 2027-01-01 00:30 KST] hi"


async def test_the_daily_reset_goes_by_the_users_zone(start):
    harness = await start(SEOUL | {"session": {"reset": {"mode": "daily", "atHour": 4}}})
    ada = harness.person("ada")
    await harness.clock.advance((18 * HOUR - harness.clock.now()) % (24 * HOUR))  # 03:00 in Seoul
    await ada.says("night")
    await harness.clock.advance(HOUR - 1)
    await ada.says("still night")
    assert memory(harness).startswith("night")
    await harness.clock.advance(2)
    await ada.says("morning")
    assert memory(harness) == "morning"


@pytest.mark.parametrize(("limit", "seen"), [(1, "d"), (2, "c re: c d"), (0, "a re: a b")])
async def test_dm_history_limit_counts_turns(start, limit, seen):
    harness = await start({"channels": {"memory": {"dmHistoryLimit": limit}}})
    for text in "abcd":
        await harness.crash_and_restart()
        await harness.person("ada").says(text)
    assert memory(harness).replace("\n", " ").startswith(seen)


@pytest.mark.parametrize("excerpt", ["", "One more…"])
async def test_a_reply_gets_its_whole_target_from_the_store(start, excerpt):
    harness = await start()
    ada = harness.person("ada")
    minutes = "One more point. " * 300 + "The boiler."
    await ada.says(minutes, id="m", attachments=[attach(ada, picture(), "image/png")])
    await ada.says("/new")
    await ada.says("sum up", reply_to=Quote(id="m", text=excerpt))
    assert minutes in prompt(harness) and "(image/png)" in prompt(harness)
    await ada.says("why?", reply_to=Quote(id=ada.bubbles[-1].id))
    assert '"body": "re: sum up"' in prompt(harness)
    await harness.person("eve").says("sum up", reply_to=Quote(id="m"))
    assert "boiler" not in memory(harness)


async def test_an_upgraded_group_keeps_its_session_settings_and_agent(serve):
    binding = {"channel": "telegram", "peer": {"kind": "group", "id": "-1"}}
    config = COOK | {"bindings": [{"agentId": "cook", "match": binding}]}
    harness = await serve(config | telegram(groups={"-1": {}}))
    old, new = (harness.person("ada", group=group) for group in ("-1", "-1001"))
    assert await heard(old, "asked")
    await old.says("overheard")
    await harness.crash_and_restart()
    assert await heard(new, former_conversation="-1")
    assert "asked" in memory(harness) and "overheard" in prompt(harness) and new.replies
    assert latest(harness, "session_key") == "agent:cook:telegram:group:-1"
    harness.gateway.reconfigure(telegram(groups={"-1": {}, "-1001": {"enabled": False}}))
    assert not await heard(new, former_conversation="-1")


async def test_a_topic_is_answered_by_the_agent_that_it_names(serve):
    groups = {"g": {"topics": {"5": {"agentId": "cook"}}}}
    harness = await serve(COOK | telegram(**OPEN, groups=groups))
    for topic, agent in (("5", "cook"), ("6", "main")):
        assert await heard(harness.person("ada", group="g"), thread=topic, thread_kind="topic")
        assert latest(harness, "session_key") == f"agent:{agent}:telegram:group:g:topic:{topic}"


@pytest.mark.parametrize(
    ("name", "account", "status", "key"),
    [
        ("eve", "default", "rejected", "local:direct:eve"),
        ("ada", "default", "command", "local:direct:ada"),
        ("ada", "shop", "rejected", "local:shop:direct:ada"),
        (None, "shop", "rejected", "local:shop:direct:c"),
        (None, "default", "command", "main"),
    ],
)
async def test_a_local_visitor_is_a_stranger_unless_listed(serve, name, account, status, key):
    harness = await serve({"channels": {"local": {"allowFrom": ["ada"]}}})
    fields = {"account": account, "sender": name and Sender(id=name), "text": "/verbose on"}
    await harness.gateway.receive(InboundMessage(channel="local", conversation="c", **fields))
    assert latest(harness, "status, session_key") == (status, f"agent:main:{key}")


async def test_a_topics_prompt_follows_its_groups_and_holds_only_there(serve):
    group = {"systemPrompt": "Be brief.", "topics": {"5": {"systemPrompt": "Talk of soup."}}}
    harness = await serve(telegram(**OPEN, groups={"*": {"systemPrompt": "Shout."}, "-1": group}))
    for chat, thread in (("-1", "5"), ("-1", "6"), ("-2", None), (None, None)):
        assert await heard(harness.person("ada", group=chat), thread=thread)
    prompts = ("Be brief.\n\nTalk of soup.", "Be brief.", "Shout.")
    told = [[text for text in prompts if text in r.system] for r in harness.model.requests]
    assert told == [list(prompts[:2]), ["Be brief."], ["Shout."], []]
