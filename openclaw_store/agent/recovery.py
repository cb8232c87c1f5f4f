"""What a run does about a failed model call, so that no session stays stuck.

Providers' wordings are too many to list, so the cause of a refusal is found by trial: if one half
of a request is refused the cause is in it, and if both are accepted the whole was too large.
"""

import logging
from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import chain

from openclaw_store.agent import compaction
from openclaw_store.agent.asking import Asker, StreamedAnswer
from openclaw_store.agent.model import ModelRequest
from openclaw_store.agent.protocol import Revised, own_entries, start_of_run
from openclaw_store.agent.requests import showing
from openclaw_store.agent.sizes import (
    MIN_ENTRY_TOKENS,
    compaction_threshold,
    fair_share,
    tokens_of,
    total_tokens,
)
from openclaw_store.errors import FailureKind, RunError
from openclaw_store.values.transcript import Entry

log = logging.getLogger(__name__)

MAX_OVERFLOWS = 4
"""How often one request is made smaller for a model before the next is tried."""
MAX_PROBES = 32
"""How many calls may go into finding out why one request is refused."""
MAX_ACCEPTED_PROBES = 12
"""How many of them may be answered, and so billed. It is enough to halve a whole context."""

_REFUSALS: tuple[FailureKind, ...] = ("rejected", "filtered", "image_refused")
_UNCLEAR: tuple[FailureKind, ...] = (
    "other",
    "empty",
    "auth",
    "overloaded",
    "model_not_found",
)
"""Some servers refuse with a 5xx, a 403, a 404 or no words. That is suspected of a large request,
and at a second failed turn."""
_LEAST_WINDOW = 2000


class _OutOfProbes(Exception):
    """The search has cost as many calls as it may."""


class _Inconclusive(Exception):
    """A probe failed in another way than the request, or even the empty one failed."""


