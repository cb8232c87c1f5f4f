"""Telegram and Discord through a SOCKS proxy."""

import asyncio
from contextlib import suppress

import pytest

from openclaw_service.channels.contract import RecordingInbox
from openclaw_service.channels.contract.suite import PICTURE, reply
from openclaw_store import OutboundMessage, Route, Sent
from tests.channels.fake_discord import FakeDiscord
from tests.channels.fake_telegram import FakeTelegram
from tests.channels.server import free_port


async def pump(source, sink):
    with suppress(ConnectionError):
        while data := await source.read(65536):
            sink.write(data)
    sink.close()


@pytest.fixture(params=[FakeTelegram, FakeDiscord])
async def platform(request):
    async with request.param() as fake:
        yield fake


@pytest.fixture
async def proxy(platform):
    """The port of a SOCKS5 server that wants a password, and takes everyone to the platform."""

    async def relay(reader, writer):
        await reader.readexactly((await reader.readexactly(2))[1])
        writer.write(b"\x05\x02")
        if await reader.read(99) != b"\x01\x03ada\x03p@w":
            writer.write(b"\x01\x01")
            writer.close()
            return
        writer.write(b"\x01\x00")
        await reader.read(99)
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", platform.port)
        writer.write(b"\x05\x00\x00\x01" + bytes(6))
        await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))

    async with await asyncio.start_server(relay, "127.0.0.1") as server:
        yield server.sockets[0].getsockname()[1]


@pytest.mark.parametrize("scheme", ["socks5", "socks5h"])
async def test_a_platform_that_only_the_proxy_reaches_is_used(platform, proxy, scheme):
    closed = f"127.0.0.1:{free_port()}"
    settings = {
        "proxy": f"{scheme}://ada:p%40w@127.0.0.1:{proxy}",
        "apiRoot": platform.settings()["apiRoot"].replace(f"127.0.0.1:{platform.port}", closed),
    }
    if isinstance(platform, FakeDiscord):
        settings["gatewayUrl"] = f"ws://{closed}/socket"
    async with RecordingInbox(lambda: platform.channel(**settings)) as gateway:
        message = await gateway.arrival(await platform.say("look", file=PICTURE))
        assert await gateway.channel.download(message.attachments[0]) == PICTURE.content
        assert isinstance(await gateway.channel.send(reply(message, "nice")), Sent)


@pytest.mark.parametrize("is_up", [True, False], ids=["wrong password", "down"])
async def test_a_proxy_that_fails_is_an_outage(platform, proxy, is_up):
    channel = platform.channel(
        proxy=f"socks5://ada:guess@127.0.0.1:{proxy if is_up else free_port()}"
    )
    outcome = await channel.send(OutboundMessage(Route(channel.name, "default", "11"), "hi"))
    await channel.close()
    assert outcome.account_wide and "guess" not in outcome.reason
