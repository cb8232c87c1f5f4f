"""Routes for files, and the references by which a chat token reaches only its own."""

import hmac
from typing import Annotated

from fastapi import Request
from fastapi.responses import FileResponse
from pydantic import Field
from starlette.exceptions import HTTPException

from openclaw_service.web.routing import EVERYONE, WRITERS, TheCaller, TheGateway, router
from openclaw_service.web.shapes import Body, Name
from openclaw_service.web.site import Caller
from openclaw_store import Media, NotFound

BINARY = "application/octet-stream"

routes = router("Submitting")

FileRef = Annotated[
    str, Field(pattern=r"^[0-9a-f]{64}(\.[A-Za-z0-9.+_~%-]{1,64})?(@[0-9a-f]{32})?$")
]


class Upload(Body):
    ref: FileRef
    mime: Name = BINARY
    name: Name | None = None
    size: Annotated[int, Field(ge=0, lt=2**63)] | None = None


def ref_for(caller: Caller, file: str) -> str:
    """A stored file's name. For a chat token it is signed, as the name alone is easy to learn."""
    if caller.role != "chat":
        return file
    return f"{file}@{hmac.digest(caller.token, file.encode(), 'sha256')[:16].hex()}"


def file_of(caller: Caller, ref: str) -> str:
    """The stored file that `ref` names, if the caller may have it."""
    file = ref.partition("@")[0]
    if caller.role == "chat" and not hmac.compare_digest(ref, ref_for(caller, file)):
        raise HTTPException(403, "ref: this token was not given that file. Upload it first.")
    return file


@routes.post(
    "/attachments",
    status_code=201,
    openapi_extra={
        **WRITERS,
        "requestBody": {"content": {BINARY: {"schema": {"type": "string", "format": "binary"}}}},
    },
)
async def upload_attachment(
    request: Request, gateway: TheGateway, caller: TheCaller, name: Name | None = None
) -> Upload:
    """Store the request's body as a file of its `Content-Type`, for a message's `attachments`."""
    mime = request.headers.get("content-type", "").partition(";")[0].strip().lower()[:255]
    media = await gateway.files.save_stream(request.stream(), mime or BINARY, name)
    size = gateway.files.path(media).stat().st_size
    return Upload(ref=ref_for(caller, media.file), mime=media.mime, name=name, size=size)


@routes.get(
    "/attachments/{ref}",
    response_class=FileResponse,
    responses={200: {"content": {BINARY: {}}}},
    openapi_extra=EVERYONE,
)
async def download_attachment(ref: FileRef, gateway: TheGateway, caller: TheCaller) -> FileResponse:
    """A stored file, by an upload's `ref` or by `file` in a row's `media`. Never as a page."""
    file = file_of(caller, ref)
    if not (path := gateway.files.path(Media(file, BINARY))).is_file():
        raise NotFound(f"There is no file {ref}.")
    return FileResponse(path, media_type=BINARY, filename=file)
