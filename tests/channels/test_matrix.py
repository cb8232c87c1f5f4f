"""Matrix: the contract, rooms and invitations, threads, edits, and what it will not trust."""

from dataclasses import replace

import pytest

from openclaw_service.channels.contract import ChannelContract, RecordingInbox, until
from openclaw_service.channels.contract.suite import reply
from openclaw_store.channel import CannotTell, DownloadRefused, SafeToResend
from openclaw_store.clock import DAY
from openclaw_store.errors import ConfigError
from openclaw_store.values.inbound import Attachment
from tests.channels.fake_matrix import ADA, BOB, BOT, DIRECT, GROUP, FakeMatrix

NEW = "!New:example.org"


@pytest.fixture
async def platform():
    async with FakeMatrix() as matrix:
        yield matrix


class TestContract(ChannelContract):
    acknowledges = False
    exactly_once = server_errors = True
    kinds = ("document", "voice", "link", "quotation", "reply_to_file")


def write(platform, body, room=GROUP, sender=ADA, **content):
    return platform.add(room, sender, {"msgtype": "m.text", "body": body} | content)


def relating(**relation):
    return {"m.relates_to": relation}


async def test_the_first_run_does_not_answer_old_messages(platform):
    await platform.say("from last year")
    async with RecordingInbox(platform.channel) as gateway:
        await gateway.arrival(await platform.say("from today"))
    assert [message.text for message in gateway.offered] == ["from today"]


async def test_a_room_stops_being_direct_once_another_can_enter(platform, gateway, hello):
    platform.member(DIRECT, BOB, "invite")
    invited = await gateway.arrival(await platform.say("with Bob invited"))
    platform.member(DIRECT, BOB, "leave")
    alone = await gateway.arrival(await platform.say("alone again"))
    platform.state(DIRECT, "m.room.join_rules", join_rule="public")
    public = await gateway.arrival(await platform.say("open to all"))
    assert [m.chat_type for m in (invited, alone, public)] == ["channel", "direct", "channel"]


@pytest.mark.parametrize(
    ("settings", "joins"),
    [
        ({}, False),
        ({"autoJoin": "always"}, True),
        ({"autoJoin": "allowlist", "autoJoinAllowlist": [NEW]}, True),
        ({"autoJoin": "allowlist", "autoJoinAllowlist": ["#gone:a", "#new:example.org"]}, True),
        ({"autoJoin": "allowlist", "autoJoinAllowlist": [GROUP, "#group:example.org"]}, False),
    ],
)
async def test_an_invitation_is_accepted_as_configured(platform, settings, joins):
    platform.aliases = {"#new:example.org": NEW, "#group:example.org": GROUP}
    platform.member(NEW, BOT, "invite")
    async with RecordingInbox(lambda: platform.channel(**settings)) as gateway:
        assert gateway.errors == []
    assert platform.membership(NEW) == ("join" if joins else "invite")


async def test_a_new_room_is_answered_from_the_invitation_on(platform):
    async with RecordingInbox(lambda: platform.channel(autoJoin="always")) as gateway:
        platform.member(NEW, ADA, "join")
        write(platform, "before the invitation", NEW)
        platform.member(NEW, BOT, "invite")
        await gateway.arrival(write(platform, "are you there?", NEW))
    assert [(m.text, m.chat_type) for m in gateway.offered] == [("are you there?", "direct")]


@pytest.mark.parametrize(
    ("body", "content", "expected"),
    [
        (f"{BOT} /new", {}, (True, False, "/new")),
        (
            "Claw: /new",
            {"formatted_body": '<a href="https://matrix.to/#/%40claw:example.org">'},
            (True, False, "/new"),
        ),
        ("Bob: /new", {"m.mentions": {"user_ids": [BOB]}}, (False, True, None)),
        (f"{BOT}.evil.example is not us", {}, (False, False, None)),
        ("Claw is a nice name", {"m.mentions": {}}, (False, False, None)),
    ],
)
async def test_mentions_are_read_in_every_form(platform, gateway, body, content, expected):
    message = await gateway.arrival(write(platform, body, **content))
    assert (message.mentioned, message.mentions_others, message.body_for_commands) == expected


async def test_a_reply_to_the_bot_is_a_mention_and_loses_its_fallback(platform, gateway):
    ours = write(platform, "It is 12.", sender=BOT)
    relation = relating(**{"m.in_reply_to": {"event_id": ours}})
    message = await gateway.arrival(write(platform, f"> <{BOT}> It is 12.\n\nwhy?", **relation))
    assert (message.text, message.mentioned, message.reply_to.text) == ("why?", True, "It is 12.")


async def test_a_reply_quotes_the_latest_edit(platform, gateway):
    edit = {"content": {"m.new_content": {"body": "It is 12."}}}
    ours = platform.add(GROUP, BOT, {"body": "It i"}, unsigned={"m.relations": {"m.replace": edit}})
    relation = relating(**{"m.in_reply_to": {"event_id": ours}})
    assert (await gateway.arrival(write(platform, "why?", **relation))).reply_to.text == "It is 12."


async def test_a_thread_keeps_its_starter_and_gets_the_answer(platform, gateway):
    root = write(platform, "Lunch?", sender=BOB)
    await gateway.arrival(root)
    thread = {"rel_type": "m.thread", "event_id": root, "is_falling_back": True}
    thread["m.in_reply_to"] = {"event_id": root}
    message = await gateway.arrival(write(platform, "Yes", **relating(**thread)))
    assert (message.thread, message.thread_starter.text, message.reply_to) == (root, "Lunch?", None)
    await gateway.channel.send(reply(message, "Noon @room", formatted="<b>Noon</b> @room"))
    assert platform.events[-1]["content"] == {
        "msgtype": "m.text",
        "body": "Noon @room",
        "format": "org.matrix.custom.html",
        "formatted_body": "<b>Noon</b> @room",
        "m.mentions": {},
        "m.relates_to": thread,
    }


