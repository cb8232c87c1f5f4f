"""When the model's view of a session is shortened, and where it is cut."""

import logging
from collections.abc import AsyncGenerator, AsyncIterator, Sequence

from openclaw_store.agent.model import Model
from openclaw_store.agent.own_entries import own_entries, start_of_run
from openclaw_store.agent.protocol import AgentEvent, Compacted, Notice, Revised, Turn
from openclaw_store.agent.sizes import fair_share, shortened, tokens_in, tokens_of
from openclaw_store.agent.summary import Summariser, excerpts
from openclaw_store.config.policy import CompactionPolicy, ModelSpec
from openclaw_store.errors import RunError
from openclaw_store.limits import MAX_CONTEXT_ENTRIES
from openclaw_store.values.transcript import Entry

log = logging.getLogger(__name__)

_MANY_ENTRIES = MAX_CONTEXT_ENTRIES * 9 // 10
_MAX_KEPT_ENTRIES = MAX_CONTEXT_ENTRIES // 4
_MIN_PROMPT_TOKENS = 8000
_MIN_RESULT_TOKENS = 250

_DONE = "Compacted: {count} earlier messages are now a summary. The transcript keeps them all."
_REQUEST = "\n\n[The request being worked on, word for word]\n"
_FORGOTTEN = (
    "This conversation outgrew the model's memory and could not be summarised, so I now see only "
    "its latest part. The transcript keeps all of it."
)


def threshold(model: ModelSpec, policy: CompactionPolicy) -> int:
    """The window minus the reserve, which may not squeeze the prompt out of a small window."""
    window = model.context_tokens
    return max(window - policy.reserve_tokens, min(_MIN_PROMPT_TOKENS, window // 2))


def is_due(turn: Turn, model: ModelSpec, tokens: int) -> bool:
    """Whether a turn that ends with a context of `tokens` should be followed by a compaction."""
    return tokens > threshold(model, turn.policy.compaction) or len(turn.context) >= _MANY_ENTRIES


async def compact(model: Model, turn: Turn) -> AsyncGenerator[AgentEvent]:
    """A whole `compact` or `upkeep` turn. If the summary fails, nothing changes."""
    policy, context = turn.policy.compaction, turn.context
    asked = turn.kind == "compact"
    if asked:
        keep = policy.keep_recent_tokens if policy.keep_recent_is_explicit else 0
    else:
        size = min(sum(map(tokens_of, context)), threshold(turn.policy.models[0], policy))
        keep = min(policy.keep_recent_tokens, size // 2)
    cuts = _cuts(context, keep)
    older = context[: next((cut for cut in cuts if context[cut].role == "user"), len(context))]
    if not _count(older):
        if asked:
            yield Notice("There is nothing to compact yet.")
        return
    summariser = Summariser(model, turn, focus=turn.text if asked else "")
    try:
        summary = await summariser.summarise(older)
    except RunError:
        if summariser.usage:
            yield summariser.usage
        raise
    yield _replacing(older, summary, turn)
    if asked or policy.notify_user:
        yield Notice(_DONE.format(count=_count(older)))


async def make_room(model: Model, turn: Turn, room: int) -> AsyncIterator[AgentEvent]:
    """Bring the context of a live run down to about `room` tokens, keeping its messages whole."""
    results = [entry for entry in own_entries(turn) if entry.role == "tool"]
    share = fair_share((tokens_in(result.model_text) for result in results), room // 2)
    share = max(share, _MIN_RESULT_TOKENS)
    for result in results:
        text = shortened(result.content, share)
        if len(text) < len(result.model_text):
            yield Revised(result._replace(prompt=text))
    context = turn.context
    if sum(map(tokens_of, context)) <= room:
        return
    older = context[: _cut_in_run(turn, room)]
    if not any(entry.run_id != turn.run_id or entry.role != "user" for entry in older):
        return
    summariser = Summariser(model, turn, room=room)
    try:
        summary = await summariser.summarise(older)
        notice = _DONE.format(count=_count(older)) if turn.policy.compaction.notify_user else ""
    except RunError as error:
        if error.kind == "budget":
            if summariser.usage:
                yield summariser.usage
            raise
        log.warning("no summary for %s (%s); keeping excerpts", turn.session_key, error.kind)
        summary = Entry("summary", excerpts(older, room // 4), usage=summariser.usage)
        notice = _FORGOTTEN
    yield _replacing(older, _with_request(summary, older, turn), turn)
    if notice:
        yield Notice(notice)


def _cut_in_run(turn: Turn, room: int) -> int:
    """Before the run if its own steps fit the room; otherwise among them."""
    context = turn.context
    start = start_of_run(turn)
    own = sum(map(tokens_of, context[start:]))
    steps = [at for at in range(start, len(context)) if context[at].tool_calls]
    if own <= room or len(steps) < 2:
        recent = _cuts(context, min(turn.policy.compaction.keep_recent_tokens, room // 2))
        return min([start, *(cut for cut in recent if context[cut].role == "user")])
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
