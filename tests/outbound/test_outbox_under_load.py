"""The outbox on a bad day: outages, backlogs and restarts, with many chats at once."""

import asyncio

import pytest

from openclaw_store import Refused, RetryLater, Route, Sent, Traits, Unknown
from openclaw_store.clock import HOUR, MINUTE, SECOND
from openclaw_store.engine.send_queue import MAX_REQUESTS, MAX_WAITING_LANES
from openclaw_store.testing import MemoryChannel

STATUSES = "SELECT status, count(*) FROM v_outbox GROUP BY status"
SERVER_ERROR = Unknown("500", server_error=True)


class Platform(MemoryChannel):
    """`trouble` gives the outcome of a send that does not arrive, or None."""

    def __init__(self, trouble=lambda message: None, takes=0, **options):
        super().__init__(**options)
        self.trouble, self.takes, self.sends = trouble, takes, 0

    async def send(self, message):
        self.sends += 1
        if self.takes:
            await self.clock.sleep(self.takes)
        return self.trouble(message) or await super().send(message)


async def write_to(harness, chats, text="hello"):
    routes = (Route("memory", "default", str(chat)) for chat in chats)
    await asyncio.gather(*(harness.gateway.deliver(text, route) for route in routes))
    await harness.clock.advance()


def rows_in_memory(harness):
    queues = harness.gateway._engine._memory.outbox.queues.values()
    return sum(len(lane.rows) for queue in queues for lane in queue.lanes.values())


@pytest.mark.parametrize("error", [SERVER_ERROR, RetryLater("503", account_wide=True)])
async def test_an_outage_is_probed_by_few_requests_and_waited_out(start, error):
    harness = await start(channels=[platform := Platform(lambda message: error)])
    await write_to(harness, range(900))
    await harness.clock.advance(10 * MINUTE)
    assert platform.sends < 2 * MAX_REQUESTS + 130
    assert rows_in_memory(harness) <= 2 * MAX_WAITING_LANES
    assert harness.gateway.health().pending_replies == 900

    platform.trouble = lambda message: None
    await harness.clock.advance(20 * SECOND)
    assert harness.sql(STATUSES) == [("sent", 900)] and len(platform.bubbles) == 900
    marks = harness.sql("SELECT DISTINCT maybe_duplicate FROM v_outbox WHERE attempts > 1")
    assert marks == [error is SERVER_ERROR]


async def test_server_errors_never_use_up_a_replys_tries(start):
    harness = await start(channels=[Platform(lambda message: SERVER_ERROR)])
    await write_to(harness, ["ada"])
    await harness.clock.advance(HOUR)
    assert harness.sql(STATUSES) == [("pending", 1)]


@pytest.mark.parametrize(
    ("chats", "error", "wait"),
    [(2, SERVER_ERROR, 0), (20, SERVER_ERROR, 5 * SECOND), (900, RetryLater("429", HOUR), 0)],
)
async def test_the_troubles_of_some_chats_do_not_hold_up_another(start, chats, error, wait):
    platform = Platform(lambda message: message.route.conversation != "ada" and error)
    harness = await start(channels=[platform])
    await write_to(harness, range(chats))
    await harness.clock.advance(MINUTE)
    await write_to(harness, ["ada"])
    await harness.clock.advance(wait)
    assert [bubble.text for bubble in platform.bubbles] == ["hello"]

    platform.trouble = lambda message: None
    await harness.clock.advance(HOUR)
    assert harness.sql(STATUSES) == [("sent", chats + 1)]


async def test_a_pause_that_the_platform_asks_of_the_account_holds_for_every_chat(start):
    harness = await start()
    harness.channel.faults.append(RetryLater("429", MINUTE, account_wide=True))
    for chat in ("ada", "bob"):
        await write_to(harness, [chat])
    await harness.clock.advance(MINUTE - 1)
    assert not harness.channel.bubbles
    await harness.clock.advance(1)
    assert len(harness.channel.bubbles) == 2


