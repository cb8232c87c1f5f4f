"""The random story of one seed: what people, the operator and the machine do."""

from openclaw_store.channel import Sent
from openclaw_store.clock import DAY, HOUR, MINUTE, SECOND
from openclaw_store.engine import engine, memory, send_queue, slots, writer
from openclaw_store.store import outbox
from openclaw_store.values.inbound import Attachment, Quote, Route
from tests.simulation import checks, waiting
from tests.simulation.disk import FAULTS
from tests.simulation.erasing import erase_someone_at_work
from tests.simulation.timetable import Plan
from tests.simulation.world import PLATFORMS

STEPS = 25
MODES = ("steer", "followup", "collect", "interrupt", "steer-backlog")
HINTS = ("", "", "", "tools", "tools", "long", "long tools", "quiet", "huge")
SUBJECTS = {"time": ("later", "later", "forget"), "approval": ("money",) * 4, "staff": ("human",)}
"""What a seed may also be about, with the hints that bring it on."""
SUBJECT_CHANCE = 0.35
COMMANDS = (
    *("/stop", "/stop", "/new", "/new {}", "/steer {}", "/compact", "/status"),
    *("/queue collect", "/queue interrupt", "/queue reset", "/verbose on", "/reasoning stream"),
    *("/queue interrupt {}", "/think high {} tools", "/reminders", "/reminders cancel 1"),
)
PAUSES = (0, 0, 0, 10, 50, 100, 300, 300, 700, 1000, 3000)
SMALL_WINDOWS = (
    *((module, "MAX_WAITING_SENDERS", 2) for module in (slots, engine)),
    *((module, "ROWS_PER_LANE", 2) for module in (outbox, send_queue)),
    *((module, "LANES_PER_PAGE", 1) for module in (outbox, send_queue)),
    (send_queue, "MAX_WAITING_LANES", 2),
    (send_queue, "MAX_REQUESTS", 1),
    (send_queue, "OUTAGE_AFTER_CHATS", 2),
    (memory, "_MAX_SPENDERS", 1),
)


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
        self._timeouts = [2, 0, 86_400]
        # Forward, back and then a restart can delay a reply: see docs/guarantees.md.
        self._direction = self._pick([-1, -1, 1])
        self._subjects = [subject for subject in SUBJECTS if world.random.random() < SUBJECT_CHANCE]
        self._hints = [*HINTS, *(hint for each in self._subjects for hint in SUBJECTS[each])]
        self._heartbeat = {"every": "0m"}
        if "time" in self._subjects and self._pick([True, False, False]):
            world.timetable.plans[tag := world.witness.new_tag(None)] = Plan(period=4 * SECOND)
            prompt = f"{tag} beat {self._pick(['quiet', 'quiet', 'tools', ''])}"
            self._heartbeat = {"every": "4s", "prompt": prompt}
        self._is_picky = world.random.random() < 0.1
        if self._is_picky:
            self._hints += ["poison", "padded", "padded"]
            world.longest_request = 12_000
        else:
            world.staff.daily_tokens = self._pick([None, None, None, 300])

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
            **{self.jump: 2, self.confirm: 3, self.forward: 1, self.crowd: 0.5, self.block: 1},
        }
        if "time" in self._subjects:
            usual |= {self.schedule: 7, self.cancel_schedule: 1, self.jump: 2}
        if "approval" in self._subjects:
            usual |= {self.decide: 20}
        if "staff" in self._subjects:
            usual |= {self.take_over: 8, self.release: 5, self.offer_choices: 6, self.press: 5}
        actions = usual | {a: w for a, w in others.items() if world.random.random() < 0.7}
        for action in world.random.choices([*actions], [*actions.values()], k=STEPS):
            action()
            world.counts["steps"] += 1
            await world.wait(self._pick(PAUSES))
        if self._heartbeat.pop("prompt", None):
            self._heartbeat["every"] = "0m"
            self.reconfigure()
        if self._is_picky:
            await self._no_chat_stays_refused()

    async def _no_chat_stays_refused(self):
        world = self._world
        await world.calm_down()
        self._timeouts = [0]
        self.reconfigure()
        for chat in self._chats:
            # A group's history is part of the next prompt, and may take that one down with it.
            for _ in range(2 if chat["group"] else 1):
                message = world.say(**chat, mentioned=True)
                await world.calm_down()
            query = "SELECT reason FROM messages WHERE platform_id = ? AND status = 'failed'"
            failure = world.sql(query, message.id)
            world.witness.require(not failure, "a refusal does not stick", message.id, failure)

    def say(self):
        chat, extras = self._pick(self._chats), {}
        if chat["group"]:
            extras["mentioned"] = self._pick([True, True, False])
        if self._world.random.random() < 0.05:
            extras["attachments"] = [Attachment(ref="photo", mime="image/png")]
            extras["album"] = self._pick([None, "holiday"])
        text = self._pick(self._hints).replace("padded", "and so on " * 500)
        self._said.append(self._world.say(text, **chat, **extras))

    def forward(self):
        chat = self._pick(self._chats)
        self._world.say(**chat, mentioned=True)
        self._world.say(**chat, mentioned=True, forwarded=Quote(text="Look at this."))

    def crowd(self):
        """One sender in many chats, or many senders."""
        on, names = (
            self._pick(PLATFORMS[:2]),
            self._pick([["eve"] * 4, ["kim", "lee", "max", "ned"]]),
        )
        for number, who in enumerate(names):
            self._world.say(who=who, on=on, group=f"room{number}", mentioned=True)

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
        to, chat_type = _address(chat)
        tag, kind = world.witness.new_tag(to), self._pick(["deliver", "prompt", "delegate"])
        parent = self._any("SELECT key FROM sessions")

        async def act(gateway):
            process, text = world.process, f"{tag} {self._pick(HINTS)}"
            if kind == "delegate":
                sent = gateway.prompt(text, session_key="agent:main:job", parent_key=parent, id=tag)
            else:
                sent = getattr(gateway, kind)(text, to, chat_type=chat_type, id=tag)
            receipt = await sent
            if not process.dead:
                world.witness.acknowledged(tag, receipt)

        world.operate(act)

    def control_session(self):
        world = self._world
        match self._pick(["stop", "cancel", "retry"]):
            case "stop" if key := self._any("SELECT key FROM sessions"):
                waiting.stop(world, key)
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
            waiting.revoke(self._world, "blind", "eve")

    def block(self):
        chat = self._pick(self._chats)
        waiting.block(self._world, chat["on"], chat["who"])
        self._for_a_while(lambda: waiting.unblock(self._world, chat["on"], chat["who"]))

    def schedule(self):
        pick = self._pick
        kind, timing = pick(["prompt", "text"]), pick(["at", "after", "every", "cron", "hourly"])
        to, chat_type = _address(pick(self._chats))
        hint, times = pick(["", "", "tools", "quiet", "money"]), pick([1, 1, 2])
        waiting.schedule(self._world, to, chat_type, kind, timing, hint, times=times)

    def cancel_schedule(self):
        if number := self._any("SELECT id FROM schedules"):
            waiting.cancel_schedule(self._world, number)

    def decide(self):
        """Perhaps twice at once, after it was decided, or by someone who may not."""
        pick = self._pick
        number = self._any("SELECT id FROM approvals WHERE status = 'pending'")
        if number is None and pick([True, False, False]):
            number = self._any("SELECT id FROM approvals")
        for _ in range(pick([1, 1, 2]) if number else 0):
            verdict, means = (
                pick(["approve"] * 3 + ["deny"]),
                pick(["control", "command", "button"]),
            )
            who, on = pick(["ada", "ada", "ada", "bob", "eve"]), pick(["keyed", "blind"])
            waiting.decide(self._world, number, verdict, means, who, on)

    def take_over(self):
        if key := self._any("SELECT key FROM sessions"):
            waiting.take_over(self._world, key, self._pick([None, None, 1500, MINUTE]))

    def release(self):
        if key := self._any(
            "SELECT key FROM sessions WHERE ifnull(taken_over_by, handoff_reason) NOT NULL"
        ):
            waiting.release(self._world, key)

    def offer_choices(self):
        """Staff write, with a button whose label looks like a command."""
        world, (to, chat_type) = self._world, _address(self._pick(self._chats))
        tag, press = world.witness.new_tag(to), world.witness.new_tag(to)
        label = world.staff.labels[press] = f"/new {press}"
        options = {"chat_type": chat_type, "id": tag, "choices": [label], "actor": "kim"}
        world.operate(lambda gateway: gateway.deliver(tag, to, **options))

    def press(self):
        world, chat = self._world, self._pick(self._chats)
        for bubble in world.platforms[chat["on"]].bubbles:
            for label, choice in bubble.choices if bubble.route == _address(chat)[0] else ():
                tag = label.removeprefix("/new ")
                if tag in world.staff.labels and tag not in world.witness.senders:
                    self._said.append(world.say("/stop", **chat, tag=tag, choice=choice))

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
        to, _ = _address(self._pick(self._chats))
        platform = self._world.platforms[to.channel]
        trouble, value = self._pick(
            [("down", True), ("down", True), ("broken_chat", to.conversation)]
        )
        setattr(platform, trouble, value)
        self._for_a_while(lambda: setattr(platform, trouble, None))

    def jump(self):
        self._world.clock.offset += self._direction * self._pick([500, MINUTE, HOUR, 2 * DAY])
        self._world.counts["clock_jumps"] += 1

    def reconfigure(self):
        pick, tokens = self._pick, self._world.staff.daily_tokens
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
                    "timeoutSeconds": pick(self._timeouts),
                    "heartbeat": self._heartbeat,
                    "budget": {"perSender": {"dailyTokens": tokens}} if tokens else {},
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


def _address(chat):
    route = Route(chat["on"], "default", chat["group"] or chat["who"], chat["thread"])
    return route, "group" if chat["group"] else "direct"


async def random_story(world):
    # Small limits bring on what otherwise takes heavy traffic: reloads, and split groups.
    pick = world.random.choice
    for limit in (
        (memory, "CACHE_BYTES", pick([0, 1 << 20])),
        (writer, "MAX_GROUP", pick([2, 256, 256])),
        *pick([(), (), SMALL_WINDOWS]),
    ):
        world.set_limit(*limit)
    world.epilogue = erase_someone_at_work if world.random.random() < 0.1 else None
    await Traffic(world).tell()
