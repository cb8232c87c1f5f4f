from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from openclaw_service.models.sse import EventReader, parse

STREAM = (
    ': keep-alive\r\n\r\nevent: a\r\ndata: {"a": "한\u2028글"}\r\n\r\n'
    'id: 2\ndata:{"b":\ndata: 2}\n\n'
    "data: [DONE]\n\n"
).encode()


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, len(STREAM))))
def test_events_are_the_same_wherever_the_bytes_are_cut(cuts):
    edges = [0, *sorted(cuts), len(STREAM)]
    reader = EventReader()
    events = [data for a, b in pairwise(edges) for data in reader.feed(STREAM[a:b])]
    assert [parse(data) for data in events] == [{"a": "한\u2028글"}, {"b": 2}]
    assert (reader.done, reader.stray) == (True, b"")


def test_half_a_character_costs_only_that_character():
    assert parse(b'{"text": "a\\ud83d b\xed c"}') == {"text": "a\ufffd b\ufffd c"}


def test_a_byte_order_mark_does_not_cost_the_first_event():
    assert EventReader().feed('\ufeffdata: {"a": 1}\n\n'.encode()) == [b'{"a": 1}']
