import pytest

from openclaw_store.clock import SECOND
from openclaw_store.values.inbound import Sender
from tests.inbound.looking import OPEN, heard, latest, telegram

OTHER_BOT = Sender(id="77", is_bot=True)
BUDGET = {"maxEventsPerWindow": 2, "windowSeconds": 10, "cooldownSeconds": 30}


async def bot_heard(person, **fields):
    return await heard(person, **{"sender": OTHER_BOT, "bot_id": "9", **fields})


@pytest.mark.parametrize("echo", [{"from_self": True}, {"sender": Sender(id="9"), "bot_id": "9"}])
async def test_a_reply_that_is_handed_back_starts_no_run(serve, echo):
    harness = await serve(telegram(**OPEN, allowBots=True))
    ada = harness.person("1")
    await ada.says("hello")
    assert not await heard(ada, ada.replies[0], **echo)
    assert latest(harness, "status, reason") == ("rejected", "the message is the bot's own")


@pytest.mark.parametrize(
    ("allowed", "outcomes"),
    [(False, [False, False]), ("mentions", [False, True]), (True, [True, True])],
)
@pytest.mark.parametrize("group", [None, "-1"])
async def test_other_bots_are_heard_only_as_allowed(serve, group, allowed, outcomes):
    config = telegram(**OPEN, allowBots=allowed, groups={"*": {"requireMention": False}})
    chat = (await serve(config)).person("77", group=group)
    assert [await bot_heard(chat, mentioned=each) for each in (False, True)] == outcomes


async def test_by_default_a_bot_is_ignored_and_offered_no_pairing(serve):
    bot = (await serve({})).person("77")
    assert not await bot_heard(bot)
    assert bot.replies == []


async def test_a_bot_loop_stops_at_twenty_while_people_are_still_answered(serve):
    harness = await serve(telegram(**OPEN, allowBots=True))
    group = harness.person("1", group="-1")
    assert [await bot_heard(group) for _ in range(22)] == [True] * 20 + [False] * 2
    assert "botLoopProtection" in latest(harness, "reason")
    assert await heard(group)
    assert await bot_heard(harness.person("1", group="-2"))


async def test_the_window_slides_and_the_cooldown_ends(serve):
    harness = await serve(telegram(**OPEN, allowBots=True, botLoopProtection=BUDGET))
    group, outcomes = harness.person("77", group="-1"), []
    for pause in (0, 6, 6, 1, 29, 1):
        await harness.clock.advance(pause * SECOND)
        outcomes.append(await bot_heard(group))
    assert outcomes == [True, True, True, False, False, True]


async def test_a_reload_does_not_end_a_cooldown(serve):
    config = telegram(**OPEN, allowBots=True, botLoopProtection=BUDGET)
    group = (await serve(config)).person("77", group="-1")
    assert [await bot_heard(group) for _ in range(3)] == [True, True, False]
    group.harness.gateway.reconfigure(config)
    assert not await bot_heard(group)


async def test_both_directions_share_the_budget_and_a_redelivery_counts_once(serve):
    accounts = {"a": {}, "b": {}}
    config = telegram(**OPEN, allowBots=True, botLoopProtection=BUDGET, accounts=accounts)
    harness = await serve(config, "telegram/a", "telegram/b")
    to_a, to_b = (harness.person("x", group="-1", on=channel) for channel in harness.channels)
    assert [await bot_heard(to_a, id="first") for _ in range(3)] == [True, False, False]
    assert await bot_heard(to_b, sender=Sender(id="9", is_bot=True), bot_id="77")
    assert not await bot_heard(to_a)


async def test_a_room_overrides_the_budget_field_by_field(serve):
    groups = {"-1": {"botLoopProtection": {"enabled": False}}, "*": {}}
    config = telegram(**OPEN, allowBots=True, groups=groups)
    config["channels"]["defaults"] = {"botLoopProtection": {"maxEventsPerWindow": 1}}
    harness = await serve(config)
    free, limited = harness.person("77", group="-1"), harness.person("77", group="-2")
    outcomes = [await bot_heard(group) for group in (free, free, limited, limited)]
    assert outcomes == [True, True, True, False]
