"""What a provider's error means: its kind, and whether another try may succeed."""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from pydantic_core import from_json

from openclaw_store import FailureKind, Redactor, RunError
from openclaw_store.clock import SECOND, Millis


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


ABOUT_REPLAY = _any_of("signature", "encrypted", r"\brs_\w", "thinking.{0,40}block")

_NO_CREDIT = _any_of(
    "insufficient[_ ](quota|balance|credit|funds)",
    "billing_(error|hard_limit|not_active)",
    "credit balance",
    "(credits|balance).{0,12}(exhausted|depleted)",
    "out of (funds|credits)|used all available credits",
    "specified.{0,20} usage limit",
    "arrearage",
    "余额不足",
)
_BAD_KEY = _any_of("(invalid|incorrect|valid)[_ ]api[_ ]key", "api[_ ]key.{0,10}(valid|expired)")
_NO_MODEL = _any_of(
    "model_not_found", "model.{0,100}(not found|not exist)", "(unknown|invalid|not a valid) model"
)
_OVERFLOW = _any_of(
    "request_too_large",
    "context[_ ](length|window|size|limit|overflow)",
    "(prompt|input).{0,20}too long",
    "maximum (prompt length|number of (input )?tokens)",
    "too many (input )?tokens",
    "token limit",
    "reduce the length",
    "input length",
    "(max_model_len|max_seq_len|n_ctx|model_max_prompt_tokens)",
    "prompt exceeds",
    "maximum model length",
    "超过最大长度|上下文长度",
)
_NEVER_FITS = _any_of("request too large")  # said with a 429, of a limit on tokens per minute
_THROTTLED = _any_of("throttl", "rate.?limit.{0,12}(exceeded|reached)", "too many requests")
_FILTER = _any_of(
    "content[_ ]?(filter|policy|management|moderation|exists risk)",
    "data_?inspection",
    "inappropriate content",
    "(sensitive|unsafe|prohibited)[_ ]content",
    "considered high risk",
    r"\bflagged\b",
)
# The server could not parse what the model wrote. The model may do better next time.
_BAD_GENERATION = _any_of("tool_use_failed", "output_parse_failed", "error parsing tool call")
_DELAY = re.compile(
    r"(?:retry.?(?:delay|after|in)(?:_seconds)?|try again (?:in|after))\W{1,4}"
    r"((?:[0-9][0-9.]{0,20} ?[a-z]{0,12} ?){1,3})",
    re.IGNORECASE,
)
_DURATION = re.compile(r"([0-9]+(?:\.[0-9]+)?) ?(ms|milli|[hms]|)")
_UNITS = {"ms": 1, "milli": 1, "m": 60 * SECOND, "h": 3600 * SECOND}
_IMAGE = _any_of("image", r"\bvision", "multimodal")

# An error inside a stream has no status of its own, only one of these names.
_STATUS_BY_NAME = (
    (_any_of("rate[_ ]limit", "resource_exhausted"), 429),
    (_any_of("overloaded", "unavailable"), 503),
    (_any_of("timeout", "timed out", "deadline_exceeded"), 504),
    (_any_of("authentication_error", "permission_error"), 401),
    (_any_of("not_found_error"), 404),
    (_any_of("invalid_", "_policy", "_mismatch"), 400),
)
_KIND_BY_STATUS: dict[int, FailureKind] = {
    401: "auth",
    402: "billing",
    403: "auth",
    404: "model_not_found",
    408: "timeout",
    413: "context_overflow",
    429: "rate_limit",
    503: "overloaded",
    504: "timeout",
    529: "overloaded",
}
_LARGE_IMAGE_BYTES = 500_000
_MAX_ERROR_CHARS = 8192
_MAX_DETAIL_CHARS = 1000


