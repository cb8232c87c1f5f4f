"""Fetching a message's attachments, which is the first step of the run that takes it."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from openclaw_store.channel import DownloadRefused
from openclaw_store.clock import MINUTE, SECOND, Clock, backoff
from openclaw_store.errors import InvalidRequest
from openclaw_store.inbound.prompt import attachment_lines
from openclaw_store.limits import MAX_ATTACHMENT_BYTES
from openclaw_store.runtime.registry import ChannelRegistry
from openclaw_store.store.media import MediaFolder
from openclaw_store.values.inbound import File, Media
from openclaw_store.values.transcript import Download, Entry

log = logging.getLogger(__name__)

TRIES = 3
TIMEOUT = 2 * MINUTE

_PICTURE_TYPES = {b"\x89P": "png", b"\xff\xd8": "jpeg", b"GI": "gif", b"RI": "webp"}


@dataclass(frozen=True, slots=True)
class Downloader:
    registry: ChannelRegistry
    files: MediaFolder
    clock: Clock
    explain: Callable[[Exception], str]

    async def complete(self, entry: Entry) -> Entry:
        """The entry with its files stored. One that cannot be had is noted for the model."""
        results = [await self._fetch(download) for download in entry.downloads]
        media = tuple(result for result in results if isinstance(result, Media))
        attached = attachment_lines([(str(self.files.path(file)), file.mime) for file in media])
        missing = (f"[attachment missing: {r}]" for r in results if not isinstance(r, Media))
        notes = "\n".join(filter(None, (attached, *missing)))
        return entry._replace(
            content=entry.content or notes,
            prompt=f"{entry.model_text}\n{notes}".lstrip("\n"),
            media=media,
            downloads=(),
        )

    async def _fetch(self, download: Download) -> Media | str:
        """The stored file, or why there is none."""
        attachment, channel = (
            download.attachment,
            self.registry.find(download.channel, download.account),
        )
        if (attachment.size or 0) > MAX_ATTACHMENT_BYTES:
            return f"it is larger than the limit of {MAX_ATTACHMENT_BYTES:,} bytes"
        for failures in range(TRIES):
            if failures:
                await self.clock.sleep(backoff(failures, first=SECOND))
            try:
                async with self.clock.timeout(TIMEOUT):
                    content = await channel.download(attachment)
                mime = attachment.mime
                if mime == "image/*":  # all that Teams says, and a model needs the exact type
                    mime = f"image/{_PICTURE_TYPES.get(content[:2], '*')}"
                return await self.files.save(File(content, mime, attachment.name))
            except (DownloadRefused, InvalidRequest) as refusal:
                return self.explain(refusal)
            except Exception as error:
                log.warning("Cannot download from %s: %s", download.channel, self.explain(error))
        return f"the download failed {TRIES} times"
