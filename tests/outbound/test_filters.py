"""Reasoning, reply tags and the silent token, whole and cut into deltas."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from openclaw_store.outbound.message import AssistantMessage
from openclaw_store.outbound.reasoning import ThinkFilter
from openclaw_store.outbound.silence import SilenceFilter, visible_text
from openclaw_store.outbound.tags import Reference, TagFilter
from tests.outbound.deltas import cut_texts, every_cut

PIECES = [
    *("<think>", "</think>", "<THINKING>", "</thought>", "<", ">", "<th", "/"),
    *("[[reply_to_current]]", "[[ reply_to: 7 ]]", "[[audio_as_voice]]", "[", "[[", "]]"),
    *("NO_REPLY", "no_reply", "NO", "N", "_REPLY", '{"action":', '"', "}", "*", "**", "."),
    *("`", "``", "```", "~~~", "\n", "\n\n", " ", "    ", "- ", "1", "Hi", "é", "x" * 300),
]


def streamed(deltas):
    """The message, and each text that a preview could have shown on the way."""
    message, shown = AssistantMessage(), []
    for delta in deltas:
        message.unread.append(delta)
        message.read()
        shown.append(message.visible)
    message.read(last=True)
    return message, shown


def whole(text):
    message = AssistantMessage()
    message.unread.append(text)
    message.read(last=True)
    return message


def outcome(message):
    names = ("visible", "content", "reasoning", "silent", "reference", "voice")
    return {name: getattr(message, name) for name in names}


@settings(derandomize=True, deadline=None, max_examples=400)
@given(cut_texts(st.sampled_from(PIECES)))
def test_the_result_does_not_depend_on_how_the_text_is_cut(deltas):
    text = "".join(deltas)
    message, shown = streamed(deltas)
    assert outcome(message) == outcome(whole(text)) == outcome(streamed(text)[0])
    assert message.visible == visible_text(text)
    if not message.retractions:
        assert all(message.visible.startswith(early) for early in shown)


@pytest.mark.parametrize(
    "text",
    [
        "NO_REPLY",
        "  no_reply \n",
        "**NO_REPLY**",
        "NO_REPLY.",
        "`No_Reply`",
        "“NO_REPLY”。",
        "NO_REPLY NO_REPLY\nNO_REPLYNO_REPLY",
        '"NO_REPLY"',
        '{"action":"NO_REPLY"}',
        '{\n  "action": "no_reply"\n}',
        "<think>Nobody asked me.</think>\nNO_REPLY",
        "[[reply_to_current]] NO_REPLY",
    ],
)
def test_a_text_that_is_only_the_token_never_shows_any_of_itself(text):
    assert whole(text).silent
    for deltas in every_cut(text):
        message, shown = streamed(deltas)
        assert message.silent
        assert {*shown, message.visible} == {""}


@pytest.mark.parametrize(
    ("text", "visible"),
    [
        ("Done. NO_REPLY", "Done."),
        ("Done.\n\nno_reply\n", "Done."),
        ("Done.**NO_REPLY", "Done."),
        ("**Done.** NO_REPLY", "**Done.**"),
        ("Done. **NO_REPLY**", "Done."),
        ("Done. NO_REPLY NO_REPLY", "Done."),
        ("👍 NO_REPLY", "👍"),
        ("NO_REPLYHi", "Hi"),
        ("no_reply42", "42"),
        ("[[reply_to_current]] Hi", "Hi"),
        ("Hi [[ REPLY_TO : 7 ]] there[[audio_as_voice]] you", "Hi there you"),
        ("<think>SECRET</think>Hi", "Hi"),
        ("<Thinking>SECRET</Thinking>\n\nHi", "Hi"),
        ("Hi<thought>SECRET</thought> you", "Hi you"),
        ("Hi <think>SECRET", "Hi"),
        ("<think>```\nSECRET</think>Hi", "Hi"),
        ("It`s <think>SECRET</think>fine", "It`s fine"),
        ("```\ncode\n```\n<think>SECRET</think>Hi", "```\ncode\n```\nHi"),
        ("<think>Hello", ""),
    ],
)
def test_what_is_taken_out_is_never_shown_on_the_way(text, visible):
    for deltas in every_cut(text):
        message, shown = streamed(deltas)
        assert message.visible == visible
        assert all(visible.startswith(early) for early in shown)
        assert not message.silent


@pytest.mark.parametrize(
    "text",
    [
        "No",
        "No reply.",
        "NOTE: hi",
        "...",
        "NO_REPLY means silence",
        "The NO_REPLY token means silence.",
        "Write to info.NO_REPLY",
        "**Use NO_REPLY**",
        '{"action":"NO_REPLY","why":"none"}',
        "Use `<think>` and ``</think>``.",
        "```html\n<think>kept</think>\n```",
        "1. ~~~\n   <think>kept</think>\n   ~~~",
        "````\n```\n<think>kept</think>\n````",
        "a < b, <thinker> and <table>",
        "[[Wiki link]] and a[[0]]",
        "    indented code",
    ],
)
def test_text_that_only_looks_special_arrives_whole(text):
    assert not whole(text).silent
    assert all(streamed(deltas)[0].visible == text for deltas in every_cut(text))


def test_closing_stars_are_held_back_only_until_a_space_follows():
    assert streamed(["**Title**", "\n\n"])[1] == ["**Title", "**Title**"]


def test_text_before_a_lone_closing_tag_is_reasoning():
    for deltas in every_cut("SECRET</think>Hi"):
        message, _ = streamed(deltas)
        assert (message.visible, message.content, message.reasoning) == ("Hi", "Hi", "SECRET")


def test_the_transcript_keeps_tags_and_the_token():
    assert whole("<think>a</think>[[audio_as_voice]] NO_REPLY").content == (
        "[[audio_as_voice]] NO_REPLY"
    )


@pytest.mark.parametrize(
    ("text", "reference"),
    [
        ("[[reply_to_current]]", Reference()),
        ("[[Reply_To: a b ]] [[reply_to_current]]", Reference("a b")),
        (f"[[reply_to:{'9' * 256}]]", Reference("9" * 256)),
        (f"[[reply_to:{'9' * 257}]]", None),
        ("[[reply_to:]]", None),
    ],
)
def test_tags_name_the_message_to_reply_to(text, reference):
    assert (whole(text).reference, whole(text).visible) == (reference, "")


def test_half_a_character_is_joined_with_its_other_half_or_replaced():
    assert streamed(["a\ud83d", "\ude00 \ud83d"])[0].visible == "a😀 \ufffd"


@pytest.mark.parametrize(
    ("make", "start", "piece"),
    [
        (lambda: ThinkFilter([]), "```", "x"),
        (lambda: ThinkFilter([]), "", " "),
        (lambda: ThinkFilter([]), "a", "`"),
        (lambda: ThinkFilter([]), "<think>", "<t"),
        (TagFilter, "[[reply_to:", "x"),
        (SilenceFilter, "", "-"),
        (SilenceFilter, "Done.", " NO_REPLY"),
    ],
)
def test_text_that_stays_undecided_is_not_scanned_again_and_again(make, start, piece):
    stream_filter, scanned = make(), []
    scan = stream_filter._scan
    stream_filter._scan = lambda text, last: scanned.append(len(text)) or scan(text, last)
    stream_filter.feed(start)
    for _ in range(20_000):
        stream_filter.feed(piece)
    assert sum(scanned) < 10 * 20_000 * len(piece)
