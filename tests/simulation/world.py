"""A gateway that is restarted whenever it stops, and everything around it."""

import asyncio
import logging
import math
import shutil
from collections import Counter
from contextlib import ExitStack, closing, suppress
from random import Random
from unittest.mock import patch

from openclaw_store import Gateway
from openclaw_store.agent.asking import Asker
from openclaw_store.clock import MINUTE, SECOND
from openclaw_store.config import parse_config
from openclaw_store.errors import GatewayError, StoreError
from openclaw_store.store.files import media_folder_of, read_only
from openclaw_store.values.inbound import InboundMessage, Route, Sender
from tests.simulation import checks, waiting
from tests.simulation.disk import Disk
from tests.simulation.loop import VirtualClock, VirtualLoop
from tests.simulation.platforms import SECRET, Link, Platform
from tests.simulation.provider import Model, Tool
from tests.simulation.staff import Staff
from tests.simulation.timetable import Timetable
from tests.simulation.witness import Witness

PLATFORMS = ("keyed", "searchable", "blind")
OWNERS = ("keyed:ada", "blind:ada")
TIME_TO_SETTLE = 20 * MINUTE


class BrokenPromise(AssertionError):
    pass


class Process:
    """One life of the gateway. From the instant of its death, nothing it does has any effect."""

    def __init__(self):
        self.dead = False
        self.gateway = None
        self.ending = asyncio.Event()

    def require_alive(self):
        if self.dead:
            raise asyncio.CancelledError

    async def pause(self, ms):
        await asyncio.sleep(ms / SECOND)
        self.require_alive()


