"""Reading a platform's events, so that one that cannot be read holds up no other."""

import logging
from collections.abc import Callable, Iterable
from typing import TypeVar

from pydantic import ValidationError

from openclaw_store.outbound.markup import utf16_length

log = logging.getLogger(__name__)

Event = TypeVar("Event")
Result = TypeVar("Result")


def translate_each(
    events: Iterable[Event], translate: Callable[[Event], Result | None], owner: str
) -> list[Result]:
    """What `translate` makes of the events, less those that it skips or finds malformed."""
    results = []
    for event in events:
        try:
            result = translate(event)
        except ValidationError as error:
            first = error.errors()[0]  # its place and kind only: the input is someone's message
            place = ".".join(map(str, first["loc"]))
            log.warning(
                "%s skipped an event that it cannot read: %s %s", owner, place, first["msg"]
            )
            continue
        if result is not None:
            results.append(result)
    return results


def described(kind: str, *details: object) -> str:
    """Stands in for content that is not text, as in `[Location: Oslo, 59.9, 10.7]`."""
    known = ", ".join(str(detail) for detail in details if detail not in (None, ""))
    return f"[{kind}: {known}]" if known else f"[{kind}]"


def listed(heading: str, items: Iterable[str]) -> str:
    return "\n- ".join([heading, *items])


def texts_of(options: Iterable[object], key: str = "text") -> list[str]:
    """The labels of a poll's options."""
    return [str(option.get(key, "")) for option in options if isinstance(option, dict)]


def is_near_limit(text: str, limit: int) -> bool:
    """Whether a client may have cut a paste here. It cuts at a break before the limit."""
    return utf16_length(text) >= 0.85 * limit
