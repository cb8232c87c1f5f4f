"""What the gateway holds between commits. SQLite stays the truth; this mirrors it."""

from collections import OrderedDict
from dataclasses import dataclass, field

from openclaw_store.engine.lanes import Lane, LaneKey
from openclaw_store.engine.slots import Slots
from openclaw_store.ids import Ids
from openclaw_store.inbound.pairing import PairingBook
from openclaw_store.values.session import Session

IDLE_CACHE_BYTES = 24_000_000
_BYTES_PER_RECORD = 500


class SessionCache:
    """Every busy session, and as many of the latest idle ones as fit."""

    def __init__(self) -> None:
        self.busy: dict[str, Session] = {}
        self._idle: OrderedDict[str, tuple[Session, int]] = OrderedDict()
        self._idle_bytes = 0

    def get(self, key: str) -> Session | None:
        if key in self._idle:
            return self._idle[key][0]
        return self.busy.get(key)

    def put(self, session: Session) -> None:
        self.discard(session.key)
        if session.state != "idle":
            self.busy[session.key] = session
            return
        size = _size_of(session)
        self._idle[session.key] = session, size
        self._idle_bytes += size
        while self._idle_bytes > IDLE_CACHE_BYTES:
            self.discard(next(iter(self._idle)))

    def discard(self, key: str) -> None:
        self.busy.pop(key, None)
        if key in self._idle:
            self._idle_bytes -= self._idle.pop(key)[1]


def _size_of(session: Session) -> int:
    texts = [len(entry.content) + len(entry.prompt or "") for entry in session.context]
    texts += [len(message.words) for message in session.messages]
    return sum(texts) + (len(texts) + 2) * _BYTES_PER_RECORD


@dataclass(slots=True)
class Memory:
    ids: Ids
    pairings: PairingBook
    lanes: dict[LaneKey, Lane]
    cursors: dict[tuple[str, str], dict[str, str]]
    sessions: SessionCache = field(default_factory=SessionCache)
    slots: Slots = field(default_factory=Slots)
    paused: bool = False
    """Changes are committed, but no deadline comes and no run or request starts."""
