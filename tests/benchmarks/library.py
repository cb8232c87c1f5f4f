"""The library on the real clock, between a scripted model and a channel that only counts."""

import asyncio
import itertools
from collections import defaultdict, deque

from openclaw_store import Channel, Gateway, InboundMessage, Sender, Sent, Traits, Usage
from openclaw_store.clock import Clock
from openclaw_store.testing import ScriptedModel

ANYONE = {"dmPolicy": "open", "allowFrom": ["*"], "groupPolicy": "open"}
QUESTION = "Could you move the review to Thursday afternoon?"
ANSWER = "Done. The review is now on Thursday at three, and everyone has been told."

_ids = itertools.count()


def scripted(script=lambda request: [ANSWER, Usage(100, 20)]):
    model = ScriptedModel(Clock())
    model.requests, model.script = deque(maxlen=0), script
    return model


def instant_model(config):
    """For `serve --app`."""
    return {"model": scripted()}


class Chats(Channel):
    """A running gateway, inside `async with`, and the people who write to it."""

    name = "memory"
    traits = Traits(markup="telegram", text_limit=4096, edits=True)

    def __init__(self, database, config=None, *, model=None, tools=(), **settings):
        self.database = database
        self.edits = 0
        self.replies = defaultdict(asyncio.Queue)
        config = {"channels": {self.name: ANYONE | settings}, **(config or {})}
        model = model or scripted()
        self.gateway = Gateway(database, config=config, channels=[self], model=model, tools=tools)

    async def __aenter__(self):
        await self.gateway.__aenter__()
        return self

    async def __aexit__(self, *error):
        await self.gateway.close()

    async def send(self, message):
        self.replies[message.route.conversation].put_nowait(message.text)
        return Sent(message.key)

    async def edit(self, platform_id, message):
        self.edits += 1
        return Sent(platform_id)

    async def say(self, chat, text=QUESTION, **fields):
        usual = {"channel": self.name, "conversation": f"u{chat}", "sender": Sender(id=f"u{chat}")}
        await self.gateway.receive(InboundMessage(text=text, id=str(next(_ids)), **usual | fields))

    async def converse(self, chat, turns=1, text=QUESTION, **fields):
        """Write again as soon as answered."""
        for _ in range(turns):
            await self.say(chat, text, **fields)
            reply = await self.replies[f"u{chat}"].get()
            assert reply == ANSWER, reply

    async def settle(self):
        while (health := self.gateway.health()).sessions or health.pending_replies:
            await asyncio.sleep(0.02)


async def together(count, act):
    """`act(0)`, `act(1)` and so on, all at once."""
    return await asyncio.gather(*map(act, range(count)))
