"""Matrix against a real Synapse. Set `SYNAPSE_PYTHON` to a Python that has `matrix-synapse`."""

import asyncio
import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path
from random import Random

import pytest
from aiohttp import web

from openclaw_service.channels import build_channels
from openclaw_service.channels.contract import RecordingInbox
from openclaw_service.channels.contract.suite import PICTURE, reply
from openclaw_store.channel import Sent
from openclaw_store.config import Config
from tests.channels.server import FakeServer, free_port
from tests.channels.synapse import running_synapse

PYTHON = os.environ.get("SYNAPSE_PYTHON")
MESSAGES, KILLS = 200, 20

pytestmark = [pytest.mark.live, pytest.mark.skipif(not PYTHON, reason="SYNAPSE_PYTHON is not set")]


@pytest.fixture
async def synapse(tmp_path):
    async with running_synapse(PYTHON, tmp_path) as server:
        yield server


def account(synapse, bot):
    return {"homeserver": synapse.root, "accessToken": bot.token, "autoJoin": "always"}


async def test_the_adapter_agrees_with_a_real_server(synapse):
    bot, ada, bob = [await synapse.register(name) for name in ("claw", "ada", "bob")]
    config = Config.model_validate({"channels": {"matrix": account(synapse, bot)}})
    async with RecordingInbox(lambda: build_channels(config)[0]) as inbox:
        direct, group = await ada.open_room(bot), await ada.open_room(bob)
        hello = await inbox.arrival(await ada.write(direct, "hello"))
        await ada.write(group, "before the invitation")
        await ada.api.call("POST", "rooms", group, "invite", json={"user_id": bot.id})
        mention = {"m.mentions": {"user_ids": [bot.id]}}
        call = await inbox.arrival(await ada.write(group, "claw: /status", **mention))
        assert [message.chat_type for message in inbox.stored] == ["direct", "channel"]
        assert (call.mentioned, call.body_for_commands) == (True, "/status")

        channel, answer = inbox.channel, reply(hello, "draft", reply_to=hello.id)
        sent = await channel.send(answer)
        assert isinstance(sent, Sent) and await channel.send(answer) == sent
        assert await channel.edit(sent.platform_id, reply(hello, "final")) == sent
        thread = {"m.relates_to": {"rel_type": "m.thread", "event_id": sent.platform_id}}
        threaded = await inbox.arrival(await ada.write(direct, "about that", **thread))
        assert threaded.thread_starter.text == "final"
        assert isinstance(await channel.send(reply(threaded, file=PICTURE)), Sent)
        await channel.typing(hello.route, hello.id)
        assert await channel.delete(hello.route, sent.platform_id) == sent

        picture = (await ada.posts_by(bot, direct))[-1]
        returned = await inbox.arrival(await ada.write(direct, **picture))
        assert await channel.download(returned.attachments[0]) == PICTURE.content

        await inbox.stop()
        missed = [await ada.write(direct, f"missed {n}") for n in range(250)]
        await inbox.start()
        assert [message.id for message in inbox.offered[4:]] == missed
        assert inbox.errors == []


class NumberModel(FakeServer):
    """Answers `question 7` with `answer 7`, slowly enough for a kill to land in a run."""

    def routes(self):
        return [web.post("/v1/chat/completions", self._complete)]

    async def _complete(self, request):
        asked = json.dumps((await request.json())["messages"][-1])
        await asyncio.sleep(0.02)
        delta = {"content": "answer " + " ".join(re.findall(r"question (\d+)", asked))}
        chunk = json.dumps({"choices": [{"index": 0, "delta": delta, "finish_reason": "stop"}]})
        return web.Response(
            text=f"data: {chunk}\n\ndata: [DONE]\n\n", content_type="text/event-stream"
        )


def gateway_config(matrix, model):
    provider = {"baseUrl": f"{model.root}/v1", "apiKey": "test-key", "api": "openai-completions"}
    return {
        "gateway": {"port": free_port()},
        "models": {"providers": {"test": provider | {"models": [{"id": "numbers"}]}}},
        "agents": {"defaults": {"model": {"primary": "test/numbers"}}},
        "messages": {"queue": {"mode": "followup", "cap": MESSAGES, "debounceMs": 0}},
        "channels": {"matrix": matrix | {"dmPolicy": "open", "allowFrom": ["*"]}},
    }


async def test_each_message_gets_exactly_one_reply_through_twenty_kills(synapse, tmp_path):
    bot, ada = await synapse.register("claw"), await synapse.register("ada")
    room, random = await ada.open_room(bot), Random(7)
    database, config = tmp_path / "gateway.db", tmp_path / "config.json"
    command = [Path(sys.executable).with_name("openclaw-store"), "serve"]
    command += ["--config", config, "--db", database]

    def count(rows):
        uri = f"file:{database}?mode=ro"
        with suppress(sqlite3.OperationalError), closing(sqlite3.connect(uri, uri=True)) as db:
            return db.execute(f"SELECT count(*) FROM {rows}").fetchone()[0]
        return 0

    async def at_least(number, rows):
        async with asyncio.timeout(120):
            while count(rows) < number:
                await asyncio.sleep(0.01)

    async def ask(numbers):
        for number in numbers:
            await ada.write(room, f"question {number}")

    sent, per_life = "v_outbox WHERE status = 'sent'", MESSAGES // KILLS
    async with NumberModel() as model:
        config.write_text(json.dumps(gateway_config(account(synapse, bot), model)))
        process = subprocess.Popen(command)
        try:
            await at_least(1, "cursors")
            for life in range(KILLS):
                # The person goes on writing while the gateway dies and comes back.
                asking = asyncio.create_task(ask(range(life * per_life, (life + 1) * per_life)))
                await at_least(life * per_life + random.randrange(1, per_life - 3), sent)
                await asyncio.sleep(random.uniform(0, 0.05))
                process.kill()
                process.wait()
                process = subprocess.Popen(command)
                await asking
            await at_least(MESSAGES, sent)
        finally:
            process.kill()
            process.wait()
    replies = [content["body"] for content in await ada.posts_by(bot, room)]
    assert replies == [f"answer {number}" for number in range(MESSAGES)]
    assert count("v_messages WHERE status = 'answered'") == count("v_messages") == MESSAGES
    resumed, resent = count("v_runs WHERE attempts > 1"), count("v_outbox WHERE attempts > 1")
    print(f"{len(replies)} replies, {resumed} runs resumed, {resent} sends repeated")
    assert resumed and resent, "no kill landed in a run, or none in a send"
