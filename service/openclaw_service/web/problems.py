"""Every refusal is `{"error": "..."}`, with the cause and, where there is one, the field."""

from collections.abc import Mapping
from typing import Any

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse, Response

from openclaw_store.errors import GatewayError, NotFound, StoreError
from openclaw_store.values.inbound import well_formed

REFUSALS = (GatewayError, RequestValidationError, HTTPException, ClientDisconnect)

_MOST_FAULTS = 5
_LONGEST_NAME = 100
_PLAIN_WORDS = {
    "extra_forbidden": "there is no such field",
    "model_attributes_type": "should be a JSON object, sent as application/json",
    "model_type": "should be a JSON object",
    "string_unicode": "holds a lone surrogate, which is not Unicode text",
}


class Problem(BaseModel):
    error: str


RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Problem, "description": "Refused. `error` says why, and names the field."},
    503: {"model": Problem, "description": "The database cannot be used, or the gateway stops."},
}


def problem(status: int, error: str, headers: Mapping[str, str] | None = None) -> Response:
    return JSONResponse({"error": well_formed(error)}, status, headers)


async def explain(request: Request, error: Exception) -> Response:
    """The answer for one of `REFUSALS`."""
    match error:
        case HTTPException():
            return problem(error.status_code, error.detail, error.headers)
        case RequestValidationError():
            return problem(422, "; ".join(map(_describe, error.errors()[:_MOST_FAULTS])))
        case ClientDisconnect():
            return problem(400, "body: it broke off")
    message = request.app.state.site.gateway.redact(str(error))
    if isinstance(error, StoreError):
        return problem(503, message, {"Retry-After": "1"})
    return problem(404 if isinstance(error, NotFound) else 400, message)


def _describe(fault: Mapping[str, Any]) -> str:
    place, *path = fault["loc"]
    field = ".".join(map(str, path))[:_LONGEST_NAME] or place
    return f"{field}: {_PLAIN_WORDS.get(fault['type'], fault['msg'].removeprefix('Value error, '))}"
