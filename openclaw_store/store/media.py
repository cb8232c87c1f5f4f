"""Attachments: files beside the database, named by their content."""

import asyncio
import hashlib
import mimetypes
import os
import re
import tempfile
from pathlib import Path

from openclaw_store.clock import Clock
from openclaw_store.errors import InvalidRequest
from openclaw_store.limits import MAX_ATTACHMENT_BYTES
from openclaw_store.values.inbound import File, Media

STORED_NAME = re.compile(r"[0-9a-f]{64}(?:\.[^/\0]{1,100})?")
"""The hash of the content, and the suffix of its MIME type."""


def media_folder_of(database: Path) -> Path:
    return database.with_name(f"{database.name}.media")


def sync_folder(folder: Path) -> None:
    """Make a rename inside `folder` survive a power loss."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class MediaFolder:
    def __init__(self, database: Path, clock: Clock) -> None:
        self.folder = media_folder_of(database)
        self._clock = clock

    def path(self, media: Media) -> Path:
        return self.folder / Path(media.file).name

    async def save(self, file: File) -> Media:
        """Store a file. It is synced when this returns, so a row may name it."""
        if len(file.content) > MAX_ATTACHMENT_BYTES:
            raise InvalidRequest(
                f"the attachment has {len(file.content):,} bytes and the limit is "
                f"{MAX_ATTACHMENT_BYTES:,}; send a smaller one"
            )
        async with self._clock.busy():
            return await asyncio.to_thread(self._write, file)

    async def read(self, media: Media) -> File:
        async with self._clock.busy():
            content = await asyncio.to_thread(self.path(media).read_bytes)
        return File(content, media.mime, media.name)

    def _write(self, file: File) -> Media:
        suffix = mimetypes.guess_extension(file.mime) or ""
        media = Media(hashlib.sha256(file.content).hexdigest() + suffix, file.mime, file.name)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        descriptor, draft = tempfile.mkstemp(dir=self.folder, suffix=".part")
        try:
            with os.fdopen(descriptor, "wb") as stream:
                stream.write(file.content)
                stream.flush()
                os.fsync(descriptor)
            Path(draft).replace(self.path(media))
        finally:
            Path(draft).unlink(missing_ok=True)
        sync_folder(self.folder)
        return media
