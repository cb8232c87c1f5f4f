"""Chat platforms that outlive the gateway, remember all that they saw, and misbehave."""

import asyncio
from dataclasses import dataclass, field

from openclaw_store.channel import (
    CannotTell,
    Channel,
    DownloadRefused,
    Inbox,
    Refused,
    RetryLater,
    SafeToResend,
    Sent,
    Traits,
    Unknown,
)
from openclaw_store.errors import StoreError
from openclaw_store.values.inbound import Route
from tests.media import samples

PICTURE = samples.picture()
SECRET = "hunter2-is-the-token"
"""It is in the config, and in the text of every error."""


@dataclass
class Bubble:
    id: str
    route: Route
    key: str
    text: str
    is_draft: bool
    choices: tuple = ()
    deleted: bool = False
    untraceable: bool = False
    """A draft whose id the gateway was never told, or had not stored when it stopped."""


@dataclass
class Platform:
    """`keyed` has idempotency keys and is polled. The others call a webhook: `searchable` has a
    history to check, and `blind` can say nothing about a send that got no answer."""

    name: str
    updates: list = field(default_factory=list)
    acknowledged: set = field(default_factory=set)
    """Positions in `updates`."""
    news: asyncio.Event = field(default_factory=asyncio.Event)
    bubbles: list = field(default_factory=list)
    arrivals: list = field(default_factory=list)
    """Each outbox request that took effect, in order."""
    down: bool = False
    broken_chat: str | None = None
    """It gets a 500 for each request, while the other chats work."""
    inbox: Inbox | None = None

    def offer(self, message):
        self.updates.append(message)
        self.news.set()

    def bubble_with(self, key):
        return next((bubble for bubble in reversed(self.bubbles) if bubble.key == key), None)


class Link(Channel):
    """One process's connection to a platform."""

    traits = Traits(
        markup="plain", text_limit=60, edits=True, typing=True, max_choices=2, choice_label_limit=20
    )

    def __init__(self, platform, world, process):
        self.name = platform.name
        self._platform = platform
        self._world = world
        self._process = process

    async def run(self, inbox):
        self._platform.inbox = inbox
        inbox.connected()
        await (self._poll(inbox) if self.name == "keyed" else self._listen(inbox))

    async def send(self, message):
        stored = self._world.witness.sending(message)
        return await self._request(message.route, lambda: self._show(message, stored))

    async def edit(self, platform_id, message):
        stored = self._world.witness.sending(message)
        return await self._request(
            message.route, lambda: self._replace(platform_id, message, stored)
        )

    async def delete(self, route, platform_id):
        def remove():
            self._platform.bubbles[int(platform_id)].deleted = True
            return Sent()

        return await self._request(route, remove)

    async def check(self, message):
        await self._process.pause(self._world.delay(10, 100))
        found = self._platform.bubble_with(message.key)
        if self._platform.down:
            return RetryLater(f"no route to /bot{SECRET}")
        if self.name == "blind":
            return CannotTell()
        return Sent(found.id) if found and self.name == "searchable" else SafeToResend()

    async def download(self, attachment):
        await self._process.pause(self._world.delay(10, 500))
        if self._world.unlucky(0.2):
            raise self._world.random.choice([DownloadRefused, OSError])(f"/file/{SECRET}")
        return PICTURE

    async def _poll(self, inbox):
        while True:
            offset = int(inbox.cursors.get("offset", 0))
            self._process.require_alive()
            self._platform.acknowledged.update(range(offset))
            if batch := self._platform.updates[offset:]:
                await self._hand_over(inbox, batch, {"offset": str(offset + len(batch))})
            else:
                await self._news()

    async def _listen(self, inbox):
        async def post(position):
            while position not in self._platform.acknowledged:
                try:
                    await self._hand_over(inbox, [self._platform.updates[position]])
                    self._platform.acknowledged.add(position)
                except StoreError:
                    await self._process.pause(1000)

        posted = 0
        async with asyncio.TaskGroup() as requests:
            while True:
                for position in range(posted, posted := len(self._platform.updates)):
                    requests.create_task(post(position))
                await self._news()

    async def _news(self):
        self._platform.news.clear()
        await self._platform.news.wait()

    async def _hand_over(self, inbox, messages, cursors=None):
        receipts = await inbox.receive(*messages, cursors=cursors)
        self._process.require_alive()
        for message, receipt in zip(messages, receipts, strict=True):
            self._world.witness.acknowledged(message.id, receipt, edited=message.edited)

    async def _request(self, route, take_effect):
        world = self._world
        await self._process.pause(world.delay(10, 10, 100, 700))
        if route.conversation == self._platform.broken_chat:
            return Unknown(f"500 from /bot{SECRET}", server_error=True)
        if self._platform.down and self.name == "blind":
            return Unknown(f"502 from /bot{SECRET}", server_error=True)
        if self._platform.down or world.unlucky(0.06):
            pause, account_wide = world.random.choice([None, None, 3000]), self._platform.down
            return RetryLater(f"503 from /bot{SECRET}", pause, account_wide)
        if world.unlucky(0.02):
            return Refused(f"403 from /bot{SECRET}")
        if world.unlucky(0.03):
            return Unknown(f"/bot{SECRET} timed out")
        outcome = take_effect()
        await self._process.pause(world.delay(10, 10, 100, 700))
        if not world.unlucky(0.05):
            return outcome
        if isinstance(outcome, Sent) and outcome.platform_id:
            self._platform.bubbles[int(outcome.platform_id)].untraceable = True
        if world.random.random() < 0.5:
            raise ConnectionResetError(f"/bot{SECRET}")
        return Unknown(f"/bot{SECRET} timed out", server_error=world.random.random() < 0.5)

    def _show(self, message, stored):
        bubbles = self._platform.bubbles
        if self.name == "keyed" and (first := self._platform.bubble_with(message.key)):
            return Sent(first.id)
        bubbles.append(Bubble(str(len(bubbles)), message.route, message.key, message.text, True))
        return self._replace(bubbles[-1].id, message, stored)

    def _replace(self, platform_id, message, stored):
        bubble = self._platform.bubbles[int(platform_id)]
        if bubble.deleted:
            return Refused("there is no such message")
        if stored and bubble.is_draft:
            self._platform.arrivals.append(message)
        bubble.key, bubble.text, bubble.is_draft = message.key, message.text, not stored
        bubble.choices = message.choices
        return Sent(bubble.id)
