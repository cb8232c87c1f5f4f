"""iMessage keeps the channel contract, and its place in a database that shifts under it."""

from datetime import timedelta

import pytest

from openclaw_service.channels.contract import ChannelContract, RecordingInbox, until
from openclaw_service.channels.contract.suite import PICTURE, reply
from openclaw_store.channel import DownloadRefused, Refused, RetryLater, Sent, Unknown
from openclaw_store.errors import GatewayError
from openclaw_store.values.inbound import Attachment
from tests.channels.fake_imsg import BOT, GROUP, FakeImsg, delivery_error


@pytest.fixture
async def platform(tmp_path):
    async with FakeImsg(tmp_path) as imsg:
        yield imsg


def texts(gateway):
    return [message.text for message in gateway.stored]


class TestContract(ChannelContract):
    acknowledges = names_retry_after = mentions = False
    exactly_once = True
    replies = False  # they need the bridge
    kinds = ("document", "voice")


class TestWithTheBridge:
    @pytest.fixture
    async def platform(self, tmp_path):
        async with FakeImsg(tmp_path, bridge=True) as imsg:
            yield imsg

    async def test_a_repeated_send_shows_once(self, platform, gateway, hello):
        message = reply(hello, "answer", reply_to=hello.id)
        outcomes = [await gateway.channel.send(message) for _ in range(2)]
        (shown,) = platform.shown
        assert (outcomes, shown.reply_to) == ([Sent(shown.id)] * 2, hello.id)

    async def test_a_lost_answer_is_settled_by_the_guid(self, platform, gateway, hello):
        platform.spoil_next_send("lose_answer")
        assert isinstance(await gateway.channel.send(message := reply(hello, "answer")), Unknown)
        platform.rows[-1]["text"] = "as Messages rewrote it"
        assert await gateway.channel.check(message) == Sent(platform.shown[0].id)

    async def test_a_made_up_reply_target_does_not_cost_the_reply(self, platform, gateway, hello):
        await gateway.channel.send(reply(hello, "answer", reply_to="nothing"))
        assert [(shown.text, shown.reply_to) for shown in platform.shown] == [("answer", None)]

    async def test_typing_and_tapbacks_reach_the_chat(self, platform, gateway, hello):
        await gateway.channel.typing(hello.route, hello.id)
        for emoji in ("❤️", "👀"):
            await gateway.channel.react(hello.route, hello.id, emoji)
        chat = {"chat_guid": hello.conversation}
        assert platform.params_of("typing") == [chat]
        target = chat | {"message_guid": hello.id}
        expected = [target | {"reaction": "love"}, target | {"emoji": "👀"}]
        assert platform.params_of("tapback") == expected


async def test_without_the_bridge_a_reply_goes_out_unthreaded(platform, gateway, hello):
    await gateway.channel.typing(hello.route, hello.id)
    await gateway.channel.send(reply(hello, "answer", reply_to=hello.id))
    assert [(shown.text, shown.reply_to) for shown in platform.shown] == [("answer", None)]
    assert platform.params_of("typing") == []


async def test_a_first_start_answers_no_old_history_even_if_icloud_adds_it_later(platform):
    old = platform.add_row("last year")
    async with RecordingInbox(platform.channel) as gateway:
        await gateway.stop()
        platform.add_row("synced from the phone", created_at=old["created_at"])
        missed = await platform.say("missed")
        await gateway.start()
        await gateway.arrival(missed)
    assert texts(gateway) == ["missed"]


async def test_a_message_scheduled_for_later_does_not_make_today_old(platform):
    platform.add_row("happy new year", is_from_me=True, created_at="2999-01-01T00:00:00Z")
    async with RecordingInbox(platform.channel) as gateway:
        platform.time += timedelta(minutes=1)
        assert (await gateway.arrival(await platform.say("today"))).text == "today"


@pytest.mark.parametrize("rows_kept", [0, 2, 40])
async def test_a_replaced_database_neither_loses_nor_repeats(platform, gateway, rows_kept):
    before = [await platform.say(f"before {n}") for n in range(5)]
    await gateway.arrival(before[-1])
    await gateway.stop()
    platform.rows.clear()
    platform.time -= timedelta(days=1)
    for _ in range(rows_kept):
        platform.add_row("restored")
    platform.time += timedelta(days=2)
    after = [await platform.say(f"after {n}") for n in range(3)]
    await gateway.start()
    await gateway.arrival(after[-1])
    assert [message.id for message in gateway.offered] == before + after


