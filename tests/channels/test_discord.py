"""Discord keeps the channel contract, fills gaps from history, and pings nobody."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import get_args
from unittest.mock import AsyncMock

import pytest
from discord import DiscordServerError

from openclaw_service.channels.contract import ChannelContract, RecordingInbox, until
from openclaw_service.channels.contract.platform import Kind
from openclaw_service.channels.contract.suite import PICTURE, reply
from openclaw_service.channels.discord import connection
from openclaw_store.channel import CannotTell, OutboundMessage, Refused, SafeToResend, Sent
from openclaw_store.clock import SECOND
from openclaw_store.errors import GatewayError
from openclaw_store.values.inbound import Route
from tests.channels.fake_discord import (
    ADA_ID,
    ADMINS,
    BOT,
    BOT_ID,
    BOT_ROLE,
    DIRECT,
    GUILD,
    JOINED,
    MANAGE_THREADS,
    PRIVATE_THREAD,
    PUBLIC_THREAD,
    ROOM,
    THREAD,
    FakeDiscord,
)


@pytest.fixture
async def platform():
    async with FakeDiscord() as discord:
        yield discord


class TestContract(ChannelContract):
    acknowledges = False
    exactly_once = True
    server_errors = True
    kinds = get_args(Kind)


async def test_a_first_start_answers_no_old_history(platform):
    await platform.say("last year", group=True, mention=True)
    async with RecordingInbox(platform.channel) as gateway:
        await gateway.restart()
        new = await gateway.arrival(await platform.say("today", group=True))
    assert gateway.offered == [new]


async def test_rooms_and_threads_catch_up_with_the_authors_roles(platform, gateway):
    await gateway.stop()
    in_room = await platform.say("in the room", group=True)
    in_thread = (await platform.write(THREAD, "in the thread"))["id"]
    await gateway.start()
    live = (await platform.write(THREAD, "live"))["id"]
    await gateway.arrival(live)
    assert [message.id for message in gateway.stored] == [in_room, in_thread, live]
    assert {(m.guild, m.sender.roles) for m in gateway.stored} == {(GUILD, (ADMINS,))}


@pytest.mark.parametrize(
    ("kind", "permission"),
    [(PUBLIC_THREAD, 0), (PRIVATE_THREAD, 0), (PRIVATE_THREAD, MANAGE_THREADS)],
    ids=["public", "joined", "managed"],
)
async def test_a_thread_that_was_archived_in_downtime_catches_up(
    platform, gateway, kind, permission
):
    await gateway.stop()
    missed = (await platform.write(THREAD, "anyone?"))["id"]
    platform.thread_type, platform.archived_at = kind, datetime.now(UTC)
    platform.permissions |= permission
    await gateway.start()
    await gateway.arrival(await platform.say("live", group=True))
    assert [(m.conversation, m.thread) for m in gateway.stored if m.id == missed] == [
        (ROOM, THREAD)
    ]
    assert platform.forbidden == 0


async def test_a_thread_that_is_reopened_brings_nothing_from_before_the_first_start(platform):
    platform.age = timedelta(days=1)
    await platform.write(THREAD, "long ago")
    platform.age, platform.archived_at = timedelta(), datetime.now(UTC)
    async with RecordingInbox(platform.channel) as gateway:
        await gateway.stop()
        platform.archived_at = None
        again = (await platform.write(THREAD, "once more"))["id"]
        await gateway.start()
        await gateway.arrival(again)
    assert [message.text for message in gateway.stored] == ["once more"]


async def test_a_closed_rooms_archive_is_not_asked_for(platform, gateway):
    platform.permissions = 0
    await gateway.restart()
    await gateway.arrival(await platform.say("hello"))
    assert platform.forbidden == 0


@pytest.mark.usefixtures("hello")
async def test_a_failing_catch_up_is_no_connection_so_that_logins_back_off(platform, gateway):
    await gateway.stop()
    platform.history_fails, gateway.is_connected = True, False
    channel = platform.channel()
    with pytest.raises(DiscordServerError):
        await channel.run(gateway)
    await channel.close()
    assert not gateway.is_connected


async def test_a_direct_chat_that_began_in_downtime_is_read_at_its_next_message(platform):
    platform.age = timedelta(days=1)
    await platform.say("before the first start")
    platform.age = timedelta()
    async with RecordingInbox(platform.channel) as gateway:
        await gateway.stop()
        await platform.say("anyone there?")
        await gateway.start()
        await gateway.arrival(await platform.say("hello?"))
    assert [message.text for message in gateway.offered] == ["anyone there?", "hello?"]


async def test_a_dropped_socket_resumes_without_a_new_login(platform, gateway):
    await platform.drop_socket()
    assert (await gateway.arrival(await platform.say("meanwhile"))).text == "meanwhile"
    assert (platform.identifies, platform.resumes, gateway.errors) == (1, 1, [])


async def test_what_a_lost_session_missed_is_read_from_history(platform, gateway, monkeypatch):
    monkeypatch.setattr(
        connection.DiscordConnection, "before_identify_hook", AsyncMock()
    )  # waits 5 s
    await platform.end_session()
    assert (await gateway.arrival(await platform.say("meanwhile", group=True))).text == "meanwhile"
    assert (platform.identifies, platform.resumes, gateway.errors) == (2, 0, [])


async def test_a_flood_is_read_from_history(platform, gateway, hello, monkeypatch):
    monkeypatch.setattr(connection, "_MAX_WAITING_EVENTS", 3)
    ids = [await platform.say(f"message {n}") for n in range(20)]
    await gateway.arrival(ids[-1])
    assert [message.id for message in gateway.stored] == [hello.id, *ids]


@pytest.mark.parametrize("is_listed", [True, False])
async def test_a_thread_belongs_to_its_room_and_is_answered_in_place(platform, is_listed):
    platform.lists_thread = is_listed
    await platform.write(ROOM, "how do gears work?", id=THREAD)
    async with RecordingInbox(platform.channel) as gateway:
        message = await gateway.arrival((await platform.write(THREAD, "well?"))["id"])
        await gateway.channel.send(reply(message, "they turn"))
    assert (message.conversation, message.thread) == (ROOM, THREAD)
    assert message.thread_starter.text == "how do gears work?"
    assert [shown.conversation for shown in platform.shown] == [THREAD]


@pytest.mark.parametrize(
    ("content", "text", "command", "addressing"),
    [
        (f"<@{BOT_ID}> hi", "@claw hi", "hi", (True, False)),
        (f"<@&{BOT_ROLE}> hi", "@claw hi", "hi", (True, False)),
        (f"<@{ADA_ID}> /stop", "@Ada /stop", None, (False, True)),
    ],
)
async def test_mentions_are_told_apart(platform, gateway, content, text, command, addressing):
    message = await gateway.arrival(await platform.say(content, group=True))
    assert (message.text, message.body_for_commands) == (text, command)
    assert (message.mentioned, message.mentions_others) == addressing


async def test_a_reply_to_the_bot_is_a_mention(platform, gateway):
    ours = (await platform.write(ROOM, "it turns", BOT))["id"]
    message = await gateway.arrival(await platform.say("why?", group=True, reply_to=ours))
    assert (message.mentioned, message.reply_to.text) == (True, "it turns")


async def test_an_edit_arrives_but_not_a_link_preview_or_a_pin(platform, gateway, hello):
    original = platform.find(hello.id)
    await platform.announce("MESSAGE_UPDATE", original | {"embeds": [{"title": "A page"}]})
    await platform.write(DIRECT, "", type=6)
    edit = {"content": "hello there", "edited_timestamp": JOINED}
    await platform.announce("MESSAGE_UPDATE", original | edit)
    await until(lambda: gateway.offered[1:])
    assert [(m.id, m.text, m.edited) for m in gateway.offered[1:]] == [
        (hello.id, "hello there", True)
    ]


async def test_a_forward_brings_its_words_and_files(platform, gateway):
    file = platform.attach(PICTURE.name, PICTURE.mime, PICTURE.content)
    original = {"type": 0, "content": "look", "timestamp": JOINED, "edited_timestamp": None}
    snapshot = {"message": original | {"attachments": [file], "embeds": []}}
    forward = await platform.write(DIRECT, "", message_snapshots=[snapshot])
    message = await gateway.arrival(forward["id"])
    assert message.forwarded.text == "look"
    assert await gateway.channel.download(message.attachments[0]) == PICTURE.content


async def test_neither_a_send_nor_an_edit_can_ping(platform, gateway, hello):
    sent = await gateway.channel.send(message := reply(hello, "@everyone", reply_to=hello.id))
    await gateway.channel.edit(sent.platform_id, message)
    assert [post["allowed_mentions"] for post in platform.posts] == [{"parse": []}] * 2


@pytest.mark.parametrize("fault", ["lose_answer", "lose_request"])
@pytest.mark.parametrize("content", [{"text": "answer\n"}, {"file": PICTURE}], ids=["text", "file"])
async def test_once_the_nonce_has_lapsed_history_settles_a_send(platform, fault, content):
    platform.age = timedelta(hours=1)
    async with RecordingInbox(platform.channel) as gateway:
        hello = await gateway.arrival(await platform.say("hello"))
        platform.spoil_next_send(fault)
        await gateway.channel.send(message := reply(hello, **content))
        verdict = await gateway.channel.check(message)
        platform.grants_history = False
        assert await gateway.channel.check(message) == CannotTell()
    assert verdict == (Sent(platform.shown[0].id) if fault == "lose_answer" else SafeToResend())


async def test_history_shows_a_send_even_if_our_clock_is_ahead(platform):
    platform.age = timedelta(hours=1)
    async with RecordingInbox(platform.channel) as gateway:
        hello = await gateway.arrival(await platform.say("hello"))
        message = replace(reply(hello, "answer"), created_at=hello.sent_at + 30 * SECOND)
        platform.spoil_next_send("lose_answer")
        await gateway.channel.send(message)
        assert await gateway.channel.check(message) == Sent(platform.shown[0].id)


async def test_a_reply_goes_out_unthreaded_where_history_is_forbidden(platform, gateway, hello):
    platform.grants_history = False
    await gateway.channel.send(reply(hello, "answer", reply_to=hello.id))
    assert [(shown.text, shown.reply_to) for shown in platform.shown] == [("answer", None)]


async def test_a_chat_id_cannot_name_another_endpoint(gateway):
    route = Route("discord", "default", "../users/@me")
    assert isinstance(await gateway.channel.send(OutboundMessage(route, "hi")), Refused)


async def test_typing_and_reactions_reach_the_chat(platform, gateway, hello):
    await gateway.channel.typing(hello.route, hello.id)
    for emoji in ("#️⃣", "<:claw:42>"):
        await gateway.channel.react(hello.route, hello.id, emoji)
    assert platform.signals == [(DIRECT, "typing"), (DIRECT, "#️⃣"), (DIRECT, "claw:42")]


async def test_two_accounts_keep_to_their_own_servers(platform, gateway):
    async with FakeDiscord() as other, RecordingInbox(other.channel) as second:
        await platform.drop_socket()
        await platform.write(THREAD, "for the first")
        await second.arrival(await other.say("for the second"))
        await until(lambda: gateway.stored)
    assert [m.text for m in gateway.stored + second.stored] == ["for the first", "for the second"]


@pytest.mark.parametrize(
    ("state", "settings", "cause"),
    [
        ({}, {"token": "wrong"}, r"401.*Check channels\.discord\.token"),
        ({"grants_content": False}, {}, "Switch on Message Content Intent"),
        ({"logins_left": 3}, {}, "renewed in 60 min"),
    ],
)
async def test_a_failure_to_connect_names_its_cure(platform, state, settings, cause):
    vars(platform).update(state)
    channel = platform.channel(**settings)
    with pytest.raises(GatewayError, match=cause):
        await channel.run(RecordingInbox(platform.channel))
    await channel.close()
    assert platform.identifies == 0


async def test_a_command_from_the_menu_is_a_message(platform, gateway):
    (think,) = (command for command in platform.menu if command["name"] == "think")
    assert [option["name"] for option in think["options"]] == ["text"]
    options = [{"name": "text", "type": 3, "value": "high"}]
    command = await platform.interact(2, {"name": "think", "options": options}, THREAD)
    await until(lambda: platform.acknowledged(command))
    (message,) = gateway.stored
    assert (message.text, message.conversation, message.thread) == ("/think high", ROOM, THREAD)
    assert message.mentioned and message.sender.roles == (ADMINS,)
    assert platform.callbacks[command] == {
        "type": 4,
        "data": {"content": "/think high", "flags": 64},
    }
