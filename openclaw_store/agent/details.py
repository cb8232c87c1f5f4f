"""A tool result's `details` as they are stored: JSON, masked and bounded."""

import json
import re
from collections.abc import Iterator
from itertools import islice

from pydantic import JsonValue
from pydantic_core import to_json

from openclaw_store.limits import MAX_DETAILS_BYTES
from openclaw_store.redaction import MASK, Redactor

_MAX_KEYS = 40
_STRING_LIMITS = (2000, 200)
_SMALL_FIELDS = (
    *("status", "exitCode", "exitSignal", "success", "ok", "error", "isError"),
    *("id", "name", "code", "message", "durationMs", "timedOut", "total", "truncated"),
)
_SECRET_KEY = re.compile(
    r"(?:passw(?:or)?d|passphrase|secret|token|credentials?|authorization|cookie"
    r"|(?:api|access|private|secret)[-_]?key)$",
    re.IGNORECASE,
)
_SECRET_SETTING = re.compile(
    r"""((?:password|passwd|secret|token|api[-_]?key)["']?[=:] ?["']?)[^\s"'&,;]{6,}""",
    re.IGNORECASE,
)
_JSON_TYPES: dict[type, str] = {list: "array", str: "string"}


def stored_details(details: object, redact: Redactor) -> str | None:
    if details is None:
        return None
    try:
        encoded = to_json(details, fallback=repr, bytes_mode="base64", inf_nan_mode="null")
    except ValueError:  # circular, too deep, or not Unicode
        return _encode(_flag(originalDetailsBytesAtLeast=0, valueType=type(details).__name__))
    value = json.loads(encoded)
    if len(encoded) <= MAX_DETAILS_BYTES and _fits(whole := _encode(_masked(value, redact))):
        return whole
    return next(filter(_fits, map(_encode, _summaries(value, len(encoded), redact))))


def _summaries(value: JsonValue, size: int, redact: Redactor) -> Iterator[JsonValue]:
    """Ever smaller stand-ins for `value`. The last always fits."""
    summary = _flag(originalDetailsBytes=size)
    if not isinstance(value, dict):
        yield summary | {"valueType": _JSON_TYPES.get(type(value), "number")}
        return
    small = {
        key: value[key]
        for key in _SMALL_FIELDS
        if key in value and not isinstance(value[key], dict | list)
    }
    for limit in _STRING_LIMITS:
        keys: JsonValue = [_cut(key, limit, redact) for key in islice(value, _MAX_KEYS)]
        fields = {k: _cut(v, limit, redact) if isinstance(v, str) else v for k, v in small.items()}
        yield summary | {"originalDetailKeys": keys} | fields
        summary["finalDetailsTruncated"] = True
    yield summary


def _flag(**facts: JsonValue) -> dict[str, JsonValue]:
    return {"persistedDetailsTruncated": True, **facts}


def _cut(text: str, limit: int, redact: Redactor) -> str:
    # Masked before the cut, which could leave half a secret that no longer looks like one.
    return _masked_text(text[: limit + MAX_DETAILS_BYTES], redact)[:limit]


def _masked(value: JsonValue, redact: Redactor, secret: bool = False) -> JsonValue:
    match value:
        case dict():
            return {
                redact(key): _masked(item, redact, secret or bool(_SECRET_KEY.search(key)))
                for key, item in value.items()
            }
        case list():
            return [_masked(item, redact, secret) for item in value]
        case None | bool():
            return value
        case _ if secret:
            return MASK
        case str():
            return _masked_text(value, redact)
    return value


def _masked_text(text: str, redact: Redactor) -> str:
    return _SECRET_SETTING.sub(rf"\1{MASK}", redact(text))


def _encode(value: JsonValue) -> str:
    return to_json(value).decode()


def _fits(text: str) -> bool:
    return len(text.encode()) <= MAX_DETAILS_BYTES
