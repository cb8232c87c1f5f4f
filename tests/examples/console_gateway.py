"""A gateway with a channel and a tool of its own: `python console_gateway.py "Roll a d20"`."""

import asyncio
import random
import sys
from pathlib import Path

from openclaw_service.models import Providers
from openclaw_store import Channel, Gateway, InboundMessage, OutboundMessage, Sender, Sent
from openclaw_store.config import load_config


class Console(Channel):
    name = "console"

    async def send(self, message: OutboundMessage) -> Sent:
        print(message.text)
        return Sent()


def roll(sides: int) -> int:
    """Roll a die."""
    return random.randint(1, sides)


async def main(text: str) -> None:
    config = load_config(Path("config.json5"), Path()).config
    message = InboundMessage(channel="console", conversation="1", sender=Sender(id="me"), text=text)
    model = Providers(config)
    gateway = Gateway("chat.db", config=config, channels=[Console()], model=model, tools=[roll])
    async with gateway:
        receipt = await gateway.receive(message)  # from here on, a crash cannot lose it
        await gateway.outcome(receipt.id)
    await model.close()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
