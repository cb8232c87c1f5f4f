"""Files in Teams. A small picture goes inside a message; any other needs the person's consent."""

import base64
import hmac

from cryptography.fernet import Fernet, InvalidToken
from pydantic import AliasPath, Field

from openclaw_service.channels.conversions import file_name
from openclaw_service.channels.http import (
    SLOW_TIMEOUT,
    Json,
    RequestFailed,
    as_signed,
    is_own_address,
)
from openclaw_service.channels.msteams.connector import Connector
from openclaw_service.channels.msteams.inbound import CamelCaseModel
from openclaw_store import DownloadRefused, File, InboundMessage, Refused

STORAGE_HOSTS = ("*.sharepoint.com", "*.asm.skype.com", "*.asyncgw.teams.microsoft.com")
"""Where Teams keeps files. They are reached without our token."""

_PICTURES = ("image/png", "image/jpeg", "image/gif")
_MAX_PICTURE_BYTES = 1_000_000


class UploadInfo(CamelCaseModel):
    name: str
    upload_url: str
    content_url: str
    unique_id: str
    file_type: str


class Consent(CamelCaseModel):
    """The person's answer to an offer."""

    action: str
    key: str = Field(validation_alias=AliasPath("context", "key"))
    upload_info: UploadInfo | None = None


def inline_picture(file: File) -> Json | None:
    if file.mime not in _PICTURES or len(file.content) > _MAX_PICTURE_BYTES:
        return None
    url = f"data:{file.mime};base64,{base64.b64encode(file.content).decode()}"
    return {"contentType": file.mime, "contentUrl": url, "name": file_name(file)}


def consent_card(file: File, key: str) -> Json:
    """Offers the file. The answer brings `key` back, by which the gateway finds it again."""
    return {
        "contentType": "application/vnd.microsoft.teams.card.file.consent",
        "name": file_name(file),
        "content": {
            "description": file_name(file),
            "sizeInBytes": len(file.content),
            "acceptContext": {"key": key},
            "declineContext": {"key": key},
        },
    }


async def upload(connector: Connector, file: File, target: UploadInfo) -> Json:
    """Put the file in the person's OneDrive, and return the card that shows it."""
    if not is_own_address(target.upload_url, STORAGE_HOSTS, connector.default_url):
        raise RequestFailed(Refused("the address to upload to is not Microsoft's"))
    size = len(file.content)
    answer = await connector.http.request(
        "PUT",
        as_signed(target.upload_url),
        data=file.content,
        headers={"Content-Range": f"bytes 0-{size - 1}/{size}"},
        timeout=SLOW_TIMEOUT,
    )
    if answer.status not in (200, 201):
        raise RequestFailed(connector.http.outcome_of_status(answer, "the upload failed"))
    return {
        "contentType": "application/vnd.microsoft.teams.card.file.info",
        "contentUrl": target.content_url,
        "name": target.name,
        "content": {"uniqueId": target.unique_id, "fileType": target.file_type},
    }


class Links:
    """A received file's link lets anyone read it, so it is stored only in encrypted form.

    The key comes from the bot's password, which outlasts a restart and is in no row.
    """

    def __init__(self, password: str) -> None:
        key = hmac.digest(password.encode(), b"openclaw-store: file links", "sha256")
        self._cipher = Fernet(base64.urlsafe_b64encode(key))

    def hidden_in(self, message: InboundMessage) -> InboundMessage:
        files = tuple(
            file.model_copy(update={"ref": self._cipher.encrypt(file.ref.encode()).decode()})
            for file in message.attachments
        )
        return message.model_copy(update={"attachments": files})

    def reveal(self, ref: str) -> str:
        try:
            return self._cipher.decrypt(ref).decode()
        except InvalidToken:
            raise DownloadRefused("the file came before appPassword was changed") from None
