import logging
from pathlib import Path

from openclaw_store import Agent, ToolCall
from openclaw_store.channel import Refused, RetryLater
from openclaw_store.clock import MINUTE
from openclaw_store.errors import RunError
from openclaw_store.testing import MemoryChannel
from openclaw_store.values.inbound import Attachment

KEY = "dummy-key-of-the-provider"
CONFIG = {
    "models": {"providers": {"acme": {"baseUrl": "http://acme.invalid", "apiKey": KEY}}},
    "agents": {"defaults": {"model": "acme/large"}},
}


async def everything_that_can_be_read(harness, caplog):
    health = harness.gateway.health()
    await harness.gateway.close(grace_ms=0)
    files = Path(harness.database).parent.glob("gateway.db*")
    on_disk = [file.read_bytes() for file in files if file.is_file()]
    return repr([caplog.text, health, harness.channel.requests, harness.model.requests, on_disk])


async def test_a_providers_error_reaches_the_operator_without_its_key_and_no_chat(start, caplog):
    caplog.set_level(logging.DEBUG, "openclaw_store")
    harness = await start(CONFIG)
    ada, bob = harness.person("ada"), harness.person("bob", group="club")
    harness.model.script = lambda request: [RunError("other", f"500 RAW-DETAIL for {KEY}")]
    await ada.says("hello")
    await bob.says("hello", mentioned=True)

    [notice] = ada.replies
    assert "RAW-DETAIL" not in notice and bob.replies == []
    assert harness.sql("SELECT error FROM v_runs") == 2 * [
        "acme/large: 500 RAW-DETAIL for [redacted]"
    ]
    assert KEY not in await everything_that_can_be_read(harness, caplog)


async def test_a_secret_in_the_errors_of_a_channel_or_a_tool_is_masked_everywhere(start, caplog):
    class Leaky(MemoryChannel):
        async def run(self, inbox):
            raise TimeoutError(f"GET /bot{KEY}/poll")

        async def typing(self, route, answering):
            raise TimeoutError(f"POST /bot{KEY}/typing")

    async def lookup() -> str:
        raise OSError(f"GET /search?key={KEY}")

    caplog.set_level(logging.DEBUG, "openclaw_store")
    harness = await start(CONFIG, channels=[Leaky()], tools=[lookup])
    harness.channel.files["photo"] = OSError(f"GET /file/bot{KEY}")
    harness.channel.faults += [RetryLater(f"503 from /bot{KEY}"), Refused(f"403 from /bot{KEY}")]
    harness.model.will(ToolCall("c1", "lookup"))
    await harness.person("ada").says("look", attachments=[Attachment(ref="photo")])
    await harness.clock.advance(MINUTE)

    readable = await everything_that_can_be_read(harness, caplog)
    assert KEY not in readable
    for place in ("]/poll", "key=[redacted]", "/file/bot[redacted]", "403 from /bot[redacted]"):
        assert place in readable


async def test_the_traceback_of_an_agent_that_raises_holds_no_secret(start, caplog):
    class Broken(Agent):
        async def run(self, turn):
            raise ValueError(f"the key {KEY} was refused")
            yield

    caplog.set_level(logging.DEBUG, "openclaw_store")
    harness = await start(CONFIG, agent=Broken())
    await harness.person("ada").says("hello")

    assert "raise ValueError" in caplog.text
    assert KEY not in await everything_that_can_be_read(harness, caplog)
