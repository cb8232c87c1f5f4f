import asyncio
import re

import httpx2

from tests.web.served import TOKEN

BAD_BODIES = [
    (b"", 400, "body: should be JSON"),
    (b'{"text": "\xff"}', 400, "body: should be JSON in UTF-8"),
    (b"[]", 422, "body: should be a JSON object"),
    (b"{}", 400, "text: a message needs text"),
    (b'{"text": 5}', 422, "text: "),
    (b'{"text": NaN}', 422, "text: "),
    (b'{"text": "a", "chatTyp": "group"}', 422, "chatTyp: there is no such field"),
    (b'{"text": "a", "channel": "telegram"}', 422, "channel: there is no such field"),
    (b'{"text": "a", "chatType": "room"}', 422, "chatType: "),
    (b'{"text": "a", "sender": ""}', 422, "sender.id: "),
    (b'{"text": "a", "sender": null}', 422, "sender: is null. Name who wrote this"),
    (b'{"text": "a", "sender": {"id": null}}', 422, "sender.id: "),
    (b'{"text": "\\ud800"}', 422, "text: holds a lone surrogate"),
    (b'{"text": "a", "sender": {"id": "\\udc00"}}', 422, "sender.id: holds a lone surrogate"),
    (b'{"text": "a", "\\ud800": 1}', 422, "surrogate"),
    (b'{"text": "%s"}' % ("é" * 500_001).encode(), 422, "text: is over the limit of 1,000,000"),
    (b'{"text": "%s"}' % (b"a" * 8_000_000), 413, "its text may have 1,000,000"),
    (b'{"sender": %s}' % (b"[" * 64 + b"]" * 64), 422, "sender: JSON may nest 64 levels"),
    (b"{%s}" % b",".join(b'"%d":0' % n for n in range(5000)), 422, "5,000 of its fields"),
    (b'{"text": [%s0]}' % (b"0," * 3_900_000), 422, "50,000 tokens"),
    (b'{"text": "\\\\", "id": [%s0]}' % (b'"",' * 25_000), 422, "50,000 tokens"),
    (b"[" * 10_000, 422, "body: JSON may nest 64 levels"),
    (b"[" * 1_000_000, 422, "body: JSON may nest 64 levels"),
    (b'{"attachments": [{"size": %d, "ref": "%064d"}]}' % (2**63, 0), 422, "attachments.0.size"),
    (b'{"attachments": [{"size": %s, "ref": "%064d"}]}' % (b"9" * 99_999, 0), 422, "0.size"),
    (b'{"attachments": [{"ref": "../gateway.db"}]}', 422, "attachments.0.ref: "),
    (b'{"attachments": [{"ref": "%064d"}]}' % 0, 400, "attachments.0.ref: upload it"),
]
BAD_QUERIES = [
    (f"messages/{2**63}", 422, "id: "),
    (f"outbox?after={2**63}", 422, "after: "),
    ("sessions?limit=0", 422, "limit: "),
    ("sessions?before=x", 400, "before "),
    ("usage?since=monday", 422, "since: "),
    ("events?after=7", 422, "after: "),
    ("transcript", 422, "sessionKey: "),
    ("transcript?sessionKey=nobody", 404, "no session 'nobody'"),
    ("messages/7/outcome", 404, "no message 7"),
]


async def test_a_bad_body_is_refused_by_its_field_and_nothing_is_stored(api):
    for body, status, words in BAD_BODIES:
        response = await api.http.post("/api/messages", content=body)
        assert (response.status_code, words in response.json()["error"]) == (status, True), (
            body[:60],
            response.text,
        )
    assert await api.items("messages", "id") == []


async def test_a_bad_query_is_refused_by_its_field(api):
    for path, status, words in BAD_QUERIES:
        response = await api.http.get(f"/api/{path}")
        assert (response.status_code, words in response.json()["error"]) == (status, True), path


async def test_the_longest_text_is_taken_even_with_every_character_escaped(api):
    assert (await api.post("messages", text="a" + "\x01" * 999_999)).status_code == 202


async def test_json_inside_a_text_is_only_text(api):
    assert (await api.post("messages", text='{"a": [1, "\\"]},' * 50_000)).status_code == 202


async def test_a_large_file_is_refused_before_any_of_it_is_sent(api):
    reader, writer = await asyncio.open_connection("127.0.0.1", api.port)
    head = f"Host: localhost\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: 50000001"
    writer.write(f"POST /api/attachments HTTP/1.1\r\n{head}\r\n\r\n".encode())
    answer = await reader.readuntil(b"}")
    writer.close()
    assert answer.startswith(b"HTTP/1.1 413") and b"50,000,000" in answer


async def test_a_body_of_undeclared_length_is_cut_off_at_the_limit(api):
    async def chunks():
        for _ in range(9):
            yield b" " * 1_000_000

    assert (await api.http.post("/api/messages", content=chunks())).status_code == 413


async def test_only_the_health_check_and_the_pages_files_need_no_token(api):
    paths = (await api.get("openapi.json"))["paths"]
    routes = [(method, re.sub("{.*}", "1", path)) for path in paths for method in paths[path]]
    others = ["/", "/static/main.js", "/api/openapi.json", "/docs", "/static/%2e%2e/app.py"]
    async with httpx2.AsyncClient(base_url=api.url, trust_env=False) as stranger:
        for headers in (
            {},
            {"Authorization": f"Bearer {TOKEN[:-1]}"},
            {"Cookie": f"token={TOKEN}"},
        ):
            answered = [
                path
                for method, path in [*routes, *(("get", path) for path in others)]
                if (await stranger.request(method, path, headers=headers)).status_code != 401
            ]
            assert answered == ["/healthz", "/", "/static/main.js"]


async def test_a_foreign_host_or_origin_is_refused_until_the_config_names_it(api):
    async def status(**headers):
        return (await api.http.get("/api/sessions", headers=headers)).status_code

    proxy = {"Host": "claw.example", "Origin": "https://claw.example"}
    assert await status(Origin=api.url) == await status(Host="localhost:9000") == 200
    for foreign in ("null", "https://claw.example", "http://127.0.0.1:1"):
        assert await status(Origin=foreign) == 403
    assert await status(Host="localhost.example") == await status(**proxy) == 403
    api.harness.reconfigure(
        {"gateway": {"controlUi": {"allowedOrigins": ["https://claw.example"]}}}
    )
    assert await status(**proxy) == 200


async def test_a_gateway_that_is_stopping_answers_503(api):
    await api.harness.gateway.close(grace_ms=0)
    response = await api.post("messages", text="late")
    assert (response.status_code, response.headers["retry-after"]) == (503, "1")
