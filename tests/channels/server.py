"""What the fake platforms share: a loopback server, and webhook calls that are retried."""

import asyncio
import socket
from contextlib import asynccontextmanager, suppress
from functools import partial

import aiohttp
from aiohttp import web


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def hang_up(request):
    """Drop the connection without an answer."""
    request.transport.abort()
    raise asyncio.CancelledError


def behind_bearer(token, refusal, routes):
    """Routes, given as (method, path, handler), that answer `refusal()` without the token."""

    async def checked(serve, request):
        is_known = request.headers.get("Authorization") == f"Bearer {token}"
        return await serve(request) if is_known else refusal()

    return [web.route(method, path, partial(checked, serve)) for method, path, serve in routes]


class FakeServer:
    """Serves `routes()` inside `async with`. A subclass spends `take_fault()` on each send."""

    port = 0
    _fault = _spoilt_answer = _turns_away = None

    def routes(self):
        raise NotImplementedError

    @property
    def root(self):
        return f"http://127.0.0.1:{self.port}"

    def spoil_next_send(self, fault):
        self._fault = fault

    def take_fault(self):
        fault, self._fault = self._fault, None
        if fault == "server_error":
            self._spoilt_answer = web.Response(status=504, text="<h1>Gateway Timeout</h1>")
        elif fault == "garble":
            self._spoilt_answer = web.Response(text="<h1>Welcome</h1>")
        self._turns_away = fault == "unavailable"
        self._sender = asyncio.current_task()
        return fault

    @web.middleware
    async def _spoil_answer(self, request, handler):
        answer = await handler(request)
        if self._spoilt_answer is not None and self._sender is asyncio.current_task():
            answer, self._spoilt_answer = self._spoilt_answer, None
        if answer.status == 503 and self._turns_away:  # so it proves that nothing was done
            answer.headers.setdefault("Retry-After", "0")
        return answer

    @asynccontextmanager
    async def unreachable(self):
        await self._runner.cleanup()
        try:
            yield
        finally:
            await self._listen()

    async def _listen(self):
        app = web.Application(client_max_size=60_000_000, middlewares=[self._spoil_answer])
        app.add_routes(self.routes())
        self._runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port).start()
        self.port = self._runner.addresses[0][1]

    async def __aenter__(self):
        await self._listen()
        return self

    async def __aexit__(self, *error):
        await self._runner.cleanup()


class WebhookCaller:
    """Posts bodies to `url` one at a time, each until it is answered with 200."""

    def __init__(self, path):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}{path}"
        self.accepted = set()
        self._waiting = asyncio.Queue()

    def enqueue(self, label, body, headers):
        """`label` joins `accepted` once the call has been."""
        self._waiting.put_nowait((label, body, headers))

    async def post(self, body, headers):
        """One call, at once. Returns its status."""
        headers = {"Content-Type": "application/json"} | headers
        async with self.session.post(self.url, data=body, headers=headers) as answer:
            return answer.status

    async def _deliver(self):
        while True:
            label, body, headers = await self._waiting.get()
            while not await self._is_accepted(body, headers):
                await asyncio.sleep(0.005)
            self.accepted.add(label)

    async def _is_accepted(self, body, headers):
        with suppress(aiohttp.ClientError):
            return await self.post(body, headers) == 200
        return False

    async def __aenter__(self):
        self.session = aiohttp.ClientSession()
        self._task = asyncio.create_task(self._deliver())
        return self

    async def __aexit__(self, *error):
        self._task.cancel()
        with suppress(asyncio.CancelledError):
            await self._task
        await self.session.close()
