"""Turning what a route raises into a refusal, with the cause and the field, if there is one."""

from collections.abc import Mapping
from typing import Any

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from openclaw_service.web.problems import problem
from openclaw_store import GatewayError, NotFound, StoreError

REFUSALS = (GatewayError, RequestValidationError, HTTPException, ClientDisconnect)

_MOST_FAULTS = 5
_LONGEST_NAME = 100
_PLAIN_WORDS = {
    "extra_forbidden": "there is no such field",
    "model_type": "should be a JSON object",
    "string_unicode": "holds a lone surrogate, which is not Unicode text",
}


class Problem(BaseModel):
    error: str


RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Problem, "description": "Refused. `error` says why, and names the field."},
    503: {"model": Problem, "description": "The database cannot be used, or the gateway stops."},
}


async def explain(request: Request, error: Exception) -> Response:
    """The answer for one of `REFUSALS`."""
    path = request.scope["path"]
    match error:
        case HTTPException():
            return problem(path, error.status_code, error.detail, error.headers)
        case RequestValidationError():
            return problem(path, 422, "; ".join(map(_describe, error.errors()[:_MOST_FAULTS])))
        case ClientDisconnect():
            return problem(path, 400, "body: it broke off")
    message = request.app.state.site.gateway.redact(str(error))
    if isinstance(error, StoreError):
        return problem(path, 503, message, {"Retry-After": "1"})
    return problem(path, 404 if isinstance(error, NotFound) else 400, message)


def _describe(fault: Mapping[str, Any]) -> str:
    place, *path = fault["loc"]
    field = ".".join(map(str, path))[:_LONGEST_NAME] or place
    return f"{field}: {_PLAIN_WORDS.get(fault['type'], fault['msg'].removeprefix('Value error, '))}"
