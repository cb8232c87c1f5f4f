"""Checking a bot's token, and finding out who its owner is.

Pairing only looks at the updates that wait. All of them are still there for `serve`.
"""

import asyncio
import os
import re
from collections.abc import Awaitable
from functools import partial
from random import SystemRandom
from typing import NamedTuple, TypeVar, cast

from pydantic import ValidationError

from openclaw_service.channels import build_channels
from openclaw_service.channels.events import translate_each
from openclaw_service.channels.http import RequestFailed
from openclaw_service.channels.telegram import TelegramSettings
from openclaw_service.channels.telegram.channel import Telegram
from openclaw_service.channels.telegram.inbound import translate
from openclaw_service.channels.telegram.objects import Party
from openclaw_service.cli.output import note, say
from openclaw_service.cli.setup.interview import Interview
from openclaw_store import DEFAULT_ACCOUNT, GatewayError, InvalidRequest, Sender, parse_config
from openclaw_store.inbound.pairing import new_code

T = TypeVar("T")

PAIRING_SECONDS = 300
PAUSE_SECONDS = 1
"""While anything waits, a poll returns at once."""
UPDATES_IN_SIGHT = 100
"""Telegram shows no later update until these are acknowledged."""

_VARIABLE = TelegramSettings.variables["bot_token"]
_CHANNELS = {"telegram": "Telegram", "none": "Nowhere yet: only the terminal and the browser"}
_BOTFATHER = """To make a bot, open https://t.me/BotFather and send it /newbot.
Give it any name, then a username that ends in "bot".
It answers with a token, which looks like 123456:ABC-DEF."""


class Bot(NamedTuple):
    token: str
    api_root: str | None
    identity: Party
    owner: str | None = None

    @property
    def link(self) -> str:
        return f"https://t.me/{self.identity.username}"


def choose_bot(interview: Interview) -> Bot | None:
    owner = interview.given.get("owner")
    if owner and not re.fullmatch("later|[1-9][0-9]{0,15}", owner):
        raise InvalidRequest("--owner takes a numeric Telegram id, or `later`.")
    bot = interview.until_it_works(partial(_ask, interview))
    if bot is None or owner == "later":
        return bot
    return bot._replace(owner=owner or _pair(interview, bot))


def _ask(interview: Interview) -> Bot | None:
    has_token = interview.knows("bot-token") or os.environ.get(_VARIABLE)
    default = "telegram" if interview.asking or has_token else "none"
    if interview.choice("channel", "Where will you write to it?", _CHANNELS, default) == "none":
        return None
    token = interview.secret("bot-token", "bot token", [_VARIABLE], hint=_BOTFATHER)
    api_root = interview.given.get("api-root")
    channel = _channel(token, api_root)
    try:
        identity = _run(channel, channel.identify())
    except RequestFailed as failure:
        if failure.is_refusal:
            raise GatewayError(f"{failure}. Copy the whole token from BotFather.") from None
        raise
    except ValidationError:
        raise GatewayError("The answer is not a Bot API's. Check --api-root.") from None
    say(f"The token works. Your bot is @{identity.username}.")
    return Bot(token, api_root, identity)


def _pair(interview: Interview, bot: Bot) -> str | None:
    while True:
        code = new_code(SystemRandom())
        say(
            f"\nTo become its owner, open this link and press Start:\n\n"
            f"  {bot.link}?start={code}\n\n"
            f"Or send {code} to @{bot.identity.username} from your phone. Waiting…"
        )
        channel = _channel(bot.token, bot.api_root)
        try:
            sender = _run(channel, _sender_of(code, channel, bot.identity))
        except GatewayError as error:
            if not interview.asking:
                raise GatewayError(f"{error}\nTo go on without pairing, use --owner.") from None
            note(f"That did not work: {error}")
            if not interview.confirm("Try again? If not, you can pair later.", default=True):
                return None
        else:
            say(f"Paired with {sender.name} (id {sender.id}).")
            return sender.id


async def _sender_of(code: str, channel: Telegram, identity: Party) -> Sender:
    try:
        async with asyncio.timeout(PAIRING_SECONDS):
            while (sender := await _look_for(code, channel, identity)) is None:
                await asyncio.sleep(PAUSE_SECONDS)
    except TimeoutError:
        raise GatewayError(f"The code did not come in {PAIRING_SECONDS // 60} minutes.") from None
    except RequestFailed as failure:
        if " 409:" in str(failure):
            raise GatewayError(f"Another program gets this bot's messages. {failure}") from None
        raise
    return sender


async def _look_for(code: str, channel: Telegram, identity: Party) -> Sender | None:
    updates = await channel.peek()
    read = partial(translate, bot=identity, account=DEFAULT_ACCOUNT)
    for message in translate_each(updates, read, channel.name):
        if code in message.text.upper():
            if message.chat_type != "direct":
                raise GatewayError("The code was sent to a group, where others could copy it.")
            return message.sender
    if len(updates) >= UPDATES_IN_SIGHT:
        raise GatewayError(
            f"{UPDATES_IN_SIGHT} or more messages wait for this bot, and looking past them would "
            "delete them. Pair later, when the gateway has taken them."
        )
    return None


def _channel(token: str, api_root: str | None) -> Telegram:
    settings = {"botToken": token, "apiRoot": api_root, "groupPolicy": "disabled"}
    config = parse_config({"channels": {"telegram": settings}})
    return cast(Telegram, build_channels(config)[0])


def _run(channel: Telegram, call: Awaitable[T]) -> T:
    async def then_close() -> T:
        try:
            return await call
        finally:
            await channel.close()

    return asyncio.run(then_close())
