"""What the gateway is told about each kind of Telegram update."""

import pytest

from openclaw_service.channels.telegram.inbound import translate
from openclaw_service.channels.telegram.objects import Party
from openclaw_store.values.inbound import Attachment, Sender
from tests.channels.fake_telegram import ADA, BOT, DATE, GROUP

FORUM = GROUP | {"is_forum": True}
BOB = {"id": 12, "is_bot": False, "first_name": "Bob"}


def message(**fields):
    return {"message_id": 7, "date": DATE, "chat": GROUP, "from": ADA} | fields


def read(kind="message", **fields):
    return translate({"update_id": 1, kind: message(**fields)}, Party(**BOT), "default")


def test_a_group_message_names_its_author_chat_and_time():
    inbound = read(text="hi")
    assert inbound.sender == Sender(id="11", name="Ada King", username="ada")
    assert (inbound.conversation, inbound.chat_type, inbound.subject) == (
        "-100",
        "group",
        "Engines",
    )
    assert (inbound.id, inbound.bot_id, inbound.sent_at) == ("7", "7001", DATE * 1000)


@pytest.mark.parametrize(
    ("text", "mentioned", "others", "for_commands"),
    [
        ("@claw_bot /status", True, False, "/status"),
        ("😀 hello @CLAW_BOT", True, False, "😀 hello"),
        ("/status@claw_bot", True, False, "/status"),
        ("@claw_bot ask @bob", True, True, "ask @bob"),
        ("/status@other_bot", False, True, None),
        ("/status@other_bot @claw_bot", False, True, None),
        ("@claw_bot2 hi", False, True, None),
        ("type `@claw_bot` or\n```\n@claw_bot hi\n```", False, False, None),
        ("```\n@property\n``` @claw_bot why `x`?", True, False, "```\n@property\n```  why `x`?"),
        ("mail me@claw_bot.org", False, False, None),
        ("see https://t.example/@claw_bot", False, False, None),
    ],
)
def test_it_is_known_whom_a_text_addresses(text, mentioned, others, for_commands):
    inbound = read(text=text)
    assert (inbound.mentioned, inbound.mentions_others) == (mentioned, others)
    assert inbound.body_for_commands == for_commands


def test_a_directive_loses_our_name_in_the_text_too():
    assert read(text="/think@claw_bot high why?").text == "/think high why?"


def test_someone_without_a_username_can_be_mentioned():
    entity = {"type": "text_mention", "offset": 0, "length": 3, "user": BOB}
    assert read(text="Bob /new", entities=[entity]).mentions_others


def test_a_hidden_link_is_written_out_in_its_place():
    link = {"type": "text_link", "offset": 8, "length": 4, "url": "https://example.org"}
    inbound = read(text="😀 read this now", entities=[link])
    assert inbound.text == "😀 read [this](https://example.org) now"


@pytest.mark.parametrize(
    ("fields", "topic"),
    [
        ({"chat": FORUM, "message_thread_id": 5, "is_topic_message": True}, "5"),
        ({"chat": FORUM}, "1"),
        ({"chat": FORUM, "message_thread_id": 3}, "1"),
        ({"message_thread_id": 3}, None),
    ],
)
def test_only_a_topic_is_a_thread(fields, topic):
    assert read(text="hi", **fields).thread == topic


def test_the_notice_that_opened_a_topic_is_not_replied_to():
    notice = message(forum_topic_created={"name": "News", "icon_color": 1}, **{"from": BOT})
    inbound = read(text="hi", chat=FORUM, reply_to_message=notice)
    assert (inbound.reply_to, inbound.mentioned) == (None, False)


def test_a_reply_to_the_bot_is_a_mention_and_carries_the_quoted_part():
    ours = message(message_id=3, text="It is 12, roughly.", **{"from": BOT})
    whole = read(text="why?", reply_to_message=ours)
    part = read(text="why?", reply_to_message=ours, quote={"text": "roughly", "position": 10})
    assert (whole.mentioned, whole.reply_to.id, whole.reply_to.text) == (True, "3", ours["text"])
    assert part.reply_to.text == "roughly\n[Quoted from: It is 12, roughly.]"
    assert not read(text="/new@other_bot", reply_to_message=ours).mentioned


@pytest.mark.parametrize(
    ("origin", "name"),
    [
        ({"type": "user", "sender_user": BOB}, "Bob"),
        ({"type": "hidden_user", "sender_user_name": "Eve"}, "Eve"),
        ({"type": "channel", "chat": {"id": -5, "type": "channel", "title": "News"}}, "News"),
    ],
)
def test_a_forward_names_its_first_author(origin, name):
    forwarded = read(text="look", forward_origin=origin | {"date": 9}).forwarded
    assert (forwarded.sender.name, forwarded.sent_at) == (name, 9000)


def test_an_anonymous_admin_is_not_a_bot():
    placeholder = {"id": 1087968824, "is_bot": True, "first_name": "Group"}
    inbound = read(text="hi", sender_chat=GROUP, **{"from": placeholder})
    assert inbound.sender == Sender(id="-100", name="Engines")


