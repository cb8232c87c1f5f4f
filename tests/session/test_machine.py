from random import Random

import pytest

from openclaw_store.config import Config, Policies
from openclaw_store.ids import Ids
from openclaw_store.machine import events
from openclaw_store.machine.rules import RULES, IllegalTransition, advance
from openclaw_store.values.access import AccessDecision
from openclaw_store.values.inbound import InboundMessage
from openclaw_store.values.session import Message, Session

IDLE = Session("agent:main:main", "main", "first", started_at=0)
HELLO = Message(1, IDLE.key, InboundMessage(channel="local", conversation="c"), AccessDecision(), 0)


def step(session, event):
    return advance(session, event, Policies(Config()), 1000, Ids({}, Random(0)), records=None)


def test_every_event_has_a_rule():
    defined = {kind for kind in vars(events).values() if isinstance(kind, type)}
    concrete = {k for k in defined if issubclass(k, events.Event) and not k.__subclasses__()}
    assert concrete == set(RULES)


def test_the_same_input_gives_the_same_step():
    one, two = (step(IDLE, events.MessageArrived(HELLO)) for _ in range(2))
    assert one.session.state == "running"
    assert (one.session, one.rows, one.effects) == (two.session, two.rows, two.effects)


def test_an_event_that_the_table_does_not_list_names_itself_and_the_state():
    with pytest.raises(IllegalTransition, match="queue_quiet cannot happen while idle"):
        step(IDLE, events.QueueQuiet())


def test_a_result_from_another_run_changes_nothing():
    running = step(IDLE, events.MessageArrived(HELLO)).session
    late = step(running, events.RunCompleted(running.run.id + 1, None))
    assert (late.session, late.rows, late.effects) == (running, [], [])
