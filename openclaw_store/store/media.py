"""Attachments: files beside the database, named by their content."""

import asyncio
import hashlib
import mimetypes
import os
import re
import tempfile
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TypeVar

from openclaw_store.clock import Clock
from openclaw_store.errors import InvalidRequest
from openclaw_store.limits import MAX_ATTACHMENT_BYTES
from openclaw_store.store.files import media_folder_of, sync_folder
from openclaw_store.values.inbound import File, Media

STORED_NAME = re.compile(r"[0-9a-f]{64}(?:\.[^/\0]{1,100})?")
"""The hash of the content, and the suffix of its MIME type."""

_PIECE_BYTES = 1 << 20
_Result = TypeVar("_Result")


class MediaFolder:
    def __init__(self, database: Path, clock: Clock) -> None:
        self.folder = media_folder_of(database)
        self._clock = clock
        self._writing = asyncio.Lock()
        """Files are written in turns, or many at once would crowd out the loop and its commits."""

    def path(self, media: Media) -> Path:
        return self.folder / Path(media.file).name

    async def save(self, file: File) -> Media:
        """Store a file. It is synced when this returns, so a row may name it."""
        _check_size(len(file.content))
        async with self.draft() as draft:
            await self._in_thread(draft.write_bytes, file.content)
            return await self.keep(draft, file.mime, file.name)

    async def save_stream(
        self, pieces: AsyncIterable[bytes], mime: str, name: str | None = None
    ) -> Media:
        """Like `save`, without holding the file in memory."""
        async with self.draft() as draft:
            await self.fill(draft, pieces)
            return await self.keep(draft, mime, name)

    async def read(self, media: Media) -> File:
        return File(await self._in_thread(self.path(media).read_bytes), media.mime, media.name)

    async def read_stream(self, media: Media) -> AsyncGenerator[bytes, None]:
        with self.path(media).open("rb") as stream:
            while piece := await self._in_thread(stream.read, _PIECE_BYTES):
                yield piece

    @asynccontextmanager
    async def draft(self) -> AsyncIterator[Path]:
        """An empty file in the folder, which is removed afterwards unless it was kept."""
        self.folder.mkdir(mode=0o700, exist_ok=True)
        descriptor, name = tempfile.mkstemp(dir=self.folder, suffix=".part")
        os.close(descriptor)
        try:
            yield Path(name)
        finally:
            await self._in_thread(Path(name).unlink, True)

    async def fill(self, draft: Path, pieces: AsyncIterable[bytes]) -> None:
        """Write a draft afresh. Raises `InvalidRequest` as soon as it passes the limit."""
        size = 0
        with draft.open("wb") as stream:
            async for piece in pieces:
                _check_size(size := size + len(piece))
                async with self._writing:
                    await self._in_thread(stream.write, piece)

    async def keep(self, draft: Path, mime: str, name: str | None) -> Media:
        """Sync a draft, and name it by its content."""

        def rename() -> Media:
            with draft.open("rb") as stream:
                digest = hashlib.file_digest(stream, "sha256").hexdigest()
                os.fsync(stream.fileno())
            media = Media(digest + (mimetypes.guess_extension(mime) or ""), mime, name)
            draft.replace(self.path(media))
            sync_folder(self.folder)
            return media

        async with self._writing:
            return await self._in_thread(rename)

    async def _in_thread(self, work: Callable[..., _Result], *arguments: object) -> _Result:
        async with self._clock.busy():
            return await asyncio.to_thread(work, *arguments)


def _check_size(size: int) -> None:
    if size > MAX_ATTACHMENT_BYTES:
        raise InvalidRequest(
            f"the attachment is larger than the limit of {MAX_ATTACHMENT_BYTES:,} bytes; "
            "send a smaller one"
        )
