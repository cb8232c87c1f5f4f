"""The Control UI's files. They hold no data, so they need no token."""

from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import FileResponse

from openclaw_store import NotFound

_FILES = {path.name: path for path in Path(__file__).with_name("static").iterdir()}

# Trusted Types with no policy make the browser refuse any string as markup.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {"Content-Security-Policy": _POLICY, "Referrer-Policy": "no-referrer"}

routes = APIRouter(include_in_schema=False)


@routes.get("/")
async def read_page() -> FileResponse:
    return await read_file("index.html")


@routes.get("/static/{name}")
async def read_file(name: str) -> FileResponse:
    if name not in _FILES:
        raise NotFound(f"The Control UI has no file {name}.")
    return FileResponse(_FILES[name], headers=_HEADERS)
