"""Keys, addresses, connections, reloading and the demo."""

import asyncio
import os
import subprocess
import sys
from contextlib import closing

import pytest
from yarl import URL

from openclaw_service.models import Providers
from openclaw_service.models.endpoint import Endpoint
from openclaw_store.clock import Clock
from openclaw_store.values.transcript import Entry
from tests.models.calls import KEY, config_of, open_providers, outcome_of, request
from tests.models.server import DROP, HANG, FakeProvider, Refusal
from tests.models.streams import STREAMS, completions


@pytest.fixture
def other_keys_in_the_environment(monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "AUTH_TOKEN", "ORG_ID", "PROJECT_ID"):
        for sdk in ("OPENAI", "ANTHROPIC"):
            monkeypatch.setenv(f"{sdk}_{name}", "ambient")
            headers = "X-Api-Key: ambient\nAuthorization: ambient\nanthropic-beta: ambient"
            monkeypatch.setenv(f"{sdk}_CUSTOM_HEADERS", headers)


@pytest.mark.usefixtures("other_keys_in_the_environment")
@pytest.mark.parametrize(
    ("settings", "authorization"),
    [
        ({"apiKey": f"{KEY}\n"}, f"Bearer {KEY}"),
        ({}, None),
        ({"apiKey": KEY, "headers": {"AUTHORIZATION": "Token mine"}}, "Token mine"),
    ],
)
async def test_a_provider_gets_its_own_credentials_and_no_others(
    ask, providers, server, api, stream, settings, authorization
):
    providers.reconfigure(config_of(acme={"api": api, "baseUrl": server.url, **settings}))
    assert (await ask(stream("Hi"))).text == "Hi"
    (asked,) = server.asked
    assert asked.headers.get("authorization") == authorization
    assert "ambient" not in str(asked.headers)


async def test_a_redirect_is_not_followed(ask):
    async with FakeProvider() as elsewhere:
        outcome = await ask(Refusal(307, "", {"Location": elsewhere.url}))
    assert elsewhere.asked == []
    assert (outcome.error.detail.split(":")[0], outcome.error.retryable) == (
        "acme answered 307",
        False,
    )


async def test_a_local_server_is_not_reached_through_a_proxy(ask, stream, monkeypatch):
    async with FakeProvider() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        assert (await ask(stream("Hi"))).text == "Hi"
    assert proxy.asked == []


@pytest.mark.parametrize("variable", ["http_proxy", "ALL_PROXY"])
async def test_a_distant_server_is_reached_through_the_proxy(
    ask, providers, server, api, stream, monkeypatch, variable
):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv(variable, server.url.replace("//", "//me:pass@"))
    distant = {"api": api, "baseUrl": "http://acme.invalid", "apiKey": KEY}
    providers.reconfigure(config_of(acme=distant))
    assert (await ask(stream("Hi"))).text == "Hi"
    headers = server.asked[0].headers
    assert (headers["host"], headers["proxy-authorization"]) == (
        "acme.invalid",
        "Basic bWU6cGFzcw==",
    )


async def test_a_login_in_the_address_is_sent(ask, providers, server, api, stream):
    url = server.url.replace("//", "//me:pass@")
    providers.reconfigure(config_of(acme={"api": api, "baseUrl": url, "apiKey": KEY}))
    await ask(stream("Hi"))
    assert server.asked[0].headers["authorization"] == "Basic bWU6cGFzcw=="


@pytest.mark.parametrize(
    ("provider", "settings", "kind", "cure"),
    [
        ("openai", {}, "auth", "set OPENAI_API_KEY or models.providers.openai.apiKey"),
        ("acme", {"baseUrl": "https://acme.invalid"}, "auth", "models.providers.acme.apiKey"),
        ("acme", {"baseUrl": "https://acme.invalid", "apiKey": "a\nb"}, "auth", "line break"),
        ("acme", {"baseUrl": "https://acme.invalid", "api": "x"}, "model_not_found", "ollama"),
        ("groq", {}, "auth", "set GROQ_API_KEY or models.providers.groq.apiKey"),
        ("acme", {}, "model_not_found", "models.providers.acme.baseUrl"),
    ],
)
async def test_a_provider_that_is_not_set_up_says_how(monkeypatch, provider, settings, kind, cure):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setattr("openclaw_service.models.remote.Transport", None)  # nothing may be sent
    providers = Providers(config_of(**{provider: settings}))
    providers.warm_up(provider)
    failure = (await outcome_of(providers, request(provider=provider))).error
    assert (failure.kind, failure.provider, failure.retryable) == (kind, provider, False)
    assert cure in failure.detail


async def test_a_local_server_that_wants_a_key_says_where_it_goes(ask, providers, server, api):
    providers.reconfigure(config_of(acme={"api": api, "baseUrl": server.url}))
    assert "models.providers.acme.apiKey" in (await ask(Refusal(401, ""))).error.detail


@pytest.mark.parametrize(
    ("host", "is_local"),
    [
        *((host, True) for host in ("localhost", "[::1]", "10.0.0.2", "ollama", "gpu.local")),
        *((host, False) for host in ("api.openai.com", "8.8.8.8", "localhost.example.com")),
    ],
)
def test_local_means_this_machine_or_a_private_network(host, is_local):
    assert Endpoint("acme", "ollama", f"http://{host}:80", "", {}).is_local == is_local


