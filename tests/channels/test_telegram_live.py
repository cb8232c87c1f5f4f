"""A real Telegram bot, and you. Stop whatever else uses the bot, and run:

LIVE_TELEGRAM_TOKEN=123:abc pytest -m live -s tests/channels/test_telegram_live.py

It says what to send. Updates that were waiting for the bot are used up, and a webhook is removed.
The ordinary suite runs the same conversation against the fake.
"""

import os
import secrets
from dataclasses import replace

import pytest

from openclaw_service.channels import build_channels
from openclaw_service.channels.contract import RecordingInbox, until
from openclaw_service.channels.contract.suite import AWKWARD_TEXT, DOCUMENT, content_of, reply
from openclaw_store import Choice, Sent
from openclaw_store.config import Config
from tests.channels.fake_telegram import FakeTelegram

LIVE_TOKEN = os.environ.get("LIVE_TELEGRAM_TOKEN")
CHOICES = (Choice("No", "no"), Choice("Yes", "yes"))


async def converse(settings, ask):
    """`ask(step, words)` has the person do something."""
    settings |= {"commands": {"native": False}}  # leaves the bot's menu alone
    config = Config.model_validate({"channels": {"telegram": settings}})
    async with RecordingInbox(lambda: build_channels(config)[0]) as gateway:

        async def heard(what, matches):
            return await until(lambda: next(filter(matches, gateway.stored), None), what)

        async def send(text="", **fields):
            outcome = await gateway.channel.send(reply(hello, text, **fields))
            assert isinstance(outcome, Sent), outcome
            return outcome.platform_id

        code, bot = secrets.token_hex(3), await gateway.channel.identify()
        await ask("write", f"Send @{bot.username} this, in a private chat: {code}")
        hello = await heard("the code", lambda message: message.text == code)
        assert hello.chat_type == "direct" and not hello.sender.is_bot

        await gateway.channel.typing(hello.route, hello.id)
        draft = await send(AWKWARD_TEXT, reply_to=hello.id)
        final = replace(reply(hello, "Edited"), formatted="<b>Edited</b>")
        for _ in range(2):
            assert await gateway.channel.edit(draft, final) == Sent(draft)
        assert await gateway.channel.delete(hello.route, draft) == Sent(draft)
        await send("😀" * (gateway.channel.traits.text_limit // 2))

        await send(file=DOCUMENT)
        await ask("reply", "Reply to the file that the bot has sent, with any word.")
        answer = await heard("the reply", lambda m: m.reply_to and m.route == hello.route)
        assert await content_of(gateway, answer.reply_to.attachments[0]) == DOCUMENT.content

        await send("Did the file arrive?", choices=CHOICES)
        await gateway.restart()
        await ask("press", "Press Yes.")
        press = await heard("the press", lambda message: message.choice == "yes")
        assert (press.route, press.sender) == (hello.route, hello.sender)
        await send("That is all. Thank you.")


@pytest.mark.live
@pytest.mark.skipif(not LIVE_TOKEN, reason="LIVE_TELEGRAM_TOKEN is not set")
async def test_a_conversation_with_a_real_bot(monkeypatch):
    async def ask(step, words):
        print(f"\n{words}", flush=True)

    monkeypatch.setattr("openclaw_service.channels.contract.inbox.PATIENCE_SECONDS", 180)
    await converse({"botToken": LIVE_TOKEN}, ask)


async def test_the_same_conversation_with_the_fake():
    async def ask(step, words):
        if step == "write":
            await platform.say(words.split()[-1])
        elif step == "reply":
            await platform.say("got it", reply_to=platform.shown[-1].id)
        else:
            await platform.press(platform.shown[-1], CHOICES[1])

    async with FakeTelegram() as platform:
        await converse(platform.settings(), ask)
    assert platform.shown[-1].text == "That is all. Thank you."