async def restart(harness, grace):
    closing = asyncio.create_task(harness.gateway.close(grace_ms=grace))
    await harness.clock.advance(grace)
    await closing
    await harness.start()


async def test_clean_restarts_in_a_backlog_lose_and_repeat_nothing(start):
    harness = await start(channels=[platform := Platform(takes=SECOND)])
    await write_to(harness, range(1200))
    assert harness.sql("SELECT count(*) FROM outbox WHERE in_flight") == [MAX_REQUESTS]
    for _ in range(4):
        await restart(harness, 2500)
    await harness.clock.advance(MINUTE)
    assert harness.sql(STATUSES) == [("sent", 1200)] and platform.sends == 1200


async def test_requests_that_clean_restarts_cut_off_use_up_no_tries(start):
    harness = await start(channels=[Platform(takes=MINUTE)])
    await write_to(harness, ["ada"])
    for _ in range(5):
        await restart(harness, 0)
    await harness.clock.advance(MINUTE)
    assert harness.sql("SELECT status, maybe_duplicate FROM v_outbox") == [("sent", 1)]


WORDS = [f"w{number:02}" for number in range(30)]


async def test_a_stop_cancels_the_chunks_that_are_only_on_disk(start):
    platform = Platform(takes=SECOND, traits=Traits(text_limit=4))
    blocks = {"blockStreamingDefault": "on", "blockStreamingCoalesce": {"maxChars": 1}}
    harness = await start({"agents": {"defaults": blocks}}, channels=[platform])
    harness.model.will(" ".join(WORDS), HOUR)
    ada = harness.person("ada")
    await ada.says("go")
    assert rows_in_memory(harness) < 10 < harness.gateway.health().pending_replies
    await ada.says("/stop")
    await harness.clock.advance(MINUTE)
    assert [text for text in ada.replies if text in WORDS] == ["w00"]
    assert harness.gateway.health().pending_replies == 0


async def test_retrying_the_last_failed_chunk_sends_the_whole_reply_in_order(start):
    platform = Platform(lambda message: Refused("403"), traits=Traits(text_limit=4))
    harness = await start(channels=[platform])
    await write_to(harness, ["ada"], " ".join(WORDS))
    await write_to(harness, ["ada"], "next")
    platform.trouble, platform.takes = lambda message: None, SECOND
    for number in range(len(WORDS), 1, -1):
        await harness.gateway.controls.retry_reply(number)
    await harness.clock.advance(MINUTE)
    assert harness.person("ada").replies == WORDS


@pytest.mark.parametrize("after", [0, SECOND], ids=["overtaking the answer", "after it"])
async def test_a_reply_that_the_platform_later_reports_as_not_sent_goes_again(start, after):
    platform = Platform(takes=SECOND)
    harness = await start(channels=[platform])
    platform.trouble = lambda message: platform.sends == 1 and Sent("lost")
    await write_to(harness, ["ada"])
    await harness.clock.advance(after)
    [key] = harness.sql("SELECT printf('%012x%012x', created_at, id) FROM outbox")
    await harness.gateway._sender.report(platform, key, RetryLater("131016"))
    await harness.clock.advance(MINUTE)
    assert harness.person("ada").replies == ["hello"]
    assert harness.sql("SELECT status, attempts, maybe_duplicate FROM v_outbox") == [("sent", 2, 0)]


async def test_a_run_that_begins_and_is_stopped_in_one_commit_behind_a_backlog(start):
    harness = await start(channels=[Platform(takes=SECOND, traits=Traits(text_limit=10))])
    await write_to(harness, ["ada"], " ".join(WORDS))
    ada = harness.person("ada")
    await asyncio.gather(*map(harness.gateway.receive, [ada.message("hi"), ada.message("/stop")]))
    await harness.clock.advance(MINUTE)
    assert ada.replies[-1] == "Stopped."
