import pytest

from openclaw_store.config.policy import Overrides
from openclaw_store.store import rows, tables
from openclaw_store.values.access import AccessDecision
from openclaw_store.values.delivery import Delivery
from openclaw_store.values.inbound import Attachment, InboundMessage, Media, Quote, Route, Sender
from openclaw_store.values.session import Message, Overflow, Run, Session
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
CASES = {
    "sessions": (
        distinct(
            Session,
            overrides=Overrides(queue_cap=3),
            aborted=True,
            last_usage=USAGE,
            total_usage=Usage(9),
            run=None,
            messages=(),
            context=(),
        ),
        rows.session_row,
        rows.session_from,
    ),
    "messages": (
        distinct(
            Message,
            inbound=INBOUND,
            access=AccessDecision(owner=True, hidden_quotes=("reply_to",)),
            overrides=Overrides(thinking="low"),
            overflow=Overflow(3, ("a", "b")),
            has_text=True,
        ),
        rows.message_row,
        rows.message_from,
    ),
    "runs": (distinct(Run, route=ROUTE, usage=USAGE, replied=True), rows.run_row, rows.run_from),
    "transcript": (
        distinct(
            Entry,
            media=(MEDIA,),
            downloads=(Download("slack", "work", FILE),),
            tool_calls=(ToolCall("c", "t", "{"),),
            usage=USAGE,
            replay={"signature": ["x"]},
            is_error=True,
            images_refused=False,
        ),
        rows.entry_row,
        rows.entry_from,
    ),
    "outbox": (distinct(Delivery, route=ROUTE, media=MEDIA), rows.delivery_row, rows.delivery_from),
}


@pytest.mark.parametrize("table", CASES)
def test_a_record_comes_back_whole_and_each_field_is_in_its_own_column(table):
    record, to_row, from_row = CASES[table]
    row = dict(zip(tables.metadata.tables[table].c.keys(), to_row(record), strict=True))

    assert from_row(tuple(row.values())) == record
    named = {name: value for name, value in row.items() if str(value).startswith("<")}
    assert named == {name: f"<{name}>" for name in named}
