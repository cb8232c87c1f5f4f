"""Which runs may work now: `maxConcurrent` of them, shared fairly between senders."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

MAX_WAITING_SENDERS = 2000
"""The runs of later senders wait on disk alone, in order, until there is room here."""

OPERATOR = ""
"""The share of the runs that no person began."""


class Claim(NamedTuple):
    """A run's wish for a slot."""

    session_key: str
    run_id: int
    sender: str
    apart: bool = False
    """The run may be what keeps crashing the process: start it beside no other such run."""


def share_of(channel: str, sender_id: str | None) -> str:
    return OPERATOR if sender_id is None else f"{channel}:{sender_id}"


@dataclass(slots=True)
class Slots:
    working: dict[str, Claim] = field(default_factory=dict)
    """By session."""
    on_disk_from: int | None = None
    """Runs from this id on may be waiting without being listed here."""
    _waiting: dict[str, tuple[Claim, ...]] = field(default_factory=dict)
    """By sender. The one who has gone longest without being served is first."""

    def copy(self) -> "Slots":
        return replace(self, working=self.working.copy(), _waiting=self._waiting.copy())

    @property
    def wants_refill(self) -> bool:
        return self.on_disk_from is not None and len(self._waiting) < MAX_WAITING_SENDERS // 2

    def want(self, claim: Claim) -> None:
        if len(self._waiting) >= MAX_WAITING_SENDERS and self.on_disk_from is None:
            self.on_disk_from = claim.run_id
        if self.on_disk_from is None or claim.run_id < self.on_disk_from:
            self._add(claim)

    def want_again(self, claim: Claim) -> None:
        """For a run that had a slot before a restart. It goes ahead of all that wait."""
        others = self._waiting.pop(claim.sender, ())
        self._waiting = {claim.sender: (claim, *others), **self._waiting}

    def refill(self, claims: Iterable[Claim], rest_from: int | None) -> None:
        for claim in claims:
            self._add(claim)
        self.on_disk_from = rest_from

    def release(self, run_id: int, session_key: str, sender: str) -> None:
        if self.working.pop(session_key, None):
            return
        # An erasure takes the sender's name off a run, so its claim may be under any name.
        for name in [*self._waiting] if sender == OPERATOR else [sender]:
            if rest := tuple(c for c in self._waiting.get(name, ()) if c.run_id != run_id):
                self._waiting[name] = rest
            else:
                self._waiting.pop(name, None)

    def grant(self, limit: int) -> Iterator[Claim]:
        """Fill the free slots, each for the sender who holds the fewest."""
        if not self._waiting:
            return
        held = Counter(claim.sender for claim in self.working.values())
        while len(self.working) < limit and (claim := self._next(held, limit)):
            claims = self._waiting.pop(claim.sender)
            place = claims.index(claim)
            if rest := claims[:place] + claims[place + 1 :]:
                self._waiting[claim.sender] = rest
            self.working[claim.session_key] = claim
            held[claim.sender] += 1
            yield claim

    def _next(self, held: Counter[str], limit: int) -> Claim | None:
        """Nobody gets a further slot from the last quarter, so a newcomer need not wait."""
        best, in_reserve = None, len(self.working) >= limit - limit // 4
        for sender, claims in self._waiting.items():
            if held[sender] and in_reserve and sender != OPERATOR:
                continue
            claim = next(filter(self._may_start, claims), None)
            if claim and not held[sender]:
                return claim
            if claim and (best is None or held[sender] < held[best.sender]):
                best = claim
        return best

    def _may_start(self, claim: Claim) -> bool:
        return not (claim.apart and any(other.apart for other in self.working.values()))

    def _add(self, claim: Claim) -> None:
        self._waiting[claim.sender] = (*self._waiting.get(claim.sender, ()), claim)
