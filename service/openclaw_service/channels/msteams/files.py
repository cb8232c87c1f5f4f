"""Sending files. A small picture goes inside a message; any other needs the person's consent."""

import base64
from typing import Any

from pydantic import AliasPath, Field

from openclaw_service.channels.conversions import file_name
from openclaw_service.channels.hosts import is_own_address
from openclaw_service.channels.http import SLOW_TIMEOUT, CallFailed, Http
from openclaw_service.channels.msteams.inbound import Camel
from openclaw_store.channel import Refused
from openclaw_store.limits import MAX_ATTACHMENT_BYTES
from openclaw_store.messages import File

Json = dict[str, Any]

STORAGE_HOSTS = ("*.sharepoint.com", "*.asm.skype.com", "*.asyncgw.teams.microsoft.com")
"""Where Teams keeps files. They are reached without our token."""

_PICTURES = ("image/png", "image/jpeg", "image/gif")
_MAX_PICTURE_BYTES = 1_000_000
_MAX_OFFERED_BYTES = 2 * MAX_ATTACHMENT_BYTES


class UploadInfo(Camel):
    name: str
    upload_url: str
    content_url: str
    unique_id: str
    file_type: str


class Consent(Camel):
    """The person's answer to an offer."""

    action: str
    key: str = Field(validation_alias=AliasPath("context", "key"))
    upload_info: UploadInfo | None = None


def inline_picture(file: File) -> Json | None:
    if file.mime not in _PICTURES or len(file.content) > _MAX_PICTURE_BYTES:
        return None
    url = f"data:{file.mime};base64,{base64.b64encode(file.content).decode()}"
    return {"contentType": file.mime, "contentUrl": url, "name": file_name(file)}


class Offers:
    """The files that wait for consent, by chat and key. They do not outlive the process."""

    def __init__(self, http: Http, configured_root: str) -> None:
        self._http = http
        self._configured_root = configured_root
        self._waiting: dict[tuple[str, str], File] = {}

    def make(self, chat: str, key: str, file: File) -> Json:
        """Keep the file, and return the card that offers it."""
        self._waiting[chat, key] = file
        while sum(len(each.content) for each in self._waiting.values()) > _MAX_OFFERED_BYTES:
            del self._waiting[next(iter(self._waiting))]
        context = {"key": key}
        return {
            "contentType": "application/vnd.microsoft.teams.card.file.consent",
            "name": file_name(file),
            "content": {
                "description": file_name(file),
                "sizeInBytes": len(file.content),
                "acceptContext": context,
                "declineContext": context,
            },
        }

    async def fulfil(self, chat: str, consent: Consent) -> Json:
        """Put the file in the person's OneDrive, and return the card that shows it."""
        file, target = self._waiting.pop((chat, consent.key), None), consent.upload_info
        if consent.action != "accept" or target is None:
            raise CallFailed(Refused("the person declined the file"))
        if file is None:
            raise CallFailed(Refused("the offer had lapsed when the person accepted the file"))
        if not is_own_address(target.upload_url, STORAGE_HOSTS, self._configured_root):
            raise CallFailed(Refused("the address to upload to is not Microsoft's"))
        size = len(file.content)
        answer = await self._http.request(
            "PUT",
            target.upload_url,
            data=file.content,
            headers={"Content-Range": f"bytes 0-{size - 1}/{size}"},
            timeout=SLOW_TIMEOUT,
        )
        if answer.status not in (200, 201):
            raise CallFailed(self._http.outcome_of_status(answer, "the upload failed"))
        return {
            "contentType": "application/vnd.microsoft.teams.card.file.info",
            "contentUrl": target.content_url,
            "name": target.name,
            "content": {"uniqueId": target.unique_id, "fileType": target.file_type},
        }
