"""What a client can make the gateway hold is bounded, and holds up nobody else."""

import asyncio
import socket
from contextlib import closing, suppress

import pytest

from openclaw_service.channels.contract import until
from openclaw_service.web import connections, guard
from tests.web.served import TOKEN, token_of, tokens

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n"


def head(request, token=TOKEN, length=0):
    lines = f"{request} HTTP/1.1", "Host: localhost", f"Authorization: Bearer {token}"
    return "\r\n".join([*lines, f"Content-Length: {length}", "", ""]).encode()


@pytest.fixture
async def connect():
    """`await connect(api, sent)` gives the reader of a connection that takes little unasked."""
    writers = []

    async def connect(api, sent=b""):
        client = socket.socket()
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.connect(("127.0.0.1", api.port))
        reader, writer = await asyncio.open_connection(sock=client, limit=4096)
        writers.append(writer)
        writer.write(sent)
        return reader

    yield connect
    for writer in writers:
        writer.transport.abort()


async def all_of(reader):
    with suppress(ConnectionResetError):
        return await asyncio.wait_for(reader.read(), 20)
    return b""


@pytest.mark.parametrize(
    "sent",
    [
        HEALTH + b"X: " + b"x" * 65_000,
        HEALTH + b"X: " + b"x" * 65_000 + b"\r\n\r\n",
        HEALTH + b"X: x\r\n" * 101,
        b"GET /" + b"x" * 65_000,
    ],
    ids=["endless header", "long header", "many headers", "endless URL"],
)
async def test_a_large_head_is_refused(api, connect, sent):
    answer = await all_of(await connect(api, sent))
    assert answer.startswith(b"HTTP/1.1 431") and b"64,000 bytes" in answer


async def test_requests_cannot_pile_up_on_one_connection(api, connect):
    assert (await all_of(await connect(api, (HEALTH + b"\r\n") * 1000))).count(b"200 OK") < 20


async def test_connections_that_say_nothing_give_way(api, connect, monkeypatch):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 4)
    silent = [await connect(api, b"GET /") for _ in range(10)]
    assert (await api.post("messages", text="hi")).status_code == 202
    assert await all_of(silent[0]) == b""


async def test_one_token_cannot_take_every_connection(serve, connect, monkeypatch):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 4)
    api = await serve({"gateway": tokens(shop="chat")})
    streams = (await connect(api, head("GET /api/replies", token_of("shop"))) for _ in range(4))
    statuses = [(await stream.readline()).split()[1] async for stream in streams]
    assert statuses == [b"200", b"200", b"429", b"429"]
    assert (await api.post("messages", text="hi")).status_code == 202


async def test_unfinished_bodies_count_against_their_token_only(serve, connect, monkeypatch):
    monkeypatch.setattr(guard, "MAX_HELD_BYTES", 1000)
    api = await serve({"gateway": tokens(shop="chat")})
    await api.get("me")
    shop = api.holding("shop")
    await connect(api, head("POST /api/messages", token_of("shop"), 2000) + b" " * 990)
    assert (await api.post("messages", text="hi")).status_code == 202
    assert (await shop.post("messages", text="hi", sender="ann")).status_code == 429


async def test_an_upload_that_breaks_off_leaves_no_file(api):
    folder = api.harness.gateway.files.folder
    _, writer = await asyncio.open_connection("127.0.0.1", api.port)
    with closing(writer):
        writer.write(head("POST /api/attachments", length=2000) + b"x" * 1000)
        await until(lambda: [*folder.glob("*")], "the upload")
    await until(lambda: not [*folder.glob("*")], "its removal")


async def test_a_page_of_long_rows_ends_early_and_the_next_goes_on(api):
    for _ in range(4):
        await api.post(
            "deliveries", text="x" * 900_000, to={"channel": "local", "conversation": "a"}
        )
    page = await api.get("outbox")
    assert [row["id"] for row in page["items"]] == [4, 3, 2]
    assert await api.items("outbox", "id", before=page["next"]) == [1]


async def test_the_oldest_reader_that_has_stalled_is_cut_off(api, connect, monkeypatch):
    monkeypatch.setattr(connections, "MAX_UNSENT_BYTES", 1)
    for _ in range(8):
        await api.post(
            "deliveries", text="x" * 900_000, to={"channel": "local", "conversation": "a"}
        )
    for _ in range(2):
        await connect(api, head("GET /api/replies?after=0"))
    await until(lambda: len(api.site.streams) == 2, "both streams")
    await until(lambda: len(api.site.streams) == 1, "the end of one")
    assert (await api.post("messages", text="hi")).status_code == 202


async def test_a_stream_that_falls_behind_ends_and_can_be_resumed(api, monkeypatch):
    monkeypatch.setattr("openclaw_service.web.streams.MAX_BACKLOG_BYTES", 1000)
    api.harness.model.will("x" * 2000)
    async with api.stream("events") as events:
        await events.until("ready")
        await api.post("messages", text="hi")
        assert "reply" not in dict(await events.until())
    async with api.stream("events", after=events.cursor) as events:
        assert dict(await events.until("ready"))["reply"]["text"] == "x" * 2000


async def test_a_stream_ends_rather_than_read_ahead_past_the_limit(api, monkeypatch):
    monkeypatch.setattr("openclaw_service.web.streams.MAX_READ_AHEAD_CHARS", 300_000)
    chat = {"channel": "local", "conversation": "a"}
    await api.post("deliveries", text="x" * 200_000, to=chat)
    for _ in range(2):  # The first gives back what it held.
        async with api.stream("replies", after=0) as replies:
            assert len(await replies.until("ready")) == 2
    await api.post("deliveries", text="x" * 200_000, to=chat)
    async with api.stream("replies", after=0) as replies:
        assert await replies.until() == []


async def test_a_client_that_leaves_a_stream_leaves_nothing_behind(serve):
    on = {"endpoints": {"chatCompletions": {"enabled": True}}}
    api = await serve({"gateway": {"http": on}})
    api.harness.model.hold()
    listeners = api.harness.gateway._feed.listeners
    asked = {"messages": [{"role": "user", "content": "hi"}], "stream": True}
    async with (
        api.stream("events") as events,
        api.http.stream("POST", "/v1/chat/completions", json=asked),
    ):
        await events.until("ready")
        assert len(listeners) == 2
    await until(lambda: not listeners, "the end of both")