class World:
    def __init__(self, database, seed):
        self.database = database
        self.random = Random(seed)
        self.hostility = 0
        """Scales the chance of every fault. At 0 there are none, and delays are fixed."""
        self.downtime_ms = 100
        self.counts = Counter()
        self.clock = VirtualClock()
        self.disk = Disk(self)
        self.witness = Witness(self)
        self.timetable = Timetable(self)
        self.staff = Staff(self)
        self.longest_request = math.inf
        """In characters. The provider refuses more."""
        self.probes = {}
        """By `id`, the requests that only look for what the provider refuses."""
        self.platforms = {name: Platform(name) for name in PLATFORMS}
        self.process = Process()
        self.outcomes = {}
        self.backlogs = False
        """Whether `steer-backlog` was ever on, which puts a message to the model twice."""
        self.epilogue = None
        self._patches = ExitStack()
        self._errands = set()
        self._finished = False
        self._checked_at = None

    def play(self, template, story):
        """Run `story(world)` on a copy of `template`, let the gateway finish, and judge it."""
        for leftover in self.database.parent.glob(f"{self.database.name}-*"):
            leftover.unlink()
        shutil.rmtree(media_folder_of(self.database), ignore_errors=True)
        self.database.with_name(f"{self.database.name}.state").unlink(missing_ok=True)
        shutil.copy(template, self.database)
        with self._patches as stack:
            for name in ("openclaw_store", "asyncio"):
                logger = logging.getLogger(name)
                stack.enter_context(patch.multiple(logger, handlers=[self.witness], propagate=0))
            stack.enter_context(self.disk.plugged_in())
            stack.enter_context(self._probes_noted())
            # At its usual pace, tidying would take a tenth of the simulation's time.
            stack.enter_context(patch("openclaw_store.maintenance.housekeeping.DELAY", 15 * SECOND))
            self.reader = stack.enter_context(closing(read_only(self.database)))
            stack.enter_context(asyncio.Runner(loop_factory=VirtualLoop)).run(self._play(story))
        if self.witness.violations:
            raise BrokenPromise("\n".join(self.witness.violations[:5]))
        self.counts.update(commits=self.disk.commits, failed_writes=self.disk.failures)
        return self

    def configure(self, channel=(), **sections):
        """`channel` holds settings for every platform. Only `blind` asks strangers to pair."""
        listed = ["ada", "bob"]
        anyone = {"dmPolicy": "open", "allowFrom": ["*", *listed], "groupPolicy": "open"}
        anyone |= dict(channel)
        known = anyone | {"dmPolicy": "pairing", "allowFrom": listed}
        self.config = parse_config(
            {
                "gateway": {"auth": {"token": SECRET}},
                "commands": {"allowFrom": {"*": listed}, "ownerAllowFrom": OWNERS},
                "tools": {"approval": {"timeoutMinutes": 0.2}, "handoff": {"enabled": True}},
                "channels": {"keyed": anyone, "searchable": anyone, "blind": known},
                **sections,
            }
        )
        if self.process.gateway:
            self.process.gateway.reconfigure(self.config)

    def set_limit(self, module, name, value):
        """For the rest of this play."""
        self._patches.enter_context(patch.object(module, name, value))

    def is_owner(self, on, who):
        return f"{on}:{who}" in OWNERS

    def unlucky(self, chance):
        return self.hostility > 0 and self.random.random() < chance * self.hostility

    def delay(self, *choices):
        return self.random.choice(choices) if self.hostility else choices[0]

    def sql(self, query, *parameters):
        """The rows of a query; for a single column, its values."""
        rows = self.reader.execute(query, parameters).fetchall()
        return [row[0] if len(row) == 1 else row for row in rows]

    def say(self, text="", *, who="ada", on="keyed", group=None, thread=None, tag=None, **fields):
        """`{}` in the text stands for the message's tag. Other text is put after the tag."""
        route = Route(on, "default", group or who, thread)
        tag = tag or self.witness.new_tag(route)
        self.witness.senders[tag] = on, who
        self.staff.said(tag, (on, who), is_owner=self.is_owner(on, who))
        message = InboundMessage(
            **route._asdict(),
            id=tag,
            text=text.format(tag) if text.startswith("/") else f"{tag} {text}".strip(),
            sender=Sender(id=who),
            chat_type="group" if group else "direct",
            **fields,
        )
        self.platforms[on].offer(message)
        self.counts["messages"] += 1
        return message

    def operate(self, action):
        """Start `action(gateway)` if one is running. It may be refused."""

        async def errand(gateway):
            with suppress(GatewayError):
                await action(gateway)

        if self.process.gateway and not self.process.dead:
            self._errands.add(asyncio.create_task(errand(self.process.gateway)))

    def kill(self):
        if not self.process.dead:
            self.counts["crashes"] += 1
            self._bury(self.process)

    def shut_down(self):
        self.counts["shutdowns"] += not self.process.ending.is_set()
        self.process.ending.set()

    async def wait(self, ms):
        """Let time pass, and check all that must hold at any moment."""
        if ms:
            await asyncio.sleep(ms / SECOND)
        if self._checked_at != self.disk.commits:
            self._checked_at = self.disk.commits
            checks.at_any_moment(self)

    async def _play(self, story):
        self.configure()
        supervisor = asyncio.create_task(self._supervise())
        await story(self)
        await self.calm_down()
        if not self.witness.violations:
            await checks.cache_equals_disk(self, self.process.gateway)
            checks.at_the_end(self)
            self.timetable.check()
            self.staff.check()
        if self.epilogue and not self.witness.violations:
            await self.epilogue(self)
        self._finished = True
        self.process.ending.set()
        await asyncio.gather(supervisor, *self._errands)

    async def calm_down(self):
        """End the faults, and wait until all work is finished."""
        self.hostility, self.disk.fault, self.downtime_ms = 0, None, 100
        for platform in self.platforms.values():
            platform.down, platform.broken_chat = False, None
        waited, quiet_since = 0, None
        # A crash before a commit leaves the count as it was.
        while (quiet_since != self.disk.commits or self.process.dead) and waited < TIME_TO_SETTLE:
            waiting.end_open_waits(self)
            quiet_since = None if self._unfinished() else self.disk.commits
            await self.wait(pause := 3 * SECOND + waited // 2)
            waited += pause
        self.witness.require(not self._unfinished(), "all work is finished", self._unfinished())

    def _unfinished(self):
        gateway = self.process.gateway
        if gateway is None or self.process.ending.is_set():
            return ["the gateway is down"]
        return [
            *(p.name for p in self.platforms.values() if len(p.acknowledged) < len(p.updates)),
            *self.sql("SELECT session_key, state FROM v_sessions WHERE state <> 'idle'"),
            *self.sql("SELECT id, error FROM outbox WHERE status = 'pending'"),
            *self.sql("SELECT id, next_at FROM schedules WHERE status = 'active'"),
            *self.sql("SELECT id, expires_at FROM approvals WHERE status = 'pending'"),
            *self.sql("SELECT key, taken_over_by FROM sessions WHERE taken_over_by NOT NULL"),
        ]

    def _probes_noted(self):
        real_probe = Asker.probe

        def probe(*arguments):
            answer = real_probe(*arguments)
            self.probes[id(answer.request)] = answer.request
            return answer

        return patch.object(Asker, "probe", probe)

    async def _supervise(self):
        while not self._finished:
            await self._live(self.process)
            self._bury(self.process)
            await asyncio.sleep(self.downtime_ms / SECOND)
            self.process = Process()

    async def _live(self, process):
        config = self.config
        gateway = Gateway(
            self.database,
            config=config,
            channels=[Link(platform, self, process) for platform in self.platforms.values()],
            model=Model(self, process),
            tools=[Tool(name, self, process) for name in ("pay", "look", "refund")],
            clock=self.clock,
            random=Random(self.random.random()),
        )
        try:
            process.gateway = await gateway.__aenter__()
        except StoreError:
            return
        if config is not self.config:
            gateway.reconfigure(self.config)
        await process.ending.wait()
        await (gateway.crash() if process.dead else gateway.close())

    def _bury(self, process):
        process.dead = True
        process.ending.set()
        self.witness.left_in_flight = {*self.sql("SELECT id FROM outbox WHERE in_flight")}
        stored = self.sql(
            "SELECT channel, preview_id FROM runs UNION SELECT channel, platform_id FROM outbox"
            " UNION SELECT channel, reasoning_draft_id FROM runs"
        )
        for platform in self.platforms.values():
            for bubble in platform.bubbles:
                bubble.untraceable |= (platform.name, bubble.id) not in stored
