"""Finding the form of a request that a server accepts, and remembering it for that model.

A refused request is sent again with one more adjustment each time, so the last one before an
answer is one that the server needs. An error's wording only says which to try first.
"""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from openclaw_service.models.adjustments import (
    LIMITS,
    LOWER_LIMIT,
    SMALL_LIMIT,
    UNCHANGED,
    Adjustment,
    adjustments,
)
from openclaw_service.models.answer import Json
from openclaw_store import ModelRequest, RunError
from openclaw_store.clock import MINUTE, Clock, Millis

log = logging.getLogger(__name__)

REMEMBERED_FOR: Millis = 60 * MINUTE
"""Then the full request is tried again, since servers are upgraded."""
IN_VAIN_FOR: Millis = MINUTE
"""How long an adjustment that did not help is not guessed at again."""

_SHORT_CONVERSATION_CHARS = 4000


@dataclass
class Quirks:
    """What is known of one model's server: until when each holds, by adjustment's name."""

    api: str
    needed: dict[str, Millis] = field(default_factory=dict)
    in_vain: dict[str, Millis] = field(default_factory=dict)


class Negotiation:
    """The forms in which one request is sent: at most one more for each adjustment."""

    def __init__(self, request: ModelRequest, body: Json, quirks: Quirks, clock: Clock) -> None:
        self._request = request
        self._original = body
        self._quirks = quirks
        self._clock = clock
        self._applied = self._current(quirks.needed)
        self._tried: list[Adjustment] = []
        self._refusal = ""
        self._causes: dict[str, str] = {}
        self.body = self._adjusted(self._applied) if self._applied else body

    def refused(self, error: RunError) -> bool:
        """Change `body` to the next form that is worth sending. False if there is none."""
        for last in self._tried[-1:]:
            if last.is_named_in(self._refusal) and not last.is_named_in(error.detail):
                self._causes[last.name] = self._refusal  # that complaint gave way to another
        self._refusal = error.detail
        for adjustment in self._candidates(error):
            if adjustment.name not in self._applied:
                body = self._adjusted(self._applied | {adjustment.name})
                if body != self.body or adjustment is UNCHANGED:
                    self._applied.add(adjustment.name)
                    self._tried.append(adjustment)
                    self.body = body
                    return True
        if error.kind == "rejected":
            until = self._clock.elapsed() + IN_VAIN_FOR
            self._quirks.in_vain |= {adjustment.name: until for adjustment in self._tried}
        return False

    def accepted(self) -> None:
        if self._tried and self._tried[-1] is not UNCHANGED:
            self._causes[self._tried[-1].name] = self._refusal
        for name, refusal in self._causes.items():
            log.warning("%s; so %s is now asked %s", refusal, self._request.model.ref, name)
            self._quirks.needed[name] = self._clock.elapsed() + REMEMBERED_FOR

    def _candidates(self, error: RunError) -> Iterator[Adjustment]:
        limit = max(self.body.get(name) or 0 for name in LIMITS)
        if error.kind == "context_overflow" and limit > SMALL_LIMIT:  # they may share the window
            yield from (each for each in self._adjustments if each.name == LOWER_LIMIT)
        named = [each for each in self._adjustments if each.is_named_in(error.detail)]
        if error.kind == "rejected":
            in_vain = self._current(self._quirks.in_vain)
            yield from named
            yield from (a for a in self._adjustments if a.guess and a.name not in in_vain)
        elif named and error.kind in ("model_not_found", "other"):  # a rule under the wrong status
            yield from (UNCHANGED, *named)

    @cached_property
    def _adjustments(self) -> list[Adjustment]:
        said = sum(len(entry.model_text) for entry in self._request.entries)
        is_short = said < _SHORT_CONVERSATION_CHARS and not self._request.images
        return list(adjustments(self._original, self._quirks.api, is_short=is_short))

    def _adjusted(self, names: set[str]) -> Json:
        body = self._original
        for adjustment in self._adjustments:
            if adjustment.name in names:
                body = adjustment.apply(body)
        return body

    def _current(self, known: dict[str, Millis]) -> set[str]:
        return {name for name, until in known.items() if until > self._clock.elapsed()}
