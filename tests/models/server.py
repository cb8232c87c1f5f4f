"""A loopback provider that gives scripted replies and records what it was asked."""

import asyncio
import json
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from aiohttp import web
from pydantic import BaseModel

HANG = object()
DROP = object()


class Asked(NamedTuple):
    path: str
    headers: dict
    body: dict
    client_port: int


@dataclass
class Refusal:
    status: int
    body: object
    headers: dict = field(default_factory=dict)


def frame(event):
    """An SDK's event, or a plain dict, as it goes over the wire."""
    if isinstance(event, bytes):
        return event
    data = event.to_dict(mode="json") if isinstance(event, BaseModel) else event
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n".encode()


class FakeProvider:
    """A reply is a `Refusal`, `DROP`, or a list of events, `HANG`, `DROP` and things to await."""

    def __init__(self):
        self.replies = deque()
        self.rule = None
        """Given a request's body, the reply to make in place of the next scripted one, if any."""
        self.asked = []
        self.hung_up = asyncio.Event()

    async def __aenter__(self):
        self._runner = web.ServerRunner(web.Server(self._serve, handler_cancellation=True))
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=512).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    @property
    def body(self):
        return self.asked[-1].body

    async def _serve(self, request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        port = request.transport.get_extra_info("peername")[1]
        body = json.loads(await request.content.read())
        self.asked.append(Asked(request.path_qs, headers, body, port))
        reply = (self.rule and self.rule(body)) or self.replies.popleft()
        if reply is DROP:
            request.transport.close()
            return web.Response()
        if isinstance(reply, Refusal):
            content = reply.body if isinstance(reply.body, str | bytes) else json.dumps(reply.body)
            return web.Response(status=reply.status, body=content, headers=reply.headers)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for step in reply:
            if step is DROP:
                request.transport.close()
            elif step is HANG:
                try:
                    await asyncio.Event().wait()
                finally:
                    self.hung_up.set()
            elif hasattr(step, "wait"):
                await step.wait()
            else:
                await response.write(frame(step))
        return response
