"""docs/state-machine.md, drawn from the machine's own table."""

from typing import get_args

from openclaw_store.machine.rules import RULES
from openclaw_store.values.session import State

STATES = get_args(State)

INTRODUCTION = """\
# The state machine

<!-- Generated from openclaw_store/machine/rules.py by `make docs`. -->

After each event a session is in the first of these states that holds. Each change is a row of
`v_transitions`, with the event that caused it.

| State | Holds when |
|---|---|
| `running` | A run is live, though it may still wait for one of the `maxConcurrent` slots. |
| `draining` | No run is live, and the queue holds something that waits out its quiet window. |
| `debouncing` | Neither, and a batch of messages is open. |
| `idle` | None of these. |
"""


def state_machine_page():
    return "\n".join([INTRODUCTION, "```mermaid", *diagram(), "```", "", *table(), ""])


def diagram():
    yield "stateDiagram-v2"
    yield "    [*] --> idle"
    for before in STATES:
        for after in STATES:
            events = [rule.name for rule in RULES.values() if after in rule.moves.get(before, ())]
            if events and before != after:
                yield f"    {before} --> {after}: {'<br>'.join(events)}"


def table():
    yield "The diagram leaves out events that change no state. The table has them all: each cell"
    yield "lists where the event may lead, and an empty cell means that it cannot happen."
    yield ""
    yield "| Event | " + " | ".join(f"While `{state}`" for state in STATES) + " |"
    yield "|---" * (len(STATES) + 1) + "|"
    for rule in RULES.values():
        cells = ([s for s in STATES if s in rule.moves.get(before, ())] for before in STATES)
        yield f"| `{rule.name}` | " + " | ".join(", ".join(cell) for cell in cells) + " |"
