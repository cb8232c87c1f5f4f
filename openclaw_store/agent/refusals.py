"""Finds out by trial what it is in a request that a provider refuses.

Providers' wordings are too many to list. Halving needs none: if one half is refused the cause is
in it, and if both are accepted the whole was too large.
"""

from collections.abc import Container, Generator, Iterator, Sequence
from itertools import chain

from openclaw_store.agent.requests import showing
from openclaw_store.agent.sizes import MIN_ENTRY_TOKENS, tokens_of
from openclaw_store.values.transcript import Entry

Search = Generator[Sequence[Entry], bool, Sequence[Entry]]
"""Yields entries to try and is sent whether they were accepted. It returns the entries to revise,
or none if the request has to be smaller."""


def find_cause(entries: Sequence[Entry], images: Container[str]) -> Search:
    """`entries` were refused, while a request without any was accepted."""
    groups = _groups(entries)
    # What no model has answered yet is the likeliest cause, so it is tried first.
    answers = (at for at, [first, *_] in enumerate(groups, 1) if _is_answer(first))
    middle = max(answers, default=0)
    while len(groups) > 1:
        if not 0 < middle < len(groups):
            middle = len(groups) // 2
        for half in (groups[middle:], groups[:middle]):
            if not (yield list(chain(*half))):
                groups, middle = half, 0
                break
        else:
            older = [e._replace(images_refused=True) for e in showing(entries, images)[:-1]]
            return older if older and (yield _revised(entries, older)) else ()
    [group] = groups
    for remedy in _remedies(group, images):
        if (yield _revised(group, remedy)):
            if remedy[0].withheld == "replay":  # What made one stale has made the others so.
                return _without_replay(entries)
            return remedy
    return [entry._replace(withheld="all") for entry in group]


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
