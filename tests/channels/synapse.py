"""A real Synapse on loopback, with federation off, and a person who talks to it."""

import asyncio
import json
import secrets
import subprocess
from contextlib import asynccontextmanager, suppress

from openclaw_service.channels.http import RequestFailed
from openclaw_service.channels.matrix.api import MatrixApi
from tests.channels.server import free_port

UNLIMITED = {"per_second": 10_000, "burst_count": 10_000}


class User:
    def __init__(self, root, account):
        self.id, self.token = account["user_id"], account["access_token"]
        self.api = MatrixApi(root, self.token)

    async def open_room(self, *guests):
        room = {"preset": "private_chat", "invite": [guest.id for guest in guests]}
        return (await self.api.call("POST", "createRoom", json=room))["room_id"]

    async def write(self, room, body, **content):
        path = "rooms", room, "send", "m.room.message", secrets.token_hex(8)
        content = {"msgtype": "m.text", "body": body} | content
        return (await self.api.call("PUT", *path, json=content))["event_id"]

    async def posts_by(self, author, room):
        """The content of each of their messages, oldest first."""
        only = json.dumps({"senders": [author.id], "types": ["m.room.message"]})
        params = {"dir": "f", "limit": 1000, "filter": only}
        page = await self.api.call("GET", "rooms", room, "messages", params=params)
        return [event["content"] for event in page["chunk"]]


class Synapse:
    def __init__(self, port):
        self.root = f"http://127.0.0.1:{port}"
        self.apis = [MatrixApi(self.root, "no-token-yet")]

    async def register(self, name):
        form = {"username": name, "password": "test-pass", "auth": {"type": "m.login.dummy"}}
        answer = await self.apis[0].http.request(
            "POST", f"{self.root}/_matrix/client/v3/register", json=form
        )
        user = User(self.root, answer.json())
        self.apis.append(user.api)
        return user

    async def wait_until_healthy(self):
        async with asyncio.timeout(90):
            while True:
                with suppress(RequestFailed):
                    return await self.apis[0].http.request("GET", f"{self.root}/health")
                await asyncio.sleep(0.2)


@asynccontextmanager
async def running_synapse(python, home):
    port = free_port()
    listener = {"port": port, "type": "http", "bind_addresses": ["127.0.0.1"]}
    overrides = {
        "listeners": [listener | {"resources": [{"names": ["client", "media"]}]}],
        "trusted_key_servers": [],
        "federation_domain_whitelist": [],
        "enable_registration": True,
        "enable_registration_without_verification": True,
        "rc_message": UNLIMITED,
        "rc_registration": UNLIMITED,
    }
    (home / "local.yaml").write_text(json.dumps(overrides))
    command = [python, "-m", "synapse.app.homeserver", "-c", "homeserver.yaml"]
    generate = ["--server-name", "localhost", "--generate-config", "--report-stats=no"]
    subprocess.run([*command, *generate], cwd=home, check=True, capture_output=True)
    process = subprocess.Popen([*command, "-c", "local.yaml"], cwd=home)
    synapse = Synapse(port)
    try:
        await synapse.wait_until_healthy()
        yield synapse
    finally:
        for api in synapse.apis:
            await api.http.close()
        process.kill()
        process.wait()