def test_an_edit_and_an_album_are_marked():
    assert read("edited_message", text="fixed").edited
    part = read(photo=[{"file_id": "p", "width": 9}], media_group_id="44", caption="two of them")
    assert (part.album, part.text, part.edited) == ("44", "two of them", False)


def test_an_animation_is_one_file():
    file = {"file_id": "g", "file_name": "cat.mp4", "mime_type": "video/mp4", "file_size": 5}
    expected = Attachment(ref="g", mime="video/mp4", name="cat.mp4", size=5)
    assert read(animation=file, document=file).attachments == (expected,)


@pytest.mark.parametrize("kind", ["video", "animation", "video_note"])
def test_a_video_brings_its_preview_and_a_video_note_is_spoken(kind):
    video, preview = read(**{kind: {"file_id": "v", "thumbnail": {"file_id": "t"}}}).attachments
    assert (video.ref, video.voice) == ("v", kind == "video_note")
    assert (preview.ref, preview.is_picture) == ("t", True)


PLACE = {"latitude": 59.9, "longitude": 10.7}
RICH = [
    {"type": "heading", "text": "Plan", "size": 1},
    {"type": "list", "items": [{"label": "1", "blocks": [{"text": ["go ", {"text": "now"}]}]}]},
]


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({"sticker": {"file_id": "s", "emoji": "👍", "is_video": True}}, "[Sticker: 👍]"),
        ({"location": PLACE}, "[Location: 59.9, 10.7]"),
        (
            {"venue": {"location": PLACE, "title": "Opera", "address": "Oslo"}},
            "[Location: Opera, Oslo, 59.9, 10.7]",
        ),
        ({"contact": {"phone_number": "+479", "first_name": "Bob"}}, "[Contact: Bob, +479]"),
        ({"giveaway": {"winner_count": 1}}, "[Giveaway]"),
        ({"invoice": {"title": "Tea", "description": "A pot"}}, "[Invoice: Tea, A pot]"),
        ({"dice": {"emoji": "🎲", "value": 4}}, "[Dice: 🎲, 4]"),
        ({"poll": {"question": "Tea?", "options": [{"text": "Yes"}]}}, "[Poll: Tea?]\n- Yes"),
        ({"rich_message": {"blocks": RICH}}, "Plan\n1 go now"),
        ({"location": PLACE | {"live_period": 900}}, "[Live location: 59.9, 10.7]"),
        (
            {"contact": {"phone_number": "+479", "first_name": "Bob", "vcard": "EMAIL:b@b.org"}},
            "[Contact: Bob, +479]\nEMAIL:b@b.org",
        ),
        (
            {"poll": {"question": "Tea?", "options": [{"text": "Yes", "voter_count": 2}]}},
            "[Poll: Tea?]\n- Yes (votes: 2)",
        ),
        (
            {"checklist": {"title": "Shop", "tasks": [{"text": "Tea", "completion_date": 9}]}},
            "[Checklist: Shop]\n- Tea (done)",
        ),
        ({"text": "half \ud83d a pair"}, "half \ufffd a pair"),
    ],
)
def test_other_content_becomes_readable_text(fields, text):
    inbound = read(**fields)
    assert (inbound.text, inbound.attachments) == (text, ())


def test_notices_and_unknown_updates_are_not_messages():
    assert read(new_chat_members=[BOB]) is None
    assert read("some_future_update", text="hi") is None


@pytest.mark.parametrize(
    ("text", "spans", "markdown"),
    [
        ("😀 at 9 10", [("strikethrough", 6, 2)], "😀 at ~~9~~ 10"),
        ("it is Bob", [("bold", 6, 3), ("spoiler", 3, 6)], "it ||is **Bob**||"),
        ("run a`b", [("code", 4, 3)], "run `` a`b ``"),
        ("see x = 1 ok", [("pre", 4, 5)], "see \n```\nx = 1\n```\n ok"),
        ("a\nb\nwhy?", [("bold", 0, 3), ("blockquote", 0, 3)], "> **a\n> b**\nwhy?"),
        ("/reset", [("bot_command", 0, 6), ("blockquote", 0, 6)], "> /reset"),
        ("/approve 7", [("code", 0, 10)], "/approve 7"),
        ("abcd", [("bold", 0, 3), ("spoiler", 2, 9)], "**ab||c||**d"),
    ],
)
def test_formatting_becomes_markdown(text, spans, markdown):
    entities = [{"type": kind, "offset": at, "length": length} for kind, at, length in spans]
    assert read(text=text, entities=entities).text == markdown


def test_a_reply_to_another_chat_and_a_moving_sticker_bring_a_picture():
    origin = {"type": "user", "sender_user": BOB, "date": 9}
    outside = read(text="?", external_reply={"origin": origin, "photo": [{"file_id": "p"}]})
    moving = read(sticker={"file_id": "s", "is_video": True, "thumbnail": {"file_id": "t"}})
    assert [file.ref for file in outside.reply_to.attachments + moving.attachments] == ["p", "t"]
