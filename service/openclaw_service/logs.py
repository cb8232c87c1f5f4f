"""The service's log: on standard error, with no secret and no escape sequence in it."""

import json
import logging
from collections.abc import Callable
from datetime import UTC, datetime

from openclaw_service.terminal import harmless
from openclaw_store.config.operations import Logging

_OURS = ("openclaw_store", "openclaw_service")


class _Formatter(logging.Formatter):
    def __init__(self, redact: Callable[[str], str], *, as_json: bool) -> None:
        super().__init__()
        self._redact = redact
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        text, level = self._redact(super().format(record)), record.levelname.lower()
        at = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        at = at.replace("+00:00", "Z")
        if self._as_json:
            return json.dumps({"at": at, "level": level, "logger": record.name, "message": text})
        # Indented, so that text from a chat or a provider cannot pass for a line of its own.
        text = harmless(text).replace("\n", "\n    ")
        return f"{at} {level:<7} {text}"


def configure_logging(settings: Logging, redact: Callable[[str], str]) -> None:
    """Libraries speak only from warnings up: below that, some log whole requests."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(redact, as_json=settings.format == "json"))
    level = logging.getLevelNamesMapping()[settings.level.upper()]
    logging.basicConfig(level=max(level, logging.WARNING), handlers=[handler], force=True)
    for name in _OURS:
        logging.getLogger(name).setLevel(level)
