"""Finding the form of a request that a server accepts, and remembering it for that model.

A refused request is sent again with one more adjustment each time, so the last one before an
answer is one that the server needs. An error's wording only says which to try first.
"""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field

from pydantic_core import to_json

from openclaw_service.models.adjustments import (
    LIMITS,
    LOWER_LIMIT,
    NO_TOOLS,
    SMALL_LIMIT,
    UNCHANGED,
    Adjustment,
    adjustments,
    fewer_tools,
)
from openclaw_service.models.answer import Json
from openclaw_store import ModelRequest, RunError
from openclaw_store.clock import MINUTE, Clock, Millis

log = logging.getLogger(__name__)

REMEMBERED_FOR: Millis = 60 * MINUTE
"""Then the full request is tried again, since servers are upgraded."""
IN_VAIN_FOR: Millis = MINUTE
"""How long an adjustment that did not help is not guessed at again."""
SUSPECTED_FOR: Millis = 5 * MINUTE
"""How long one is kept that ended a run of server errors, which may have ended by itself."""

_SHORT_CONVERSATION_CHARS = 4000
_MANY_TOOLS_BYTES = 8000
_ERRORS_IN_A_ROW = 3
"""More server errors than one turn's tries may be a refusal under the wrong status."""


@dataclass
class Quirks:
    """What is known of one model's server, by adjustment's name, and until when it holds."""

    api: str
    needed: dict[str, tuple[Adjustment, Millis]] = field(default_factory=dict)
    in_vain: dict[str, Millis] = field(default_factory=dict)
    errors_in_a_row: int = 0


class Negotiation:
    """The forms in which one request is sent: at most one more for each adjustment."""

    def __init__(self, request: ModelRequest, body: Json, quirks: Quirks, clock: Clock) -> None:
        self._request = request
        self._quirks = quirks
        self._clock = clock
        self._used: set[str] = set()
        for adjustment, until in quirks.needed.values():
            if until > clock.elapsed():
                self._used.add(adjustment.name)
                body = adjustment.apply(body)
        self.body = self._base = body
        self._last: tuple[Adjustment, RunError] | None = None
        """The latest adjustment, and the error that led to it."""
        self._cures: list[tuple[Adjustment, RunError]] = []

    def refused(self, error: RunError) -> bool:
        """Change `body` to the next form that is worth sending. False if there is none."""
        if self._last is None:
            self._quirks.errors_in_a_row += error.kind == "other"
        elif _is_cured(*self._last, error):
            self._cures.append(self._last)
        for adjustment in self._candidates(error):
            if adjustment.name not in self._used:
                body = adjustment.apply(self._base)
                if body != self._base or adjustment is UNCHANGED:
                    self._used.add(adjustment.name)
                    self._last, self.body = (adjustment, error), body
                    if not adjustment.alone or adjustment.is_named_in(error.detail):
                        self._base = body
                    return True
        if error.kind in ("rejected", "other"):
            # Tools may be refused beside something else, which a probe of the agent's leaves out.
            until = self._clock.elapsed() + IN_VAIN_FOR
            self._quirks.in_vain |= dict.fromkeys(self._used - {NO_TOOLS}, until)
        return False

    def accepted(self) -> None:
        self._quirks.errors_in_a_row = 0
        if self._last is None:
            return
        for adjustment, error in (*self._cures, self._last):
            # One long conversation's lack of room must not cut short everyone's answers.
            is_for_all = error.kind != "context_overflow" or self._is_short
            if is_for_all and adjustment is not UNCHANGED:
                model, name = self._request.model.ref, adjustment.name
                log.warning("%s; so %s is now asked %s", error.detail, model, name)
                is_sure = error.kind != "other" or adjustment.is_named_in(error.detail)
                until = self._clock.elapsed() + (REMEMBERED_FOR if is_sure else SUSPECTED_FOR)
                self._quirks.needed[name] = adjustment, until
        self._last = None

    def _candidates(self, error: RunError) -> Iterator[Adjustment]:
        body, quirks, is_rejected = self._base, self._quirks, error.kind == "rejected"
        known = list(adjustments(body, quirks.api, is_short=is_rejected and self._is_short))
        named = [each for each in known if each.is_named_in(error.detail)]
        if error.kind == "context_overflow":
            if max(body.get(name) or 0 for name in LIMITS) > SMALL_LIMIT:  # they share the window
                yield from (each for each in known if each.name == LOWER_LIMIT)
            if self._is_short and len(to_json(body.get("tools"))) > _MANY_TOOLS_BYTES:
                yield from (each for each in fewer_tools(body, guess=True) if each.alone)
        elif is_rejected:
            yield from named
        elif named and error.kind in ("model_not_found", "auth", "other"):  # the wrong status
            yield from (UNCHANGED, *named)
        if is_rejected or (error.kind == "other" and quirks.errors_in_a_row > _ERRORS_IN_A_ROW):
            now = self._clock.elapsed()
            yield from (a for a in known if a.guess and quirks.in_vain.get(a.name, now) <= now)

    @property
    def _is_short(self) -> bool:
        said = sum(len(entry.model_text) for entry in self._request.entries)
        return said < _SHORT_CONVERSATION_CHARS and not self._request.images


def _is_cured(adjustment: Adjustment, before: RunError, after: RunError) -> bool:
    """Whether the complaint that named it gave way to another."""
    return adjustment.is_named_in(before.detail) and not adjustment.is_named_in(after.detail)
