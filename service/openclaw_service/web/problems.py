"""The shape of a refusal: `{"error": "..."}`, or OpenAI's under `/v1`."""

from collections.abc import Mapping

from starlette.responses import JSONResponse, Response

from openclaw_store import well_formed

_OPENAI_CODES = {401: "invalid_api_key", 403: "permission_denied", 429: "rate_limit_exceeded"}


def problem(
    path: str, status: int, error: str, headers: Mapping[str, str] | None = None
) -> Response:
    if path.startswith("/v1/"):
        return JSONResponse(openai_error(status, error), 400 if status == 422 else status, headers)
    return JSONResponse({"error": well_formed(error)}, status, headers)


def openai_error(status: int, message: str) -> dict[str, object]:
    is_unknown_model = status == 404 and message.startswith("model:")
    return {
        "error": {
            "message": well_formed(message),
            "type": "server_error" if status >= 500 else "invalid_request_error",
            "param": "model" if is_unknown_model else None,
            "code": "model_not_found" if is_unknown_model else _OPENAI_CODES.get(status),
        }
    }
