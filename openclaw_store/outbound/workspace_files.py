"""The files that a model names in `MEDIA:` lines."""

import asyncio
import logging
import mimetypes
from collections.abc import Sequence
from pathlib import Path

from openclaw_store.limits import MAX_ATTACHMENT_BYTES
from openclaw_store.outbound.presented_run import PresentedRun
from openclaw_store.values.inbound import File, Media

log = logging.getLogger(__name__)

MAX_FILES = 10


async def attach(names: Sequence[str], run: PresentedRun) -> list[Media]:
    """Store those of the files that may be sent: the workspace's, where only an owner reads."""
    workspace = run.policy.workspace
    if not (workspace and run.is_owner and run.chat_type == "direct"):
        log.info("A MEDIA: line sends only a workspace's file, to an owner's direct chat.")
        return []
    attached = []
    for name in names[:MAX_FILES]:
        try:
            async with run.clock.busy():
                file = await asyncio.to_thread(_read, name, workspace)
        except (OSError, ValueError, RuntimeError) as error:
            log.warning("The file %r of a MEDIA: line is not sent: %s", name, error)
        else:
            attached.append(await run.files.save(file))
    return attached


def _read(name: str, workspace: Path) -> File:
    path = (workspace / Path(name.removeprefix("file://")).expanduser()).resolve()
    if not path.is_relative_to(workspace.resolve()):
        raise ValueError("it is outside the workspace")
    status = path.stat()
    if not path.is_file() or status.st_nlink > 1:  # Its other name may be anywhere.
        raise ValueError("it is a folder, a special file or a hard link")
    if status.st_size > MAX_ATTACHMENT_BYTES:
        raise ValueError(f"it has more than {MAX_ATTACHMENT_BYTES:,} bytes")
    mime = mimetypes.guess_type(path.name)[0] or "application/octet-stream"
    return File(path.read_bytes(), mime, path.name)
