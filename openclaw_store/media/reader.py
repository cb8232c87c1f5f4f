"""Reads a downloaded file without holding up the event loop."""

import asyncio
import json
import logging
import os
import sys
from asyncio.subprocess import DEVNULL, PIPE
from pathlib import Path

from openclaw_store.clock import Clock
from openclaw_store.limits import MAX_READING_SECONDS
from openclaw_store.media.contents import Contents

log = logging.getLogger(__name__)

WORKERS = 2
_WALL_SECONDS = 3 * MAX_READING_SECONDS
"""A worker stops itself by its CPU time. This is for one that cannot, or gets no CPU."""


class FileReader:
    """Parsing happens in a short-lived process, which unlike a thread can be stopped, shares no
    GIL with the loop, gives its memory back, and can crash alone.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._workers = asyncio.Semaphore(WORKERS)
        self._decoder = asyncio.Lock()

    async def read(self, path: Path, mime: str, max_chars: int) -> Contents:
        """A picture that is too large, on its side or in a rare format is rewritten in place."""
        async with self._clock.busy():
            try:
                # The type alone would not do: TypeScript is sent as `video/mp2t`.
                if mime.startswith("video/") and await asyncio.to_thread(_is_binary, path):
                    return Contents(problem="video is neither watched nor heard here")
                async with self._decoder:
                    if picture_type := await asyncio.to_thread(_type_if_fit, path):
                        return Contents(picture_type)
                async with self._workers, asyncio.timeout(_WALL_SECONDS):
                    return await _ask_worker(path, max_chars)
            except TimeoutError:
                return Contents(problem=f"reading it takes more than {MAX_READING_SECONDS} seconds")
            except (ImportError, OSError, ValueError) as error:
                log.warning("Cannot read an attachment: %s", error)
                return Contents(problem="the program that reads files failed")


def _is_binary(path: Path) -> bool:
    with path.open("rb") as stream:
        return b"\0" in stream.read(4096)


def _type_if_fit(path: Path) -> str | None:
    from openclaw_store.media.pictures import type_if_fit

    return type_if_fit(path)


async def _ask_worker(path: Path, max_chars: int) -> Contents:
    worker = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "openclaw_store.media.worker", path, str(max_chars)),
        stdin=DEVNULL,
        stdout=PIPE,
        stderr=DEVNULL,
        env=_environment(),
    )
    try:
        output, _ = await worker.communicate()
    finally:
        if worker.returncode is None:
            worker.kill()
            await worker.wait()
    if worker.returncode:
        raise ChildProcessError(f"the worker ended with status {worker.returncode}")
    return Contents(*json.loads(output))


def _environment() -> dict[str, str]:
    """What it takes to start Python and find the same modules, and none of the gateway's keys."""
    needed = {
        name: value for name, value in os.environ.items() if name.startswith(("LD_", "PYTHON"))
    }
    return needed | {"PYTHONPATH": os.pathsep.join(sys.path)}
