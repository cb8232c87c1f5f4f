"""What the routes share: who may call them, how a body is read, how they reach the gateway."""

import json
import re
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Path, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException

from openclaw_service.home import CLI, CLI_AGENT
from openclaw_service.web.errors import RESPONSES
from openclaw_service.web.site import OWNER, Caller, Site
from openclaw_store import Controls, Gateway, Reader
from openclaw_store.config import Role
from openclaw_store.limits import MAX_JSON_DEPTH, nests_too_deep

MAX_ID = 2**63 - 1
MAX_PAGE_CHARS = 2_000_000
MAX_JSON_TOKENS = 50_000
"""Far above any request's. Parsing takes time by their number, and much less by their length."""
_MOST_FAULTS_READ = 1000
_TOKEN = r"""\s*+(?:"(?:[^"\\]++|\\.)*+"|[][{},:]|[^][{},:"]++)"""
_TOO_MANY_TOKENS = re.compile(rf"(?:{_TOKEN}){{{MAX_JSON_TOKENS + 1}}}+", re.DOTALL)

# `int` fails on thousands of digits. Cut to 21, they still get their field refused by name.
_DECODER = json.JSONDecoder(parse_int=lambda digits: int(digits[:21]))

M = TypeVar("M", bound=BaseModel)


def roles(*allowed: Role) -> dict[str, Any]:
    """A route's `openapi_extra`: who may call it beside the owner, who may call any."""
    return {"x-roles": [*allowed, "owner"]}


EVERYONE = roles("chat", "read", "operator")
WRITERS = roles("chat")
READERS = roles("read", "operator")
OPERATORS = roles("operator")


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


async def _gateway(request: Request) -> Gateway:
    return (await _site(request)).gateway


async def _reader(request: Request) -> Reader:
    return Reader((await _gateway(request)).database, page_chars=MAX_PAGE_CHARS)


async def _caller(request: Request) -> Caller:
    caller: Caller = request.user
    return caller


async def _actor(request: Request) -> str:
    """The name for `v_audit`. The command line shares the owner's token, and says what it is."""
    name: str = request.user.name
    return CLI if name == OWNER and request.headers.get("user-agent") == CLI_AGENT else name


async def _controls(request: Request) -> Controls:
    return (await _gateway(request)).controls.acting_as(await _actor(request))


TheActor = Annotated[str, Depends(_actor)]
TheControls = Annotated[Controls, Depends(_controls)]
TheCaller = Annotated[Caller, Depends(_caller)]
TheSite = Annotated[Site, Depends(_site)]
TheGateway = Annotated[Gateway, Depends(_gateway)]
TheReader = Annotated[Reader, Depends(_reader)]
RowId = Annotated[int, Path(ge=1, le=MAX_ID)]
SessionKey = Annotated[str, Query(alias="sessionKey")]
AnySession = Annotated[str | None, Query(alias="sessionKey", description="Only this session's.")]


def router(tag: str, *needs: Any, prefix: str = "/api") -> APIRouter:
    return APIRouter(
        prefix=prefix,
        tags=[tag],
        responses=RESPONSES,
        # The bearer is only for OpenAPI: the guard checks it.
        dependencies=[Depends(HTTPBearer(auto_error=False)), *needs],
    )


async def read_body(request: Request, model: type[M]) -> M:
    parsed = _parse(await request.body())
    try:
        return model.model_validate(parsed)
    except ValidationError as error:
        raise _invalid(parsed, error) from None


def _parse(body: bytes) -> Any:
    try:
        text = body.decode()
        if len(text) > MAX_JSON_TOKENS and _TOO_MANY_TOKENS.match(text):
            limits = f"{MAX_JSON_DEPTH} levels, and have {MAX_JSON_TOKENS:,} tokens, at most"
            raise HTTPException(422, f"body: JSON may nest {limits}")
        return _DECODER.decode(text)
    except RecursionError:
        raise _too_deep("body") from None
    except ValueError as error:
        raise HTTPException(400, f"body: should be JSON in UTF-8: {error}") from None


def _invalid(parsed: Any, error: ValidationError) -> Exception:
    if error.error_count() > _MOST_FAULTS_READ:
        return HTTPException(422, f"body: {error.error_count():,} of its fields are wrong")
    for field, value in parsed.items() if isinstance(parsed, dict) else [("body", parsed)]:
        if nests_too_deep([value]):
            return _too_deep(field)
    faults = error.errors(include_url=False, include_input=False, include_context=False)
    return RequestValidationError([{**fault, "loc": ("body", *fault["loc"])} for fault in faults])


def _too_deep(field: str) -> HTTPException:
    return HTTPException(422, f"{field[:100]}: JSON may nest {MAX_JSON_DEPTH} levels at most")
