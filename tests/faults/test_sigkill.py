"""A real process, on the real clock, killed for real. It tells what it does through a pipe."""

import asyncio
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from random import Random

from openclaw_store import Gateway, Route, SafeToResend, Text, ToolCall
from openclaw_store.channel import Channel, Sent
from openclaw_store.reading.invariants import violations
from openclaw_store.store.files import read_only
from openclaw_store.values.inbound import InboundMessage, Sender

KILLS = 12
NEW_MESSAGES = 8
CONFIG = {
    "channels": {"pipe": {"dmPolicy": "open", "allowFrom": ["*"]}},
    "messages": {"queue": {"mode": "followup", "debounceMs": 0, "cap": 1000}},
}

processes = multiprocessing.get_context("fork")


class Victim(Channel):
    """Both the channel and the model of a gateway that pays for each message, then says so."""

    name = "pipe"

    def __init__(self, pipe):
        self._pipe = pipe

    async def send(self, message):
        self._pipe.send(("sent", message.key))
        return Sent()

    async def stream(self, request):
        last = request.entries[-1]
        paid = last.role == "tool"
        yield Text("Done.") if paid else ToolCall("c", "pay", f'{{"bill": {last.content}}}')

    async def pay(self, bill: int) -> str:
        self._pipe.send(("paid", bill))
        return "paid"

    async def serve(self, database, numbers):
        parts = {"config": CONFIG, "channels": [self], "model": self, "tools": [self.pay]}
        async with Gateway(database, **parts) as gateway:
            for number in numbers:
                who = f"person{number % 4}"
                message = InboundMessage(
                    channel=self.name,
                    conversation=who,
                    sender=Sender(id=who),
                    id=str(number),
                    text=str(number),
                )
                await gateway.receive(message)
                self._pipe.send(("acknowledged", number))
            while (health := gateway.health()).sessions or health.pending_replies:
                await asyncio.sleep(0.001)
            self._pipe.send(("idle", None))
            await asyncio.Event().wait()


def live_until_killed(database, numbers, after_events=None, meanwhile=lambda: None, victim=Victim):
    """What the process did. It is killed after that many events, or once it is idle."""
    ours, theirs = processes.Pipe(duplex=False)
    process = processes.Process(target=lambda: asyncio.run(victim(theirs).serve(database, numbers)))
    process.daemon = True
    process.start()
    theirs.close()
    events = []
    try:
        while len(events) != after_events and ("idle", None) not in events:
            assert ours.poll(60), "the gateway is stuck"
            events.append(ours.recv())
        meanwhile()
    finally:
        process.kill()
        process.join()
    with ours, suppress(EOFError):
        while True:
            events.append(ours.recv())
    assert process.exitcode == -signal.SIGKILL
    return events


def query(database, sql):
    with closing(read_only(database)) as reader:
        assert violations(reader) == []
        return reader.execute(sql).fetchall()


def test_no_kill_loses_a_message_repeats_a_payment_or_hides_a_duplicate(database):
    random, events, acknowledged = Random(0), [], set()
    for life in range(KILLS + 1):
        offered = [n for n in range((life + 1) * NEW_MESSAGES) if n not in acknowledged]
        after_events = random.randint(NEW_MESSAGES, 5 * NEW_MESSAGES) if life < KILLS else None
        events += live_until_killed(database, offered, after_events)
        acknowledged = {number for kind, number in events if kind == "acknowledged"}
        stored = query(database, "SELECT CAST(platform_id AS INTEGER) FROM messages")
        assert acknowledged <= {number for (number,) in stored}

    total = (KILLS + 1) * NEW_MESSAGES
    assert query(database, "SELECT status, count(*) FROM v_messages GROUP BY 1") == [
        ("answered", total)
    ]
    assert query(database, "SELECT max(attempts) > 1 FROM v_runs") == [(True,)]
    assert query(database, "PRAGMA integrity_check") == [("ok",)]
    times = Counter(events)
    assert max(times["paid", bill] for bill in range(total)) == 1
    replies = query(
        database, "SELECT printf('%012x%012x', created_at, id), maybe_duplicate FROM outbox"
    )
    assert len(replies) == total
    for key, maybe_duplicate in replies:
        assert times["sent", key] == 1 or (times["sent", key] > 1 and maybe_duplicate)


def test_a_second_gateway_is_refused_while_the_first_lives_and_not_after_its_death(database):
    def try_a_second():
        command = [Path(sys.executable).with_name("openclaw-store"), "serve", "--db", database]
        home = {"HOME": str(database.parent)}
        second = subprocess.run(command, env=home, capture_output=True, text=True, timeout=60)
        assert second.returncode != 0 and "Another gateway is using" in second.stderr

    live_until_killed(database, range(4), after_events=1, meanwhile=try_a_second)
    Path(f"{database}.lock").write_text(str(os.getpid()))  # As if its id now were another's.
    live_until_killed(database, range(4))

    assert query(database, "SELECT status FROM v_messages") == [("answered",)] * 4


class Reminder(Victim):
    """Sets a reminder for a moment from now, and says when it is about to be due."""

    async def send(self, message):
        self._pipe.send(("sent", message.text))
        return Sent()

    async def check(self, message):
        return Sent() if message.text in self.arrived else SafeToResend()

    async def serve(self, database, numbers):
        async with Gateway(database, config=CONFIG, channels=[self], model=self) as gateway:
            for number in numbers:
                to = Route(self.name, "default", "ada")
                await gateway.schedule(str(number), to, kind="text", after_ms=20, id=str(number))
                self._pipe.send(("acknowledged", number))
            await asyncio.sleep(0.02)
            while (
                query(database, "SELECT 1 FROM v_schedules WHERE status = 'active'")
                or gateway.health().pending_replies
            ):
                await asyncio.sleep(0.001)
            self._pipe.send(("idle", None))
            await asyncio.Event().wait()


def test_a_kill_around_a_due_time_delivers_once(database):
    Reminder.arrived = arrived = []
    for life in range(KILLS + 1):
        # From well before the due time to after the send.
        linger = partial(time.sleep, 0.014 + life / 1000)
        events = live_until_killed(database, [life], 1 if life < KILLS else None, linger, Reminder)
        arrived += [text for kind, text in events if kind == "sent"]

    assert sorted(map(int, arrived)) == list(range(KILLS + 1))
