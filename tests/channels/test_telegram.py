"""Telegram's own ways: offsets, webhooks, topics, markup, files and moved groups."""

import itertools
import json
from dataclasses import replace

import pytest

from openclaw_service.channels.contract import RecordingInbox, until
from openclaw_service.channels.contract.suite import PICTURE, reply
from openclaw_service.channels.http import RequestFailed
from openclaw_store.channel import DownloadRefused, OutboundMessage, Refused, Sent
from openclaw_store.errors import ConfigError
from openclaw_store.values.inbound import Attachment, File, Route
from tests.channels.fake_telegram import ADA, BOT, GROUP, WEBHOOK_SECRET, FakeTelegram, Refusal
from tests.channels.server import WebhookCaller


@pytest.fixture
async def platform():
    async with FakeTelegram() as telegram:
        yield telegram


async def test_a_malformed_update_is_skipped_and_acknowledged(platform, gateway, caplog):
    platform.offer(message={"message_id": 99, "text": "a private word"})
    platform.offer(poll_answer={})
    await gateway.arrival(await platform.say("still here"))
    await until(lambda: platform.acknowledged("99"))
    assert [message.text for message in gateway.stored] == ["still here"]
    assert "cannot read" in caplog.text and "a private word" not in caplog.text


async def test_update_ids_that_start_again_lower_lose_nothing(platform, gateway, hello):
    await until(lambda: platform.acknowledged(hello.id))
    platform.end_poll()
    await until(lambda: "offset" not in platform.params_of("getUpdates")[-1])
    platform.update_ids = itertools.count(1)
    assert (await gateway.arrival(await platform.say("a week later"))).text == "a week later"


async def test_polling_removes_an_old_webhook_and_keeps_what_waits(platform):
    platform.webhook = "https://old.example/hook"
    waiting = await platform.say("sent while away")
    async with RecordingInbox(platform.channel) as gateway:
        await gateway.arrival(waiting)
    assert (platform.webhook, gateway.errors) == (None, [])


async def test_a_webhook_takes_only_calls_with_its_secret():
    async with (
        WebhookCaller("/telegram-webhook") as caller,
        FakeTelegram(caller) as platform,
        RecordingInbox(platform.channel) as gateway,
    ):
        (registered,) = platform.params_of("setWebhook")
        assert (registered["url"], registered["secret_token"]) == (caller.url, WEBHOOK_SECRET)
        header = "X-Telegram-Bot-Api-Secret-Token"
        update = json.dumps({"update_id": 1, "message": platform.message(text="hi")})
        assert await caller.post(update, {}) == 401
        assert await caller.post(update, {header: "gü3ss"}) == 401
        assert await caller.post('{"update_id": 2, "novelty": {}}', {header: WEBHOOK_SECRET}) == 200
        assert await caller.post('{"novelty": {}}', {header: WEBHOOK_SECRET}) == 400
        assert gateway.offered == []


@pytest.mark.parametrize(("topic", "named"), [("5", 5), ("1", None)])
async def test_a_send_names_its_topic_unless_that_is_general(platform, gateway, topic, named):
    route = Route("telegram", "default", "-100", topic)
    assert isinstance(await gateway.channel.send(OutboundMessage(route, "hi")), Sent)
    await gateway.channel.typing(route, None)
    assert platform.params_of("sendMessage")[0].get("message_thread_id") == named
    assert platform.params_of("sendChatAction")[0]["message_thread_id"] == int(topic)


async def test_only_refused_markup_asks_for_plain_text(platform, gateway, hello):
    send = gateway.channel.send
    assert isinstance(await send(reply(hello, "a < b", formatted="<b>a</b> &lt; b")), Sent)
    assert [shown.text for shown in platform.shown] == ["a < b"]
    assert (await send(reply(hello, "a", formatted="<h1>a</h1>"))).bad_markup
    platform.spoil_next_send("refuse")
    assert not (await send(reply(hello, "a", formatted="<b>a</b>"))).bad_markup


@pytest.mark.parametrize("target", ["the last one", "9" * 30])
async def test_an_invented_reply_target_does_not_cost_the_reply(platform, gateway, hello, target):
    await gateway.channel.send(reply(hello, "answer", reply_to=target))
    assert [(shown.text, shown.reply_to) for shown in platform.shown] == [("answer", None)]


async def test_a_send_follows_a_group_that_became_a_supergroup(platform, gateway, hello):
    platform.upgraded[hello.conversation] = -1009
    draft = await gateway.channel.send(reply(hello, "ans", reply_to=hello.id))
    assert await gateway.channel.edit(draft.platform_id, reply(hello, "answer")) == draft
    assert [(s.conversation, s.text, s.reply_to) for s in platform.shown] == [
        ("-1009", "answer", None)
    ]
    await gateway.channel.delete(hello.route, draft.platform_id)
    assert platform.shown == []


async def test_an_old_groups_message_id_deletes_nothing_in_the_supergroup(platform, gateway, hello):
    platform.upgraded[hello.conversation] = -1009
    await gateway.channel.send(reply(hello, "has the same number as an old draft"))
    assert isinstance(await gateway.channel.delete(hello.route, platform.shown[0].id), Refused)
    assert len(platform.shown) == 1


