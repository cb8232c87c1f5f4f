"""Attachments are paths on the Mac: reading those that came, and laying out those to send."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from openclaw_service.channels.conversions import file_name
from openclaw_store import DownloadRefused, File
from openclaw_store.limits import MAX_ATTACHMENT_BYTES

MESSAGES_FOLDER = Path("/Users/*/Library/Messages/Attachments")


def open_confined(ref: str, roots: Iterable[Path], owner: str) -> BinaryIO:
    """A file that Messages has not fetched yet raises `FileNotFoundError`, and is tried again."""
    path = Path(ref).expanduser().resolve()
    patterns = [str(root.expanduser().resolve()) for root in roots]
    if not any(folder.match(pattern) for folder in path.parents for pattern in patterns):
        raise DownloadRefused(f"the file is outside {owner}.attachmentRoots")
    if path.stat().st_size > MAX_ATTACHMENT_BYTES:
        raise DownloadRefused(f"the file is over the limit of {MAX_ATTACHMENT_BYTES // 10**6} MB")
    return path.open("rb")


@asynccontextmanager
async def on_disk(file: File) -> AsyncIterator[str]:
    """The file's path, in a private folder. imsg makes its own copy before it answers."""
    with TemporaryDirectory(prefix="openclaw-store-") as folder:
        path = Path(folder, file_name(file))
        await asyncio.to_thread(path.write_bytes, file.content)
        yield str(path)
