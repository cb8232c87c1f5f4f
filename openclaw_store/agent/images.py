"""Which of the context's images a model is shown."""

from collections.abc import Container, Sequence
from contextlib import suppress

from openclaw_store.agent.own_entries import start_of_run
from openclaw_store.agent.protocol import Turn
from openclaw_store.values.transcript import Entry

MAX_IMAGES = 10
MAX_IMAGE_BYTES = 15_000_000
"""For all the images of a request. In base64 that is 20 MB, the lowest of the providers' limits."""
RECENT_ENTRIES = 20
"""How far before a run its images may lie. Older ones are not paid for at every turn."""

_FORMATS = frozenset({"image/jpeg", "image/png", "image/gif", "image/webp"})


async def recent_images(turn: Turn) -> dict[str, bytes]:
    """The newest images that fit the limits, by file name."""
    images: dict[str, bytes] = {}
    room = MAX_IMAGE_BYTES
    for entry in reversed(turn.context[max(start_of_run(turn) - RECENT_ENTRIES, 0) :]):
        if not entry.media or entry.role != "user" or entry.images_refused:
            continue
        for media in entry.media:
            if media.mime not in _FORMATS or media.file in images or len(images) == MAX_IMAGES:
                continue
            with suppress(OSError):  # a missing file gets a placeholder
                if 0 < turn.files.path(media).stat().st_size <= room:
                    images[media.file] = (await turn.files.read(media)).content
                    room -= len(images[media.file])
    return images


def showing(entries: Sequence[Entry], images: Container[str]) -> list[Entry]:
    """The entries that put any of `images` in a request."""
    return [
        entry
        for entry in entries
        if entry.role == "user"
        and not entry.images_refused
        and any(media.file in images for media in entry.media)
    ]


def unanswered(context: Sequence[Entry]) -> Sequence[Entry]:
    """The entries that no model has accepted yet."""
    for position in range(len(context), 0, -1):
        if context[position - 1].role == "assistant" and context[position - 1].model:
            return context[position:]
    return context
