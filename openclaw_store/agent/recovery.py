"""What a run does about a failed model call, so that no session stays stuck."""

import logging
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing

from openclaw_store.agent import compaction
from openclaw_store.agent.asking import Asker
from openclaw_store.agent.model import ModelRequest
from openclaw_store.agent.model_calls import empty_answer
from openclaw_store.agent.protocol import AgentEvent, Revised, own_entries, start_of_run
from openclaw_store.agent.refusals import find_cause
from openclaw_store.agent.requests import showing
from openclaw_store.agent.sizes import total_tokens
from openclaw_store.errors import FailureKind, RunError
from openclaw_store.values.transcript import Entry

log = logging.getLogger(__name__)

MAX_OVERFLOWS = 4
"""How often one request is made smaller for a model before the next is tried."""
MAX_PROBES = 32
"""How many calls may go into finding out why one request is refused."""

_REFUSALS: tuple[FailureKind, ...] = ("rejected", "filtered", "image_refused")
_DISGUISES: tuple[FailureKind, ...] = ("other", "empty", "auth")
"""Some servers refuse with a 500, a 403 or no words. That is suspected at a second failed turn."""
_LEAST_WINDOW = 2000

Events = AsyncGenerator[AgentEvent]


class Recovery:
    """Serves one answer, through all its tries."""

    def __init__(self, asker: Asker) -> None:
        self._asker = asker
        self._turn = asker.turn
        self._overflows: dict[str, int] = {}
        self._probes = 0
        self._refusals = _REFUSALS
        self._last_probe: RunError | None = None
        self._working: set[str] = set()
        """The models that have accepted a request without entries."""
        self._own_fault: Sequence[Entry] = ()
        """Revisions of what the run is to answer. They apply once every model has refused it."""

    async def fit(self) -> Events:
        """Before a call that is plainly above the window: change the model or the context."""
        asker = self._asker
        if (asked := total_tokens(self._asked())) > asker.window:
            asker.chain.prefer_window_above(asked)
        if (size := asker.size(asker.selection())) > asker.window:
            async for event in self._make_room(size):
                yield event

    def after(self, error: RunError, request: ModelRequest, entries: Sequence[Entry]) -> Events:
        """Change whatever gives the next try a chance, or raise."""
        shown = showing(entries, request.images)
        if error.kind == "context_overflow":
            return self._shrink(error, request, entries)
        if error.kind == "image_refused" and len(shown) == 1:
            return self._revise([shown[0]._replace(images_refused=True)])
        has_new_image = any(entry.run_id == self._turn.run_id for entry in shown)
        if has_new_image and error.kind == "other" and not error.retryable:
            self._refusals = (*_REFUSALS, "other")
        if error.kind not in self._refusals or self._own_fault:
            return self._move_on(error)
        if self._probes >= MAX_PROBES:
            return self._shrink(error, request, entries)
        return self._investigate(error, request, entries)

    async def _investigate(
        self, error: RunError, request: ModelRequest, entries: Sequence[Entry]
    ) -> Events:
        if request.model.ref not in self._working:
            async for event in self._probe(()):
                yield event
            if not self._last_probe:
                self._working.add(request.model.ref)
                return  # The refusal may have been a passing one, so the request is tried again.
            async for event in self._move_on(error):
                yield event
            return
        search = find_cause(entries, request.images)
        revisions: Sequence[Entry] | None = None
        try:
            trial = next(search)
            while self._probes < MAX_PROBES:
                async for event in self._probe(trial, request.images):
                    yield event
                failure = self._last_probe
                if failure and failure.kind not in (*self._refusals, "context_overflow"):
                    break
                trial = search.send(failure is None)
            else:
                revisions = ()  # A summary leaves out most of what can be at fault.
        except StopIteration as found:
            revisions = found.value
        if revisions and error.kind in _DISGUISES:
            async for event in self._probe(()):  # The server may just have gone down again.
                yield event
            revisions = None if self._last_probe else revisions
        async for event in self._act_on(revisions, error, request, entries):
            yield event

    def _act_on(
        self,
        revisions: Sequence[Entry] | None,
        error: RunError,
        request: ModelRequest,
        entries: Sequence[Entry],
    ) -> Events:
        """`revisions` are None if the search was cut short by a failure of another kind."""
        if revisions is None:
            return self._move_on(self._last_probe or error)
        if not revisions and error.kind == "filtered" and not self._failed_before():
            # No part is refused alone, so it is what the question draws out of the history.
            revisions = [entry._replace(withheld="all") for entry in self._asked()]
        if not revisions:
            return self._shrink(error, request, entries)
        if any(map(self._changes_the_task, revisions)):
            self._own_fault = revisions
            return self._move_on(error)
        self._probes += 1  # Even a cause that was found without a probe uses one up.
        return self._revise(revisions)

    async def _probe(self, entries: Sequence[Entry], images: Mapping[str, bytes] = {}) -> Events:
        self._probes += 1
        answer = self._asker.probe(entries, images)
        async with aclosing(answer.events(self._turn.clock)) as events:
            async for event in events:
                yield event
        if "empty" in self._refusals and not answer.error and answer.is_empty:
            yield answer.failing(empty_answer())
        self._last_probe = answer.error

    async def _shrink(
        self, error: RunError, request: ModelRequest, entries: Sequence[Entry]
    ) -> Events:
        asker, model = self._asker, request.model
        before, asked = total_tokens(entries), total_tokens(self._asked())
        size = max(asker.size(entries), before)
        if asked > size * 2 // 3 and asker.chain.prefer_window_above(model.context_tokens):
            return  # Giving up the history would not make room for this.
        overflows = self._overflows[model.ref] = self._overflows.get(model.ref, 0) + 1
        if overflows <= MAX_OVERFLOWS:
            if size > _LEAST_WINDOW and not request.images and error.kind != "filtered":
                # A fallback is only sent less, which loses nothing, so its guess can be lower.
                window = size // 2 if asker.is_on_fallback else size * 9 // 10
                asker.windows.lower(self._turn, model, window)
            if total_tokens(asker.selection()) >= before:
                async for event in self._make_room(before):
                    yield event
            if total_tokens(asker.selection()) < before:
                return
        shown = [e._replace(images_refused=True) for e in showing(entries, request.images)]
        async for event in self._revise(shown) if shown else self._move_on(error):
            yield event

    async def _make_room(self, tokens: int) -> Events:
        """The window may be smaller than it seems, so aim well under what did not fit."""
        asker, turn = self._asker, self._turn
        estimate = total_tokens(turn.context)
        limit = compaction.threshold(asker.window, turn.policy.compaction)
        room = min(tokens // 3, estimate // 3, limit)
        for revised in compaction.shorten_results(turn, room // 2):
            yield revised
        if total_tokens(asker.selection()) > room:
            async with aclosing(compaction.make_room(asker.model, turn, room)) as events:
                async for event in events:
                    yield event

    async def _move_on(self, error: RunError) -> Events:
        """Wait for another try, or go to the next model. Raises when none is left."""
        chain = self._asker.chain
        try:
            await chain.failed(error)
        except RunError as last:
            if last.kind in _DISGUISES and self._refusals is _REFUSALS and self._failed_before():
                self._refusals = (*_REFUSALS, last.kind)
                async for event in self._probe(()):
                    yield event
                if not self._last_probe:
                    chain.start_over()
                    self._working.add(chain.current.ref)
                    return
            for entry in self._own_fault:
                yield Revised(entry)
            raise

    async def _revise(self, revisions: Sequence[Entry]) -> Events:
        turn = self._turn
        told = any(entry.images_refused for entry in own_entries(turn))
        ids = ", ".join(str(entry.id) for entry in revisions[:10])
        log.warning("%s refused entry %s; going on without it", self._asker.chain.current.ref, ids)
        for entry in revisions:
            yield Revised(entry)
        if not told and any(entry.images_refused and not entry.withheld for entry in revisions):
            for notice in compaction.notices(turn, "image_refused"):
                yield notice

    def _changes_the_task(self, entry: Entry) -> bool:
        """Without its prompt a run would answer something else; without a call, repeat it."""
        is_own = entry.run_id == self._turn.run_id and entry.role in ("user", "assistant")
        shortened = entry.role == "user" and entry.token_limit is not None
        return is_own and (entry.withheld == "all" or shortened)

    def _asked(self) -> list[Entry]:
        return [entry for entry in own_entries(self._turn) if entry.role == "user"]

    def _failed_before(self) -> bool:
        earlier = reversed(self._turn.context[: start_of_run(self._turn)])
        last = next((entry for entry in earlier if entry.run_id), None)
        return last is not None and last.role in ("user", "tool")
