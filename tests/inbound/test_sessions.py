import pytest

from openclaw_store import Reasoning
from openclaw_store.clock import DAY, HOUR, MINUTE
from openclaw_store.errors import InvalidRequest
from tests.inbound.looking import MODELS, OPEN, memory, telegram

IDLE = {"mode": "idle", "idleMinutes": 10}


async def remembers_after(person, pause, **fields):
    await person.says("the word is plum", mentioned=True, **fields)
    await person.harness.clock.advance(pause)
    await person.says("and now?", mentioned=True, **fields)
    return "plum" in memory(person.harness)


async def test_channels_that_share_a_session_share_its_transcript_but_not_their_replies(serve):
    owners = {"ownerAllowFrom": ["telegram:1", "slack:U1"]}
    config = {"channels": {"telegram": OPEN, "slack": OPEN}, "commands": owners}
    harness = await serve(config, "telegram", "slack")
    phone, desk = harness.person("1"), harness.person("U1", on=harness.channels[1])
    await phone.says("one")
    await desk.says("two")
    assert (phone.replies, desk.replies) == (["re: one"], ["re: two"])
    query = "SELECT content FROM v_transcript WHERE session_key = 'agent:main:main' ORDER BY id"
    assert harness.sql(query) == ["one", "re: one", "two", "re: two"]


async def test_a_reset_empties_the_context_and_archives_the_transcript(start):
    harness = await start()
    ada = harness.person("ada")
    for text in ("old", "/reset", "new"):
        await ada.says(text)
    assert memory(harness) == "new"
    query = "SELECT group_concat(content) FROM v_transcript GROUP BY session_id ORDER BY min(id)"
    assert harness.sql(query) == ["old,re: old", "new,re: new"]


async def test_by_default_nothing_is_forgotten(start):
    assert await remembers_after((await start()).person("ada"), 3 * DAY)


# The clock starts at noon.
@pytest.mark.parametrize(
    ("reset", "pause", "remembered"),
    [
        ({"mode": "daily"}, 16 * HOUR - 1, True),
        ({"mode": "daily"}, 16 * HOUR, False),
        ({"mode": "daily", "atHour": 13}, HOUR, False),
        (IDLE, 10 * MINUTE - 1, True),
        (IDLE, 10 * MINUTE + 1, False),
        ({"mode": "daily", "idleMinutes": 10}, 11 * MINUTE, False),
        ({"mode": "daily", "atHour": 13, "idleMinutes": 600}, HOUR, False),
    ],
)
async def test_a_session_expires_by_the_hour_or_by_idling(start, reset, pause, remembered):
    harness = await start({"session": {"reset": reset}})
    assert await remembers_after(harness.person("ada"), pause) == remembered


async def test_a_session_that_was_empty_overnight_keeps_its_first_exchange(start):
    ada = (await start({"session": {"reset": {"mode": "daily"}}})).person("ada")
    await ada.says("/new")
    await ada.harness.clock.advance(DAY)
    assert await remembers_after(ada, MINUTE)


async def test_a_wait_behind_a_long_run_is_not_idling(start):
    harness = await start({"session": {"reset": IDLE}})
    ada = harness.person("ada")
    harness.model.will(*[MINUTE, "."] * 15)
    await ada.says("the word is plum")
    await harness.clock.advance(9 * MINUTE)
    await ada.says("and now?")
    await harness.clock.advance(7 * MINUTE)
    assert ada.replies[-1] == "re: and now?" and "plum" in memory(harness)


async def test_commands_and_internal_turns_do_not_keep_a_session_fresh(start):
    harness = await start({"session": {"reset": IDLE}})
    ada = harness.person("ada")
    receipt = await ada.says("the word is plum")
    await harness.clock.advance(9 * MINUTE)
    await ada.says("/status")
    await harness.gateway.prompt("tick", session_key=receipt.session_key)
    await harness.clock.advance(2 * MINUTE)
    await ada.says("and now?")
    told = [entry.content for entry in harness.model.requests[-1].entries]
    assert told == ["tick", "re: tick", "and now?"]


async def test_a_channels_reset_outranks_a_types_which_outranks_the_general_one(serve):
    never = {"mode": "none"}
    session = {"reset": IDLE, "resetByType": {"group": never, "thread": IDLE}}
    session["resetByChannel"] = {"slack": never}
    config = {"channels": {"telegram": OPEN, "slack": OPEN}, "session": session}
    harness = await serve(config, "telegram", "slack")
    group, slack = harness.person("1", group="-1"), harness.person("1", on=harness.channels[1])
    assert not await remembers_after(harness.person("1"), HOUR)
    assert await remembers_after(group, HOUR)
    assert not await remembers_after(group, HOUR, thread="5")
    assert await remembers_after(slack, HOUR, thread="5")


async def test_settings_belong_to_their_session_and_outlast_a_reset_and_a_restart(serve):
    harness = await serve(telegram(**OPEN) | MODELS | {"commands": {"ownerAllowFrom": [1]}})
    here, elsewhere = harness.person("1", group="-1"), harness.person("1", group="-2")
    await here.says("/model max /think low /verbose on /reasoning on /queue collect")
    for command in ("/usage full", "/activation always", "/new"):
        await here.says(command)
    await harness.crash_and_restart()
    await here.says("/status")
    await elsewhere.says("/status")
    for shown in (
        *("Model: lab/big", "Thinking: low", "Verbose: on", "Reasoning: on", "Queue: collect"),
        *("Usage footer: full", "Activation: always"),
    ):
        assert shown in here.replies[-1] and shown not in elsewhere.replies[-1]


@pytest.mark.parametrize(
    "match", [{"chatType": "group"}, {"channel": "memory", "keyPrefix": "memory:group:"}]
)
async def test_a_matching_deny_blocks_delivery(start, match):
    rules = [{"action": "allow", "match": {}}, {"action": "deny", "match": match}]
    harness = await start({"session": {"sendPolicy": {"rules": rules}}})
    direct, group = harness.person("ada"), harness.person("ada", group="g")
    await direct.says("hello")
    await group.says("hello", mentioned=True)
    assert (direct.replies, group.replies) == (["re: hello"], [])
    assert "sendPolicy" in harness.sql("SELECT error FROM v_outbox WHERE conversation = 'g'")[0]


async def test_a_denied_chat_gets_no_preview_reasoning_typing_or_reaction(serve):
    config = telegram(**OPEN) | {
        "session": {"sendPolicy": {"default": "deny"}},
        "agents": {"defaults": {"reasoningDefault": "stream"}},
    }
    harness = await serve(config)
    harness.model.will(Reasoning("hmm"), MINUTE, "a slow", MINUTE, " answer")
    await harness.person("1", group="-1").says("hello", mentioned=True)
    await harness.clock.advance(3 * MINUTE)
    assert harness.sql("SELECT status FROM v_runs") == ["completed"]
    channel = harness.channel
    assert channel.requests == channel.typing_at == channel.reactions == []


async def test_an_id_that_holds_a_nul_finds_its_session_after_a_restart(start):
    harness = await start()
    ada = harness.person("a\0da")
    await ada.says("the word is plum")
    await harness.crash_and_restart()
    await ada.says("and now?")
    assert "plum" in memory(harness)
    with pytest.raises(InvalidRequest, match="no session key"):
        await harness.gateway.prompt("tick", session_key="agent:main:a\0da")
