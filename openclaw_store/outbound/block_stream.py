"""Block streaming in time: merging blocks, sending them when the stream pauses, and pacing them."""

from collections.abc import Callable
from itertools import dropwhile
from random import Random

from openclaw_store.clock import Clock, Millis, Timer
from openclaw_store.config.policy import BlockPolicy
from openclaw_store.outbound.blocks import BlockCutter, TextBlock
from openclaw_store.outbound.fences import FENCE_LINE

_JOINERS = {"paragraph": "\n\n", "newline": "\n", "sentence": " "}


class BlockStream:
    """The blocks of one assistant message. Those that are due before its end go to `send`.

    `said` is what went out before a crash or a broken stream, and is not sent a second time.
    """

    def __init__(
        self,
        policy: BlockPolicy,
        limit: int,
        clock: Clock,
        send: Callable[[list[TextBlock]], None],
        said: str,
    ) -> None:
        self._said = said.lstrip()
        self._policy = policy
        self._clock = clock
        self._send = send
        self._cutter = BlockCutter(
            policy.min_chars, min(policy.max_chars, limit), policy.preference
        )
        self._max = min(policy.coalesce_max_chars, limit)
        self._min = min(policy.coalesce_min_chars, self._max)
        self._merged: TextBlock | None = None
        self._idle: Timer | None = None

    def feed(self, text: str) -> None:
        if not (blocks := list(self._cutter.feed(text))):
            return
        self.close()
        if due := self._merge(blocks):
            self._send(due)
        if self._merged and len(self._merged.text) >= self._min:
            self._idle = self._clock.call_later(
                self._policy.coalesce_idle_ms, lambda: self._send(self._release())
            )

    def finish(self, text: str) -> list[TextBlock]:
        """Take the last of the message, and return all that has not been sent."""
        self.close()
        return self._merge([*self._cutter.feed(text), *self._cutter.flush()]) + self._release()

    def close(self) -> None:
        if self._idle:
            self._idle.cancel()

    def _merge(self, blocks: list[TextBlock]) -> list[TextBlock]:
        due = []
        for block in dropwhile(self._repeats, blocks):
            joined = self._joined(self._merged, block) if self._merged else block
            if len(joined.text) > self._max:
                due += self._release()
                joined = block
            self._merged = joined
            if len(joined.text) >= self._max:
                due += self._release()
        return due

    def _repeats(self, block: TextBlock) -> bool:
        """Whether the message has begun again, and is so far the same."""
        source = block.source.strip()
        repeats = bool(self._said) and self._said.startswith(source)
        self._said = self._said[len(source) :].lstrip() if repeats else ""
        return repeats

    def _joined(self, first: TextBlock, second: TextBlock) -> TextBlock:
        joiner = _JOINERS[self._policy.preference]
        last_line = first.text.rpartition("\n")[2]
        if joiner == " " and (FENCE_LINE.match(last_line) or FENCE_LINE.match(second.text)):
            joiner = "\n"
        return TextBlock(first.text + joiner + second.text, first.source + second.source)

    def _release(self) -> list[TextBlock]:
        merged, self._merged = self._merged, None
        return [merged] if merged else []


class HumanPace:
    """Gives each block of a run, after the first, how long it waits before it is sent."""

    def __init__(self, pause: tuple[Millis, Millis] | None, clock: Clock, random: Random) -> None:
        self._pause = pause
        self._clock = clock
        self._random = random
        self._previous: Millis | None = None

    def next_block(self) -> Millis:
        if self._pause is None:
            return 0
        elapsed = self._clock.elapsed()
        if self._previous is None:
            self._previous = elapsed
            return 0
        pause = self._random.randint(min(self._pause), max(self._pause))
        self._previous = max(self._previous, elapsed) + pause
        return self._previous - elapsed
