from types import SimpleNamespace

import pytest

from openclaw_store.config.policy import Overrides
from openclaw_store.store import rows
from openclaw_store.store.changes import WRITERS
from openclaw_store.store.tables import metadata
from openclaw_store.values.access import AccessDecision
from openclaw_store.values.delivery import Delivery
from openclaw_store.values.inbound import (
    Attachment,
    Choice,
    InboundMessage,
    Media,
    Quote,
    Route,
    Sender,
)
from openclaw_store.values.schedule import Schedule
from openclaw_store.values.session import Message, Overflow, Run, Session
from openclaw_store.values.staff import Approval
from openclaw_store.values.transcript import Download, Entry, ToolCall, Usage

ROUTE = Route("slack", "work", "C1", "171.2")
USAGE = Usage(1, 2, 3, 4, 5, 0.5)
MEDIA = Media("ab.png", "image/png", "사진.png")
FILE = Attachment(ref="F1", mime="image/png", size=7)
ADA = Sender(id="U1", name="Ada", roles=("admin",))


def distinct(record_type, **given):
    """A record in which no two fields are equal, so that a mix-up of columns shows."""
    return record_type(**{name: given.get(name, f"<{name}>") for name in record_type._fields})


INBOUND = InboundMessage(
    **ROUTE._asdict(),
    text="hi",
    sender=ADA,
    attachments=[FILE],
    reply_to=Quote(text="q"),
    RawBody="r",
)
ACCESS = AccessDecision(owner=True, hidden_quotes=("reply_to",))
ORIGIN = InboundMessage(**ROUTE._asdict(), sender=ADA)
RECORDS = {
    rows.SESSIONS: distinct(
        Session,
        overrides=Overrides(queue_cap=3),
        aborted=True,
        last_usage=USAGE,
        total_usage=Usage(9),
        run=None,
        messages=(),
        approvals=(),
        context=(),
    ),
    rows.MESSAGES: distinct(
        Message,
        inbound=INBOUND,
        access=ACCESS,
        overrides=Overrides(thinking="low"),
        overflow=Overflow(3, ("a", "b")),
        call=ToolCall("c", "t"),
        answered_in=9,
        held=True,
        owed=True,
        has_text=True,
    ),
    rows.RUNS: distinct(Run, route=ROUTE, usage=USAGE, replied=True),
    rows.ENTRIES: distinct(
        Entry,
        media=(MEDIA,),
        downloads=(Download("slack", "work", FILE),),
        tool_calls=(ToolCall("c", "t", "{"),),
        usage=USAGE,
        replay={"signature": ["x"]},
        is_error=True,
        images_refused=False,
        repeated=((0, 2),),
    ),
    rows.DELIVERIES: distinct(
        Delivery,
        route=ROUTE,
        media=MEDIA,
        choices=(Choice("Yes", "a:1"),),
        in_flight=True,
        in_doubt=False,
        maybe_duplicate=True,
        voice=False,
    ),
    rows.SCHEDULES: distinct(Schedule, origin=ORIGIN, owner=True, by_person=False),
    rows.APPROVALS: distinct(Approval, origin=ORIGIN, access=ACCESS),
}


@pytest.mark.parametrize("mapper", RECORDS, ids=lambda mapper: mapper.table)
def test_a_record_comes_back_whole_and_each_field_is_in_its_own_column(mapper):
    record = RECORDS[mapper]
    row = dict(zip(mapper.columns, mapper.encode(record), strict=True))

    assert mapper.decode([*row.values()]) == record
    named = {name: value for name, value in row.items() if str(value).startswith("<")}
    assert named == {name: f"<{name}>" for name in named}


@pytest.mark.parametrize("writer", WRITERS, ids=lambda writer: writer.mapper.table)
def test_a_record_has_exactly_the_columns_and_the_key_of_its_table(writer):
    table = metadata.tables[writer.mapper.table]
    assert sorted(writer.mapper.columns) == sorted(table.c.keys())
    if writer.identity:
        names = SimpleNamespace(**{name: name for name in writer.mapper.columns})
        key = table.primary_key.columns.keys()
        assert writer.identity(names) in (key[0], tuple(key))