@pytest.mark.parametrize(
    ("chat", "notice"), [(-7, {"migrate_to_chat_id": -100}), (-100, {"migrate_from_chat_id": -7})]
)
async def test_an_upgraded_group_keeps_naming_its_old_id(platform, gateway, chat, notice):
    platform.offer(message=platform.message(chat=GROUP | {"id": chat}, **notice))
    await gateway.arrival(await platform.say("at once", group=True))
    await gateway.restart()
    await platform.say("later", group=True)
    await gateway.arrival(await platform.say("elsewhere"))
    assert [message.former_conversation for message in gateway.stored] == ["-7", "-7", None]


@pytest.mark.parametrize(("chat", "arrives"), [("11", True), ("-100", False)])
async def test_a_reply_outlives_its_topic_only_in_a_private_chat(
    platform, gateway, hello, chat, arrives
):
    platform.scripted["sendMessage"] = [Refusal(400, "Bad Request: message thread not found")]
    route = hello.route._replace(conversation=chat, thread="31")
    outcome = await gateway.channel.send(replace(reply(hello, "answer"), route=route))
    assert isinstance(outcome, Sent) == arrives == bool(platform.shown)


async def test_a_reply_waits_for_a_revoked_token_to_be_replaced(platform, gateway, hello):
    platform.scripted["sendMessage"] = [Refusal(401, "Unauthorized")]
    assert (await gateway.channel.send(reply(hello, "answer"))).account_wide


async def test_a_channels_direct_messages_are_answered_person_by_person(platform, gateway):
    chat, people = GROUP | {"is_direct_messages": True}, (7_000_000_001, 7_000_000_002)
    for person in people:
        topic = {"topic_id": person, "user": ADA | {"id": person}}
        message = platform.message(chat=chat, direct_messages_topic=topic, text="hi")
        platform.offer(message=message)
        await gateway.channel.send(reply(await gateway.arrival(str(message["message_id"])), "yes"))
    assert len({message.route for message in gateway.stored}) == 2
    sends = platform.params_of("sendMessage")
    assert [(p["direct_messages_topic_id"], "message_thread_id" in p) for p in sends] == [
        (person, False) for person in people
    ]


@pytest.mark.parametrize(
    ("mime", "voice", "method"),
    [
        ("image/png", False, "sendPhoto"),
        ("audio/ogg", True, "sendVoice"),
        ("audio/mpeg", False, "sendAudio"),
        ("video/mp4", False, "sendVideo"),
        ("application/pdf", True, "sendDocument"),
    ],
)
async def test_a_file_goes_as_its_kind(platform, gateway, hello, mime, voice, method):
    await gateway.channel.send(reply(hello, file=File(b"x", mime), voice=voice, reply_to=hello.id))
    assert len(platform.params_of(method)) == 1
    assert [(shown.file, shown.reply_to) for shown in platform.shown] == [(b"x", hello.id)]


async def test_a_photo_that_is_turned_down_goes_as_a_document(platform, gateway, hello):
    platform.scripted["sendPhoto"] = [Refusal(400, "Bad Request: PHOTO_INVALID_DIMENSIONS")]
    assert isinstance(await gateway.channel.send(reply(hello, file=PICTURE)), Sent)
    platform.spoil_next_send("refuse")
    assert isinstance(await gateway.channel.send(reply(hello, file=PICTURE)), Refused)
    assert len(platform.params_of("sendDocument")) == 1


async def test_a_file_that_is_too_big_is_not_asked_for_again(gateway):
    with pytest.raises(DownloadRefused, match="file is too big"):
        await gateway.channel.download(Attachment(ref="huge"))


async def test_a_file_that_is_out_of_reach_for_now_is_asked_for_again(platform, gateway):
    message = await gateway.arrival(await platform.say("look", file=PICTURE))
    reason = "Bad Request: wrong file_id or the file is temporarily unavailable"
    platform.scripted["getFile"] = [Refusal(400, reason)]
    with pytest.raises(RequestFailed, match="temporarily"):
        await gateway.channel.download(message.attachments[0])
    assert await gateway.channel.download(message.attachments[0]) == PICTURE.content


async def test_link_previews_can_be_switched_off(platform, hello):
    channel = platform.channel(linkPreview=False)
    await channel.send(reply(hello, "https://example.org"))
    await channel.close()
    assert platform.params_of("sendMessage")[0]["link_preview_options"] == {"is_disabled": True}


async def test_a_revoked_token_names_its_key(platform):
    channel = platform.channel(botToken="7001:revoked")
    with pytest.raises(ConfigError, match=r"401.*Check channels\.telegram\.botToken"):
        await channel.run(RecordingInbox(platform.channel))
    await channel.close()


async def test_the_menu_lists_the_commands(platform, gateway):
    (menu,) = await until(lambda: platform.params_of("setMyCommands"))
    assert {"command": "new", "description": "start a fresh conversation"} in menu["commands"]


@pytest.mark.parametrize("native", [False, True], ids=["switched off", "refused"])
async def test_messages_arrive_without_a_menu(platform, native):
    platform.scripted["setMyCommands"] = [Refusal(429, "Too Many Requests", retry_after=900)]
    async with RecordingInbox(lambda: platform.channel(commands={"native": native})) as gateway:
        await gateway.arrival(await platform.say("hello"))
    assert (len(platform.params_of("setMyCommands")), gateway.errors) == (native, [])


@pytest.mark.parametrize("groups", [{}, {"-100": {}}])
async def test_privacy_mode_is_pointed_out_where_groups_are_listed(monkeypatch, groups):
    monkeypatch.setitem(BOT, "can_read_all_group_messages", False)
    async with FakeTelegram() as fake, RecordingInbox(lambda: fake.channel(groups=groups)) as inbox:
        assert ("/setprivacy" in str(inbox.warnings)) == bool(groups)
