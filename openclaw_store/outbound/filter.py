"""The base of the filters whose output does not depend on how their input is cut into deltas."""

from abc import ABC, abstractmethod

_SHORT = 256


class StreamFilter(ABC):
    """Passes on what is decided, and holds back what more text could still change.

    Held text is scanned again with each delta while it is short, and after that only when it has
    doubled, so the work is linear in the input.
    """

    def __init__(self) -> None:
        self._held: list[str] = []
        self._size = 0
        self._rescan_at = 0
        self._before = "\n"

    def feed(self, delta: str, *, last: bool = False) -> str:
        self._held.append(delta)
        self._size += len(delta)
        if self._size < self._rescan_at and not last:
            return ""
        text = self._before + "".join(self._held)
        output, decided = self._scan(text, last)
        self._before = text[decided - 1]
        self._held = [text[decided:]]
        self._size = len(text) - decided
        self._rescan_at = 2 * self._size if self._size > _SHORT else 0
        return output

    @abstractmethod
    def _scan(self, text: str, last: bool) -> tuple[str, int]:
        """Return the output, and the index from which to hold `text` back.

        The new text starts at index 1, after the character that came before it.
        """