class Recovery:
    """Serves one answer, through all its tries."""

    def __init__(self, asker: Asker) -> None:
        self._asker = asker
        self._turn = asker.turn
        self._overflows: dict[str, int] = {}
        self._probes = self._accepted_probes = 0
        self._refusals = _REFUSALS
        self._has_written = False
        """A model began to answer, so the request was not too large for it."""
        self._working: set[str] = set()
        """The models that have accepted a request without entries."""
        self._own_fault: Sequence[Entry] = ()
        """Revisions of what the run is to answer. They apply once every model has refused it."""

    async def fit(self) -> None:
        """Before a call that is plainly above the window: change the model or the context."""
        asker = self._asker
        if (asked := total_tokens(self._asked())) > asker.window:
            asker.chain.prefer_window_above(asked)
        if (size := asker.size(asker.selection())) > asker.window:
            await self._make_room(size)

    async def after(
        self, error: RunError, answer: StreamedAnswer, entries: Sequence[Entry]
    ) -> None:
        """Change whatever gives the next try a chance, or raise."""
        request = answer.request
        self._has_written |= bool(answer.usage and answer.usage.output > 1)
        shown = showing(entries, request.images)
        has_new_image = any(entry.run_id == self._turn.run_id for entry in shown)
        if has_new_image and error.kind == "other" and not error.retryable:
            self._refusals = (*_REFUSALS, "other")
        if error.kind == "context_overflow":
            await self._shrink(error, request, entries)
        elif error.kind == "image_refused" and len(shown) == 1:
            await self._revise([shown[0]._replace(images_refused=True)])
        elif error.kind not in self._refusals or self._own_fault:
            await self._move_on(error)
        elif request.model.ref in self._working:
            await self._investigate(error, request, entries)
        elif not await self._model_works():
            await self._move_on(error)
        # Otherwise the refusal may have been a passing one, so the request is tried again.

    async def _move_on(self, error: RunError) -> None:
        """Wait for another try, or go to the next model. Raises when none is left."""
        try:
            await self._asker.chain.failed(error)
        except RunError as last:
            is_large = not self._has_written and total_tokens(self._turn.context) > _LEAST_WINDOW
            may_be_refusal = last.kind in _UNCLEAR and (is_large or self._failed_before())
            if may_be_refusal and self._refusals is _REFUSALS:
                self._refusals = (*_REFUSALS, last.kind)
                if await self._model_works():
                    self._asker.chain.start_over()
                    return
            for entry in self._own_fault:
                await self._turn.emit(Revised(entry))
            raise

    # Finding the cause

    async def _investigate(
        self, error: RunError, request: ModelRequest, entries: Sequence[Entry]
    ) -> None:
        try:
            revisions = await self._find_cause(entries, request.images)
            if error.kind in _UNCLEAR:  # The server may only be failing now and then.
                if await self._accepts(entries, request.images):
                    return
                if not await self._accepts((), {}):
                    raise _Inconclusive(error)
        except _OutOfProbes:
            revisions = ()  # A summary leaves out most of what can be at fault.
        except _Inconclusive as cut_short:
            await self._move_on(cut_short.args[0])
            return
        if not revisions and error.kind == "filtered" and not self._failed_before():
            # No part is refused alone, so it is what the question draws out of the history.
            revisions = [entry._replace(withheld="all") for entry in self._asked()]
        if not revisions:
            await self._shrink(error, request, entries)
        elif any(map(self._changes_the_task, revisions)):
            self._own_fault = revisions
            await self._move_on(error)
        else:
            await self._revise(revisions)

    async def _find_cause(
        self, entries: Sequence[Entry], images: Mapping[str, bytes]
    ) -> Sequence[Entry]:
        """The entries to revise, or none if the request has to be smaller."""
        self._spend_probe()  # Even a cause that is found without a probe uses one up.
        groups = _groups(entries)
        # What no model has answered yet is the likeliest cause, so it is tried first.
        answers = (at for at, [first, *_] in enumerate(groups, 1) if _is_answer(first))
        middle = max(answers, default=0)
        while len(groups) > 1:
            if not 0 < middle < len(groups):
                middle = len(groups) // 2
            for half in (groups[middle:], groups[:middle]):
                if not await self._accepts(list(chain(*half)), images):
                    groups, middle = half, 0
                    break
            else:
                older = [e._replace(images_refused=True) for e in showing(entries, images)[:-1]]
                helps = older and await self._accepts(_revised(entries, older), images)
                return older if helps else ()
        [group] = groups
        for remedy in _remedies(group, images):
            if await self._accepts(_revised(group, remedy), images):
                # What made one signature stale has made the others so.
                return _without_replay(entries) if remedy[0].withheld == "replay" else remedy
        return [entry._replace(withheld="all") for entry in group]

    async def _model_works(self) -> bool:
        if works := not await self._probe((), {}):
            self._working.add(self._asker.chain.current.ref)
        return works

    async def _accepts(self, entries: Sequence[Entry], images: Mapping[str, bytes]) -> bool:
        self._spend_probe()
        failure = await self._probe(entries, images)
        if failure and failure.kind not in (*self._refusals, "context_overflow"):
            raise _Inconclusive(failure)
        self._accepted_probes += not failure
        return not failure

    def _spend_probe(self) -> None:
        self._probes += 1
        if self._probes > MAX_PROBES or self._accepted_probes >= MAX_ACCEPTED_PROBES:
            raise _OutOfProbes

    async def _probe(
        self, entries: Sequence[Entry], images: Mapping[str, bytes]
    ) -> RunError | None:
        answer = self._asker.probe(entries, images)
        return await answer.complete(self._turn, may_be_empty="empty" not in self._refusals)

    # Changing the request

    async def _shrink(
        self, error: RunError, request: ModelRequest, entries: Sequence[Entry]
    ) -> None:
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
                await self._make_room(before)
            if total_tokens(asker.selection()) < before:
                return
        shown = [e._replace(images_refused=True) for e in showing(entries, request.images)]
        await (self._revise(shown) if shown else self._move_on(error))

    async def _make_room(self, tokens: int) -> None:
        """The window may be smaller than it seems, so aim well under what did not fit."""
        asker, turn = self._asker, self._turn
        limit = compaction_threshold(asker.window, turn.policy.compaction)
        room = min(tokens // 3, total_tokens(turn.context) // 3, limit)
        results = [entry for entry in own_entries(turn) if entry.role == "tool"]
        share = max(fair_share(map(tokens_of, results), room // 2), MIN_ENTRY_TOKENS)
        for result in results:
            if tokens_of(shorter := result._replace(token_limit=share)) < tokens_of(result):
                await turn.emit(Revised(shorter))
        if total_tokens(asker.selection()) > room:
            await compaction.make_room(asker.model, turn, room)

    async def _revise(self, revisions: Sequence[Entry]) -> None:
        turn = self._turn
        told = any(entry.images_refused for entry in own_entries(turn))
        ids = ", ".join(str(entry.id) for entry in revisions[:10])
        log.warning("%s refused entry %s; going on without it", self._asker.chain.current.ref, ids)
        for entry in revisions:
            await turn.emit(Revised(entry))
        if not told and any(entry.images_refused and not entry.withheld for entry in revisions):
            await compaction.tell(turn, "image_refused")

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


def _groups(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Each entry alone, but a tool's result with its call and whatever lies between them."""
    groups: list[list[Entry]] = []
    plan = 0
    for entry in entries:
        if entry.role == "tool" and groups:
            groups[plan:] = [[*chain(*groups[plan:]), entry]]
        else:
            plan = len(groups) if entry.tool_calls else plan
            groups.append([entry])
    return groups


def _remedies(group: Sequence[Entry], images: Container[str]) -> Iterator[Sequence[Entry]]:
    """Revisions that may get `group` accepted, beginning with those that lose least."""
    if shown := showing(group, images):
        yield [entry._replace(images_refused=True) for entry in shown]
    if bare := _without_replay(group):
        yield bare
    limit = max(map(tokens_of, group)) // 4
    while limit >= MIN_ENTRY_TOKENS:
        yield [entry._replace(token_limit=limit) for entry in group if tokens_of(entry) > limit]
        limit //= 4
    results = [e._replace(withheld="all") for e in group if e.role == "tool" and not e.withheld]
    if 1 < len(results) <= 4:
        yield from ([result] for result in results)
    if results:
        yield results


def _without_replay(entries: Sequence[Entry]) -> list[Entry]:
    return [
        entry._replace(withheld="replay")
        for entry in entries
        if (entry.replay is not None or entry.reasoning) and not entry.withheld
    ]


def _revised(entries: Sequence[Entry], revisions: Sequence[Entry]) -> list[Entry]:
    new = {entry.id: entry for entry in revisions}
    return [new.get(entry.id, entry) for entry in entries]


def _is_answer(entry: Entry) -> bool:
    return entry.role == "assistant" and not entry.tool_calls
