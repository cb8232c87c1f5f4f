"""Which runs may work now: `maxConcurrent` of them, first come first served."""

from collections.abc import Iterator
from dataclasses import dataclass, field


@dataclass(slots=True)
class Slots:
    """Both maps go from a session's key to whether its run must be kept apart."""

    working: dict[str, bool] = field(default_factory=dict)
    waiting: dict[str, bool] = field(default_factory=dict)

    def copy(self) -> "Slots":
        return Slots(self.working.copy(), self.waiting.copy())

    def release(self, key: str) -> None:
        self.working.pop(key, None)
        self.waiting.pop(key, None)

    def grant(self, limit: int) -> Iterator[str]:
        """Fill the free slots. Of the runs that must be kept apart, one works at a time."""
        while self.waiting and len(self.working) < limit:
            free = (
                key
                for key, apart in self.waiting.items()
                if not (apart and any(self.working.values()))
            )
            if (key := next(free, None)) is None:
                return
            self.working[key] = self.waiting.pop(key)
            yield key
