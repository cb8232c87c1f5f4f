"""The random story of one seed: what people, the operator and the machine do."""

from unittest.mock import patch

from openclaw_store.channel import Sent
from openclaw_store.clock import DAY, HOUR, MINUTE
from openclaw_store.engine import memory, writer
from openclaw_store.values.inbound import Attachment, Route
from tests.simulation import checks
from tests.simulation.disk import FAULTS
from tests.simulation.world import PLATFORMS

STEPS = 25
MODES = ("steer", "followup", "collect", "interrupt", "steer-backlog")
HINTS = ("", "", "", "tools", "tools", "long", "long tools", "quiet", "huge")
COMMANDS = (
    *("/stop", "/stop", "/new", "/new {}", "/steer {}", "/compact", "/status"),
    *("/queue collect", "/queue interrupt", "/queue reset", "/verbose on", "/reasoning stream"),
    *("/queue interrupt {}", "/think high {} tools"),
)
PAUSES = (0, 0, 0, 10, 50, 100, 300, 300, 700, 1000, 3000)


class Traffic:
    def __init__(self, world):
        self._world = world
        self._pick = world.random.choice
        # Few chats make for races within a session, and many for races between sessions.
        self._chats = [self._new_chat() for _ in range(self._pick([1, 2, 3, 6]))]
        self._session = self._pick(
            [{}, {"dmScope": "main"}, {"reset": {"mode": "idle", "idleMinutes": 1}}]
        )
        self._said = []
        # Forward, back and then a restart can delay a reply: see docs/guarantees.md.
        self._direction = self._pick([-1, -1, 1])

    async def tell(self):
        world = self._world
        world.hostility = self._pick([0.1, 0.5, 1, 2])
        self.reconfigure()
        # Each seed leaves some actions out, so that the others get further.
        usual = {self.say: 40, self.command: 6, self.burst: 3}
        others = {
            **{self.redeliver: 4, self.edit: 2, self.originate: 4, self.reconfigure: 1},
            **{self.control_session: 3, self.control_reply: 5, self.pair: 1, self.audit: 2},
            **{self.crash: 5, self.shut_down: 1, self.spoil_disk: 2, self.spoil_platform: 2},
            **{self.jump: 2, self.confirm: 3},
        }
        actions = usual | {a: w for a, w in others.items() if world.random.random() < 0.7}
        for action in world.random.choices([*actions], [*actions.values()], k=STEPS):
            action()
            world.counts["steps"] += 1
            await world.wait(self._pick(PAUSES))

    def say(self):
        chat, extras = self._pick(self._chats), {}
        if chat["group"]:
            extras["mentioned"] = self._pick([True, True, False])
        if self._world.random.random() < 0.05:
            extras["attachments"] = [Attachment(ref="photo", mime="image/png")]
            extras["album"] = self._pick([None, "holiday"])
        self._said.append(self._world.say(self._pick(HINTS), **chat, **extras))

    def burst(self):
        for _ in range(4):
            self.say()

    def command(self):
        chat = self._pick(self._chats)
        self._said.append(self._world.say(self._pick(COMMANDS), **chat, mentioned=True))

    def redeliver(self):
        if self._said:
            message = self._pick(self._said)
            self._world.platforms[message.channel].offer(message)

    def edit(self):
        if self._said and not (message := self._said[-1]).text.startswith("/"):
            edited = message.model_copy(update={"text": f"{message.id} fixed", "edited": True})
            self._world.platforms[message.channel].offer(edited)

    def originate(self):
        world, chat = self._world, self._pick(self._chats)
        to = Route(chat["on"], "default", chat["group"] or chat["who"], chat["thread"])
        tag, kind = world.witness.new_tag(to), self._pick(["deliver", "prompt", "delegate"])
        parent = self._any("SELECT key FROM sessions")

        async def act(gateway):
            process, text = world.process, f"{tag} {self._pick(HINTS)}"
            if kind == "delegate":
                sent = gateway.prompt(text, session_key="agent:main:job", parent_key=parent, id=tag)
            else:
                chat_type = "group" if chat["group"] else "direct"
                sent = getattr(gateway, kind)(text, to, chat_type=chat_type, id=tag)
            receipt = await sent
            if not process.dead:
                world.witness.acknowledged(tag, receipt)

        world.operate(act)

    def control_session(self):
        world = self._world
        match self._pick(["stop", "cancel", "retry"]):
            case "stop" if key := self._any("SELECT key FROM sessions"):
                world.operate(lambda gateway: gateway.controls.stop(key))
            case "cancel" if number := self._any("SELECT id FROM v_queue"):
                world.operate(lambda gateway: gateway.controls.cancel_message(number))
            case "retry" if number := self._any("SELECT id FROM messages WHERE reason NOT NULL"):
                world.witness.retried_messages[number] += 1
                world.operate(lambda gateway: gateway.controls.retry_message(number))

    def control_reply(self):
        world = self._world
        match self._pick(["cancel", "retry"]):
            case "cancel" if number := self._any("SELECT id FROM outbox WHERE status = 'pending'"):
                world.operate(lambda gateway: gateway.controls.cancel_reply(number))
            case "retry" if number := self._any("SELECT id FROM outbox WHERE status <> 'sent'"):
                world.witness.retried_replies.add(number)
                world.operate(lambda gateway: gateway.controls.retry_reply(number))

    def confirm(self):
        """A platform says, unasked, that its latest message has arrived."""
        platform = self._world.platforms[self._pick(self._chats)["on"]]
        if platform.bubbles and (inbox := platform.inbox):
            bubble = platform.bubbles[-1]
            self._world.operate(lambda gateway: inbox.report(bubble.key, Sent(bubble.id)))

    def pair(self):
        if code := self._any("SELECT code FROM pairings WHERE code NOT NULL"):
            self._world.operate(lambda gateway: gateway.controls.approve("blind", code))
        else:
            self._world.operate(lambda gateway: gateway.controls.revoke("blind", "eve"))

    def audit(self):
        self._world.operate(lambda gateway: checks.cache_equals_disk(self._world, gateway))

    def crash(self):
        world = self._world
        world.downtime_ms = self._pick([50, 100, 100, 5000])
        if side := self._pick([None, "before", "after"]):
            world.disk.kill_at = world.disk.commits + self._pick([1, 1, 2, 3]), side
        else:
            world.kill()

    def shut_down(self):
        self._world.shut_down()

    def spoil_disk(self):
        disk = self._world.disk
        disk.fault = self._pick([*FAULTS])
        self._for_a_while(lambda: setattr(disk, "fault", None))

    def spoil_platform(self):
        platform = self._world.platforms[self._pick(self._chats)["on"]]
        platform.down = True
        self._for_a_while(lambda: setattr(platform, "down", False))

    def jump(self):
        self._world.clock.offset += self._direction * self._pick([500, MINUTE, HOUR, 2 * DAY])
        self._world.counts["clock_jumps"] += 1

    def reconfigure(self):
        pick = self._pick
        mode = pick(MODES)
        self._world.backlogs |= mode == "steer-backlog"
        queue = {"mode": mode, "debounceMs": pick([0, 500]), "cap": pick([1, 3, 20])}
        self._world.configure(
            channel={
                "streaming": pick([{}, {"mode": "partial"}, {"block": {"enabled": True}}]),
                "historyLimit": pick([1, 50]),
            },
            messages={
                "inbound": {"debounceMs": pick([0, 0, 300, 1000])},
                "queue": queue | {"drop": pick(["summarize", "old", "new"])},
            },
            agents={
                "defaults": {
                    "maxConcurrent": pick([1, 2, 16]),
                    "timeoutSeconds": pick([2, 0, 86_400]),
                    "blockStreamingChunk": {"minChars": 10, "maxChars": 50},
                    "humanDelay": {"mode": pick(["off", "natural"])},
                    "compaction": {"keepRecentTokens": 50},
                }
            },
            delivery={
                "onUnknown": pick(["resend", "resend", "hold"]),
                "expireAfterMs": pick([2000, DAY, DAY]),
            },
            session=self._session,
        )

    def _new_chat(self):
        group = self._pick([None, None, "club"])
        return {
            "who": self._pick(["ada", "ada", "bob", "eve"]),
            "on": self._pick(PLATFORMS),
            "group": group,
            "thread": group and self._pick([None, None, "topic"]),
        }

    def _any(self, query):
        return self._pick(sorted(self._world.sql(query))[-4:] or [None])

    def _for_a_while(self, mend):
        self._world.clock.call_later(self._pick([100, 1000, 5000]), mend)


async def random_story(world):
    # Small limits bring on what otherwise takes heavy traffic: reloads, and split groups.
    with (
        patch.object(memory, "CACHE_BYTES", world.random.choice([0, 1 << 20])),
        patch.object(writer, "MAX_GROUP", world.random.choice([2, 256, 256])),
    ):
        await Traffic(world).tell()
