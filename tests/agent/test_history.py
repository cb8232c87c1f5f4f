"""Whatever was stored, a model is sent a history that providers accept."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from openclaw_store.agent.history import History
from openclaw_store.values.inbound import Media
from openclaw_store.values.transcript import Entry, ToolCall

PHOTO = Media("a.png", "image/png")

call_ids = st.sampled_from(["a", "b", "", "call_1", "functions.f:0", "x" * 90])
calls = st.builds(ToolCall, call_ids, st.sampled_from(["look", "", "odd name!"]), st.just("{}"))
texts = st.sampled_from(["", " \n", "words"])
details = st.sampled_from([None, '{"private":1}'])


def repaired(stored, images=()):
    return History(images).extend(stored).entries


def entries_of(role, **fields):
    return st.builds(lambda **drawn: Entry(role, **drawn), content=texts, **fields)


entries = st.one_of(
    entries_of("user", media=st.sampled_from([(), (PHOTO,)])),
    entries_of("summary"),
    entries_of("assistant", tool_calls=st.lists(calls, max_size=3).map(tuple), details=details),
    entries_of("tool", call_id=call_ids | st.none(), details=details),
)


@given(st.lists(entries, max_size=12))
@settings(derandomize=True, deadline=None, max_examples=200)
def test_any_stored_history_comes_out_well_formed(stored):
    history = repaired(stored)
    assert history[0].role == "user" and history[-1].role != "assistant"
    owed, seen = [], []
    for entry in history:
        assert entry.role != "summary" and entry.details is None
        assert entry.model_text.strip() or entry.tool_calls
        if entry.role == "tool":
            assert (entry.call_id, entry.tool_name) == owed.pop(0)
        else:
            assert not owed
            owed = [(call.id, call.name) for call in entry.tool_calls]
            seen += owed
    assert not owed
    assert len({call_id for call_id, _ in seen}) == len(seen)
    assert all(re.fullmatch(r"[\w-]{1,40}", word) for call in seen for word in call)


def exchange(result):
    return [
        Entry("user", "look"),
        Entry("assistant", "", tool_calls=(ToolCall("1", "look"),)),
        Entry("tool", result, call_id="1", tool_name="look"),
    ]


def test_a_sound_history_is_handed_on_as_the_same_objects():
    stored = [
        *exchange("seen"),
        Entry("assistant", "Seen."),
        Entry("user", "", "hi", media=(PHOTO,)),
    ]
    assert all(a is b for a, b in zip(repaired(stored, {"a.png"}), stored, strict=True))


def test_a_text_delivered_during_a_call_moves_after_its_result():
    asked, call, result = exchange("seen")
    delivered = Entry("assistant", "Backup finished.")
    assert repaired([asked, call, delivered, result])[:4] == [asked, call, result, delivered]


def test_repeated_ids_keep_their_own_results_and_do_not_change_as_the_history_grows():
    stored = [*exchange("first"), *exchange("second")]
    history = repaired(stored)
    assert [(e.call_id, e.content) for e in history[2::3]] == [("1", "first"), ("call_1", "second")]
    assert repaired([*stored, *exchange("third")])[:6] == history


def test_a_call_without_a_result_is_never_shown_as_a_success():
    result = repaired([*exchange("")[:2], Entry("user", "well?")])[2]
    assert result.is_error and "unknown" in result.content


def test_a_refused_image_stays_out_even_when_a_later_message_sends_the_same_file():
    refused = Entry("user", "see", media=(PHOTO,), images_refused=True)
    first, second = repaired([refused, Entry("user", "again", media=(PHOTO,))], {"a.png"})
    assert (first.media, second.media) == ((), (PHOTO,))
    assert first.model_text == "see\n[image not shown: the provider refused it]"
