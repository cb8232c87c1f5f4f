"""Remembers what a platform said about a name or a chat, so that each message costs no call."""

from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")

_MAX_ENTRIES = 2000


class Lookups(Generic[Key, Value]):
    """The latest results of `fetch`. A call that raises is not remembered."""

    def __init__(self, fetch: Callable[[Key], Awaitable[Value]]) -> None:
        self._fetch = fetch
        self._known: OrderedDict[Key, Value] = OrderedDict()

    async def get(self, key: Key) -> Value:
        if key not in self._known:
            self._known[key] = await self._fetch(key)
            if len(self._known) > _MAX_ENTRIES:
                self._known.popitem(last=False)
        return self._known[key]