class Reported(Exception):
    """An error in the provider's own words: a body, or a part of a stream."""

    def __init__(
        self, error: Any, status: int | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__()
        self.error = error
        self.status = status
        self.headers = headers or {}


def classify(report: Reported, image_bytes: int = 0) -> RunError:
    """`image_bytes` is the size of the pictures in the request."""
    words, code = _read(report.error)
    searched = words[:_MAX_ERROR_CHARS]
    status = report.status or code
    status = status or next((s for name, s in _STATUS_BY_NAME if name.search(searched)), 500)
    kind = _kind(status, searched, image_bytes)
    passing = kind in ("rate_limit", "overloaded", "timeout", "other")
    return RunError(
        kind,
        f"answered {report.status}: {words}" if report.status else f"reported: {words}",
        retryable=passing and (kind != "other" or status in (400, 409) or status >= 500),
        retry_after_ms=_retry_after(report.headers, str(report.error)[:_MAX_ERROR_CHARS]),
    )


def fit_to_store(error: RunError, provider: str, redact: Redactor) -> RunError:
    """`error` with its provider's name, without secrets, and on one short line."""
    detail = " ".join(redact(error.detail[:_MAX_ERROR_CHARS])[:_MAX_DETAIL_CHARS].split())
    return RunError(
        error.kind,
        f"{provider} {detail}",
        provider=provider,
        retryable=error.retryable,
        retry_after_ms=error.retry_after_ms,
    )


def _read(error: Any) -> tuple[str, int | None]:
    """An error's names and message, and the HTTP status that it holds, if any."""
    if isinstance(error, bytes):
        try:
            error = from_json(error)
        except ValueError:
            error = error.decode(errors="replace")
    if isinstance(error, list) and error:  # Gemini wraps it in a list
        error = error[0]
    if isinstance(error, dict):
        error = error.get("error") or error
    if not isinstance(error, dict):
        return str(error), None
    parts = [error.get(key) for key in ("type", "code", "status", "message", "detail", "param")]
    if isinstance(metadata := error.get("metadata"), dict):  # OpenRouter's upstream error
        parts.append(metadata.get("raw"))
    code = error.get("code")
    status = code if isinstance(code, int) and 400 <= code < 600 else None
    return ": ".join(dict.fromkeys(str(part) for part in parts if part)) or str(error), status


def _kind(status: int, words: str, image_bytes: int) -> FailureKind:
    if _NO_CREDIT.search(words):
        return "billing"
    if status != 413 and _THROTTLED.search(words):  # Bedrock and proxies say so with a 400 or 500
        status = 429
    if status == 429 and _NEVER_FITS.search(words):
        return "context_overflow"
    if status in (401, 402, 429):
        return _KIND_BY_STATUS[status]
    if _BAD_GENERATION.search(words):
        return "other"
    if _FILTER.search(words):
        return "filtered"
    if image_bytes and _IMAGE.search(words):
        return "image_refused"
    if status == 413 and image_bytes > _LARGE_IMAGE_BYTES:
        return "image_refused"
    if _OVERFLOW.search(words):
        return "context_overflow"
    if _BAD_KEY.search(words):
        return "auth"
    if status < 500 and _NO_MODEL.search(words):
        return "model_not_found"
    if status >= 500 and "overloaded" in words.lower():  # a proxy's 500 or 502 around a 529
        return "overloaded"
    is_about_request = 400 <= status < 500 and status != 409
    return _KIND_BY_STATUS.get(status, "rejected" if is_about_request else "other")


def _retry_after(headers: Mapping[str, str], body: str) -> Millis | None:
    for name, unit in (("retry-after-ms", 1), ("retry-after", SECOND)):
        with suppress(KeyError, ValueError, OverflowError):
            return max(0, math.ceil(float(headers[name]) * unit))
    with suppress(KeyError, ValueError, OverflowError):
        seconds = parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
        return max(0, math.ceil(seconds * SECOND))
    if delay := _DELAY.search(body):
        parts = _DURATION.findall(delay[1].lower())
        return math.ceil(sum(float(number) * _UNITS.get(unit, SECOND) for number, unit in parts))
    return None
