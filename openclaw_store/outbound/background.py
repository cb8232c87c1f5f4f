"""Requests to a platform that a run neither depends on nor cancels."""

import asyncio
import logging
from collections.abc import Coroutine

log = logging.getLogger(__name__)

_running: set[asyncio.Task[None]] = set()


def in_background(request: Coroutine[object, object, None]) -> asyncio.Task[None]:
    task = asyncio.create_task(request)
    _running.add(task)
    task.add_done_callback(_forget)
    return task


def _forget(task: asyncio.Task[None]) -> None:
    _running.discard(task)
    if not task.cancelled() and (error := task.exception()):
        # Only the type: a channel's message may hold an address with a token in it.
        log.debug("a typing or draft request failed with %s", type(error).__name__)
