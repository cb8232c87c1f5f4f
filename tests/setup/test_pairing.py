"""How `init` finds a bot's owner, up to the first answer from a real `serve`."""

import asyncio
import os
import pty
import re
import signal
from contextlib import asynccontextmanager

import pytest

from openclaw_service.channels.contract import until
from openclaw_service.cli.setup import telegram as pairing
from openclaw_store.config import load_config
from openclaw_store.reading import Reader
from tests.channels.fake_telegram import TOKEN
from tests.cli.program import PROGRAM
from tests.models.streams import completions

EVE = {"id": 66, "is_bot": False, "first_name": "Eve"}


@pytest.fixture
def options(telegram):
    return ["--provider=demo", "--channel=telegram", f"--api-root={telegram.root}"]


def eve_says(telegram, text):
    message = telegram.message(text=text, chat={"id": 66, "type": "private"}, **{"from": EVE})
    telegram.offer(message=message)
    return str(message["message_id"])


def owners(folder):
    config, _, warnings, _ = load_config(None, folder, {})
    assert warnings == ()
    return config.commands.owner_allow_from


@asynccontextmanager
async def running(*arguments, **streams):
    process = await asyncio.create_subprocess_exec(*PROGRAM, *arguments, **streams)
    try:
        yield process
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()


class Terminal:
    """A real one, which echoes what is typed unless the program stops it."""

    def __init__(self):
        self._ours, self.theirs = pty.openpty()
        self.shown = ""
        self.streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.theirs)
        asyncio.get_running_loop().add_reader(self._ours, self._read)

    def _read(self):
        self.shown += os.read(self._ours, 65536).decode(errors="replace")

    async def shows(self, pattern):
        return await until(lambda: re.search(pattern, self.shown))

    async def answer(self, question, text):
        await self.shows(question + r"[^\n]*: $")
        os.write(self._ours, f"{text}\n".encode())

    def close(self):
        asyncio.get_running_loop().remove_reader(self._ours)
        os.close(self._ours)
        os.close(self.theirs)


@pytest.fixture
async def terminal():
    terminal = Terminal()
    yield terminal
    terminal.close()


async def test_a_newcomer_gets_a_bot_that_answers(terminal, telegram, provider, folder):
    provider.replies += [completions("Hello there")] * 5
    await telegram.say("Anyone home?")
    command = ("init", "--api-root", telegram.root)
    async with running(*command, **terminal.streams, start_new_session=True) as init:
        await terminal.answer("Choose", "6")
        await terminal.answer("Its address", provider.url)
        await terminal.answer("Paste the API key", "the-secret-key")
        await terminal.answer("The model's id", "m")
        await terminal.answer(r"Nowhere yet.*\s+Choose", "")
        await terminal.answer("Paste the bot token", TOKEN)
        code = (await terminal.shows(r"https://t.me/Claw_Bot\?start=(\w+)\s"))[1]
        eve_says(telegram, "/start")
        await telegram.say(f"/start {code}")
        assert await init.wait() == 0
    await terminal.shows(r"(?s)Paired with Ada King.* serve.* chat")
    assert TOKEN not in terminal.shown
    assert "the-secret-key" not in terminal.shown

    config = folder / "config.json5"
    config.write_text(config.read_text().replace("// gateway: { port: 8789", "gateway: { port: 0"))
    async with running("serve", **terminal.streams):
        await until(lambda: {shown.conversation for shown in telegram.shown} == {"11", "66"})
        await until(
            lambda: ("11", "Hello there") in [(s.conversation, s.text) for s in telegram.shown]
        )
    first = {shown.conversation: shown.text for shown in reversed(telegram.shown)}
    assert "Pairing code" in first["66"]
    oldest = Reader(folder / "gateway.db").messages()["items"][-1]
    assert (oldest["text"], oldest["session_key"]) == ("Anyone home?", "agent:main:main")
    assert "warn" not in terminal.shown.lower()


async def test_ctrl_c_while_waiting_leaves_nothing(terminal, options, telegram, tmp_path):
    async with running("init", *options, f"--bot-token={TOKEN}", **terminal.streams) as init:
        await terminal.shows("Waiting")
        await until(lambda: telegram.params_of("getUpdates"))  # Python can lose it in an import.
        init.send_signal(signal.SIGINT)
        assert await until(lambda: init.returncode, "init to end") == 130
    await terminal.shows("Nothing was written")
    assert "Traceback" not in terminal.shown
    assert list(tmp_path.iterdir()) == []


async def test_a_stranger_cannot_win_and_nothing_is_acknowledged(
    init, options, screen, telegram, folder
):
    waiting = [eve_says(telegram, "hello")]
    ending = init(*options, typed=[TOKEN])
    code = await screen.code()
    waiting += [eve_says(telegram, text) for text in ("/start", "/start AAAAAAAA", code[:-1])]
    await until(lambda: len(telegram.params_of("getUpdates")) > 2)
    waiting += [await telegram.say(code.lower()), eve_says(telegram, code)]

    assert (await ending).code == 0
    assert owners(folder) == ("telegram:11",)
    assert not any(map(telegram.acknowledged, waiting))


async def test_a_code_that_a_group_has_seen_is_void(init, options, screen, telegram, folder):
    ending = init(*options, typed=[TOKEN, "y"])
    await telegram.say(seen := await screen.code(), group=True)
    eve_says(telegram, seen)
    await telegram.say(await screen.code(2))

    assert "sent to a group" in (await ending).output
    assert owners(folder) == ("telegram:11",)


async def test_a_wrong_token_can_be_replaced(init, options, folder):
    code, output = await init(*options, "--owner=11", typed=["7001:wrong", "", TOKEN])

    assert code == 0
    assert "401: Unauthorized. Copy the whole token" in output
    assert owners(folder) == ("telegram:11",)


async def test_behind_a_long_backlog_pairing_is_left_for_later(init, options, telegram, folder):
    waiting = [eve_says(telegram, "hello") for _ in range(100)]
    _, output = await init(*options, typed=[TOKEN, "n"])

    assert "100 or more messages wait" in output
    assert "openclaw-store pairing approve telegram CODE --owner" in output
    assert not owners(folder)
    assert not any(map(telegram.acknowledged, waiting))


async def test_another_programs_webhook_is_left_alone(init, options, telegram):
    telegram.webhook = "https://example.org/hook"
    code, output = await init(*options, f"--bot-token={TOKEN}", "--yes")

    assert (code, telegram.webhook) == (1, "https://example.org/hook")
    assert "Another program gets this bot's messages" in output


async def test_a_script_does_not_wait_for_ever(init, options, monkeypatch):
    monkeypatch.setattr(pairing, "PAIRING_SECONDS", 0)
    monkeypatch.setenv("TELEGRAM_BOT_TOKEN", TOKEN)
    code, output = await init(*options, "--yes")

    assert code == 1
    assert "The code did not come" in output
