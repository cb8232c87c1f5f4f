"""Short, fixed conversations. A model call takes 600 ms or more, and a tool call 200."""

from openclaw_store.values.inbound import Attachment, Route
from tests.simulation import waiting

BLOCKS = {"defaults": {"blockStreamingChunk": {"minChars": 10, "maxChars": 50}}}


async def chunks_on_a_platform_that_cannot_tell(world):
    world.say("long", on="blind")


async def tool_calls_and_a_steer(world):
    world.say("tools")
    await world.wait(700)
    world.say()


async def a_debounced_burst_then_a_photo(world):
    world.configure(messages={"inbound": {"debounceMs": 500}, "queue": {"mode": "followup"}})
    world.say()
    await world.wait(100)
    world.say()
    world.say(attachments=[Attachment(ref="photo", mime="image/png")])


async def a_queue_that_overflows(world):
    world.configure(messages={"queue": {"mode": "collect", "cap": 2}})
    for _ in range(4):
        world.say()
        await world.wait(20)


async def an_interrupt_during_a_tool_call(world):
    world.configure(messages={"queue": {"mode": "interrupt"}})
    world.say("tools", on="searchable")
    await world.wait(700)
    world.say(on="searchable")


async def a_reset_as_the_answer_ends(world):
    world.say()
    await world.wait(300)
    world.say("/new {}")


async def blocks_in_a_group_with_history(world):
    world.configure(channel={"streaming": {"block": {"enabled": True}}}, agents=BLOCKS)
    world.say(who="bob", on="searchable", group="club", mentioned=False)
    world.say("long", on="searchable", group="club", mentioned=True)


async def a_preview_then_a_compaction(world):
    world.configure(channel={"streaming": {"mode": "partial"}})
    world.say("long huge", on="blind")


async def a_reminder(world):
    world.say("later")


async def a_refund_that_an_owner_approves_twice(world):
    world.say("money", who="eve")
    await world.wait(3000)
    for means in ("button", "command"):
        waiting.decide(world, 1, "approve", means)


async def a_takeover_that_leaves_a_message_unanswered(world):
    key, to = "agent:main:keyed:direct:eve", Route("keyed", "default", "eve")
    world.say(who="eve")
    await world.wait(200)
    await _twice(world, lambda: waiting.take_over(world, key))
    tag = world.witness.new_tag(to)
    await _twice(world, lambda: world.operate(lambda gateway: gateway.deliver(tag, to, id=tag)))
    world.say(who="eve")
    await world.wait(1000)
    await _twice(world, lambda: waiting.release(world, key))


async def _twice(world, act):
    """A crash may take one of the two."""
    for _ in range(2):
        act()
        await world.wait(200)
