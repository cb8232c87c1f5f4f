"""Reasoning, reply tags and the silent token, whole and cut into deltas."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from openclaw_store.outbound.filters import LeakFilter, Reference
from openclaw_store.outbound.message import AssistantMessage
from openclaw_store.outbound.silence import SilenceFilter, visible_text
from tests.outbound.deltas import cut_texts, every_cut

PIECES = [
    *("<think>", "</think>", "<THINKING>", "</thought>", "<", ">", "<th", "/"),
    *("[[reply_to_current]]", "[[ reply_to: 7 ]]", "[[audio_as_voice]]", "[", "[[", "]]"),
    *("NO_REPLY", "no_reply", "NO", "N", "_REPLY", '{"action":', '"', "}", "*", "**", "."),
    *("`", "``", "```", "~~~", "\n", "\n\n", " ", "    ", "- ", "1", "Hi", "é", "x" * 300),
    *("<final>", "</final>", "<reasoning>", "</reasoning>", "<answer>", "<mm:think>", "</s>"),
    *("<tool_call>", "</tool_call>", "<function=f>", "</function>", "<function>", "{", "}}", "("),
    *("<|channel|>", "analysis", "final", "commentary", "<|end|>", "<|start|>", "assistant"),
    *(" to=f", "<|im_start|>", "user", "<｜DSML｜invoke>", "</｜DSML｜invoke>", "<start_of_turn>"),
    *("model", "[TOOL_CALL]", "[/TOOL_CALL]", "[THINK]", "[/THINK]", "◁think▷", "◁/think▷"),
    *("[[reply_to_current", "[reply_to:", "]", "MEDIA:", "a.txt", "https://", "\ue200", "\ue201"),
    '{"name": "f", "arguments": {',
    *("[Sat 2027-01-02 10:58 UTC] ", "[Tool Call: f]", "<parameter=a>", "【4:0†a", "】", "C"),
    *("assistantfinal", "a", "<final", "<|think|>", "[e~[", "<unused94>", "<unused95>"),
    *("Conversation info (untrusted metadata):", "[Current message - respond to this]"),
]

LEAKS_AROUND_HI = [
    "<mm:think>SECRET</mm:think>Hi",
    "<think>SECRET<final id='1'>Hi</final>",
    "<final>Hi<final/>",
    "<think>SECRET</think>\n<answer>\nHi\n</answer>",
    "<reasoning>SECRET</reasoning>Hi",
    "[THINK]SECRET[/THINK]Hi",
    "◁think▷SECRET◁/think▷Hi",
    "<|begin_of_thought|>SECRET<|end_of_thought|><|begin_of_solution|>Hi<|end_of_solution|>",
    "<|channel>thought\nSECRET<channel|>Hi<turn|>",
    "<|channel|>analysis<|message|>SECRET<|end|><|start|>assistant<|channel|>final<|message|>Hi",
    "Hi<|start|>assistant to=functions.f<|channel|>commentary json<|message|>{}<|call|>",
    'Hi\n<tool_call>\n{"name": "f", "arguments": {}}\n</tool_call>',
    'Hi <tool_call>{"name": "f", "argu',
    "<tool_call>f\n<arg_key>a</arg_key><arg_value>1</arg_value></tool_call>Hi",
    '<tool_calls><tool_call>{"a": 1}</tool_call><tool_call>{}</tool_call></tool_calls>Hi',
    '<minimax:tool_call><invoke name="f"></invoke></minimax:tool_call>Hi',
    '<invoke name="f"><parameter name="a">1</parameter></invoke></function_calls>Hi',
    "<function=f>\n<parameter=a>1</parameter>\n</function>\n</tool_call>Hi",
    'Hi<｜DSML｜calls><｜DSML｜invoke name="f">1</｜DSML｜parameter></｜DSML｜invoke>',
    "Hi<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>f\n```json\n{}\n```<｜tool▁call▁end｜>",
    "<|tool_calls_section_begin|>f:0{}<|tool_call_end|><|tool_calls_section_end|>Hi",
    'Hi[TOOL_CALLS]f[ARGS]{"a": 1}',
    '[TOOL_CALL]{tool => "f"}[/TOOL_CALL]Hi',
    '{"name": "f", "parameters": {"a": 1}}\nHi',
    "<|im_start|>assistant\nHi<|im_end|>\n<|im_start|>user\nThanks",
    "<|start_header_id|>assistant<|end_header_id|>\n\nHi<|eot_id|>",
    "Hi<｜end▁of▁sentence｜>",
    "Hi<end_of_turn>\n</s>",
    "Hi\ue200cite\ue202turn0search0\ue201",
    "[[reply_to_current] Hi",
    "[reply_to_current]Hi",
    "[[reply_to_current Hi",
    "[[reply_to:12 Hi",
    "[[reply_to_current}} Hi[[/reply_to_current]]",
    "Hi\nMEDIA:/home/me/my plan.txt",
    "MEDIA: `out/plan.txt`\nHi",
    "Hi MEDIA:./plan.txt",
    '<parameter name="notes">Hi</parameter>',
    '[Tool Call: f (ID: call_1)]\nArguments: {"a": 1}\n\nHi',
    "[Sat 2027-01-02 10:58 KST] Hi",
    "<think>SECRET</think>\n[Telegram -100 Sat 2027-01-02 10:58:07 +09] Hi",
    'Conversation info (untrusted metadata):\n```json\n{"chat_id": "7"}\n```\nHi',
    "[Current message - respond to this]\nHi",
    "<system-reminder>SECRET</system-reminder>Hi",
    'Hi<grok:render type="cite"><argument name="id">3</argument></grok:render>',
    "Hi【4:0†source】",
    "<|think|>SECRET<|end|><|content|>Hi",
    "<longcat_think>SECRET</longcat_think>Hi<longcat_tool_call>{}</longcat_tool_call>",
    "<thinking_process>SECRET</thinking_process>Hi",
    "<unused94>thought SECRET<unused95>Hi<ctrl46><pad>",
    "<final\nHi</final",
    "Hi[e~[",
    "Hi<|user|>Thanks",
    '{"type": "function", "name": "f", "parameters": {}}\nHi',
    "[[ reply_to current ]] Hi[[reply_to_message_id:3]]",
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


whole = AssistantMessage.whole


def outcome(message):
    leaks = message.leaks
    texts = (message.visible, message.content, message.reasoning)
    return (*texts, message.silent, leaks.reference, leaks.voice, leaks.files)


@settings(derandomize=True, deadline=None, max_examples=400)
@given(cut_texts(st.sampled_from(PIECES)))
def test_the_result_does_not_depend_on_how_the_text_is_cut(deltas):
    text = "".join(deltas)
    message, shown = streamed(deltas)
    assert outcome(message) == outcome(whole(text)) == outcome(streamed(text)[0])
    assert message.visible == visible_text(text)
    if not message.leaks.retractions:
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
        *((text, "Hi") for text in LEAKS_AROUND_HI),
        ("<final>```\n<b>kept</b>\n```</final>", "```\n<b>kept</b>\n```"),
        ("See\nMEDIA: https://example.com/a.png", "See\nhttps://example.com/a.png"),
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
        "You wrote at\n[Sat 2027-01-02 10:58 KST] first.",
        "【お知らせ】Conversation is in C",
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
        "Write `[[reply_to_current]]` or `<|im_end|>`.",
        "```\nMEDIA:/a.txt\n<tool_call>{}</tool_call>\n[[reply_to:1]]\n```",
        "Put it between <tool_call> and </tool_call>, after the <reasoning> tag.",
        "<answer>42</answer> and <s>41</s>",
        "f <| x |> g",
        "[reply_to_current](https://example.com) and [[E1008]timeout] [",
        "MEDIA: what the papers say about example.com",
        "SOCIAL MEDIA: example.com\nMedia: a.txt",
        '{"name": "Kim", "age": 30}',
    ],
)
def test_text_that_only_looks_special_arrives_whole(text):
    assert not whole(text).silent
    assert all(streamed(deltas)[0].visible == text for deltas in every_cut(text))


@settings(derandomize=True, deadline=None, max_examples=200)
@given(cut_texts(st.sampled_from([*PIECES, "\ud83d", "\ude00"])))
def test_a_listener_gets_the_visible_text_piece_by_piece(deltas):
    message, pieces = AssistantMessage(), []
    for delta in deltas:
        message.unread.append(delta)
        message.read()
        pieces.append(message.take_visible())
    message.read(last=True)
    if not message.leaks.retractions:
        assert message.visible.startswith("".join(pieces))


@pytest.mark.parametrize(
    ("text", "visible"),
    [
        ("HEARTBEAT_OK", ""),
        ("**HEARTBEAT_OK**", ""),
        ("<b>HEARTBEAT_OK</b>", ""),
        ("✅ HEARTBEAT_OK. Nothing new.", ""),
        ("All is well.\n\n`HEARTBEAT_OK` 🦞", ""),
        ("HEARTBEAT_OK\n\n" + "News.\n" * 60, "News.\n" * 59 + "News."),
        ("No HEARTBEAT_OK today: the disk is full.", "No HEARTBEAT_OK today: the disk is full."),
    ],
)
def test_heartbeat_ok_at_either_end_silences_a_short_answer_in_an_internal_turn(text, visible):
    message = whole(text, internal=True)
    assert (message.visible, message.silent) == (visible, not visible)
    assert visible_text(text) == visible
    assert whole(text).visible == text.strip()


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
    assert (whole(text).leaks.reference, whole(text).visible) == (reference, "")


def test_half_a_character_is_joined_with_its_other_half_or_replaced():
    assert streamed(["a\ud83d", "\ude00 \ud83d"])[0].visible == "a😀 \ufffd"


@pytest.mark.parametrize(
    ("make", "start", "piece"),
    [
        (lambda: LeakFilter([]), "```", "x"),
        (lambda: LeakFilter([]), "", " "),
        (lambda: LeakFilter([]), "a", "`"),
        (lambda: LeakFilter([]), "<think>", "<t"),
        (lambda: LeakFilter([]), "", "{"),
        (lambda: LeakFilter([]), "<tool_call>", "}<"),
        (lambda: LeakFilter([]), "MEDIA:/", "x"),
        (lambda: LeakFilter([]), "[[reply_to:", "x"),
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


def test_reasoning_whose_tokens_a_server_has_stripped_is_taken_back():
    for deltas in every_cut("analysisThey greet me.assistantfinalHi"):
        assert streamed(deltas)[0].visible == "Hi"
