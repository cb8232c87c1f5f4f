import asyncio

import pytest

from openclaw_store import Refused, RetryLater, Route, Sent, Traits, Unknown
from openclaw_store.channel import SafeToResend
from openclaw_store.clock import DAY, HOUR, MINUTE
from openclaw_store.errors import InvalidRequest, NotFound
from openclaw_store.testing import MemoryChannel

OUTBOX = "SELECT status, attempts, maybe_duplicate FROM v_outbox"
DOWN = RetryLater("503")


def sends(channel):
    return [message for kind, message in channel.requests if kind == "send"]


async def test_chunks_go_out_once_each_and_in_order_across_a_crash(start):
    channel = MemoryChannel(traits=Traits(text_limit=5))
    harness = await start(channels=[channel])
    ada = harness.person("ada")
    harness.model.will("one two three")
    harness.model.will("next")
    channel.faults += [Sent(), DOWN]
    await ada.says("first")
    await harness.crash_and_restart()
    await ada.says("second")
    await harness.clock.advance(500)

    assert ada.replies == ["one", "two", "three", "next"]
    assert len(harness.model.requests) == 2


async def test_retries_back_off_from_half_a_second_to_a_minute(start):
    harness = await start()
    ada, began = harness.person("ada"), harness.clock.now()
    harness.channel.faults += [DOWN] * 9
    await ada.says("hello")
    await harness.clock.advance(HOUR)

    waits = [500, 1000, 2000, 4000, 8000, 16_000, 32_000, MINUTE, MINUTE]
    assert [bubble.at - began for bubble in ada.bubbles] == [sum(waits)]
    assert len({message.key for message in sends(harness.channel)}) == 1


async def test_a_rate_limit_is_waited_out_even_across_a_restart(start):
    harness = await start()
    ada, began = harness.person("ada"), harness.clock.now()
    harness.channel.faults.append(RetryLater("429", after_ms=90_000))
    await ada.says("hello")
    await harness.crash_and_restart(downtime_ms=10_000)
    await harness.clock.advance(HOUR)

    assert [bubble.at - began for bubble in ada.bubbles] == [90_000]
    assert harness.sql(OUTBOX) == [("sent", 2, 0)]


async def test_a_refusal_fails_at_once_keeps_the_text_and_holds_up_nobody(start):
    harness = await start()
    ada, bob = harness.person("ada"), harness.person("bob")
    harness.channel.faults.append(Refused("403: bot was blocked"))
    await ada.says("a")
    await bob.says("b")
    await harness.crash_and_restart()
    await harness.crash_and_restart()

    assert len(sends(harness.channel)) == 2 and bob.replies == ["re: b"]
    assert harness.sql("SELECT text, status, error FROM v_outbox")[0] == (
        *("re: a", "failed", "403: bot was blocked"),
    )
    assert harness.sql("SELECT reply, delivery_status FROM v_exchanges")[0] == (None, "failed")


async def test_refused_markup_is_sent_once_more_as_plain_text(start):
    channel = MemoryChannel(traits=Traits(markup="telegram"))
    harness = await start(channels=[channel])
    harness.model.will("**bold** move")
    channel.faults += [Refused("cannot parse entities", bad_markup=True)] * 3
    await harness.person("ada").says("hello")

    assert [(m.text, m.formatted) for m in sends(channel)] == [
        ("bold move", "<b>bold</b> move"),
        ("bold move", None),
    ]
    assert harness.sql("SELECT status FROM v_outbox") == ["failed"]


async def test_a_reply_is_tried_for_a_day_and_can_then_be_retried_by_hand(start):
    harness = await start()
    ada = harness.person("ada")
    harness.channel.faults += [RetryLater("503", after_ms=HOUR)] * 25
    await ada.says("hello")
    await harness.clock.advance(DAY - 1)
    assert harness.sql("SELECT status FROM v_outbox") == ["pending"]
    assert "waited" in harness.gateway.health().problems[0]

    await harness.clock.advance(1)
    assert harness.sql("SELECT status FROM v_outbox") == ["failed"]

    await harness.gateway.controls.retry_reply(1)
    await harness.clock.advance()
    assert ada.replies == ["re: hello"]


async def test_a_send_with_no_answer_is_repeated_once_the_platform_answers_and_marked(start):
    harness = await start()
    ada = harness.person("ada")
    harness.channel.faults.append(Unknown("timeout"))
    harness.channel.checks += [RetryLater("unreachable")] * 5
    await ada.says("hello")
    assert harness.sql("SELECT error FROM v_outbox") == ["outcome unknown: timeout"]

    await harness.clock.advance(HOUR)
    assert ada.replies == ["re: hello"] * 2
    assert harness.sql(OUTBOX) == [("sent", 2, 1)]


@pytest.mark.parametrize(("delivery", "tries"), [({}, 3), ({"onUnknown": "hold"}, 1)])
async def test_unknown_outcomes_fail_the_reply_in_the_end(start, delivery, tries):
    harness = await start({"delivery": delivery})
    harness.channel.faults += [Unknown("timeout")] * 9
    await harness.person("ada").says("hello")
    await harness.clock.advance(HOUR)

    assert harness.sql("SELECT status, attempts FROM v_outbox") == [("failed", tries)]