async def test_a_row_waits_until_messages_has_put_it_in_a_chat(platform, gateway):
    row = platform.add_row("early", chat_id=0)
    await until(lambda: platform.params_of("messages.after")[1:])
    row["chat_id"] = 1
    assert (await gateway.arrival(row["guid"])).text == "early"


async def test_an_overflowed_watch_is_renewed(platform, gateway):
    platform.overflow()
    await gateway.arrival(await platform.say("dropped from the stream"))
    assert (await gateway.arrival(await platform.say("live"))).text == "live"


async def test_the_childs_last_words_are_the_cause_and_a_new_one_takes_over(platform, gateway):
    platform.crash()
    await gateway.arrival(await platform.say("again"))
    assert str(gateway.errors[0]) == "imsg exited with status 1: Messages went away"


async def test_an_old_imsg_is_named_as_the_cause(platform):
    del platform.methods["watch.subscribe"]
    channel = platform.channel()
    with pytest.raises(GatewayError, match="Upgrade it to"):
        await channel.run(RecordingInbox(platform.channel))
    await channel.close()


async def test_blocked_sends_get_a_new_child(platform, gateway, hello):
    platform.spoil_next_send(delivery_error(-32004, "not_started"))
    assert isinstance(await gateway.channel.send(message := reply(hello, "answer")), RetryLater)
    await until(lambda: gateway.errors and gateway.is_connected)
    assert isinstance(await gateway.channel.send(message), Sent)
    assert platform.children == 2


async def test_in_a_group_only_a_reply_to_the_bot_counts_as_a_mention(platform, gateway):
    ours = platform.add_row("earlier", GROUP, is_from_me=True, sender=BOT)["guid"]
    to_us = await gateway.arrival(await platform.say("why?", group=True, reply_to=ours))
    to_ada = await gateway.arrival(await platform.say("because", group=True, reply_to=to_us.id))
    assert (to_us.conversation, to_us.subject, to_us.reply_to.text) == ("2", "Engines", "earlier")
    assert (to_us.mentioned, to_ada.mentioned) == (True, None)


async def test_an_echo_from_the_bots_own_address_is_its_own(platform, gateway):
    assert (await gateway.arrival(platform.add_row("note", sender=BOT)["guid"])).from_self


async def test_an_echo_that_names_no_recipient_is_known_by_its_text_and_time(
    platform, gateway, hello
):
    async def is_taken_for_ours(text):
        row = platform.add_row(text, destination_caller_id=None)
        return (await gateway.arrival(row["guid"])).from_self

    await gateway.channel.send(reply(hello, "ok"))
    assert await is_taken_for_ours("ok")
    assert not await is_taken_for_ours("thanks")
    platform.time += timedelta(seconds=2)
    assert not await is_taken_for_ours("ok")


async def test_a_file_that_is_not_wanted_is_still_mentioned(platform):
    async with RecordingInbox(lambda: platform.channel(includeAttachments=False)) as gateway:
        message = await gateway.arrival(await platform.say("", file=PICTURE))
    assert (message.text, message.attachments) == ("[File: picture.png, image/png]", ())


async def test_no_path_leads_out_of_the_attachment_roots(platform, tmp_path):
    (secret := tmp_path / "secret").write_text("private")
    (inside := tmp_path / "claw" / "Attachments").mkdir(parents=True)
    (inside / "link").symlink_to(secret)
    for path in (secret, inside / "link", inside / ".." / ".." / "secret"):
        with pytest.raises(DownloadRefused, match="attachmentRoots"):
            await platform.channel().download(Attachment(ref=str(path)))


async def test_a_files_name_cannot_leave_its_folder(platform, gateway, hello):
    await gateway.channel.send(reply(hello, file=PICTURE._replace(name="../up.png")))
    assert platform.rows[-1]["attachments"][0]["transfer_name"] == "_._up.png"


async def test_a_file_for_a_remote_mac_is_refused_with_the_reason(platform, hello):
    outcome = await platform.channel(remoteHost="mac").send(reply(hello, file=PICTURE))
    assert isinstance(outcome, Refused) and "remoteHost" in outcome.reason


async def test_a_poll_is_read_and_a_vote_is_not(platform, gateway):
    platform.add_row("", GROUP, poll={"kind": "vote"})
    poll = {"kind": "created", "question": "Tea?", "options": [{"id": "1", "text": "Yes"}]}
    await gateway.arrival(platform.add_row("", GROUP, poll=poll)["guid"])
    assert texts(gateway) == ["[Poll: Tea?]\n- Yes"]
