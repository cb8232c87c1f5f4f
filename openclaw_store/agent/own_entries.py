"""Where in a turn's context its own run's entries lie."""

from collections.abc import Sequence

from openclaw_store.agent.protocol import Turn
from openclaw_store.values.transcript import Entry


def own_entries(turn: Turn) -> list[Entry]:
    """What the run has committed so far, its prompt included."""
    return [entry for entry in turn.context[start_of_run(turn) :] if entry.run_id == turn.run_id]


def up_to_own_last(turn: Turn) -> Sequence[Entry]:
    """Text delivered since the run's last entry would pass for the start of its answer."""
    context = turn.context
    end = len(context)
    while end and context[end - 1].run_id is None:
        end -= 1
    return context[:end]


def start_of_run(turn: Turn) -> int:
    """The place in the context of the run's first entry. Deliveries, of no run, may follow it."""
    context = turn.context
    start = len(context)
    for position in reversed(range(start)):
        entry = context[position]
        if entry.role == "summary" or entry.run_id not in (turn.run_id, None):
            break
        if entry.run_id is not None:
            start = position
    return start
