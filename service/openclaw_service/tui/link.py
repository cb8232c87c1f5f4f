"""The way to a gateway that may be stopped and started while the TUI stays open."""

import asyncio
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from openclaw_service.client import Client, Event, Json, NotRunning
from openclaw_store.errors import GatewayError

RETRY_SECONDS = 0.5


class Link(NamedTuple):
    database: Path
    config_file: Path | None

    async def get(self, path: str, **query: Any) -> Json:
        return await asyncio.to_thread(lambda: self._client().get(f"/api/{path}", **query))

    async def send(self, text: str, id: str) -> Json:
        return await asyncio.to_thread(lambda: self._client().send(text, id=id))

    async def stop(self, session_key: str) -> bool:
        return await asyncio.to_thread(lambda: self._client().stop(session_key))

    def follow(
        self, session_key: str, hear: Callable[[Event | GatewayError], object]
    ) -> Callable[[], None]:
        """Call `hear` on a thread with each event and each outage. Returns how to end that."""
        ended = threading.Event()

        def listen() -> None:
            for event in self._client().events(session_key):
                if ended.is_set():
                    return
                hear(event)
            raise NotRunning("The gateway has stopped.")

        def keep_listening() -> None:
            while not ended.is_set():
                try:
                    listen()
                except GatewayError as error:
                    hear(error)
                ended.wait(RETRY_SECONDS)

        # Not the loop's executor: at exit that would wait for the stream's next ping.
        threading.Thread(target=keep_listening, daemon=True).start()
        return ended.set

    def _client(self) -> Client:
        """Found anew each time, since a restarted gateway may have another port or token."""
        return Client.find(self.database, self.config_file)