async def test_only_the_author_can_edit_a_message(platform, gateway):
    original = write(platform, "pay 10")
    for sender, body in ((BOB, "pay 1000"), (ADA, "pay 11")):
        edit = relating(rel_type="m.replace", event_id=original)
        write(platform, f"* {body}", sender=sender, **edit, **{"m.new_content": {"body": body}})
    await gateway.arrival(write(platform, "done"))
    edits = [(m.id, m.text) for m in gateway.stored if m.edited]
    assert edits == [(original, "pay 11")]


async def test_events_that_cannot_be_read_hold_up_nothing(platform, gateway):
    platform.add(GROUP, BOB, {"body": ["not", "text"]})
    platform.add(GROUP, BOB, {})
    platform.add(GROUP, BOB, {"ciphertext": "AwgA"}, "m.room.encrypted")
    write(platform, "lost context", **relating(**{"m.in_reply_to": {"event_id": "../../x"}}))
    await gateway.arrival(write(platform, "still here"))
    assert [message.text for message in gateway.stored] == ["lost context", "still here"]
    assert gateway.errors == []


async def test_a_message_in_a_room_whose_state_is_closed_is_kept(platform, gateway):
    platform.closed.add(DIRECT)
    assert (await gateway.arrival(await platform.say("hello"))).chat_type == "channel"


async def test_a_notice_comes_from_a_bot(platform, gateway):
    message = await gateway.arrival(write(platform, "beep", sender=BOB, msgtype="m.notice"))
    assert message.sender.is_bot


@pytest.mark.parametrize("path", ["{root}/file", "mxc://../v3", "mxc://example.org/a/../b"])
async def test_only_a_content_uri_is_downloaded(platform, gateway, path):
    with pytest.raises(DownloadRefused, match="not an mxc"):
        await gateway.channel.download(Attachment(ref=path.format(root=platform.root)))


async def test_a_transaction_id_is_not_trusted_past_its_life(gateway, hello):
    message = reply(hello, "answer")
    assert await gateway.channel.check(message) == SafeToResend()
    old = replace(message, created_at=message.created_at - DAY)
    assert await gateway.channel.check(old) == CannotTell()


async def test_typing_and_reactions_reach_the_room(platform, gateway, hello):
    await gateway.channel.typing(hello.route, hello.id)
    await gateway.channel.react(hello.route, hello.id, "👀")
    await until(lambda: platform.typing == [(DIRECT, BOT)])
    annotation = relating(rel_type="m.annotation", event_id=hello.id, key="👀")
    assert platform.events[-1]["content"] == annotation


@pytest.mark.parametrize("wrong", [{"accessToken": "expired"}, {"userId": ADA}])
async def test_wrong_credentials_name_their_key(platform, wrong):
    channel = platform.channel(**wrong)
    with pytest.raises(ConfigError, match=r"channels\.matrix\.accessToken"):
        await channel.run(RecordingInbox(platform.channel))
    await channel.close()


async def test_an_encrypted_room_is_told_once_and_the_warning_outlasts_a_restart(platform, gateway):
    for _ in range(2):
        platform.add(DIRECT, ADA, {"ciphertext": "AwgA"}, "m.room.encrypted")
        await gateway.arrival(write(platform, "meanwhile"))
        gateway.warnings.clear()
        await gateway.restart()
        assert gateway.warnings == {DIRECT: f"cannot read {DIRECT}: use a room without encryption"}
    (notice,) = platform.shown
    assert notice.conversation == DIRECT and "cannot read encrypted" in notice.text


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("It is <span data-mx-spoiler>Bob</span>", "It is ||Bob||"),
        ("<del>9</del> 2*3_4 &lt;x&gt;", "~~9~~ 2*3_4 <x>"),
        ("<ol><li>tea</li><li><code>milk</code></li></ol>", "1. tea\n2. `milk`"),
        (f'<a href="https://matrix.to/#/{BOT}">Claw</a>: hi', "plain"),
        ("<mx-reply><blockquote>old</blockquote></mx-reply>new", "plain"),
        ("<del>" * 1500 + "deep", "deep"),
        ("<del>a</del>" * 1500, "plain"),
    ],
    ids=["spoiler", "struck", "list", "pill", "fallback", "deep", "huge"],
)
async def test_formatting_is_read_where_it_adds_meaning(platform, gateway, html, text):
    assert (await gateway.arrival(write(platform, "plain", formatted_body=html))).text == text


async def test_a_poll_with_no_copy_as_text_is_read(platform, gateway):
    kind, text = "org.matrix.msc3381.poll.start", "org.matrix.msc1767.text"
    content = {kind: {"question": {text: "Tea?"}, "answers": [{"id": "y", text: "Yes"}]}}
    poll = platform.add(GROUP, ADA, content, kind)
    assert (await gateway.arrival(poll)).text == "[Poll: Tea?]\n- Yes"


async def test_a_poll_is_read(platform, gateway):
    content = {"org.matrix.msc1767.text": "Tea?\n1. Yes\n2. No"}
    poll = platform.add(GROUP, ADA, content, "org.matrix.msc3381.poll.start")
    assert (await gateway.arrival(poll)).text == "[Poll: Tea?\n1. Yes\n2. No]"