@pytest.mark.parametrize(
    ("api", "base", "path"),
    [
        ("openai-completions", "/v1/", "/v1/chat/completions"),
        ("openai-completions", "/m?api-version=1", "/m/chat/completions?api-version=1"),
        ("openai-responses", "/v1", "/v1/responses"),
        ("anthropic-messages", "", "/v1/messages"),
        ("anthropic-messages", "/anthropic/v1", "/anthropic/v1/messages"),
        ("ollama", "", "/v1/chat/completions"),
        ("ollama", "/v1", "/v1/chat/completions"),
        ("google-generative-ai", "/v1beta", "/v1beta/openai/chat/completions"),
        ("google-generative-ai", "/v1beta/openai", "/v1beta/openai/chat/completions"),
    ],
)
async def test_each_protocol_finds_its_path(ask, providers, server, api, base, path):
    providers.reconfigure(config_of(acme={"api": api, "baseUrl": server.url + base}))
    await ask([b"\n"])
    assert server.asked[0].path == path


async def test_calls_share_a_connection(ask, server, stream):
    for _ in range(3):
        await ask(stream("Hi"))
    assert len({asked.client_port for asked in server.asked}) == 1


async def test_a_kept_connection_that_the_server_closes_is_replaced_once(ask, server, stream):
    assert (await ask(DROP)).error.retryable
    await ask(stream("One"))
    server.replies.append(DROP)
    assert (await ask(stream("Two"))).text == "Two"
    server.replies.append(DROP)
    assert (await ask(DROP)).error.retryable
    assert len(server.asked) == 6


async def test_an_answer_ends_even_if_the_server_keeps_the_stream_open(ask, stream):
    outcome = await ask([*stream("Hi"), HANG])
    assert (outcome.text, outcome.error) == ("Hi", None)


async def test_an_abandoned_call_hangs_up(providers, server, stream):
    server.replies.append([*stream("Hi", ending=None), HANG])
    events = providers.stream(request())
    await anext(events)
    await events.aclose()
    assert await asyncio.wait_for(server.hung_up.wait(), 10)


@pytest.mark.parametrize("api", ["openai-completions"])
async def test_streams_do_not_wait_for_a_free_connection(ask):
    reply = [asyncio.Barrier(150), *completions("Hi")]
    outcomes = await asyncio.wait_for(asyncio.gather(*(ask(reply) for _ in range(150))), 20)
    assert {outcome.text for outcome in outcomes} == {"Hi"}


async def test_a_reload_changes_the_next_call_but_not_one_under_way(
    ask, providers, server, api, stream
):
    begun, go_on = asyncio.Barrier(2), asyncio.Event()
    under_way = asyncio.create_task(ask([begun, go_on, *stream("Old")]))
    await begun.wait()
    providers.reconfigure(config_of(acme={"api": api, "baseUrl": server.url, "apiKey": "new"}))
    assert (await ask(stream("New"))).text == "New"
    go_on.set()
    assert (await under_way).text == "Old"
    assert server.asked[1].headers["authorization"] == "Bearer new"


def test_the_http_client_is_imported_only_when_it_is_needed():
    script = """
import sys
from openclaw_service.models import Providers
from openclaw_store.config import Config
heavy = {"aiohttp", "httpx2", "openai", "anthropic", "pydantic_ai"}
providers = Providers(Config())
for name in ("demo", "ollama"):
    providers.warm_up(name)
    print(sorted(heavy & sys.modules.keys()))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.splitlines() == ["[]", "['aiohttp']"]


class Stopwatch(Clock):
    slept = 0

    async def sleep(self, delay):
        self.slept += delay


@pytest.mark.parametrize("words", ["hi", "word " * 100_000], ids=["short", "long"])
async def test_the_demo_says_what_it_is_and_echoes_for_a_few_seconds(words):
    clock = Stopwatch()
    entries = [Entry("user", "old"), Entry("assistant", "x"), Entry("user", words, prompt="wrap")]
    outcome = await outcome_of(Providers(config_of(), clock), request(*entries, provider="demo"))
    assert outcome.text.startswith("I am demo/echo")
    assert outcome.text.endswith(words[-100:])
    assert "old" not in outcome.text
    assert "wrap" not in outcome.text
    assert 2000 <= clock.slept <= 4000


async def test_a_model_may_speak_another_protocol_than_its_provider(server):
    models = [{"id": "claude", "api": "anthropic-messages"}]
    async with open_providers(config_of(acme={"baseUrl": server.url, "models": models})) as both:
        for model, api in (("claude", "anthropic-messages"), ("m", "openai-completions")):
            server.replies.append(STREAMS[api]("Sunny"))
            assert (await outcome_of(both, request(model=model))).text == "Sunny"
    assert [asked.path for asked in server.asked] == ["/v1/messages", "/chat/completions"]


async def test_a_socks_proxy_is_given_the_providers_name_to_resolve(server, monkeypatch):
    names = []

    async def socks(reader, writer):
        await reader.read(8)
        writer.write(b"\5\0")
        names.append((await reader.read(300))[5:-2])
        writer.write(b"\5\0\0\1" + bytes(6))
        from_server, to_server = await asyncio.open_connection("127.0.0.1", URL(server.url).port)
        await asyncio.gather(copy(reader, to_server), copy(from_server, writer))

    async def copy(reader, writer):
        with closing(writer):
            while piece := await reader.read(65_536):
                writer.write(piece)

    server.replies.append(completions("Sunny"))
    async with await asyncio.start_server(socks, "127.0.0.1") as proxy:
        monkeypatch.setenv("http_proxy", f"socks5h://127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        config = config_of(acme={"baseUrl": "http://acme.invalid", "apiKey": KEY})
        async with open_providers(config) as providers:
            assert (await outcome_of(providers, request())).text == "Sunny"
    assert names == [b"acme.invalid"]
