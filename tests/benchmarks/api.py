"""The HTTP API of the real process, whose model answers at once."""

import asyncio
import json
import re
from itertools import chain

from tests.benchmarks.library import QUESTION, together
from tests.benchmarks.measuring import Figure, Stopwatch, expect, outcomes, query
from tests.benchmarks.process import TOKEN, serve

CONNECTIONS = 64
OPEN = {"debouncing", "queued", "running"}
TRAFFIC = {
    "group chatter, kept as history": lambda n: {
        "sender": f"u{n % 7}",
        "conversation": f"g{n % 64}",
        "chatType": "group",
        "mentioned": False,
    },
    "64 chats, queued and answered": lambda n: {"sender": f"u{n % 64}"},
    "a new chat and a turn for each": lambda n: {"sender": f"u{n}"},
}
"""What the gateway does meanwhile, and the fields of message `n` that bring that about."""


def _request(path="/api/messages", **fields):
    body = json.dumps(fields)
    return (
        f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {TOKEN}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    ).encode()


async def _post(port, requests):
    """One after another, on a bare socket: an HTTP client would cost as much as the server."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    ids = []
    for request in requests:
        writer.write(request)
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
        assert head.startswith(b"HTTP/1.1 20"), body
        ids.append(json.loads(body)["id"])
    writer.close()
    return ids


async def _flood(folder, database, requests):
    """Returns the time until all were committed, and until none was open."""
    async with serve(folder, database, {}, "--app=tests.benchmarks.library:instant_model") as app:
        await _post(app.port, [_request(text="The first request imports the web app.")])
        with Stopwatch(app.cpu_seconds) as in_all:
            with Stopwatch() as posting:
                ids = await together(
                    CONNECTIONS, lambda n: _post(app.port, requests[n::CONNECTIONS])
                )
            expect(len(set(chain(*ids))), len(requests))
            assert query(database, f"SELECT 1 FROM v_messages WHERE id = {max(chain(*ids))}")
            while OPEN & outcomes(database).keys():
                await asyncio.sleep(0.1)
    expect(outcomes(database).keys() - {"answered", "summarized", "history", "dropped"}, set())
    return posting, in_all


async def api(bench):
    """64 connections, each posting again as soon as its message is committed."""
    count = bench.size(5000)
    for number, (name, fields) in enumerate(TRAFFIC.items()):
        requests = [_request(text=QUESTION, id=str(n), **fields(n)) for n in range(count)]
        posting, in_all = await _flood(bench.folder, bench.folder / f"{number}.db", requests)
        yield Figure(name, count / posting.seconds, "messages/s", at_least=2000)
        yield Figure(name, in_all.cpu_ms / count, "CPU ms/message")
    text = QUESTION * 2000
    requests = [_request(text=text, sender=f"u{n}") for n in range(bench.size(200))]
    _, in_all = await _flood(bench.folder, bench.folder / "long.db", requests)
    yield Figure(f"{len(text) // 1000} KB each", in_all.cpu_ms / len(requests), "CPU ms/message")


async def features(bench):
    """Other routes, on 64 connections that each ask again as soon as they are answered."""
    chat = [{"role": "user", "content": QUESTION}]
    long_chat = [*chat, {"role": "assistant", "content": QUESTION}] * 100 + chat
    to, completions = {"channel": "local", "conversation": "main"}, "/v1/chat/completions"
    routes = {
        "adding a schedule": ("/api/schedules", {"text": QUESTION, "to": to, "cron": "@yearly"}),
        "a delivery with choices": ("/api/deliveries", {"text": "?", "to": to, "choices": ["Yes"]}),
        "a chat completion": (completions, {"model": "openclaw", "messages": chat}),
        "the same after 200 messages": (completions, {"model": "openclaw", "messages": long_chat}),
    }
    config = {"gateway": {"http": {"endpoints": {"chatCompletions": {"enabled": True}}}}}
    instant = "--app=tests.benchmarks.library:instant_model"
    async with serve(bench.folder, bench.folder / "features.db", config, instant) as app:
        for name, (path, fields) in routes.items():
            requests = [_request(path, **fields)] * bench.size(20)
            await _post(app.port, requests[:1])
            with Stopwatch(app.cpu_seconds) as took:
                ids = await together(CONNECTIONS, lambda _, r=requests: _post(app.port, r))
            expect(len(set(chain(*ids))), count := CONNECTIONS * len(requests))
            yield Figure(name, took.cpu_ms / count, "CPU ms/request")
