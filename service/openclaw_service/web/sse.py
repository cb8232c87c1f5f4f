"""A response of server-sent events."""

import asyncio
from collections.abc import Awaitable, Callable

from pydantic_core import to_json
from starlette.responses import StreamingResponse
from starlette.types import Send

from openclaw_store import GatewayError

PING_SECONDS = 15

Write = Callable[[bytes], Awaitable[None]]


def event(data: object, name: str | None = None, id: str | None = None) -> bytes:
    """`data` goes as JSON, unless it is bytes already."""
    head = (f"event: {name}\n" if name else "") + (f"id: {id}\n" if id else "")
    return b"%sdata: %s\n\n" % (head.encode(), data if isinstance(data, bytes) else to_json(data))


class EventStream(StreamingResponse):
    """Calls `produce` with the way to write, and cancels it when the client leaves.

    Until its first write, an error is an ordinary refusal. A later `GatewayError` ends the stream.
    """

    media_type = "text/event-stream"

    def __init__(self, produce: Callable[[Write], Awaitable[None]], status_code: int = 200) -> None:
        super().__init__((), status_code, {"X-Accel-Buffering": "no"})
        self._produce = produce

    async def stream_response(self, send: Send) -> None:
        has_begun = False

        async def write(body: bytes, more: bool = True) -> None:
            nonlocal has_begun
            if not has_begun:
                has_begun = True
                start = {"status": self.status_code, "headers": self.raw_headers}
                await send({"type": "http.response.start", **start})
            await send({"type": "http.response.body", "body": body, "more_body": more})

        pinging = asyncio.create_task(_keep_pinging(write))
        try:
            await self._produce(write)
        except GatewayError:
            if not has_begun:
                raise
        finally:
            pinging.cancel()
        await write(b"", more=False)


async def _keep_pinging(write: Write) -> None:
    """So that no proxy takes a quiet stream for a dead one."""
    while True:
        await asyncio.sleep(PING_SECONDS)
        await write(b": ping\n\n")
