import asyncio
import subprocess
import sys

import pytest

from openclaw_service import home
from openclaw_service.client import Client, NotRunning
from openclaw_store.errors import GatewayError, InvalidRequest, NotFound
from openclaw_store.store.schema import claimed
from tests.web.served import TOKEN


@pytest.fixture
def client(api, database):
    home.write_private(home.token_file(database), TOKEN)
    with home.advertised(database, api.url):
        yield Client.find(database)


async def test_a_client_sends_a_file_and_gets_the_reply_past_any_proxy(
    client, api, tmp_path, monkeypatch
):
    monkeypatch.setenv("http_proxy", "not a proxy")
    monkeypatch.delenv("no_proxy", raising=False)
    (note := tmp_path / "né 1.txt").write_text("milk")

    def talk():
        return client.outcome(
            client.send("read it", attachments=[client.attach(note)], id=None)["id"]
        )

    assert (await asyncio.to_thread(talk))["status"] == "answered"
    assert api.harness.model.requests[0].entries[-1].media[0].name == "né 1.txt"


async def test_events_go_on_from_a_cursor_and_end_with_the_gateway(client, api):
    events = client.events()
    ready = await asyncio.to_thread(next, events)
    events.close()
    await api.post("messages", text="hi")
    events = client.events(cursor=ready.cursor)
    assert (await asyncio.to_thread(next, events)).data["text"] == "hi"
    await api.harness.gateway.close(grace_ms=0)
    rest = await asyncio.to_thread(list, events)
    assert [event.data["text"] for event in rest if event.name == "reply"] == ["re: hi"]


async def test_refusals_become_the_librarys_errors(client, api):
    with pytest.raises(NotFound, match="no session 'nobody'"):
        await asyncio.to_thread(client.stop, "nobody")
    with pytest.raises(InvalidRequest, match="chatType"):
        await asyncio.to_thread(client.send, "hi", chatType="room")
    with pytest.raises(InvalidRequest, match="sender: is None"):
        client.send("hi", sender=None)
    with pytest.raises(GatewayError, match="token is missing or wrong"):
        await asyncio.to_thread(Client(api.url, "guess").status)


async def test_a_configured_token_is_read_from_the_config(api, database, tmp_path):
    (config := tmp_path / "config.json5").write_text(f'{{gateway: {{auth: {{token: "{TOKEN}"}}}}}}')
    with home.advertised(database, api.url):
        assert (await asyncio.to_thread(Client.find(database, config).status))["status"] == "ok"


def test_an_address_left_by_a_crash_is_not_used_even_while_a_command_has_the_database(database):
    home.write_private(home.address_file(database), "http://127.0.0.1:8789")
    home.write_private(home.token_file(database), TOKEN)
    with claimed(database), pytest.raises(NotRunning, match="openclaw-store serve"):
        Client.find(database)


def test_the_client_imports_no_heavy_library():
    code = "import sys, openclaw_service.client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pydantic", "sqlalchemy", "fastapi", "asyncio"} & set(loaded)
