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


async def test_a_stream_replays_long_rows_whole_and_in_order(api):
    texts = [
        letter * size
        for letter, size in zip("abcde", [9, 200_000, 200_000, 9, 200_000], strict=True)
    ]
    for text in texts:
        await api.post("deliveries", text=text, to={"channel": "local", "conversation": "a"})
    async with api.stream("replies", after=0) as replies:
        assert [row.get("text") for _, row in await replies.until("ready")] == [*texts, None]


async def test_a_body_that_comes_after_its_token_was_revoked_changes_nothing(serve):
    api = await serve({"gateway": tokens(otto="operator")})
    body = b'{"channel": "local", "senderId": "ann"}'
    reader, writer = await asyncio.open_connection("127.0.0.1", api.port)
    with closing(writer):
        asked = head("POST /api/senders/block", token_of("otto"), len(body))
        writer.write(asked.replace(b"Host", b"Expect: 100-continue\r\nHost"))
        await reader.readuntil(b"100 Continue\r\n\r\n")
        api.harness.reconfigure({"gateway": tokens()})
        writer.write(body)
        assert (await reader.readline()).startswith(b"HTTP/1.1 401")
    assert await api.get("senders/blocked") == []


async def test_a_request_that_outlasts_a_shutdown_is_told_to_try_again(api, connect, caplog):
    await api.get("me")
    unfinished = await connect(api, head("POST /api/messages", length=99) + b"{")
    await api.get("me")
    await api.close()
    assert (await all_of(unfinished)).startswith(b"HTTP/1.1 503")
    assert "Traceback" not in caplog.text


async def test_a_quiet_stream_is_pinged(api, connect, monkeypatch):
    monkeypatch.setattr("openclaw_service.web.sse.PING_SECONDS", 0.01)
    stream = await connect(api, head("GET /api/replies"))
    assert (await stream.readuntil(b": ping\n\n")).startswith(b"HTTP/1.1 200")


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
