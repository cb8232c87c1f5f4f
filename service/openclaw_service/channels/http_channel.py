"""What the channels share whose platform serves its files over HTTP."""

from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import NamedTuple

from aiohttp.typedefs import StrOrURL

from openclaw_service.channels.http import CallFailed, Http
from openclaw_store import Attachment, Channel, DownloadRefused, Refused


class FileLink(NamedTuple):
    url: StrOrURL
    headers: Mapping[str, str] | None = None


class HttpChannel(Channel):
    """A subclass sets `_http`, and says in `_locate` where a file is."""

    _http: Http

    async def _locate(self, attachment: Attachment) -> FileLink:
        raise NotImplementedError

    async def download_stream(self, attachment: Attachment) -> AsyncGenerator[bytes, None]:
        try:
            async with aclosing(self._http.download(*await self._locate(attachment))) as parts:
                async for part in parts:
                    yield part
        except CallFailed as failure:
            if isinstance(failure.outcome, Refused):  # tells the gateway not to try again
                raise DownloadRefused(failure.outcome.reason) from None
            raise

    async def download(self, attachment: Attachment) -> bytes:
        return b"".join([part async for part in self.download_stream(attachment)])

    async def close(self) -> None:
        await self._http.close()
