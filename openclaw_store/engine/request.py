"""`Request`: a change that the engine is asked to commit."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from openclaw_store.machine.events import Event
from openclaw_store.store.connection import Connection
from openclaw_store.store.loading import load_sessions

if TYPE_CHECKING:
    from openclaw_store.engine.transaction import Transaction

K = TypeVar("K")
T = TypeVar("T")

Lookup = Callable[[Connection, Collection[K]], Awaitable[Mapping[K, T]]]
"""Reads the stored values of many keys at once. A key that has none is left out."""

Need = tuple[Lookup[Any, Any], Any]


class Request(Generic[T]):
    """Only this package defines them, since only it knows a `Transaction`."""

    __slots__ = ()

    insists: ClassVar[bool] = False
    """While the disk fails it waits, in order. Any other request gets a `StoreError`."""

    def needs(self) -> Iterable[Need]:
        """What to load beforehand. This only saves time: whatever else it asks for is loaded."""
        return ()

    def apply(self, tx: "Transaction") -> T:
        """Change `tx` and nothing else, since this may be called again on another."""
        raise NotImplementedError


@dataclass(slots=True)
class SessionEvent(Request[None]):
    """Something that has happened to a session, and so cannot be refused."""

    insists = True
    key: str
    event: Event

    def needs(self) -> Iterable[Need]:
        return [(load_sessions, self.key)]

    def apply(self, tx: "Transaction") -> None:
        tx.apply_event(self.key, self.event)
