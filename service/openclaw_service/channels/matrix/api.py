"""Calls to a Matrix homeserver's client API."""

import re
import secrets
from typing import Any
from urllib.parse import quote

from yarl import URL

from openclaw_service.channels.base import FileLink
from openclaw_service.channels.http import (
    SLOW_TIMEOUT,
    HttpClient,
    Json,
    RequestFailed,
    before_sending,
)
from openclaw_store import DownloadRefused, File, RetryLater

_CONTENT_URI = re.compile(r"mxc://([\w\[][\w.:\]-]*)/([\w-]+)", re.ASCII)
_MESSAGE = "send", "m.room.message"


class MatrixApi:
    def __init__(self, homeserver: str, token: str) -> None:
        self.http = HttpClient("Matrix", secrets=[token])
        self._root = f"{URL(homeserver)}/_matrix"
        self._authorization = {"Authorization": f"Bearer {token}"}

    async def call(self, method: str, *path: str, **options: Any) -> Any:
        """The JSON answer of the `client/v3` route with those segments."""
        return await self._request(method, self._url("client/v3", *path), {}, **options)

    async def put(
        self, room: str, content: Json, what: tuple[str, str] = _MESSAGE, key: str = ""
    ) -> str:
        """Make an event, and give its id. The server takes a repeat of a key for the same one."""
        path = "rooms", room, *what, key or secrets.token_hex(12)
        return str((await self.call("PUT", *path, json=content))["event_id"])

    async def upload(self, file: File) -> str:
        url, headers = self._url("media/v3", "upload"), {"Content-Type": file.mime}
        with before_sending():
            answer = await self._request(
                "POST", url, headers, data=file.content, timeout=SLOW_TIMEOUT
            )
        return str(answer["content_uri"])

    def locate(self, uri: str) -> FileLink:
        """Always through our own homeserver, whichever server the address names."""
        if not (found := _CONTENT_URI.fullmatch(uri)):
            raise DownloadRefused("the file's address is not an mxc:// URI")
        url = self._url("client/v1/media/download", *found.groups())
        return FileLink(url, self._authorization)

    def _url(self, api: str, *path: str) -> URL:
        # Ids come from other people. With its dots escaped too, none can climb out of its segment.
        segments = (quote(segment, safe="").replace(".", "%2E") for segment in path)
        return URL("/".join((self._root, api, *segments)), encoded=True)

    async def _request(self, method: str, url: URL, headers: dict[str, str], **options: Any) -> Any:
        headers = headers | self._authorization
        answer = await self.http.request(method, url, headers=headers, **options)
        if answer.status == 200:
            return answer.parsed()
        error = answer.json()
        detail = f"{error.get('errcode', '')} {error.get('error', '')}".strip()
        outcome = self.http.outcome_of_status(answer, detail)
        if isinstance(outcome, RetryLater) and isinstance(wait := error.get("retry_after_ms"), int):
            outcome = RetryLater(outcome.reason, wait)
        raise RequestFailed(outcome, answer.status)
