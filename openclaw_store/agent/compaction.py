"""When the model's view of a session is shortened, and where it is cut."""

import logging
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing

from openclaw_store.agent.model import Model
from openclaw_store.agent.protocol import (
    AgentEvent,
    Compacted,
    Notice,
    Revised,
    Turn,
    own_entries,
    start_of_run,
)
from openclaw_store.agent.sizes import MIN_ENTRY_TOKENS, fair_share, tokens_of, total_tokens
from openclaw_store.agent.summary import Summariser, excerpts
from openclaw_store.config.policy import CompactionPolicy
from openclaw_store.errors import RunError
from openclaw_store.limits import MAX_CONTEXT_ENTRIES
from openclaw_store.outbound.notices import notice
from openclaw_store.values.transcript import Entry

log = logging.getLogger(__name__)

_MANY_ENTRIES = MAX_CONTEXT_ENTRIES * 9 // 10
_MAX_KEPT_ENTRIES = MAX_CONTEXT_ENTRIES // 4
_MIN_PROMPT_TOKENS = 8000

_REQUEST = "\n\n[The request being worked on, word for word]\n"


def threshold(window: int, policy: CompactionPolicy) -> int:
    """The window minus the reserve, which may not squeeze the prompt out of a small window."""
    return max(window - policy.reserve_tokens, min(_MIN_PROMPT_TOKENS, window // 2))


def is_due(turn: Turn, window: int, tokens: int) -> bool:
    """Whether a turn that ends with a context of `tokens` should be followed by a compaction."""
    return tokens > threshold(window, turn.policy.compaction) or len(turn.context) >= _MANY_ENTRIES


async def compact(model: Model, turn: Turn, window: int) -> AsyncGenerator[AgentEvent]:
    """A whole `compact` or `upkeep` turn. If the summary fails, nothing changes."""
    policy, context = turn.policy.compaction, turn.context
    asked = turn.kind == "compact"
    if asked:
        keep = policy.keep_recent_tokens if policy.keep_recent_is_explicit else 0
    else:
        size = min(total_tokens(context), threshold(window, policy))
        keep = min(policy.keep_recent_tokens, size // 2)
    older = context[: start_of_latest(context, keep, len(context))]
    if count := _count(older):
        focus = turn.text if asked else ""
        learned = window < turn.policy.models[0].context_tokens
        summariser = Summariser(model, turn, focus, window // 2 if learned else None)
        async with aclosing(summariser.summarise(older)) as events:
            async for event in events:
                yield event
        yield _replacing(older, summariser.summary, turn)
    if asked or (count and policy.notify_user):
        for event in notices(turn, "compacted" if count else "nothing_to_compact", count=count):
            yield event


def shorten_results(turn: Turn, room: int) -> Iterator[Revised]:
    """Bring the results of a live run's tools down to about `room` tokens in all."""
    results = [entry for entry in own_entries(turn) if entry.role == "tool"]
    share = max(fair_share(map(tokens_of, results), room), MIN_ENTRY_TOKENS)
    for result in results:
        if tokens_of(shorter := result._replace(token_limit=share)) < tokens_of(result):
            yield Revised(shorter)


async def make_room(model: Model, turn: Turn, room: int) -> AsyncGenerator[AgentEvent]:
    """Bring the context of a live run down to about `room` tokens, keeping its messages whole."""
    older = turn.context[: _cut_in_run(turn, room)]
    if not any(entry.run_id != turn.run_id or entry.role != "user" for entry in older):
        return
    summariser = Summariser(model, turn, room=room)
    try:
        async with aclosing(summariser.summarise(older)) as events:
            async for event in events:
                yield event
        summary = summariser.summary
        notify = turn.policy.compaction.notify_user
        told = notices(turn, "compacted", count=_count(older)) if notify else []
    except RunError as error:
        log.warning("no summary for %s (%s); keeping excerpts", turn.session_key, error.kind)
        summary = Entry("summary", excerpts(older, room // 4))
        told = notices(turn, "context_dropped")
    yield _replacing(older, _with_request(summary, older, turn), turn)
    for event in told:
        yield event


def notices(turn: Turn, name: str, **values: object) -> list[Notice]:
    """The notice of that name, unless it is switched off."""
    to_owner = turn.is_owner and turn.chat_type == "direct"
    text = notice(turn.reply_policy, name, to_owner=to_owner, **values)
    return [Notice(text)] if text else []


def start_of_latest(context: Sequence[Entry], tokens: int, at_most: int) -> int:
    """Where the latest whole turns that fit in `tokens` begin."""
    return min([at_most, *(cut for cut in _cuts(context, tokens) if context[cut].role == "user")])


def _cut_in_run(turn: Turn, room: int) -> int:
    """Before the run if its own steps fit the room; otherwise among them."""
    context = turn.context
    start = start_of_run(turn)
    own = total_tokens(context[start:])
    steps = [at for at in range(start, len(context)) if context[at].tool_calls]
    if own <= room or len(steps) < 2:
        keep = min(turn.policy.compaction.keep_recent_tokens, room // 2)
        return start_of_latest(context, keep, start)
    return min([steps[-1], *_cuts(context, room // 2)])


def _cuts(context: Sequence[Entry], keep: int) -> list[int]:
    """The places, first to last, that leave at most `keep` tokens and part no call and result."""
    cuts: list[int] = []
    awaited: set[str | None] = set()
    for position in range(len(context) - 1, max(len(context) - _MAX_KEPT_ENTRIES, 0) - 1, -1):
        entry = context[position]
        keep -= tokens_of(entry)
        if keep < 0:
            break
        if entry.role == "tool":
            awaited.add(entry.call_id)
        awaited.difference_update(call.id for call in entry.tool_calls)
        if not awaited:
            cuts.append(position)
    return cuts[::-1]


def _with_request(summary: Entry, older: Sequence[Entry], turn: Turn) -> Entry:
    """A cut inside a run must not leave what was asked to the summariser's wording."""
    asked = [e.model_text for e in older if e.role == "user" and e.run_id == turn.run_id]
    earlier = [e for e in older if e.role == "summary" and e.run_id == turn.run_id]
    carried = [request for e in earlier if (request := e.content.partition(_REQUEST)[2])]
    if not (requests := carried + asked):
        return summary
    content = summary.content.partition(_REQUEST)[0] + _REQUEST + "\n\n".join(requests)
    return summary._replace(content=content)


def _replacing(older: Sequence[Entry], summary: Entry, turn: Turn) -> Compacted:
    # The context is read again, since a delivery may have joined it while the model wrote.
    last = max((entry.id for entry in older if entry.role != "summary"), default=0)
    kept = (entry.id for entry in turn.context if entry.id > last and entry.role != "summary")
    return Compacted(summary, next(kept, None))


def _count(entries: Sequence[Entry]) -> int:
    return sum(entry.role != "summary" for entry in entries)