@pytest.mark.parametrize(("found", "tries"), [(Sent("b0"), 1), (SafeToResend(), 2)])
async def test_a_platform_that_can_tell_what_arrived_is_asked(start, found, tries):
    harness = await start()
    harness.channel.faults.append(Unknown("timeout"))
    harness.channel.checks.append(found)
    await harness.person("ada").says("hello")
    await harness.clock.advance(500)

    assert harness.sql(OUTBOX) == [("sent", tries, 0)]


async def test_a_chunk_is_not_mistaken_for_its_twin_even_after_a_crash(start):
    channel = MemoryChannel(traits=Traits(text_limit=5))
    harness = await start(channels=[channel])
    harness.model.will("knock knock")
    channel.faults += [Sent(), Unknown("timeout")]
    channel.checks.append(Sent("b0"))
    await harness.person("ada").says("hello")
    await harness.crash_and_restart(downtime_ms=500)

    assert harness.sql(OUTBOX) == [("sent", 1, 0), ("sent", 2, 0)]


async def test_the_same_text_and_id_on_another_account_is_no_twin(start):
    home, work = MemoryChannel(account="home"), MemoryChannel(account="work")
    harness = await start({"session": {"dmScope": "main"}}, channels=[home, work])
    work.faults.append(Unknown("timeout"))
    work.checks.append(Sent("b0"))
    for channel in (home, work):
        await harness.person("ada", on=channel).says("hello")
    await harness.clock.advance(500)

    assert [bubble.text for bubble in work.bubbles] == ["re: hello"]


class Stalling(MemoryChannel):
    """Takes the first message, and does not answer until it is let go."""

    def __init__(self):
        super().__init__()
        self.let_go = asyncio.Event()

    async def send(self, message):
        outcome = await super().send(message)
        if len(self.bubbles) == 1:
            await self.let_go.wait()
        return outcome


async def test_a_crash_during_a_send_is_known_to_have_been_one(start):
    harness = await start(channels=[Stalling()])
    await harness.person("ada").says("hello")
    await harness.crash_and_restart()

    assert harness.sql(OUTBOX) == [("sent", 2, 1)]
    assert len(harness.model.requests) == 1


async def test_a_reply_cancelled_in_flight_holds_its_place_and_is_recorded_as_it_went(start):
    harness = await start(channels=[channel := Stalling()])
    ada = harness.person("ada")
    await ada.says("one")
    await harness.gateway.controls.cancel_reply(1)
    await ada.says("two")
    assert ada.replies == ["re: one"]

    channel.let_go.set()
    await harness.clock.advance()
    assert harness.sql("SELECT status FROM v_outbox") == ["sent", "sent"]


async def test_a_reply_waits_for_a_channel_that_has_left_the_config(start):
    harness = await start()
    ada, channel = harness.person("ada"), harness.channel
    channel.faults.append(DOWN)
    await ada.says("hello")
    harness.channels = []
    await harness.crash_and_restart(downtime_ms=1000)
    assert "not configured" in harness.sql("SELECT error FROM v_outbox")[0]

    harness.channels = [channel]
    await harness.crash_and_restart(downtime_ms=10_000)
    assert ada.replies == ["re: hello"]


async def test_a_channel_that_raises_or_returns_nothing_is_not_taken_at_its_word(start):
    class Broken(MemoryChannel):
        async def send(self, message):
            if message.route.conversation == "ada":
                raise OSError("no route to host")

    harness = await start(channels=[Broken()])
    await harness.person("ada").says("hello")
    await harness.person("bob").says("hello")

    raised, returned = harness.sql("SELECT error FROM v_outbox WHERE status = 'pending'")
    assert "no route to host" in raised and "return Sent()" in returned


async def test_the_operator_is_told_why_a_reply_cannot_be_retried_or_cancelled(start):
    harness = await start()
    await harness.person("ada").says("hello")
    controls = harness.gateway.controls

    with pytest.raises(InvalidRequest, match="is sent"):
        await controls.retry_reply(1)
    with pytest.raises(InvalidRequest, match="not pending"):
        await controls.cancel_reply(1)
    with pytest.raises(NotFound):
        await controls.retry_reply(2)


async def test_delivered_text_goes_out_exactly_and_once_and_the_agent_remembers_it(start):
    channel = MemoryChannel(traits=Traits(markup="telegram"))
    harness = await start(channels=[channel])
    ada, text = harness.person("ada", group="club"), "**not bold** NO_REPLY"
    await ada.says("hello", mentioned=True)
    for _ in range(2):
        await harness.gateway.deliver(text, Route("memory", "default", "club"), id="daily")
    await ada.says("what?", mentioned=True)

    assert ada.replies == ["re: hello", text, "re: what?"]
    assert text in harness.model.requests[-1].entries[-2].content


async def test_delivery_to_a_channel_that_does_not_run_is_refused_by_name(start):
    harness = await start()
    with pytest.raises(NotFound, match=r"No channel telegram .* memory"):
        await harness.gateway.deliver("hello", Route("telegram", "default", "1"))
