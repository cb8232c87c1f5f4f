"""One conversation through the real gateway, crash included, on four platforms."""

import pytest

from openclaw_service.channels.contract import until
from openclaw_service.channels.contract.suite import PICTURE
from openclaw_store import Route
from openclaw_store.testing import Harness
from tests.channels.fake_discord import FakeDiscord
from tests.channels.fake_imsg import FakeImsg
from tests.channels.fake_slack import FakeSlack
from tests.channels.fake_teams import FakeTeams
from tests.channels.server import WebhookCaller
from tests.today import set_to_today


@pytest.fixture(params=["imessage", "discord", "slack", "msteams"])
async def platform(request, tmp_path):
    async with WebhookCaller("/api/messages") as caller:
        fakes = {
            "imessage": lambda: FakeImsg(tmp_path),
            "discord": FakeDiscord,
            "slack": FakeSlack,
            "msteams": lambda: FakeTeams(caller),
        }
        async with fakes[request.param]() as fake:
            yield fake


@pytest.fixture
async def harness(platform, tmp_path):
    channel = platform.channel()
    config = {
        "channels": {channel.name: platform.settings(streaming={"mode": "off"})},
        "messages": {"groupChat": {"mentionPatterns": ["o claw"]}},
    }
    harness = Harness(tmp_path / "gateway.db", config, channels=[channel])
    set_to_today(harness.clock)  # the fakes keep the real time
    async with harness:
        await until(lambda: harness.gateway.health().channels[0].state == "connected")
        yield harness


async def answered(harness, count):
    await until(lambda: harness.sql("SELECT status FROM v_outbox") == ["sent"] * count)


async def test_every_message_is_answered_once_and_in_its_own_chat(platform, harness):
    await platform.say("hello")
    await answered(harness, 1)
    await platform.say("chatter", group=True)
    harness.model.will("in the group")
    await platform.say("o claw, sum up", group=True, mention=True)
    await answered(harness, 2)

    await harness.gateway.crash()
    await platform.say("look", file=PICTURE)
    harness.channels = [platform.channel()]
    harness.model.will("a picture")
    await harness.start()
    await answered(harness, 3)

    first, second, third = platform.shown
    assert [first.text, second.text, third.text] == ["re: hello", "in the group", "a picture"]
    assert first.conversation == third.conversation != second.conversation
    assert "chatter" in harness.model.requests[1].entries[-1].prompt
    (picture,) = harness.gateway.files.folder.iterdir()
    assert picture.read_bytes() == PICTURE.content
    assert f"{picture} (image/png)" in harness.model.requests[2].entries[-1].prompt
    statuses = harness.sql("SELECT status FROM v_messages ORDER BY id")
    assert statuses == ["answered", "context", "answered", "answered"]


async def test_a_press_after_a_crash_is_heard_as_its_label(platform, harness):
    if not harness.channel.traits.max_choices:
        pytest.skip("the platform has no buttons")
    await platform.say("hello")
    await answered(harness, 1)
    chat = Route(harness.channel.name, "default", platform.shown[0].conversation)
    await harness.gateway.deliver("Which?", to=chat, choices=["Tea", "/reset"])
    await answered(harness, 2)

    await harness.gateway.crash()
    harness.channels = [platform.channel()]
    await harness.start()
    await until(lambda: harness.gateway.health().channels[0].state == "connected")
    question = platform.shown[1]
    await platform.press(question, question.buttons[1])
    await answered(harness, 3)
    assert platform.shown[2].text == "re: /reset"
