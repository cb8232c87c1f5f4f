"""Every refusal is `{"error": "..."}`, with the cause and, where there is one, the field."""

from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from openclaw_store.errors import GatewayError, NotFound, StoreError
from openclaw_store.messages import well_formed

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


def explain_errors(app: FastAPI) -> None:
    app.exception_handler(GatewayError)(_gateway_error)
    app.exception_handler(RequestValidationError)(_invalid)
    app.exception_handler(HTTPException)(_http_error)


async def _gateway_error(request: Request, error: GatewayError) -> Response:
    message = request.app.state.site.gateway.redact(str(error))
    if isinstance(error, StoreError):
        return problem(503, message, {"Retry-After": "1"})
    return problem(404 if isinstance(error, NotFound) else 400, message)


async def _invalid(request: Request, error: RequestValidationError) -> Response:
    return problem(422, "; ".join(map(_describe, error.errors()[:_MOST_FAULTS])))


async def _http_error(request: Request, error: HTTPException) -> Response:
    return problem(error.status_code, error.detail, error.headers)


def _describe(fault: Mapping[str, Any]) -> str:
    place, *path = fault["loc"]
    field = ".".join(map(str, path))[:_LONGEST_NAME] or place
    return f"{field}: {_PLAIN_WORDS.get(fault['type'], fault['msg'].removeprefix('Value error, '))}"
